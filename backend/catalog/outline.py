"""How much a JSON text holds, found without parsing it.

Parsed, JSON takes up to forty times its size, and the parser holds the interpreter all the while.
This reads a slice at a time. Of text that is not JSON it says nothing true, but it never fails.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from linbai.arrays import IntArray

_SLICE = 2**18
_MAX_MEMBERS = 100
_STEPS = np.zeros(256, np.int8)  # how each byte changes the depth
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1
_MARKS = bytes(byte in b"[]{}," for byte in range(256))
_KEY = re.compile(rb'"([^"]{0,100})"\s*:\s*\Z')


@dataclass
class Member:
    """A list or an object that stands directly in the outermost one."""

    key: str
    start: int
    items: int = 1
    values: int = 1  # at any depth
    first_item_end: int | None = None  # None if it has no second
    largest: tuple[int, int] = (0, 0)  # the most values inside one item, and that item's index
    inside_last: int = 0


@dataclass
class Outline:
    """An empty list or object counts as holding one value."""

    values: int = 0
    containers: int = 0
    documents: int = 0
    items: int = 0  # directly in the documents
    members: list[Member] = field(default_factory=list)  # the first hundred


def outline_of(data: bytes) -> Outline:
    outline, members_seen = Outline(), 0
    for places, steps, depths in _marks(data):
        begins_value, opens = steps >= 0, steps > 0
        outline.values += int(begins_value.sum())
        outline.containers += int(opens.sum())
        outline.documents += int((opens & (depths == 1)).sum())
        outline.items += int((begins_value & (depths == 1)).sum())
        if members_seen > _MAX_MEMBERS:
            continue
        starts = np.flatnonzero(opens & (depths == 2))
        edges = [0, *starts[:_MAX_MEMBERS].tolist(), *starts[_MAX_MEMBERS:][:1].tolist()]
        edges += [] if len(starts) > _MAX_MEMBERS else [len(places)]
        for index, (first, stop) in enumerate(pairwise(edges)):
            if index:  # the first stretch goes on with the last slice's member
                start, first = int(places[first]), first + 1
                outline.members.append(Member(_key_before(data, start), start))
            if outline.members:
                own = slice(first, stop)
                _add(outline.members[-1], places[own], steps[own], depths[own])
        members_seen += len(starts)
    del outline.members[_MAX_MEMBERS:]
    return outline


def _add(member: Member, places: IntArray, steps: IntArray, depths: IntArray) -> None:
    commas = np.flatnonzero((steps == 0) & (depths == 2))
    if member.first_item_end is None and len(commas):
        member.first_item_end = int(places[commas[0]])
    so_far = np.concatenate([[0], np.cumsum((steps >= 0) & (depths > 2))])
    inside = np.diff([-member.inside_last, *so_far[commas].tolist(), so_far[-1]])
    if inside.max() > member.largest[0]:
        member.largest = int(inside.max()), member.items - 1 + int(inside.argmax())
    member.inside_last = int(inside[-1])
    member.items += len(commas)
    member.values += len(commas) + int(so_far[-1])


def _key_before(data: bytes, start: int) -> str:
    match = _KEY.search(data[max(start - 200, 0) : start])
    return match[1].decode(errors="replace") if match else ""


def _marks(data: bytes) -> Iterator[tuple[IntArray, IntArray, IntArray]]:
    """The brackets and commas outside strings: their places, their steps and the depth after."""
    depth, in_string, escaped = 0, False, False
    for start in range(0, len(data), _SLICE):
        text = data[start : start + _SLICE]
        text = (b" " + text[1:] if escaped else text).replace(b"\\\\", b"  ").replace(b'\\"', b"  ")
        codes, escaped = np.frombuffer(text, np.uint8), text.endswith(b"\\")
        quoted = np.logical_xor.accumulate(codes == ord('"')) ^ in_string
        places = np.flatnonzero(np.frombuffer(text.translate(_MARKS), np.bool_) & ~quoted)
        steps = _STEPS[codes[places]].astype(np.int64)
        yield start + places, steps, depth + np.cumsum(steps)
        depth, in_string = depth + int(steps.sum()), bool(quoted[-1])
