"""How well the route is followed. It is part of the accuracy benchmark."""

from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from cascade_cp_ros.calibration.intervals import IntervalMaker
from cascade_cp_ros.offline.labels import Surface, overlap
from cascade_cp_ros.offline.recordings.sources import open_recording
from cascade_cp_ros.offline.teaching import teach
from cascade_cp_ros.perception.flags import flag
from cascade_cp_ros.perception.images import decode
from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.perception.localiser import Localiser
from cascade_cp_ros.perception.results import Overlaps, Status
from cascade_cp_ros.settings import KEYFRAME_OVERLAP, Rule
from suite.common import DATA
from suite.places import CUBICLES

WRONG = 1.5
"""Metres from the frame to its best match, beyond which that is the wrong place."""


@dataclass(frozen=True)
class Seen:
    """A frame, encoded once for all the drives that it is part of."""

    encoded: Any
    surface: Surface
    blank: bool


def encode(networks, recording):
    pictures = [(decode(frame.image, networks.size), Surface.of(frame)) for frame in recording]
    return [Seen(networks.encode(pixels), surface, bool(flag(pixels))) for pixels, surface in pictures if surface]


def drifting(frames):
    """Wheel odometry: 3% long, with a heading that creeps by a degree a metre, from an origin of its own."""
    pose, poses = np.eye(4), [np.eye(4)]
    for before, after in pairwise(frames):
        step = np.linalg.inv(before.surface.pose) @ after.surface.pose
        step[:3, 3] *= 1.03
        step[:3, :3] @= Rotation.from_euler("y", np.linalg.norm(step[:3, 3]), degrees=True).as_matrix()
        poses.append(pose := pose @ step)
    return poses


def drive(networks, taught, frames, *, odometry=None, remember=True):
    """Give each frame that is not blank, with its matches."""
    localiser = Localiser(networks, taught.keyframes)
    for frame, pose in zip(frames, odometry or len(frames) * [None], strict=True):
        matches = localiser.match(frame.encoded, pose)
        if not frame.blank:
            if remember:
                localiser.accept(matches)
            yield frame, matches


def is_wrong(taught, frame, matches):
    return np.linalg.norm(taught.keyframes.poses[matches.keyframes[0]][:3, 3] - frame.surface.pose[:3, 3]) > WRONG


def lower_bound(maker, matches):
    return maker.bound(Overlaps(Status.OK, keyframes=matches.keyframes, prediction=matches.prediction)).lower[0]


def wrong_places(networks, routes):
    ways = {
        "each frame alone": lambda taught, frames: drive(networks, taught, frames, remember=False),
        "followed": lambda taught, frames: drive(networks, taught, frames),
        "followed, with odometry": lambda taught, frames: drive(networks, taught, frames, odometry=drifting(frames)),
        "followed backwards": lambda taught, frames: drive(networks, taught, frames[::-1]),
    }
    for name, way in ways.items():
        wrong = [is_wrong(taught, *each) for taught, frames in routes for each in way(taught, frames)]
        yield {"way": name, "frames": len(wrong), "wrong_place": int(sum(wrong)), "share": float(np.mean(wrong))}


def frames_to_find(networks, routes):
    """Carry the robot from one part of each route to another, and count frames until it is right, and sure of it."""
    for taught, frames in routes:
        for start, end in [(10, 70), (40, 100), (70, 10), (100, 40), (25, 50), (85, 55)]:
            before, after = frames[start - 10 : start], frames[end : end + 15]
            results = list(drive(networks, taught, before + after))[sum(not frame.blank for frame in before) :]
            found = [not is_wrong(taught, frame, matches) and not matches.unsure[0] for frame, matches in results]
            if found:
                yield 1 + (found.index(True) if any(found) else len(found))


def confident_when_lost(deployment, routes, drives):
    """Teach half of each route, and drive all of it. Count frames that share under 0.1 with their match."""
    maker, confident = IntervalMaker(deployment.checked_tables()), []
    for route, (_, frames) in zip(routes, drives, strict=True):
        taught = teach(deployment, islice(route.taught, len(route.taught) // 2), overlap=KEYFRAME_OVERLAP)
        for frame, matches in drive(deployment.networks, taught, frames):
            if overlap(frame.surface, taught.surfaces[matches.keyframes[0]]) < 0.1:
                confident.append(lower_bound(maker, matches) >= Rule().lock_below)
    return {"lost_frames": len(confident), "lost_and_confident": int(sum(confident))}


def corridor(networks):
    """Each frame that revisits a place, against a map of all frames at least ten before it."""
    same = cv2.imread(str(DATA / "corridor/samples_GT.bmp"), cv2.IMREAD_GRAYSCALE) > 0
    views = [networks.encode(decode(frame.image, networks.size)) for frame in open_recording(DATA / "corridor")]
    keyframes, hits = KeyframeMap(""), []
    localiser = Localiser(networks, keyframes)
    for index in range(10, len(views)):
        keyframes.add(0, views[index - 10])
        followed, alone = localiser.match(views[index]), Localiser(networks, keyframes).match(views[index])
        localiser.accept(followed)
        if same[index, : len(keyframes)].any():
            hits.append([same[index, each.keyframes[0]] for each in (followed, alone)])
    right, right_alone = np.sum(hits, axis=0).tolist()
    return {"corridor_revisits": len(hits), "corridor_right": right, "corridor_right_each_frame_alone": right_alone}


def run(deployment, groups):
    networks, results = deployment.networks, {}
    if routes := [(route.teach(deployment), encode(networks, route.repeated)) for route in groups.get(CUBICLES, [])]:
        counts = list(frames_to_find(networks, routes))
        results |= {
            "following": list(wrong_places(networks, routes)),
            "carried": len(counts),
            "carried_median_frames": float(np.median(counts)),
            "carried_most_frames": max(counts),
            **confident_when_lost(deployment, groups[CUBICLES], routes),
        }
    return results | (corridor(networks) if (DATA / "corridor").exists() else {})
