"""What the client raises."""

from typing import Any


class ClientError(Exception):
    """A call failed."""


class Unreachable(ClientError):
    """No usable answer came. The request may or may not have been carried out."""


class ApiError(ClientError):
    """The server refused. `fields` are the ones at fault, and `problem` is its whole answer."""

    def __init__(self, status: int, problem: dict[str, Any]) -> None:
        super().__init__(status, problem)
        self.status = status
        self.problem = problem
        self.detail = str(problem.get("detail") or problem.get("title") or "no explanation")
        self.fields: list[str] = [
            error["field"]
            for error in problem.get("errors") or ()
            if isinstance(error, dict) and "field" in error
        ]

    def __str__(self) -> str:
        return f"{self.detail} (HTTP {self.status})"
