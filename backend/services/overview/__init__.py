"""What the results page shows, from one snapshot. The cost does not grow with the traffic."""

from dataclasses import dataclass

from backend.schemas.experiments import Experiment
from backend.services.context import Service
from backend.services.experiments import describe
from backend.services.lookup import find
from backend.services.overview.features import Features, read_features
from backend.services.overview.field import read_field
from backend.services.overview.history import History, read_history
from backend.services.overview.leaderboard import Leaderboard, LeaderboardQuery, read_leaderboard
from backend.services.overview.traffic import Traffic, read_traffic


@dataclass(frozen=True)
class Overview:
    experiment: Experiment
    leaderboard: Leaderboard
    history: History
    traffic: Traffic
    features: Features | None  # None where the arms have none


def get_overview(service: Service, reference: str, query: LeaderboardQuery) -> Overview:
    with service.database.read() as connection:
        experiment = find(connection, reference)
        field = read_field(connection, experiment)
        matrix = service.models.get(connection, experiment).matrix
        return Overview(
            experiment=describe(connection, experiment.id, service.clock()),
            leaderboard=read_leaderboard(connection, field, query),
            history=read_history(connection, field),
            traffic=read_traffic(connection, field),
            features=None if matrix is None else read_features(connection, field, matrix),
        )
