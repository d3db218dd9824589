"""The one error that bad catalogs, outcomes and features raise."""


class CatalogError(ValueError):
    """Input that cannot be used. The message names the cause, and `field` or `line` the place."""

    def __init__(self, message: str, *, field: str | None = None, line: int | None = None) -> None:
        super().__init__(message)
        self.field = field
        self.line = line
