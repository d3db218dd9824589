"""The rewards that arms got in the past, or guesses at their means."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from backend.catalog import vocabulary
from backend.catalog.errors import CatalogError, Notice, listed, quoted
from backend.catalog.files import read_table
from backend.catalog.labels import truth_of
from backend.catalog.layout import note_skipped
from backend.catalog.notation import DecimalMark, Reading
from backend.catalog.numbers import to_numbers
from backend.catalog.table import Row, Table, Values, text_of
from backend.catalog.totals import is_called_total
from backend.catalog.vocabulary import is_id_name, words
from backend.limits import MAX_PRIORS

MAX_OUTCOMES_BYTES = 128 * 2**20
_MAX_LINES = 5_000_000
_MAX_COUNT = 10**12
_SAMPLE_ROWS = 5_000
_GUARDED = re.compile(r"'+\s*[=+\-@\t\r]")
EXPORT_HEADER = [
    "suggestion_id",
    "phase",
    "arm_id",
    "user_id",
    "issued_at",
    "status",
    "value",
    "rewarded_at",
]


@dataclass(frozen=True)
class Outcomes:
    """Arm `arm[i]` got the reward `value[i]`, `count[i]` times. Every arm appears.

    When `are_means`, there is one entry for each arm, in order, and its value is a mean and not
    a reward that was seen.
    """

    arm: NDArray[np.int64]
    value: NDArray[np.float64]
    count: NDArray[np.int64]
    are_means: bool
    warnings: list[Notice]

    @property
    def means(self) -> NDArray[np.float64]:
        shares = self.count / np.bincount(self.arm, self.count)[self.arm]
        return np.bincount(self.arm, self.value * shares).astype(np.float64)


def read_outcomes(
    data: bytes,
    arm_ids: Sequence[str],
    *,
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
) -> Outcomes:
    """Read `id,reward`, `id,reward,count`, `id,successes,trials` or `id,mean`, in any format."""
    table = read_table(data, max_bytes=MAX_OUTCOMES_BYTES, max_lines=_MAX_LINES, sheet=sheet)
    sample = list(islice(table.rows, _SAMPLE_ROWS))
    if not sample:
        raise CatalogError("the file has no outcomes")
    kind, measures = _measure_columns(table)
    index = {arm_id: arm for arm, arm_id in enumerate(arm_ids)}
    id_column = _id_column(table, sample, index, measures)
    table.rows = chain(sample, table.rows)
    if table.keys[: len(EXPORT_HEADER)] == EXPORT_HEADER:
        table.rows = _observations(table.rows, index)
    rows, repeats = _distinct_rows(table, [id_column, *measures], index)
    ids, first, *second = (Values(table, rows, column) for column in range(len(table.names)))
    arms = [index[arm_id] for arm_id in ids.texts]

    tally: Counter[tuple[int, float]] = Counter()
    counts = _counts(second[0]) if second else [1] * len(rows)
    seen: set[int] = set()
    for row, value in enumerate(
        _counts(first) if kind == "successes" else _rewards(first, decimal)
    ):
        arm, times = arms[row], repeats[row]
        if kind == "mean" and (arm in seen or times > 1):
            raise table.error(rows[row].line, f"{quoted(arm_ids[arm])} has more than one mean")
        seen.add(arm)
        if kind != "successes":
            tally[arm, value] += times * counts[row]
        elif value > counts[row]:
            raise first.error(row, f"is more than its {counts[row]:,} trials")
        else:
            tally[arm, 1.0] += times * int(value)
            tally[arm, 0.0] += times * (counts[row] - int(value))

    entries = sorted((+tally).items())
    present = {arm for (arm, _), _ in entries}
    if absent := [arm_id for arm_id, arm in index.items() if arm not in present]:
        raise CatalogError(
            f"there are no outcomes for {listed(absent)}; add some, or take those arms out of the "
            "catalog. Ids must match exactly, leading zeros too"
        )
    if sum(tally.values()) > 1000 * _MAX_COUNT:
        raise CatalogError(f"the counts add up to more than {1000 * _MAX_COUNT:,}")
    return Outcomes(
        arm=np.array([arm for (arm, _), _ in entries], dtype=np.int64),
        value=np.array([value for (_, value), _ in entries], dtype=np.float64),
        count=np.array([count for _, count in entries], dtype=np.int64),
        are_means=kind == "mean",
        warnings=table.warnings,
    )


def read_arm_ids(data: bytes) -> list[str]:
    """The arms that a file of outcomes has rewards for, going by the name of their column."""
    table = read_table(data, max_bytes=MAX_OUTCOMES_BYTES, max_lines=_MAX_LINES)
    _, measures = _measure_columns(table)
    names = {words(name): at for at, name in enumerate(table.names) if at not in measures}
    own = [name for name in names if not name.startswith(vocabulary.OTHER_SUBJECTS)]
    likely = ["arm_id"] if "arm_id" in own else list(filter(is_id_name, own)) or own
    if len(likely) != 1:
        raise CatalogError(
            f"cannot tell which of {listed(table.names, 12)} holds the arms' ids; call it `arm_id`"
        )
    rows = table.rows
    if table.keys[: len(EXPORT_HEADER)] == EXPORT_HEADER:
        rows = _observations(rows, {})
    ids: dict[str, Row] = {}
    for row in rows:
        ids[text_of(row.cells[names[likely[0]]])] = row
        if len(ids) > MAX_PRIORS:
            problem = f"{quoted(likely[0])} has over {MAX_PRIORS:,} different ids by here"
            raise table.error(row.line, f"{problem}, the limit for priors; keep your arms' rows")
    if not (found := [one for one, row in ids.items() if one and not is_called_total(row)]):
        raise CatalogError("the file has no outcomes")
    return found


def _observations(rows: Iterator[Row], index: dict[str, int]) -> Iterator[Row]:
    """The rows of an experiment's export that have a value, without its guard against formulas."""
    arm, value = EXPORT_HEADER.index("arm_id"), EXPORT_HEADER.index("value")
    for row in rows:
        if _GUARDED.match(arm_id := text_of(row.cells[arm])) and arm_id not in index:
            row.cells[arm] = arm_id[1:]
        if text_of(row.cells[value]):
            yield row


def _measure_columns(table: Table) -> tuple[str, list[int]]:
    names = [words(name) for name in table.names]

    def first(candidates: Sequence[str]) -> list[int]:
        found = (name for one in candidates for name in (one, f"{one}s") if name in names)
        return [names.index(name) for name in islice(found, 1)]

    if reward := first(["reward"]):
        return "reward", reward + first(vocabulary.COUNTS)
    if len(pair := first(vocabulary.SUCCESSES) + first(vocabulary.TRIALS)) == 2:
        return "successes", pair
    if mean := first(vocabulary.MEANS):
        return "mean", mean
    if reward := first(vocabulary.REWARDS):
        if trials := first(vocabulary.TRIALS):
            raise CatalogError(
                f"{quoted(table.names[reward[0]])} beside {quoted(table.names[trials[0]])} could "
                "be a total, a mean or one reward; call the column `mean` or `reward`"
            )
        return "reward", reward + first(vocabulary.COUNTS)
    raise CatalogError(
        f"the header has {listed(table.names, 12)}, but outcomes need `id,reward`, "
        "`id,reward,count`, `id,successes,trials` or `id,mean`"
    )


def _id_column(table: Table, sample: list[Row], index: dict[str, int], taken: list[int]) -> int:
    columns = [
        Values(table, sample, column)
        for column, name in enumerate(table.names)
        if column not in taken and not words(name).startswith(vocabulary.OTHER_SUBJECTS)
    ]
    named = [values for values in columns if is_id_name(values.label)]
    if len(named) == 1 and not index.keys().isdisjoint(named[0].texts):
        return named[0].column
    matching = [values for values in columns if not index.keys().isdisjoint(values.texts)]
    for preferred in (
        [values for values in matching if words(values.label) == "arm_id"],
        # In a log, the arms' ids repeat and the rows' own ids do not.
        [values for values in matching if values in named and len(set(values.texts)) < len(sample)],
        [values for values in matching if values in named],
        matching or named,
    ):
        if len(preferred) == 1:
            return preferred[0].column
    raise CatalogError(
        f"cannot tell which of {listed(table.names, 12)} holds the arms' ids, such as "
        f"{listed(list(index)[:2])}; call it `arm_id`"
    )


def _distinct_rows(
    table: Table, columns: list[int], index: dict[str, int]
) -> tuple[list[Row], list[int]]:
    """Narrow the table to `columns`. Each different row, and how often it occurs: logs are long."""
    table.names = table.keys = list(map(table.label, columns))
    rows: dict[str, Row] = {}
    repeats: Counter[str] = Counter()
    strangers: Counter[str] = Counter()
    for line, cells in table.rows:
        own = [cells[column] for column in columns]
        if (arm_id := text_of(own[0])) in index:
            rows.setdefault(key := repr(own), Row(line, own))
            repeats[key] += 1
        elif arm_id in strangers or (arm_id and not is_called_total(Row(line, cells))):
            strangers[arm_id] += 1
        elif is_called_total(Row(line, cells)):
            note_skipped(table, Row(line, cells), "a row of totals or averages")
        else:
            raise table.error(line, f"the id is empty in column {quoted(table.names[0])}")
    if strangers and not rows:
        raise CatalogError(
            f"the outcomes are for {listed(list(strangers), 3)}, but the catalog has "
            f"{listed(list(index), 3)}"
        )
    if strangers:
        skipped = f"({strangers.total():,}): {listed(list(strangers))}"
        table.warn("unknown_ids", f"rows for ids outside the catalog were skipped {skipped}")
    return list(rows.values()), list(repeats.values())


def _rewards(values: Values, decimal: DecimalMark | None) -> list[float]:
    for row, truth in enumerate(map(truth_of, values.texts)):
        if truth is not None:
            values.readings[row] = Reading(float(truth), float(truth))
    rewards = to_numbers(values, decimal, None, "correct it")
    if None in rewards:
        advice = "write 0 if none came, or remove the row"
        raise values.error(rewards.index(None), f"is not a reward; {advice}")
    return [reward for reward in rewards if reward is not None]


def _counts(values: Values) -> list[int]:
    # A count is whole, so `1,200` and `1.200` are both twelve hundred. So is `1.000` a thousand,
    # unless every count is printed with three decimals.
    padded = values.table.source.separator != ";" and all(t.endswith(".000") for t in values.texts)
    counts = []
    for row, reading in enumerate(values.readings):
        options = (reading.with_point, reading.with_comma) if reading and not reading.unit else ()
        whole = [n for n in options if n is not None and 0 <= n <= _MAX_COUNT and n.is_integer()]
        if not whole:
            raise values.error(row, f"is not a whole number from 0 to {_MAX_COUNT:,}")
        counts.append(int(min(whole) if padded else max(whole)))
    return counts
