import io
import zipfile

import numpy as np
import pytest

from linbai import archive

ARRAYS = {
    "matrix": np.arange(6.0).reshape(2, 3) / 7,
    "by_column": np.asfortranarray(np.arange(6).reshape(2, 3)),
    "strided": np.arange(24).reshape(4, 6).T[::2],
    "none": np.zeros((0, 3)),
    "flag": True,
    "word": "café",
    "blank": "",
}


def assert_same(arrays):
    for name, value in ARRAYS.items():
        np.testing.assert_array_equal(arrays[name], np.asarray(value), strict=True)
        assert arrays[name].flags.writeable


def test_numpy_reads_what_is_packed_and_the_reverse():
    packed, saved = archive.pack("test", 1, ARRAYS), io.BytesIO()
    assert zipfile.ZipFile(io.BytesIO(packed)).testzip() is None
    assert_same(np.load(io.BytesIO(packed)))
    np.savez(saved, format_kind="test", format_version=1, **ARRAYS)
    for stored in (packed, archive.compressed(packed), saved.getvalue()):
        assert_same(archive.unpack("test", 1, stored))


def test_objects_and_damage_are_refused():
    saved, packed = io.BytesIO(), archive.pack("test", 1, ARRAYS)
    np.savez(saved, format_kind="test", format_version=1, code=np.array([{}]))
    flipped = packed.replace(ARRAYS["matrix"].tobytes(), bytes(48))
    for stored in (saved.getvalue(), flipped, packed[:-30]):
        with pytest.raises(ValueError, match="damaged"):
            archive.unpack("test", 1, stored)
    with pytest.raises(ValueError, match="no Python objects"):
        archive.pack("test", 1, {"code": {}})
