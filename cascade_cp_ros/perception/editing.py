"""Makes a map of parts of others, whose pictures it encodes again."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cascade_cp_ros.arrays import Pose
from cascade_cp_ros.errors import DataError
from cascade_cp_ros.model.folder import Deployment
from cascade_cp_ros.model.networks import Networks
from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.perception.localiser import Localiser, Matches
from cascade_cp_ros.perception.odometry import progress_between
from cascade_cp_ros.perception.reencoding import Report, copy_points, encode_keyframe
from cascade_cp_ros.perception.results import SHIFT_A_RADIAN
from cascade_cp_ros.perception.teaching import MAX_STEP
from cascade_cp_ros.perception.trail import Waypoint, headings

_MEET = 0.4
"""The overlap at which two views show one place."""
_TOUCH = 0.3
"""Metres of progress within which two parts of one world need no moving."""


@dataclass(frozen=True)
class Part:
    """Some of the points of a map's trail."""

    source: KeyframeMap
    points: range

    @classmethod
    def of(cls, source: KeyframeMap, start: int = 0, stop: int | None = None) -> "Part":
        return cls(source, range(len(source.trail.points))[start:stop])

    @property
    def keyframes(self) -> list[int]:
        return [index for index, point in enumerate(self.source.trail.keyframes.tolist()) if point in self.points]

    @property
    def poses(self) -> list[Pose]:
        points = self.source.trail.points[self.points.start : self.points.stop]
        return [point.pose for point in points if point.pose is not None]


def without(keyframes: KeyframeMap, stretch: range) -> tuple[Part, Part]:
    """Give what is left of a map without these keyframes, and without the way between their two neighbours."""
    points = [-1, *keyframes.trail.keyframes.tolist(), len(keyframes.trail.points)]
    return Part.of(keyframes, stop=points[stretch[0]] + 1), Part.of(keyframes, start=points[stretch[-1] + 2])


def around(old: KeyframeMap, new: KeyframeMap, networks: Networks) -> tuple[Part, Part]:
    """Give the parts of a map before and after the stretch that `new` shows. Both must fit these networks."""
    localiser, places = Localiser(networks, old), list[Matches]()
    for index in range(len(new)):
        places.append(localiser.match(encode_keyframe(new, index, networks)))
        localiser.accept(places[-1])
    for name, matches in (("begins", places[0]), ("ends", places[-1])):
        if matches.unsure[0] or matches.prediction.point[0] < _MEET:
            raise DataError(f"cannot tell where on the map the new stretch {name}; give --first and --last")
    start, end = (round(old.trail.point_at(matches.along)) for matches in (places[0], places[-1]))
    if end < start:
        raise DataError("the new stretch runs against the route; drive it as it was taught, or give --first and --last")
    return Part.of(old, stop=start), Part.of(old, start=end + 1)


def splice(parts: Sequence[Part], deployment: Deployment, report: Report, *, move: bool) -> KeyframeMap:
    """Give one map of these parts. With `move`, each is moved to begin where the last ends, if their views meet."""
    parts = [part for part in parts if part.keyframes]
    if not parts:
        raise DataError("no keyframe would be left")
    result = KeyframeMap(deployment.encoder_fingerprint, parts[0].source.world)
    placing = np.eye(4)
    for before, part in zip([None, *parts], parts, strict=False):
        if before and before.poses and part.poses:
            end, joint = placing @ before.poses[-1], _joint(before, part, deployment.networks) if move else np.eye(4)
            placing = np.eye(4) if joint is None else placing @ joint
            if joint is None or np.linalg.norm((placing @ part.poses[0] - end)[:3, 3]) > MAX_STEP:
                first = part.source.trail.points[part.points[0]]
                result.add_waypoint(Waypoint(first.stamp, placing @ part.poses[0], len(result), gap=True))
        copy_points(part.source, part.points, result, deployment.networks, report, placing)
    return result


def _joint(before: Part, after: Part, networks: Networks) -> NDArray[Any] | None:
    """Give the motion that brings one part's start to the end of the part before, or None if they do not meet."""
    last, first, end, start = before.keyframes[-1], after.keyframes[0], before.poses[-1], after.poses[0]
    same_world = before.source.world == after.source.world
    if same_world and progress_between(end, start) < _TOUCH:
        return np.eye(4)
    keyframe = encode_keyframe(before.source, last, networks).features[None]
    overlap, shift, _ = networks.estimate(encode_keyframe(after.source, first, networks), networks.batch(keyframe))
    if overlap.point[0] < _MEET:
        return None
    # By ROS's convention, a frame called map is the same on every drive. Odometry starts anew.
    if same_world and before.source.world.endswith("map"):
        return np.eye(4)
    seen, seeing = before.source.poses[last], after.source.poses[first]
    turn = headings(end) - headings(start)
    if shift is not None and seen is not None and seeing is not None:
        turn = headings(seen) + shift.point[0] / SHIFT_A_RADIAN - headings(seeing)
    joint = np.eye(4)
    joint[:2, :2] = [[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]
    joint[:3, 3] = end[:3, 3] - joint[:3, :3] @ start[:3, 3]
    return joint
