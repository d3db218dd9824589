from backend.cli.demo.command import demo

__all__ = ["demo"]
