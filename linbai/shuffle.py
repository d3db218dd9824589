"""A random order of 0..size-1 that can be read from any position.

It uses no library's random stream, so every process and release gives the same order.
"""

import numpy as np
from numpy.typing import NDArray

from linbai.arrays import IntArray

_Words = NDArray[np.uint64]
_SORTED_UP_TO = 16_384
_ROUNDS = 6


def shuffled(size: int, seed: int, start: int, stop: int) -> IntArray:
    """Positions start..stop-1 of the permutation that `seed` picks."""
    keys = _mix(np.full(_ROUNDS, seed % 2**64, dtype=np.uint64))
    keys += np.arange(_ROUNDS, dtype=np.uint64)
    keys = _mix(keys)
    if size <= _SORTED_UP_TO:
        ranks = _mix(np.arange(size, dtype=np.uint64) ^ keys[0])
        return np.argsort(ranks)[start:stop].astype(np.int64)
    half_bits = ((size - 1).bit_length() + 1) // 2
    values = np.arange(start, stop, dtype=np.uint64)
    # The network permutes a power of four, so repeat it on whatever lands beyond `size`.
    outside = np.arange(len(values))
    while len(outside):
        values[outside] = _feistel(values[outside], keys, half_bits)
        outside = outside[values[outside] >= size]
    return values.astype(np.int64)


def _feistel(values: _Words, keys: _Words, half_bits: int) -> _Words:
    bits, mask = np.uint64(half_bits), np.uint64((1 << half_bits) - 1)
    left, right = values >> bits, values & mask
    for key in keys:
        left, right = right, left ^ (_mix(right ^ key) & mask)
    joined: _Words = (left << bits) | right
    return joined


def _mix(words: _Words) -> _Words:
    """The SplitMix64 hash, which is one to one."""
    words = words + np.uint64(0x9E3779B97F4A7C15)
    words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> np.uint64(31))
