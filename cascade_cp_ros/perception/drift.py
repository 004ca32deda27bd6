"""Feeds the drift monitors one frame from each stretch of route."""

from typing import Any

from numpy.typing import NDArray

from cascade_cp_ros.conformal import DriftMonitor
from cascade_cp_ros.errors import ImageError, StorageError
from cascade_cp_ros.perception.appearance import change_between
from cascade_cp_ros.perception.images import decode
from cascade_cp_ros.perception.pipeline import Pipeline
from cascade_cp_ros.perception.results import Overlaps, Status
from cascade_cp_ros.perception.stretches import Stretches

_CAUSES = (
    "pictures have drifted from the upstream table's: check the lens and the light, or calibrate on this site",
    "pictures have drifted from the keyframes': check the lens, the light and the route, or teach again",
)
_RUN_LENGTH = 2000
"""Of each of the two monitors."""
_PERIOD = 200_000_000
"""Nanoseconds between looks at whether a new stretch has begun. Each costs a run of the head."""


class DriftWatch:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        references = pipeline.tables.upstream.signals.T
        self._monitors = [DriftMonitor(scores, _RUN_LENGTH) for scores in references if len(scores)]
        self.stretches = Stretches[NDArray[Any]]()
        self._looked = -_PERIOD

    @property
    def evidence(self) -> float:
        return max((monitor.evidence for monitor in self._monitors), default=0.0)

    @property
    def cause(self) -> str:
        """What has drifted, or "" while nothing has."""
        return next((cause for cause, monitor in zip(_CAUSES, self._monitors, strict=False) if monitor.drifted), "")

    def offer(self, stamp: int, overlaps: Overlaps) -> None:
        """Take what the pipeline has just perceived."""
        latest = self._pipeline.latest
        if latest is None or overlaps.status == Status.INVALID or abs(stamp - self._looked) < _PERIOD:
            return
        self._looked = stamp
        pixels, encoded = latest
        try:
            if not self.stretches.add(
                encoded.features[None].copy(), lambda first: self._pipeline.networks.compare(encoded, first).point[0]
            ):
                return
            keyframe = decode(self._pipeline.keyframes.image(overlaps.keyframes[0]))
        except (ImageError, StorageError):
            return
        signals = overlaps.uncertainty.epistemic[0], change_between(pixels, keyframe)
        for monitor, score in zip(self._monitors, signals, strict=False):
            monitor.update(score)
