"""Drives views past a map with the perception node's own localiser, and notes each module's error on the way."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cascade_cp_ros.arrays import Pixels
from cascade_cp_ros.errors import ImageError
from cascade_cp_ros.model.networks import Encoded, Networks
from cascade_cp_ros.offline.labels import Surface, overlap, shift
from cascade_cp_ros.offline.teaching import TaughtRoute
from cascade_cp_ros.offline.views import View
from cascade_cp_ros.perception.appearance import change_between
from cascade_cp_ros.perception.images import decode
from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.perception.localiser import Localiser, Matches, shift_of, with_doubt
from cascade_cp_ros.perception.results import Shift

_CACHED_KEYFRAMES = 500


@dataclass(frozen=True)
class Query:
    """What one view adds to the tables."""

    stretch: int
    flagged: bool
    signals: tuple[float, float]
    descriptor: NDArray[Any]
    predicted: NDArray[Any]
    target: NDArray[Any]
    """Both are point, lower and upper, by match rank."""
    agreement: float | None
    """Of its depth with its best match's, if it has a label."""
    shift: tuple[Shift, Shift] | None
    """The best match's, as predicted and as it should be."""


@dataclass(frozen=True)
class Route:
    """A map, and what measuring needs to know of each keyframe."""

    keyframes: KeyframeMap
    pixels: Callable[[int], Pixels]
    exact: Callable[[int], Encoded]
    """The reference encoder's features."""
    surfaces: Sequence[Surface | None]

    @classmethod
    def taught(cls, taught: TaughtRoute, reference: Networks) -> "Route":
        def pixels(index: int) -> Pixels:
            return decode(taught.keyframes.image(index), reference.size)

        exact = lru_cache(_CACHED_KEYFRAMES)(lambda index: reference.encode(pixels(index)))
        return cls(taught.keyframes, pixels, exact, taught.surfaces)

    @classmethod
    def among(cls, views: Sequence[View], members: range, exact: Callable[[int], Encoded]) -> "Route":
        """Make keyframes of some of a drive's own views."""
        keyframes = KeyframeMap("")
        for index in members:
            keyframes.add(index, views[index].encoded)
        surfaces = [views[index].surface for index in members]
        return cls(keyframes, lambda i: views[members[i]].pixels, lambda i: exact(members[i]), surfaces)


class Drive:
    """One pass along a route. Views with a label measure the head, and others the encoder that `picker` runs."""

    def __init__(self, route: Route, picker: Networks, reference: Networks) -> None:
        self._route, self._reference = route, reference
        # Poses add doubt, which only widens. A table made without them serves maps with and without.
        self._localiser = Localiser(picker, route.keyframes, use_poses=False)

    def queries(
        self, views: Sequence[View], passed: Sequence[int], asked: Collection[int], exact: Callable[[int], Encoded]
    ) -> Iterator[tuple[int, Query]]:
        """Follow the route through the views that are `passed`, and measure those of them that are `asked`."""
        for index in passed:
            try:
                matches = self._localiser.match(views[index].encoded)
                if not views[index].flagged:
                    self._localiser.accept(matches)
                if index in asked and (query := self._measure(views[index], exact(index), matches)):
                    yield index, query
            except ImageError:
                continue

    def _measure(self, view: View, encoded: Encoded, matches: Matches) -> Query | None:
        route, ranked, agreement = self._route, matches.keyframes, None
        picture = route.pixels(ranked[0])
        if np.array_equal(view.pixels, picture):
            return None  # It is the keyframe's own frame.
        batch = self._reference.batch(np.array([route.exact(index).features for index in ranked]))
        exact, exact_shifts, _ = self._reference.estimate(encoded, batch)
        predicted, target = np.array(matches.prediction), np.array(with_doubt(exact, matches.unsure))
        estimate, truth = matches.shift, shift_of(exact_shifts, 0)
        if view.surface is not None:
            # A keyframe without a label ends the row, as the ranks after it would otherwise move up.
            surfaces = [each for each in takewhile(bool, (route.surfaces[index] for index in ranked)) if each]
            if not surfaces:
                return None
            predicted, target = target[:, : len(surfaces)], np.array(3 * [[overlap(view.surface, s) for s in surfaces]])
            agreement = view.surface.agreement(surfaces[0])
            label = shift(view.surface, surfaces[0])
            estimate, truth = truth, None if label is None else Shift(label, label, label)
        shifts = (estimate, truth) if estimate and truth else None
        signals = view.epistemic, change_between(view.pixels, picture)
        return Query(view.stretch, view.flagged, signals, encoded.descriptor, predicted, target, agreement, shifts)
