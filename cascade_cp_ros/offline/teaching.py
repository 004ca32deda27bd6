"""Teaches a map from a recording."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from cascade_cp_ros.errors import ImageError
from cascade_cp_ros.model.folder import Deployment
from cascade_cp_ros.offline.labels import MAX_WIDTH, Surface
from cascade_cp_ros.offline.recordings.frames import Frame
from cascade_cp_ros.perception.images import decode
from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.perception.teaching import KeyframeSelector


@dataclass(frozen=True)
class TaughtRoute:
    keyframes: KeyframeMap
    surfaces: list[Surface | None] = field(default_factory=list)
    """What each keyframe truly saw, where the recording has depth and poses."""
    skipped: Counter[str] = field(default_factory=Counter)
    """How many frames were not usable, by cause."""


def teach(
    deployment: Deployment,
    frames: Iterable[Frame],
    *,
    every: int = 1,
    overlap: float | None = None,
    label_width: int = MAX_WIDTH,
) -> TaughtRoute:
    """Make keyframes of frames 0, `every`, 2 `every`... With `overlap`, only of those that show something new."""
    route = TaughtRoute(KeyframeMap(deployment.encoder_fingerprint))
    selector = KeyframeSelector(deployment.networks, route.keyframes, overlap)
    for frame in islice(frames, 0, None, every):
        try:
            if selector.offer(frame.stamp, decode(frame.image, deployment.networks.size), frame.pose):
                route.surfaces.append(Surface.of(frame, label_width))
        except ImageError as error:
            route.skipped[str(error)] += 1
    return route
