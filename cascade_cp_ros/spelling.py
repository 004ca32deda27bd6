"""Finds the name that a misspelt one was meant to be."""

from collections.abc import Iterable
from difflib import get_close_matches

_CLOSE = 0.8


def nearest(name: str, known: Iterable[str], *, cutoff: float = 0.0) -> str | None:
    """Give the most similar known name, whatever the case, or None if none reaches the `cutoff`."""
    return next(iter(get_close_matches(name.lower(), list(known), 1, cutoff)), None)


def meant_as(name: str, known: Iterable[str]) -> str | None:
    """Give the known name that this is, or is a slip of. Gives None for a name that may well be someone else's."""
    return nearest(name, known, cutoff=_CLOSE)
