"""Long vectors, such as embeddings, reduced to their leading principal components."""

import re
from collections import defaultdict
from itertools import chain, islice

import numpy as np

from backend.catalog.errors import CatalogError, quoted
from backend.catalog.lists import each_vector
from backend.catalog.table import Guess, Row, Table, Values, text_of
from linbai.arrays import FloatArray

MAX_EMBEDDINGS_BYTES = 256 * 2**20
_MAX_NUMBERS = 32_000_000
_FEWEST_COLUMNS = 8
_NUMBERED = re.compile(r"(\D{0,100})\d{1,4}\]?")
_NEGLIGIBLE = 1e-12  # of the first component's variance


def join_numbered_columns(table: Table, components: int) -> None:
    """Makes one vector of columns such as `e0` to `e767`, row by row, to keep memory low."""
    first = list(islice(table.rows, 1))  # the rows take their width from the names, as they begin
    table.rows = chain(first, table.rows)
    by_stem: defaultdict[str, list[int]] = defaultdict(list)
    for column, name in enumerate(table.names):
        if match := _NUMBERED.fullmatch(name):
            by_stem[match[1]].append(column)
    fewest = max(_FEWEST_COLUMNS, components + 1)
    groups = {stem: own for stem, own in by_stem.items() if len(own) >= fewest}
    if not groups:
        return
    kept = sorted(set(range(len(table.names))).difference(*groups.values()))
    spans = [f"{table.names[own[0]]} to {table.names[own[-1]]}" for own in groups.values()]
    table.names = [table.names[column] for column in kept] + spans
    table.keys = [table.keys[column] for column in kept] + [
        stem.strip(" _.-[") or "vector" for stem in groups
    ]
    declared = {new: table.declared[old] for new, old in enumerate(kept) if old in table.declared}
    joined = range(len(kept), len(table.names))
    table.declared = declared | dict.fromkeys(joined, Guess("vector", "numbered columns"))
    table.rows = (
        Row(
            line,
            [cells[column] for column in kept]
            + [";".join([text_of(cells[column]) for column in own]) for own in groups.values()],
        )
        for line, cells in table.rows
    )


def reduced_vectors(values: Values, components: int) -> list[list[float]]:
    """A column's vectors, reduced if they are longer. The column notes the variance kept."""
    vectors = each_vector(values)
    first = next(vectors)
    if len(first) <= components:
        return [first, *vectors]
    if len(first) * len(values.rows) > _MAX_NUMBERS:
        raise CatalogError(f"column {quoted(values.label)} has more than {_MAX_NUMBERS:,} numbers")
    numbers = chain(first, chain.from_iterable(vectors))
    matrix = np.fromiter(numbers, np.float64).reshape(-1, len(first))
    scores, values.variance_kept = leading_components(matrix, components)
    if not scores.size:
        raise values.error(0, "is the same for every arm, so it has no components", "role")
    kept = f"{np.floor(1000 * values.variance_kept + 1e-6) / 10:g}% of its variance"
    values.warn(
        "reduced",
        f"was reduced from {len(first):,} numbers to {scores.shape[1]:,}, which keep {kept}",
    )
    reduced: list[list[float]] = scores.tolist()
    return reduced


def leading_components(matrix: FloatArray, count: int) -> tuple[FloatArray, float]:
    """Each row's scores, of variance 1, and the share of the variance kept. It changes `matrix`."""
    if not np.ptp(matrix, axis=0).any():
        return matrix[:, :0], 0.0
    matrix /= np.abs(matrix).max()  # so that no square overflows
    matrix -= matrix.mean(axis=0)
    is_tall = len(matrix) >= matrix.shape[1]
    variances, axes = np.linalg.eigh(matrix.T @ matrix if is_tall else matrix @ matrix.T)
    leading = np.flatnonzero(variances > _NEGLIGIBLE * variances[-1])[::-1][:count]
    scores = matrix @ axes[:, leading] if is_tall else axes[:, leading]
    # An axis has no sign of its own, and the same file should give the same arms everywhere.
    signs = np.sign(scores[np.abs(scores).argmax(axis=0), range(len(leading))])
    share = min(float(variances[leading].sum() / variances.sum()), 1.0)
    return np.round(scores * signs / scores.std(axis=0), 6), share
