"""The format of the arrays that the service stores: features, A and b, and reports."""

from typing import Any

from numpy.typing import NDArray

from linbai import archive

_KIND, _VERSION = "set of arrays", 1


def pack(**arrays: Any) -> bytes:
    return archive.pack(_KIND, _VERSION, arrays)


def unpack(data: bytes) -> dict[str, NDArray[Any]]:
    return archive.unpack(_KIND, _VERSION, data)
