"""The live state as plain named arrays."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from linbai.archive import Arrays, pack, unpack
from linbai.live.state import LiveState

_KIND, _VERSION = "live state", 3
_ANY_LENGTH = ("ledger.pair", "ledger.stake", "ledger.gain", "shortlist.members")


def dump(state: LiveState) -> bytes:
    return pack(_KIND, _VERSION, _flatten(state, ""))


def load(stored: bytes, like: LiveState) -> LiveState:
    """`like` is the first state of the same problem; it gives the fields and their shapes."""

    empty = {name: np.asarray(value) for name, value in _flatten(like, "").items()}

    def with_new_records(arrays: Arrays) -> Arrays:
        """Records that format 1 lacked start empty. Its closes were final at once."""
        return empty | arrays | {"concluded": np.asarray(bool(arrays["closed_reason"].item()))}

    def with_unknown_gains(arrays: Arrays) -> Arrays:
        """Format 2 kept no gains by rival, so its evidence restarts if an arm goes out of stock."""
        stake = arrays["ledger.stake"]
        loose = np.full(len(like.withdrawn), np.inf if len(stake) else 0.0)
        return empty | arrays | {"ledger.gain": np.zeros_like(stake), "ledger.loose": loose}

    arrays = unpack(_KIND, _VERSION, stored, [with_new_records, with_unknown_gains])
    state: LiveState = _rebuild(arrays, like, "")
    return state


def unrecorded(state: object) -> tuple[str, ...]:
    """The arrays that a replay fills in, and that a state which began in format 2 lacks."""
    lacking = isinstance(state, LiveState) and np.isinf(state.ledger.loose).any()
    return ("ledger.gain", "ledger.loose", "stock.excused") if lacking else ()


def _flatten(record: Any, prefix: str) -> dict[str, Any]:
    arrays = {}
    for field in fields(record):
        name, value = prefix + field.name, getattr(record, field.name)
        arrays.update(_flatten(value, f"{name}.") if is_dataclass(value) else {name: value})
    return arrays


def _rebuild(arrays: dict[str, Any], like: Any, prefix: str) -> Any:
    values = {}
    for field in fields(like):
        name, model = prefix + field.name, getattr(like, field.name)
        if is_dataclass(model):
            values[field.name] = _rebuild(arrays, model, f"{name}.")
        elif name in _ANY_LENGTH:
            values[field.name] = arrays[name]
        elif name not in arrays or arrays[name].shape != getattr(model, "shape", ()):
            raise ValueError(f"the saved state belongs to another experiment: {name} differs")
        else:
            values[field.name] = arrays[name] if arrays[name].ndim else arrays[name].item()
    return type(like)(**values)
