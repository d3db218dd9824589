"""The worker as threads of the web process, for when there is no Redis."""

from backend.service import Service
from backend.worker.pacer import Pace
from backend.worker.sweeper import Sweeper

# A busy experiment's plans take a twentieth of the process, and those of any number a third.
_PACE = Pace(experiment=19, thread=5, hears_every_nudge=True)


class EmbeddedWorker(Sweeper):
    def __init__(self, service: Service) -> None:
        super().__init__(service, _PACE)
