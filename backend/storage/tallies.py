"""The tally rows: count, total and scatter of the rewards, by phase, arm and bin."""

from itertools import pairwise

import numpy as np
from sqlalchemy import Connection, select

from backend.storage.tables import tallies
from linbai.tally import Tally

TALLY_KEY = ("experiment_id", "phase", "arm", "bin")
TALLY_SUMS = ("count", "total", "scatter")


def read_tallies(
    connection: Connection, experiment_id: int, first: int, last: int
) -> dict[int, Tally]:
    """The tally of every phase from `first` to `last`, empty ones too."""
    rows = connection.execute(
        select(*(tallies.c[name] for name in TALLY_KEY[1:] + TALLY_SUMS))
        .where(tallies.c.experiment_id == experiment_id, tallies.c.phase.between(first, last))
        .order_by(tallies.c.phase, tallies.c.arm, tallies.c.bin)
    )
    table = np.array([tuple(row) for row in rows], dtype=np.float64).reshape(-1, 6)
    whole = table[:, :4].astype(np.int64)
    edges = np.searchsorted(whole[:, 0], np.arange(first, last + 2))
    return {
        first + index: Tally(
            arm=whole[start:stop, 1],
            bin=whole[start:stop, 2],
            count=whole[start:stop, 3],
            total=table[start:stop, 4],
            scatter=table[start:stop, 5],
        )
        for index, (start, stop) in enumerate(pairwise(edges))
    }
