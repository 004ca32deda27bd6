"""The per-frame work of the calibration node, which replay and evaluation share."""

import math
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cascade_cp_ros.conformal import METHODS, Calibrator, Prediction, examples_needed
from cascade_cp_ros.conformal.methods import widen
from cascade_cp_ros.model.tables import WHOLE_PICTURE, CascadeTables, ModuleTables
from cascade_cp_ros.perception.results import Intervals, Overlaps, Position, Shift, Status
from cascade_cp_ros.settings import COVERAGE, METHOD

SCALING = 15.0
"""A side of the head's band that is 1/15 wide gets twice the margin of one with no width."""
SHIFT_SCALING = 50.0
"""The same for the shift, whose bands are narrower."""
_OLD_RESERVE = 0.4
"""Tables of the old definition of overlap may never have seen a real error, and are safe only with this held back."""


def withheld(overlaps: Overlaps, status: Status, cause: str) -> Intervals:
    count = len(overlaps.keyframes)
    return Intervals(status, cause, np.zeros(count), np.ones(count))


def withheld_shift(position: Position, status: Status, cause: str) -> Position:
    return Position(status, cause, position.place, Shift(position.shift.point))


def stretches_needed(tables: ModuleTables, coverage: float) -> int:
    """Estimate how many stretches like this module's serve a coverage, if the other module has as many."""
    return math.ceil(examples_needed(coverage, modules=2) * tables.stretches / tables.by_match_rank[0].examples)


class IntervalMaker:
    """Turns estimates into intervals, by one method and at one coverage.

    Margins are worked out once, so a frame costs the same whatever the tables' size.
    """

    def __init__(self, tables: CascadeTables, method: str = METHOD, coverage: float = COVERAGE) -> None:
        reserve, self._scaling = (
            (0.0, SCALING) if tables.downstream.definition == WHOLE_PICTURE else (_OLD_RESERVE, 0.0)
        )
        self.calibrators = [
            Calibrator(
                method, coverage, upstream=upstream, downstream=downstream, reserve=reserve, scaling=self._scaling
            )
            for upstream, downstream in zip(
                tables.upstream.by_match_rank, tables.downstream.by_match_rank, strict=False
            )
        ]
        self._method = METHODS[method]
        self._clustered = self.calibrators[0].margin.clusters is not None
        self._margins = np.array([calibrator.margin.overall for calibrator in self.calibrators])
        self._served = len(list(takewhile(math.isfinite, self._margins)))
        self._shortage = f"coverage {coverage} needs more calibration data: " + "; ".join(
            f"{name} has {module.stretches} stretches, and about {stretches_needed(module, coverage)} are needed"
            for name, module in (("upstream", tables.upstream), ("downstream", tables.downstream))
        )
        if self._served:
            self._shortage = f"the tables serve only {self._served} pairs a frame; calibrate on a longer route"
        self._shift = None
        if (upstream := tables.upstream.shift) and (downstream := tables.downstream.shift):
            self._shift = Calibrator("band", coverage, upstream=upstream, downstream=downstream, scaling=SHIFT_SCALING)

    def bound_shift(self, position: Position) -> Position:
        """Give a position with the shift's interval in place of its quantiles. Its method is always `band`."""
        if position.status != Status.OK:
            return withheld_shift(position, position.status, position.cause)
        if self._shift is None or not math.isfinite(self._shift.margin.overall):
            return withheld_shift(position, Status.UNCALIBRATED, "the tables hold too few shifts for this coverage")
        bounds = self._shift.intervals(Prediction(*np.array(position.shift)[:, None]))
        return position._replace(shift=Shift(position.shift.point, *np.clip(bounds, -1, 1).ravel().tolist()))

    def shortage(self, pairs: int) -> str:
        """Say why this many pairs cannot be served, or give "" if they can."""
        return self._shortage if pairs > self._served else ""

    def bound(self, overlaps: Overlaps, extra: NDArray[Any] | float = 0.0) -> Intervals:
        """Give a frame's intervals, which are [0, 1] under any status but OK.

        `extra` is a further margin, from feedback.
        """
        count = len(overlaps.keyframes)
        if overlaps.status != Status.OK:
            return withheld(overlaps, overlaps.status, overlaps.cause)
        if count > self._served:
            return withheld(overlaps, Status.UNCALIBRATED, self._shortage)
        margins = self._margins[:count]
        if self._clustered:
            margins = np.ravel([each.margin_at(overlaps.descriptor[None]) for each in self.calibrators[:count]])
        return Intervals(Status.OK, "", *self.widen(overlaps.prediction, margins, extra))

    def widen(
        self, prediction: Prediction, margins: NDArray[Any] | float, extra: NDArray[Any] | float = 0.0
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """Give the bounds for these margins. A lower quantile of 0 can mean a look-alike, so it is never raised."""
        lower, upper = widen(self._method, prediction, margins, self._scaling)
        lower = np.where(prediction.lower > 0, np.minimum(lower - extra, prediction.point), 0)
        return np.maximum(lower, 0), np.minimum(np.maximum(upper + extra, prediction.point), 1)
