"""Which frames of a drive become keyframes, and which waypoints."""

from typing import NamedTuple

import numpy as np

from cascade_cp_ros.arrays import Pixels, Pose
from cascade_cp_ros.errors import ImageError
from cascade_cp_ros.model.folder import Deployment
from cascade_cp_ros.model.networks import Encoded
from cascade_cp_ros.perception.appearance import appearance_of
from cascade_cp_ros.perception.flags import flag
from cascade_cp_ros.perception.images import Image
from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.perception.odometry import progress_between
from cascade_cp_ros.perception.trail import Waypoint
from cascade_cp_ros.perception.uncertainty import Detector
from cascade_cp_ros.settings import FALSE_ALARM_RATE

MAX_STEP = 1.0
"""Metres between two poses, beyond which the way between them is unknown."""
_SPACING = 0.08
"""Metres of progress from one waypoint to the next."""
_POOR_RATE = 2 * FALSE_ALARM_RATE
"""A view that is nearly UNFAMILIAR today may be so under tomorrow's light."""
_POOR_WIDTH, _POOR_OVERLAP = 0.5, 0.25
"""Against the last keyframe: a band that says little, or so little overlap that what lies between was never seen."""
_SAME_END = 0.9
"""The last frame of a drive is a keyframe too, unless it shares this much with the one before."""


class _Frame(NamedTuple):
    stamp: int
    encoded: Encoded
    pixels: Pixels
    pose: Pose | None


class Teacher:
    """Adds a drive to a map: as keyframes, the frames that share less than `overlap` with the last, or else all."""

    def __init__(self, deployment: Deployment, keyframes: KeyframeMap, overlap: float | None) -> None:
        self._networks, self._keyframes, self._overlap = deployment.networks, keyframes, overlap
        self._detector = Detector(deployment.model.uncertainty_path)
        self._threshold, self._alarm = (self._detector.threshold(rate) for rate in (_POOR_RATE, FALSE_ALARM_RATE))
        self._last_strange = False
        self._pose = next((point.pose for point in reversed(keyframes.trail.points) if point.pose is not None), None)
        self._waypoint: Waypoint | None = None
        self._end: _Frame | None = None

    def offer(
        self, stamp: int, image: Image, pixels: Pixels, pose: Pose | None, encoded: Encoded | None = None
    ) -> bool:
        """Say whether the frame became a keyframe. Raises ImageError for one that is not usable."""
        self._end = None
        if blank := flag(pixels):
            self._mark(stamp, pose, poor=True)
            raise ImageError(blank)
        frame, count = _Frame(stamp, encoded or self._networks.encode(pixels), pixels, pose), len(self._keyframes)
        last = self._keyframes.features([count - 1]) if count else frame.encoded.features[None]
        point, lower, upper = prediction = self._networks.compare(frame.encoded, last)
        epistemic = self._detector.judge(appearance_of(image, pixels), prediction).epistemic[0]
        weak = upper[0] - lower[0] > _POOR_WIDTH or point[0] < _POOR_OVERLAP
        poor = bool(weak or flag(pixels, epistemic, self._threshold))
        # A flagged view that follows on from the last keyframe is a plain place. One that does not is a camera fault.
        follows = bool(count and point[0] >= _POOR_OVERLAP)
        # Between every Nth frame nothing need follow, and a site may be strange throughout.
        suspect = epistemic if self._overlap is not None and count and not self._last_strange else 0.0
        if not follows and (fault := flag(pixels, suspect, self._alarm)):
            self._mark(stamp, pose, poor=True)
            raise ImageError(fault)
        keep = bool(self._overlap is None or not count or point[0] < self._overlap)
        self._mark(stamp, pose, poor=poor, always=keep)
        if keep:
            self._last_strange = bool(epistemic > self._alarm)
            self._keyframes.add(*frame)
        elif point[0] < _SAME_END:
            self._end = frame
        return keep

    def pass_by(self, stamp: int, pose: Pose | None) -> None:
        """Take the pose of a frame that is not looked at."""
        self._end = None
        self._mark(stamp, pose, poor=self._waypoint is not None and self._waypoint.poor)

    def finish(self) -> bool:
        """Say whether the last frame became a keyframe now. A robot needs one there to see that it has arrived."""
        self._keyframes.refresh()
        if self._end is None or self._waypoint is None:
            return False
        self._mark(self._end.stamp, self._end.pose, poor=self._waypoint.poor, always=True)
        self._keyframes.add(*self._end)
        self._end = None
        return True

    def _mark(self, stamp: int, pose: Pose | None, *, poor: bool, always: bool = False) -> None:
        last, gap, moved = self._waypoint, False, poor
        if pose is not None:
            gap = self._pose is not None and bool(np.linalg.norm(pose[:3, 3] - self._pose[:3, 3]) > MAX_STEP)
            moved = last is None or last.pose is None or bool(progress_between(last.pose, pose) >= _SPACING)
            self._pose = pose
        if always or moved or last is None or poor != last.poor:
            self._waypoint = Waypoint(stamp, pose, len(self._keyframes), poor, gap)
            self._keyframes.add_waypoint(self._waypoint)
