"""Finds the name that a misspelt one was meant to be."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches

_LETTERS_FOR_ONE_SLIP, _LETTERS_FOR_TWO = 6, 9
"""One letter turns a short name, such as model, into another word."""


def bare(name: str) -> str:
    """Give a name without its case and its punctuation."""
    return re.sub(r"[^a-z0-9]", "", name.lower())


def nearest(name: str, known: Iterable[str], *, cutoff: float = 0.0) -> str | None:
    """Give the most similar known name, whatever the case, or None if none reaches the `cutoff`."""
    return next(iter(get_close_matches(name.lower(), list(known), 1, cutoff)), None)


def is_slip_of(name: str, meant: str) -> bool:
    """Say whether a name is another, but for its case, its punctuation, the order of its letters, or a letter or two.

    A name that goes on with a further word, as timeout_s does, is not.
    """
    written, right = bare(name), bare(meant)
    if name.startswith(f"{meant}_") and written != right:
        return False
    if sorted(written) == sorted(right):
        return True
    shared = sum(block.size for block in SequenceMatcher(None, written, right).get_matching_blocks())
    allowed = sum(len(right) >= letters for letters in (_LETTERS_FOR_ONE_SLIP, _LETTERS_FOR_TWO))
    return max(len(written), len(right)) - shared <= allowed
