"""Errors that a user can act on. Each carries the HTTP status that it is reported with."""


class ServiceError(Exception):
    status = 400

    def __init__(self, detail: str, field: str | None = None) -> None:
        super().__init__(f"{field}: {detail}" if field else detail)
        self.detail = detail
        self.field = field


class Unauthorized(ServiceError):
    status = 401


class Forbidden(ServiceError):
    status = 403


class NotFound(ServiceError):
    status = 404


class Conflict(ServiceError):
    status = 409


class Gone(ServiceError):
    status = 410


class TooLarge(ServiceError):
    status = 413


class Invalid(ServiceError):
    status = 422


class TooMany(ServiceError):
    status = 429


class Unavailable(ServiceError):
    """Nothing was acknowledged, and the same request may be sent again."""

    status = 503
