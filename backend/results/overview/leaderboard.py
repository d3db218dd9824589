"""The arms in order of merit, a page at a time."""

import math
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel
from pydantic import Field as Constrained
from sqlalchemy import Connection, select

from backend.results.arms import describe_arms
from backend.results.overview.field import Field
from backend.results.schemas import Arm
from backend.results.search import matching
from backend.schemas.base import Label
from backend.storage.arms import distinct_names
from backend.storage.tables import arms
from linbai.arrays import IntArray

PAGE_SIZE = 10


class LeaderboardQuery(BaseModel):
    search: Label | None = None
    page: int = Constrained(default=1, ge=1)


@dataclass(frozen=True)
class Placed:
    rank: int
    position: int
    arm: Arm
    name: str  # with its id, if another arm has that name
    observations: int  # so far, as in its `observed_mean`


@dataclass(frozen=True)
class Leaderboard:
    rows: list[Placed]
    page: int
    pages: int
    matches: int
    front: Placed | None  # the winner, or the recommended arm
    control: Placed | None
    fallback: Placed  # what an uncounted suggestion shows
    rival: Placed | None  # the active arm, the front one aside, that is furthest from elimination


def read_leaderboard(connection: Connection, field: Field, query: LeaderboardQuery) -> Leaderboard:
    experiment, ranking = field.experiment, field.ranking()
    own = arms.c.experiment_id == experiment.id
    listed = ranking
    if query.search:
        labels = connection.execute(select(arms.c.position, arms.c.name, arms.c.arm_id).where(own))
        listed = ranking[np.isin(ranking, matching(query.search, labels))]
    pages = max(1, math.ceil(len(listed) / PAGE_SIZE))
    page = min(query.page, pages)
    shown = listed[(page - 1) * PAGE_SIZE : page * PAGE_SIZE].tolist()

    rival = _rival(field, ranking)
    wanted = {
        *shown,
        field.front,
        experiment.settings.control,
        experiment.decisions.default_arm,
        rival,
    } - {None}
    rows = connection.execute(select(arms).where(own, arms.c.position.in_(wanted))).all()
    ranks = np.argsort(ranking) + 1
    names = distinct_names(connection, {row.position: row for row in rows})
    placed: dict[int | None, Placed] = {
        row.position: Placed(
            int(ranks[row.position]),
            row.position,
            arm,
            names[row.position],
            int(field.observations[row.position]),
        )
        for row, arm in zip(rows, describe_arms(experiment, field.report, rows), strict=True)
    }
    return Leaderboard(
        rows=[placed[position] for position in shown],
        page=page,
        pages=pages,
        matches=len(listed),
        front=placed.get(field.front),
        control=placed.get(experiment.settings.control),
        fallback=placed[experiment.decisions.default_arm],
        rival=placed.get(rival),
    )


def _rival(field: Field, ranking: IntArray) -> int | None:
    rivals = ranking[field.active[ranking] & ~np.isin(ranking, field.fronts)]
    if field.front is None or not len(rivals):
        return None
    return int(rivals[np.nan_to_num(field.report["progress"][rivals]).argmin()])
