"""Mends a topic's stamps by the times at which the bag recorded its messages."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise
from typing import TypeVar

T = TypeVar("T")

_DISORDER = 500_000_000
"""Nanoseconds by which healthy messages may overtake each other."""


def mended(
    entries: Iterable[tuple[int, int, T]], on_mend: Callable[[], None], *, rising: bool = True
) -> Iterator[tuple[int, T]]:
    """Take each item's stamp and recorded time, and give a stamp that can be trusted.

    One that is zero or repeated is replaced by the recorded time, less the lag of the last sound one. To pair topics,
    stamps must be `rising` too: after a clock is set back, all then go on from where they were, and still agree.
    """
    previous = last = None
    lag = 0
    for entry, following in pairwise(chain(entries, [None])):
        assert entry is not None
        stamp, recorded, item = entry
        if _is_sound(stamp, previous, last, following[0] if following else None, rising=rising):
            lag, last = recorded - stamp, stamp
        else:
            on_mend()
            last = None if last is None else recorded - lag
        previous, last = stamp, last if rising else None
        yield recorded - lag, item


def _is_sound(stamp: int, previous: int | None, last: int | None, following: int | None, *, rising: bool) -> bool:
    """`last` is the stamp that was given out last, or None until one has been sound."""
    if stamp == previous or (last is not None and stamp < last - _DISORDER):
        return False
    if stamp == 0:  # A simulator's clock does pass through it.
        return following is not None and 0 < following <= 2 * _DISORDER and (last is None or last < 0)
    if previous is None and following == stamp:
        return False
    if not following or not rising or following > stamp - _DISORDER:
        return True
    return last is not None and following < last - _DISORDER  # The clock steps back next; else this one is a stray.
