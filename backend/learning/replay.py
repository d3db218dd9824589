"""Repeats an experiment's settlements, withdrawals and changes of catalog, in their order."""

from collections import defaultdict
from typing import Any

from sqlalchemy import Connection, select

from backend.storage.methods import Method
from backend.storage.records import ExperimentRecord
from backend.storage.tables import events
from linbai.algorithm import Standing
from linbai.algorithms import build
from linbai.phase import Phase
from linbai.tally import Tally


class Replay:
    """`result` is the standing at a close by the evidence, unless that was taken back."""

    def __init__(
        self, connection: Connection, experiment: ExperimentRecord, method: Method
    ) -> None:
        self._method, self._changes = method, defaultdict(list)
        kinds = ("withdrawn", "reopened", "catalog_changed")
        own = select(events.c.type, events.c.data).where(
            events.c.experiment_id == experiment.id, events.c.type.in_(kinds)
        )
        history = connection.execute(own.order_by(events.c.id)).all()
        for kind, data in history:
            self._changes[data.get("settled_phases")].append((kind, data))
        self.algorithm = method.algorithm
        if growth := next((data for _, data in history if data.get("added")), None):
            self._resize(growth["arms_total"] - growth["added"], growth["columns_before"])
        self.state = self.algorithm.start()
        self.result: Standing | None = None

    @property
    def standing(self) -> Standing:
        return self.algorithm.standing(self.state)

    def settle(self, phase: Phase, tally: Tally) -> None:
        self.state = self.algorithm.settle(self.state, phase, tally)

    def conclude(self) -> None:
        if self.result is None:
            self.state = self.algorithm.conclude(self.state)
            self.result = self.standing

    def change(self, settled: int) -> None:
        """Makes the changes that came when so many phases had settled."""
        for kind, data in self._changes[settled]:
            if data.get("concluded"):
                self.conclude()
            if kind == "catalog_changed":
                self._change_catalog(data)
                continue
            if data.get("concluded"):
                self.state, self.result = (
                    self.algorithm.reopen(self.state, data["next_phase"]),
                    None,
                )
            for arm in data["positions"] if kind == "reopened" else [data["position"]]:
                self.state = self.algorithm.withdraw(self.state, arm, data["next_phase"])

    def _change_catalog(self, data: dict[str, Any]) -> None:
        if data["added"]:
            self._resize(data["arms_total"], data["columns"])
            self.state = self.algorithm.add_arms(self.state)
        available = dict.fromkeys(data["unavailable"], False) | dict.fromkeys(
            data["available"], True
        )
        if available:
            self.state = self.algorithm.set_available(self.state, available, data["next_phase"])

    def _resize(self, arms: int, columns: int) -> None:
        self.algorithm = build(self._method.algorithm.problem.first(arms, columns))
