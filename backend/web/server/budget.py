"""Bytes that many clients share."""

from collections import OrderedDict
from typing import Protocol


class Holder(Protocol):
    def give_way(self) -> None:
        """Releases what it holds, if it still can."""


class Budget:
    """Those silent for longest give way. To refuse the newcomer would let them shut others out."""

    def __init__(self, size: int) -> None:
        self._left = size
        self._held: OrderedDict[Holder, int] = OrderedDict()

    def take(self, holder: Holder, size: int) -> bool:
        """False if it is overdrawn even so."""
        self._held[holder] = self._held.pop(holder, 0) + size
        self._left -= size
        if self._left < 0:
            for other in list(self._held)[:-1]:
                other.give_way()
                if self._left >= 0:
                    break
        return self._left >= 0

    def release(self, holder: Holder) -> None:
        self._left += self._held.pop(holder, 0)
