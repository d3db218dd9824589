"""Several distinct arms for one visitor, from a phase's slots."""

from collections.abc import Container, Iterable, Sequence
from random import Random
from typing import NamedTuple


class Place(NamedTuple):
    """`slot` says which of the slots this is, or is None for a filler, which is not counted."""

    arm: int
    slot: int | None

    @property
    def counted(self) -> bool:
        return self.slot is not None


def compose(
    slots: Sequence[int], count: int, ranking: Iterable[int], excluded: Container[int], rng: Random
) -> list[Place]:
    """Up to `count` places in the order to show, from the arms of at most `count` slots.

    A slot whose arm is excluded or repeated is dropped: handing it to the next visitor would make
    the counts depend on who came. The best allowed arms of `ranking` fill up.
    """
    if len(slots) > count:
        raise ValueError(f"a slate of {count} cannot take {len(slots)} slots")
    places: dict[int, int | None] = {}
    for slot, arm in enumerate(map(int, slots)):
        if arm not in excluded:
            places.setdefault(arm, slot)
    for arm in map(int, ranking):
        if len(places) == count:
            break
        if arm not in excluded:
            places.setdefault(arm, None)
    shown = [Place(*place) for place in places.items()]
    rng.shuffle(shown)
    return shown
