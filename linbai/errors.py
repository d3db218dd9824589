"""The error for input that cannot be used."""


class InputError(ValueError):
    """The message names the cause, and `field` or `line` the place."""

    def __init__(self, message: str, *, field: str | None = None, line: int | None = None) -> None:
        super().__init__(message)
        self.field = field
        self.line = line
