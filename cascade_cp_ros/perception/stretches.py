"""Divides a drive into stretches of route, which are the unit in which evidence is counted."""

from collections.abc import Callable
from typing import Generic, TypeVar

SAME_STRETCH = 0.5
"""A stretch of route lasts while its views share this much with its first."""

View = TypeVar("View")


class Stretches(Generic[View]):
    """Counts the stretches among views of any kind, given in the order driven."""

    def __init__(self) -> None:
        self.count = 0
        self.first: View | None = None
        """The view that began the present stretch. With None, the next view begins one."""

    def add(self, view: View, overlap_with: Callable[[View], float]) -> bool:
        """Say whether the view begins a stretch. `overlap_with` gives its overlap with another view."""
        begins = self.first is None or overlap_with(self.first) < SAME_STRETCH
        if begins:
            self.first, self.count = view, self.count + 1
        return begins
