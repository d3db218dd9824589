"""Best-arm identification in linear bandits, for live traffic."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from linbai.experiment import Experiment
    from linbai.rewards import Binary, Bounded, Gaussian

__all__ = ["Binary", "Bounded", "Experiment", "Gaussian"]

# Loaded on first use, so that `linbai.client` starts without numpy and scipy.
_HOMES = {
    "Binary": "linbai.rewards",
    "Bounded": "linbai.rewards",
    "Experiment": "linbai.experiment",
    "Gaussian": "linbai.rewards",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'linbai' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
