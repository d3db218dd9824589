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
        arrays = _read(stored)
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


def differences(first: bytes, second: bytes) -> list[str]:
    """The names of the arrays that differ by more than another machine's rounding would."""
    one, other = _read(first), _read(second)
    for arrays in (one, other):
        # The root of a matrix is fixed only up to a rotation, which rounding may change.
        arrays |= {name: root @ root.T for name, root in arrays.items() if name.endswith("root")}
    return sorted(
        name
        for name in one | other
        if not (name in one and name in other and _alike(one[name], other[name]))
    )


def _alike(one: NDArray[Any], other: NDArray[Any]) -> bool:
    if one.shape != other.shape or not one.dtype.kind == other.dtype.kind == "f":
        return np.array_equal(one, other)
    size = np.abs(other[np.isfinite(other)]).max(initial=0)
    return np.allclose(one, other, rtol=1e-6, atol=1e-9 * size, equal_nan=True)


def _read(stored: bytes) -> Arrays:
    with np.lib.npyio.NpzFile(io.BytesIO(stored), allow_pickle=False) as archive:
        return dict(archive)
