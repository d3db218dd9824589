"""Named arrays as bytes, with a format version. Nothing is ever pickled."""

import io
import zipfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
Upgrader = Callable[[Arrays], Arrays]

_PREAMBLE = 10  # of an npy file: its magic, its version, and the length of its header


def pack(kind: str, version: int, arrays: Mapping[str, Any]) -> bytes:
    """An npz archive of `arrays`, labelled with what it holds."""
    labelled = {"format_kind": kind, "format_version": version, **arrays}
    return _zipped({f"{name}.npy": _npy(np.asarray(value)) for name, value in labelled.items()})


def compressed(stored: bytes) -> bytes:
    """The same archive in fewer bytes, which `unpack` reads alike."""
    return _zipped(_unzipped(stored), zipfile.ZIP_DEFLATED)


def unpack(kind: str, version: int, stored: bytes, upgraders: Sequence[Upgrader] = ()) -> Arrays:
    """The arrays that `pack` stored under this kind, in the shape of format `version`.

    Each upgrader takes one format to the next, and the last gives `version`.
    """
    try:
        arrays = _read(stored)
        found_kind, found = str(arrays.pop("format_kind")), int(arrays.pop("format_version"))
    except (ValueError, KeyError, OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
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
    return {name.removesuffix(".npy"): _array(npy) for name, npy in _unzipped(stored).items()}


def _zipped(files: Mapping[str, bytes], compression: int = zipfile.ZIP_STORED) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            # A ZipInfo has a fixed date, so the same arrays give the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, compression, compresslevel=1)
    return buffer.getvalue()


def _unzipped(stored: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(stored)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


# np.savez and np.load spend most of their time on the headers of a state's many small arrays.
# Those recur, so they are written and parsed once.


def _npy(array: NDArray[Any]) -> bytes:
    return _header(array.dtype, array.shape, array.flags.fnc) + array.tobytes("A")


def _array(npy: bytes) -> NDArray[Any]:
    start = _PREAMBLE + int.from_bytes(npy[_PREAMBLE - 2 : _PREAMBLE], "little")
    shape, fortran_order, dtype = _layout(npy[:start])
    values = np.frombuffer(npy, dtype, offset=start).copy()  # it refuses objects
    return values.reshape(shape, order="F" if fortran_order else "C")


@lru_cache(1024)
def _header(dtype: np.dtype[Any], shape: tuple[int, ...], fortran_order: bool) -> bytes:
    if dtype.hasobject:
        raise ValueError("an archive holds no Python objects")
    buffer, layout = io.BytesIO(), {"fortran_order": fortran_order, "shape": shape}
    npy_format.write_array_header_1_0(buffer, {"descr": npy_format.dtype_to_descr(dtype), **layout})
    return buffer.getvalue()


@lru_cache(1024)
def _layout(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    buffer = io.BytesIO(header)
    npy_format.read_magic(buffer)
    return npy_format.read_array_header_1_0(buffer)
