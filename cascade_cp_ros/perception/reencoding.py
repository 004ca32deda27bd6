"""Makes a map fit whichever encoder is running, from the pictures that it holds."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from cascade_cp_ros.arrays import Pose
from cascade_cp_ros.errors import ImageError, StorageError
from cascade_cp_ros.files import cache_folder
from cascade_cp_ros.model.folder import Deployment
from cascade_cp_ros.model.networks import Encoded, Networks
from cascade_cp_ros.perception.images import decode
from cascade_cp_ros.perception.keyframes import KeyframeMap

CACHED_MAPS = 16
"""The cache keeps so many, of those used last."""
_REPORT_EVERY = 2.0
"""Seconds between lines of progress."""

Report = Callable[[str], object]


def encode_keyframe(keyframes: KeyframeMap, index: int, networks: Networks) -> Encoded:
    try:
        return networks.encode(decode(keyframes.image(index), networks.size))
    except ImageError as error:
        raise StorageError(f"the map's keyframe {index} cannot be encoded again: {error}") from error


def copy_points(
    source: KeyframeMap,
    points: range,
    target: KeyframeMap,
    networks: Networks,
    report: Report,
    placing: Pose | None = None,
) -> None:
    """Add some points of one map's trail to another map, with these networks' features, moved by `placing`."""
    numbers = {point: index for index, point in enumerate(source.trail.keyframes.tolist()) if point in points}
    reported, before = time.monotonic(), len(target)
    for number in points:
        point = source.trail.points[number]
        pose = point.pose if point.pose is None or placing is None else placing @ point.pose
        if (index := numbers.get(number)) is None:
            target.add_waypoint(point._replace(pose=pose, keyframes=len(target)))
            continue
        target.add(point.stamp, encode_keyframe(source, index, networks), source.image(index), pose)
        if time.monotonic() - reported > _REPORT_EVERY or len(target) - before == len(numbers):
            report(f"Encoded {len(target) - before} of {len(numbers)} keyframes")
            reported = time.monotonic()
    target.refresh()


def encode_again(keyframes: KeyframeMap, deployment: Deployment, report: Report) -> KeyframeMap:
    """Give a map with the same keyframes, pictures and trail, and this encoder's features."""
    networks, fitted = deployment.networks, KeyframeMap(deployment.encoder_fingerprint, keyframes.world)
    report(f"Encoding {len(keyframes)} keyframes again, for the {deployment}")
    copy_points(keyframes, range(len(keyframes.trail.points)), fitted, networks, report)
    if len(keyframes) and decode(keyframes.image(0)).size < 3 * math.prod(networks.size):
        report("The map's pictures are smaller than this encoder's input; teach the route again for sharper keyframes")
    return fitted


def fit_map(keyframes: KeyframeMap, deployment: Deployment, report: Report) -> KeyframeMap:
    """Give the map itself if this encoder made it, and else a copy that is encoded again once, and then cached."""
    if keyframes.encoder == deployment.encoder_fingerprint:
        return keyframes
    cached = cache_folder() / "maps" / f"{keyframes.fingerprint}-{deployment.encoder_fingerprint}.map"
    with suppress(StorageError):
        fitted = KeyframeMap.open(cached)
        with suppress(OSError):
            cached.touch()
        report(f"The map was taught with another encoder; using its copy in {cached}")
        return fitted
    fitted = encode_again(keyframes, deployment, report)
    try:
        cached.unlink(missing_ok=True)  # It may be there, but damaged.
        fitted.save(cached, overwrite=True)
        _evict(cached.parent)
    except (StorageError, OSError) as error:
        report(f"The map will have to be encoded again next time: {error}")
    return fitted


def _evict(folder: Path) -> None:
    for path in sorted(folder.glob("*.map"), key=lambda path: path.stat().st_mtime, reverse=True)[CACHED_MAPS:]:
        path.unlink(missing_ok=True)
