"""From a design's weights to whole slots."""

import numpy as np

from linbai.arrays import FloatArray, IntArray


def apportion(weights: FloatArray, size: int) -> IntArray:
    """Efficient rounding (Pukelsheim and Rieder, 1992): `size` slots, one or more per weight.

    With p positive weights, no variance is more than size / (size - p) times the design's.
    Where `size` is below p, there are p slots.
    """
    support = np.flatnonzero(weights > 0)
    shares = weights[support] / weights[support].sum()
    size = max(size, len(support))
    counts = np.ceil((size - len(support) / 2) * shares).astype(np.int64)
    while (excess := int(counts.sum()) - size) != 0:
        if excess < 0:
            counts[np.argmin(counts / shares)] += 1
        else:
            counts[np.argmax((counts - 1) / shares)] -= 1
    slots = np.zeros(len(weights), dtype=np.int64)
    slots[support] = counts
    return slots


def round_at_random(expected: FloatArray, rng: np.random.Generator) -> IntArray:
    """Round each number up or down so that it is right on average, and so is the sum."""
    order = rng.permutation(len(expected))
    marks = (np.cumsum(expected[order]) + rng.random()).astype(np.int64)
    slots = np.empty(len(expected), dtype=np.int64)
    slots[order] = marks
    slots[order[1:]] -= marks[:-1]
    return slots
