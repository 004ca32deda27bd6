"""Measures one module's tables, on the pairs that the perception node would publish as OK."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from itertools import count, islice, pairwise

import numpy as np

from cascade_cp_ros.conformal import Prediction, Table
from cascade_cp_ros.errors import DataError
from cascade_cp_ros.model.folder import Deployment, Model
from cascade_cp_ros.model.networks import Encoded
from cascade_cp_ros.model.tables import ModuleTables
from cascade_cp_ros.offline.labels import NEEDS, check_agreement, check_same_world
from cascade_cp_ros.offline.queries import Drive, Query, Route
from cascade_cp_ros.offline.recordings.frames import Frame
from cascade_cp_ros.offline.teaching import TaughtRoute
from cascade_cp_ros.offline.views import VIEWS_A_STRETCH, Thinner, View, spread_over_stretches
from cascade_cp_ros.perception.stretches import SAME_STRETCH
from cascade_cp_ros.perception.uncertainty import Detector
from cascade_cp_ros.settings import FALSE_ALARM_RATE

SPACINGS = (2, 5, 10)
"""Distinct views from one keyframe to the next, for a drive that is its own map. Users' maps differ, so these mix."""
OFF_ROUTE_EVERY = 10
"""One view in so many of such a drive gets a map of its other half, as a robot that has strayed would."""
LEG = 300
"""Views held in memory at once. Each leg of a long drive gets maps of its own."""
MIN_STRETCHES = 3
MIN_OVERLAP = 0.25
_RUN_UP = 5
"""Views that the localiser is given before one that is measured. It finds its place within four."""


class TableBuilder:
    """Measures the upstream tables of a deployment or, given none, the model's downstream tables."""

    def __init__(
        self, model: Model, deployment: Deployment | None = None, *, false_alarm_rate: float | None = FALSE_ALARM_RATE
    ) -> None:
        self._model, self._deployment = model, deployment
        self._reference = model.reference()
        self.picker = deployment or Deployment(model, self._reference, "")
        """What the keyframes of a taught route must be encoded by."""
        self.thinner = Thinner(
            self.picker.networks,
            Detector(model.uncertainty_path),
            labelled=deployment is None,
            false_alarm_rate=false_alarm_rate,
        )
        self._queries: dict[str, list[Query]] = defaultdict(list)
        self._agreements: list[float] = []
        self._with_taught: list[float] = []
        self._rules: dict[str, None] = {}
        self._turn = count()

    def add(self, frames: Iterable[Frame], taught: TaughtRoute | None = None, name: str = "") -> None:
        """Measure one drive: as a second drive along the `taught` route or, with none, against its own views."""
        if taught is not None and not len(taught.keyframes):
            raise DataError("the taught route has no usable frame")
        drive = self._drive(Route.taught(taught, self._reference)) if taught else None
        views = self.thinner.thin(frames)
        while leg := list(islice(views, LEG)):
            self._queries[name] += self._second_drive(leg, drive) if drive else self._own_views(leg)
            surfaces = [view.surface for view in leg[::3] if view.surface is not None]
            self._agreements += [a.agreement(b) for a, b in pairwise(surfaces)]
            del leg, surfaces  # Or they would stay while the next are read.

    def tables(self, source: str, *, user_data: bool) -> ModuleTables:
        measured = [query for queries in self._queries.values() for query in queries]
        kept = [query for query in measured if not query.flagged]
        self._check(kept)
        ranks = range(max(query.predicted.shape[1] for query in kept))
        shortlist = f"a shortlist of {self._model.shortlist}, following the route"
        rule = "; ".join([shortlist, *self._rules, f"up to {VIEWS_A_STRETCH} OK frames a stretch"])
        # The drift monitors hear of flagged frames too, so those stay among their references.
        on_route = [query.signals for query in measured if query.target[0, 0] > SAME_STRETCH]
        return ModuleTables(
            [_table(_with_rank(kept, rank), rank) for rank in ranks],
            self._model.fingerprint,
            self._deployment.fingerprint if self._deployment else "",
            self.picker.networks.probe(),
            rule,
            source,
            np.array(on_route if self._deployment else [], np.float32).reshape(-1, 2),
            user_data,
            recordings={name: [len(_with_rank(each, rank)) for rank in ranks] for name, each in self._queries.items()},
            shift=_shift_table([query for query in kept if query.shift]),
            has_shift=np.array([query.shift is not None for query in kept]),
        )

    def _drive(self, route: Route) -> Drive:
        return Drive(route, self.picker.networks, self._reference)

    def _exact(self, leg: list[View]) -> Callable[[int], Encoded]:
        if self._deployment is None:
            return lambda index: leg[index].encoded
        return cache(lambda index: self._reference.encode(leg[index].pixels))

    def _second_drive(self, leg: list[View], drive: Drive) -> list[Query]:
        self._rules["the keyframes of a taught route"] = None
        queries = [query for _, query in drive.queries(leg, range(len(leg)), set(_asked(leg)), self._exact(leg))]
        self._with_taught += [query.agreement for query in queries if query.agreement is not None]
        return queries

    def _own_views(self, leg: list[View]) -> list[Query]:
        self._rules[
            f"a keyframe every {', '.join(map(str, SPACINGS))} distinct views, or closer on short routes, "
            f"and one frame in {OFF_ROUTE_EVERY} off the route"
        ] = None
        exact, by_map, queries = self._exact(leg), defaultdict[range, set[int]](set), dict[int, Query]()
        for index in _asked(leg) if len(leg) > 1 else []:
            by_map[self._map_for(index, len(leg))].add(index)
        for members, asked in by_map.items():
            passed = {before for index in asked for before in range(max(0, index - _RUN_UP), index + 1)}
            drive = self._drive(Route.among(leg, members, exact))
            queries.update(drive.queries(leg, sorted(passed.difference(members)), asked, exact))
        return [queries[index] for index in sorted(queries)]

    def _map_for(self, query: int, views: int) -> range:
        """The views that are keyframes for this query: enough to fill a shortlist, and never itself."""
        turn, shortlist = next(self._turn), self._model.shortlist
        spacing = SPACINGS[turn % len(SPACINGS)]
        if turn % OFF_ROUTE_EVERY == OFF_ROUTE_EVERY - 1:
            other_half = range(views // 2, views) if query < views // 2 else range(views // 2)
            return other_half[:: max(1, min(spacing, len(other_half) // shortlist))]
        spacing = max(2, min(spacing, views // shortlist))
        return range(int(query % spacing == 0), views, spacing)

    def _check(self, kept: list[Query]) -> None:
        seen = self.thinner
        if seen.unusable == seen.frames:
            raise DataError(
                f"none of the {seen.frames} frames is usable: each needs a valid image"
                + ("" if self._deployment else f", {NEEDS}")
            )
        if seen.stretches.count >= MIN_STRETCHES and seen.flagged == seen.views:
            raise DataError(
                f"all {seen.views} distinct views are UNFAMILIAR, so none would get an interval; check the camera or, "
                "if the nodes run with detect_unfamiliar off, give --no-detect-unfamiliar"
            )
        if seen.stretches.count < MIN_STRETCHES:
            raise DataError(
                f"the robot stands still, or nearly: {seen.frames} frames show only {seen.stretches.count} "
                "stretch(es) of route; record it driving"
            )
        if not kept:
            raise DataError("no frame could be measured: each is a keyframe itself, or its match has no label")
        check_agreement(self._agreements)
        check_same_world(self._with_taught)
        if np.median([query.target[0].max() for query in kept]) < MIN_OVERLAP:
            raise DataError(
                "hardly any view overlaps with a keyframe; record a continuous drive at a higher frame rate and, "
                "with --taught or --map, along that route"
            )


def _asked(leg: list[View]) -> list[int]:
    return spread_over_stretches([view.stretch for view in leg])


def _with_rank(queries: list[Query], rank: int) -> list[Query]:
    return [query for query in queries if not query.flagged and rank < query.predicted.shape[1]]


def _shift_table(queries: list[Query]) -> Table | None:
    if not queries:
        return None
    predicted, target = np.array([query.shift for query in queries]).transpose(1, 2, 0)
    return Table(Prediction(*predicted), Prediction(*target), stretches=[query.stretch for query in queries])


def _table(queries: list[Query], rank: int) -> Table:
    predicted, target = np.array([(q.predicted[:, rank], q.target[:, rank]) for q in queries]).transpose(1, 2, 0)
    stretches, features = [query.stretch for query in queries], np.array([query.descriptor for query in queries])
    return Table(Prediction(*predicted), Prediction(*target), stretches=stretches, features=features)
