"""Feeds the drift monitor one frame from each stretch of route."""

from typing import Any

from numpy.typing import NDArray

from cascade_cp_ros.conformal import DriftMonitor
from cascade_cp_ros.defaults import SAME_STRETCH
from cascade_cp_ros.errors import ImageError
from cascade_cp_ros.perception.pipeline import Pipeline
from cascade_cp_ros.perception.results import Overlaps, Status

DRIFTED = "pictures have drifted from the upstream table's: check the lens and the light, or calibrate on this site"
_PERIOD = 200_000_000
"""Nanoseconds between looks at whether a new stretch has begun. Each costs a run of the head."""


class DriftWatch:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self.monitor = DriftMonitor(pipeline.upstream.epistemic)
        self.stretches = 0
        self._first: NDArray[Any] | None = None
        self._looked = -_PERIOD

    def offer(self, stamp: int, overlaps: Overlaps) -> None:
        """Call it with what the pipeline has just perceived."""
        latest = self._pipeline.latest
        if latest is None or overlaps.status == Status.INVALID or abs(stamp - self._looked) < _PERIOD:
            return
        self._looked = stamp
        try:
            if self._first is not None and self._pipeline.networks.compare(latest[1], self._first).point > SAME_STRETCH:
                return
        except ImageError:
            return
        self._first = latest[1].features[None].copy()
        self.stretches += 1
        self.monitor.update(overlaps.uncertainty.epistemic[0])
