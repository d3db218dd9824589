"""A client for LinBAI's HTTP API. It needs httpx alone: no numpy, scipy or Flask is imported."""

from linbai.client.client import Client
from linbai.client.errors import ApiError, ClientError, Unreachable

__all__ = ["ApiError", "Client", "ClientError", "Unreachable"]
