from backend.cli.simulate.command import simulate

__all__ = ["simulate"]
