"""The arms in order of merit, a page at a time."""

import math
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel
from pydantic import Field as Constrained
from sqlalchemy import Connection, or_, select

from backend.results.arms import describe_arms
from backend.results.overview.field import Field
from backend.results.schemas import Arm
from backend.schemas.base import Label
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


@dataclass(frozen=True)
class Leaderboard:
    rows: list[Placed]
    page: int
    pages: int
    matches: int
    leader: Placed | None
    control: Placed | None
    fallback: Placed  # what an uncounted suggestion shows
    rival: Placed | None  # the active arm, the leader aside, that is furthest from elimination


def read_leaderboard(connection: Connection, field: Field, query: LeaderboardQuery) -> Leaderboard:
    experiment, ranking = field.experiment, _ranking(field)
    own = arms.c.experiment_id == experiment.id
    listed = ranking
    if query.search:
        labels = (arms.c.name, arms.c.arm_id)
        match = or_(*(label.icontains(query.search, autoescape=True) for label in labels))
        found = connection.scalars(select(arms.c.position).where(own, match)).all()
        listed = ranking[np.isin(ranking, found)]
    pages = max(1, math.ceil(len(listed) / PAGE_SIZE))
    page = min(query.page, pages)
    shown = listed[(page - 1) * PAGE_SIZE : page * PAGE_SIZE].tolist()

    rival = _rival(field, ranking)
    wanted = {
        *shown,
        experiment.decisions.leader,
        experiment.settings.control,
        experiment.decisions.default_arm,
        rival,
    } - {None}
    rows = connection.execute(select(arms).where(own, arms.c.position.in_(wanted))).all()
    ranks = np.argsort(ranking) + 1
    placed: dict[int | None, Placed] = {
        row.position: Placed(int(ranks[row.position]), row.position, arm)
        for row, arm in zip(rows, describe_arms(experiment, field.report, rows), strict=True)
    }
    return Leaderboard(
        rows=[placed[position] for position in shown],
        page=page,
        pages=pages,
        matches=len(listed),
        leader=placed.get(experiment.decisions.leader),
        control=placed.get(experiment.settings.control),
        fallback=placed[experiment.decisions.default_arm],
        rival=placed.get(rival),
    )


def _ranking(field: Field) -> IntArray:
    """The leader; then active, eliminated and withdrawn arms, each by estimate."""
    group = np.where(field.active, 1, np.where(field.withdrawn, 3, 2))
    if field.experiment.decisions.leader is not None:
        group[field.experiment.decisions.leader] = 0
    return np.lexsort((np.nan_to_num(-field.report["estimate"], nan=np.inf), group))


def _rival(field: Field, ranking: IntArray) -> int | None:
    leader = field.experiment.decisions.leader
    rivals = ranking[field.active[ranking] & (ranking != leader)]
    if leader is None or not len(rivals):
        return None
    return int(rivals[np.nan_to_num(field.report["progress"][rivals]).argmin()])
