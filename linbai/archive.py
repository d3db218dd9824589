"""Named arrays as bytes, with a format version. Nothing is ever pickled."""

import io
import zipfile
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
Upgrader = Callable[[Arrays], Arrays]


def pack(kind: str, version: int, arrays: Mapping[str, Any]) -> bytes:
    """An npz archive of `arrays`, labelled with what it holds."""
    buffer = io.BytesIO()
    np.savez(buffer, format_kind=kind, format_version=version, **arrays)
    return buffer.getvalue()


def unpack(kind: str, version: int, stored: bytes, upgraders: Sequence[Upgrader] = ()) -> Arrays:
    """The arrays that `pack` stored under this kind, in the shape of format `version`.

    Each upgrader takes one format to the next, and the last gives `version`.
    """
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(stored), allow_pickle=False) as archive:
            arrays = dict(archive)
        found_kind, found = str(arrays.pop("format_kind")), int(arrays.pop("format_version"))
    except (ValueError, KeyError, OSError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(f"this is not a saved {kind}, or it is damaged") from error
    if found_kind != kind:
        raise ValueError(f"expected a saved {kind}, but this is a saved {found_kind}")
    oldest = version - len(upgraders)
    if not oldest <= found <= version:
        raise ValueError(
            f"this {kind} was saved in format {found}, and this release reads format {version}"
        )
    for upgrade in upgraders[found - oldest :]:
        arrays = upgrade(arrays)
    return arrays
