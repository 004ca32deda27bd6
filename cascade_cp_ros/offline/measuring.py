"""Measures one module's tables, on the pairs that the perception node would publish."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import count, groupby, islice, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cascade_cp_ros.conformal import Prediction, Table
from cascade_cp_ros.errors import DataError, ImageError
from cascade_cp_ros.model.folder import Deployment, Model
from cascade_cp_ros.model.networks import Encoded
from cascade_cp_ros.model.tables import ModuleTables
from cascade_cp_ros.offline.labels import check_agreement, overlap
from cascade_cp_ros.offline.recordings.frames import Frame
from cascade_cp_ros.offline.views import Thinner, View
from cascade_cp_ros.perception.appearance import change_between
from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.perception.pipeline import match
from cascade_cp_ros.perception.stretches import SAME_STRETCH
from cascade_cp_ros.perception.uncertainty import Detector

SPACINGS = (2, 5, 10)
"""Distinct views from one keyframe to the next. Users' maps differ, so several are mixed."""
OFF_ROUTE_EVERY = 5
"""One query in so many gets a map of the route's other half, as a robot that has strayed would."""
QUERIES_A_STRETCH = 3
LEG = 1000
"""Views held in memory at once. Each leg of a long route gets maps of its own."""
MIN_STRETCHES = 3
MIN_OVERLAP = 0.25


@dataclass(frozen=True)
class _Query:
    stretch: int
    signals: tuple[float, float]
    descriptor: NDArray[Any]
    predicted: NDArray[Any]
    target: NDArray[Any]
    """Both are point, lower and upper, by match rank."""


class TableBuilder:
    """Measures the upstream tables of a deployment or, given none, the model's downstream tables."""

    def __init__(self, model: Model, deployment: Deployment | None = None) -> None:
        self._model, self._deployment = model, deployment
        self._reference = model.reference()
        self._picker = deployment.networks if deployment else self._reference
        self.thinner = Thinner(self._picker, Detector(model.uncertainty_path), labelled=deployment is None)
        self._queries: list[_Query] = []
        self._agreements: list[float] = []
        self._turn = count()

    def add(self, frames: Iterable[Frame]) -> None:
        views = self.thinner.thin(frames)
        while leg := list(islice(views, LEG)):
            self._queries += self._measure(leg)
            surfaces = [view.surface for view in leg[::3] if view.surface is not None]
            self._agreements += [a.agreement(b) for a, b in pairwise(surfaces)]

    def tables(self, source: str, *, user_data: bool) -> ModuleTables:
        self._check()
        by_match_rank = []
        for match_rank in range(max(query.predicted.shape[1] for query in self._queries)):
            queries = [query for query in self._queries if match_rank < query.predicted.shape[1]]
            predicted, target = np.array(
                [(q.predicted[:, match_rank], q.target[:, match_rank]) for q in queries]
            ).transpose(1, 2, 0)
            stretches, features = (
                [query.stretch for query in queries],
                np.array([query.descriptor for query in queries]),
            )
            by_match_rank.append(
                Table(Prediction(*predicted), Prediction(*target), stretches=stretches, features=features)
            )
        rule = (
            f"a shortlist of {self._model.shortlist}, ranked by the head; a keyframe every "
            f"{', '.join(map(str, SPACINGS))} distinct views, or closer on short routes; "
            f"one frame in {OFF_ROUTE_EVERY} off the route; up to {QUERIES_A_STRETCH} frames a stretch"
        )
        deployed = self._deployment.fingerprint if self._deployment else ""
        on_route = [query.signals for query in self._queries if query.target[0, 0] > SAME_STRETCH]
        signals = np.array(on_route if self._deployment else [], np.float32).reshape(-1, 2)
        return ModuleTables(
            by_match_rank, self._model.fingerprint, deployed, self._picker.probe(), rule, source, signals, user_data
        )

    def _measure(self, leg: list[View]) -> Iterator[_Query]:
        @cache
        def reference(index: int) -> Encoded:
            return self._reference.encode(leg[index].pixels) if self._deployment else leg[index].encoded

        @cache
        def keyframes(members: range) -> KeyframeMap:
            taught = KeyframeMap("")
            for index in members:
                taught.add(index, leg[index].encoded)
            return taught

        for index in _spread_over_stretches(leg) if len(leg) > 1 else []:
            view, taught = leg[index], keyframes(self._map_for(index, len(leg)))
            try:
                ranked, deployed = match(self._picker, taught, view.encoded)
                chosen = [taught.stamps[keyframe] for keyframe in ranked]
                exact = self._reference.compare(reference(index), np.array([reference(i).features for i in chosen]))
            except ImageError:
                continue
            if view.surface is None:
                predicted, target = np.array(deployed), np.array(exact)
            else:
                truth = [overlap(view.surface, surface) for i in chosen if (surface := leg[i].surface)]
                predicted, target = np.array(exact), np.array(3 * [truth])
            signals = view.epistemic, change_between(view.pixels, leg[chosen[0]].pixels)
            yield _Query(view.stretch, signals, reference(index).descriptor, predicted, target)

    def _map_for(self, query: int, views: int) -> range:
        """The views that are keyframes for this query: enough to fill a shortlist, and never itself."""
        turn, shortlist = next(self._turn), self._model.shortlist
        spacing = SPACINGS[turn % len(SPACINGS)]
        if turn % OFF_ROUTE_EVERY == OFF_ROUTE_EVERY - 1:
            other_half = range(views // 2, views) if query < views // 2 else range(views // 2)
            return other_half[:: max(1, min(spacing, len(other_half) // shortlist))]
        spacing = max(2, min(spacing, views // shortlist))
        return range(int(query % spacing == 0), views, spacing)

    def _check(self) -> None:
        seen = self.thinner
        if seen.unusable == seen.frames:
            raise DataError(
                f"none of the {seen.frames} frames is usable: each needs a valid image"
                + ("" if self._deployment else ", a pose, and depth within 20 ms with at least 20% readings")
            )
        if seen.stretches.count < MIN_STRETCHES or not self._queries:
            raise DataError(
                f"the robot stands still, or nearly: {seen.frames} frames show only {seen.stretches.count} "
                "stretch(es) of route; record it driving"
            )
        check_agreement(self._agreements)
        if np.median([query.target[0].max() for query in self._queries]) < MIN_OVERLAP:
            raise DataError("hardly any two views overlap; record a continuous drive, at a higher frame rate")


def _spread_over_stretches(leg: list[View]) -> Iterator[int]:
    """A few views of each stretch, so that a slow stretch counts for no more than a quick one."""
    for _, group in groupby(range(len(leg)), key=lambda index: leg[index].stretch):
        members = list(group)
        taken = min(len(members), QUERIES_A_STRETCH)
        yield from (members[(2 * i + 1) * len(members) // (2 * taken)] for i in range(taken))
