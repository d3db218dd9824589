"""What the results page shows, from one snapshot. The cost does not grow with the traffic."""

from dataclasses import dataclass

from backend.results.experiments import describe
from backend.results.overview.features import Features, read_features
from backend.results.overview.field import read_field
from backend.results.overview.history import History, read_history
from backend.results.overview.leaderboard import Leaderboard, LeaderboardQuery, read_leaderboard
from backend.results.overview.traffic import Traffic, read_traffic
from backend.results.schemas import Experiment
from backend.service import Service
from backend.storage.experiments import find
from backend.storage.segments import read_segments


@dataclass(frozen=True)
class Overview:
    experiment: Experiment
    leaderboard: Leaderboard
    history: History
    traffic: Traffic
    features: Features | None  # None where the arms have none


def get_overview(service: Service, reference: str | int, query: LeaderboardQuery) -> Overview:
    with service.database.read() as connection:
        experiment = find(connection, reference)
        field = read_field(connection, experiment)
        matrix = service.methods.get(connection, experiment).matrix
        return Overview(
            experiment=describe(connection, experiment.id, service.clock()),
            leaderboard=read_leaderboard(connection, field, query),
            history=read_history(connection, field),
            traffic=read_traffic(connection, field),
            features=None if matrix is None else read_features(connection, field, matrix),
        )


def get_leaderboard(service: Service, reference: str, query: LeaderboardQuery) -> Leaderboard:
    with service.database.read() as connection:
        field = read_field(connection, find(connection, reference))
        return read_leaderboard(connection, field, query)


def get_side_by_side(
    service: Service, reference: str
) -> tuple[Experiment, list[tuple[Experiment, Leaderboard]]]:
    """An experiment, and each of its segments with its first arms."""
    with service.database.read() as connection:
        whole, now, first = find(connection, reference), service.clock(), LeaderboardQuery()
        return describe(connection, whole.id, now), [
            (
                describe(connection, part.id, now),
                read_leaderboard(connection, read_field(connection, part), first),
            )
            for part in read_segments(connection, [whole.id])
        ]
