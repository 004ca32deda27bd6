"""A taught route through a rendered room, and what the real pipeline makes of every view along it."""

import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from cascade_cp_ros.arrays import Pose
from cascade_cp_ros.calibration.intervals import IntervalMaker
from cascade_cp_ros.decision.policy import Interval, corners, route_profile
from cascade_cp_ros.model.folder import Deployment
from cascade_cp_ros.offline.default_model import deploy
from cascade_cp_ros.offline.labels import Surface, overlap
from cascade_cp_ros.offline.recordings.frames import Frame
from cascade_cp_ros.offline.teaching import teach
from cascade_cp_ros.perception.appearance import SIZE
from cascade_cp_ros.perception.images import RawImage, decode
from cascade_cp_ros.perception.pipeline import Pipeline
from cascade_cp_ros.perception.results import Status
from cascade_cp_ros.progress import progress
from cascade_cp_ros.settings import KEYFRAME_OVERLAP
from cascade_cp_ros.simulation.rooms import PURPOSES
from cascade_cp_ros.simulation.rooms.assets import Assets
from cascade_cp_ros.simulation.rooms.camera import Camera
from cascade_cp_ros.simulation.rooms.layout import Layout, lay_out
from cascade_cp_ros.simulation.rooms.renderer import Renderer
from cascade_cp_ros.simulation.rooms.route import route

STATIONS = 40
SPACING = 0.25
"""Metres between stations. A radian of turn counts as `_RADIAN` metres."""
_RADIAN = 0.6
DRIFTS = (0.0, 0.25, 0.5, 0.75, 1.0)
"""Heading errors, as shares of the field of view. Each comes with a sideways error of 0.3 m times itself."""
SPEEDS = (1 / 3, 2 / 3, 1.0)
_LABEL_WIDTH = 80


class Sight(NamedTuple):
    truth: float
    """The highest true overlap with any keyframe."""
    corners: int
    keyframe: int
    interval: Interval | None
    """None under any status but OK."""


@dataclass(frozen=True)
class Course:
    turns: list[float]
    """At each station, the share of the motion that is turning."""
    keyframe_stations: list[int]
    profile: NDArray[Any]
    sights: list[list[list[Sight]]]
    """By station, drift and speed."""


def _stations(rng: np.random.Generator, layout: Layout) -> tuple[list[Pose], list[float]]:
    path, poses, turns = route(rng, layout, carried=False), [], []
    pose, _ = next(path)
    for _ in range(STATIONS):
        poses.append(pose)
        driven = turned = 0.0
        while driven + turned < SPACING:
            previous, (pose, _) = pose, next(path)
            driven += float(np.linalg.norm(pose[:3, 3] - previous[:3, 3]))
            turned += _RADIAN * float(np.linalg.norm(pose[:3, 2] - previous[:3, 2]))
        turns.append(turned / (driven + turned))
    return poses, turns


def _astray(pose: Pose, drift: float, field_of_view: float) -> Pose:
    strayed = pose.copy()
    strayed[:3, :3] = Rotation.from_euler("z", drift * field_of_view).as_matrix() @ pose[:3, :3]
    strayed[:3, 3] -= 0.3 * drift * pose[:3, 0]
    return strayed


def precompute_course(deployment: Deployment, assets: Assets, purpose: str, seed: int) -> Course:
    rng, still = np.random.default_rng([PURPOSES.index(purpose), 20_000 + seed]), np.zeros(2)
    layout = lay_out(rng, assets)
    camera, side = Camera(rng, Renderer(layout, rng), 200 * 150, 4 / 3, holes=False), rng.choice([-1, 1])
    poses, turns = _stations(rng, layout)
    captures = (camera.capture(pose, still) for pose in poses)
    frames = (
        Frame(station, RawImage.from_pixels(picture), poses[station], depth)
        for station, (picture, depth) in enumerate(captures)
    )
    taught = teach(deployment, frames, overlap=KEYFRAME_OVERLAP, label_width=_LABEL_WIDTH)
    keyframes, surfaces = taught.keyframes, [surface for surface in taught.surfaces if surface]
    pipeline = Pipeline(deployment, keyframes, pairs=1, detect_frozen=False)
    maker = IntervalMaker(pipeline.tables)

    def look(pose: Pose, turn: float) -> list[Sight]:
        picture, depth = camera.capture(pose, still)
        surface = Surface(depth, pose, width=_LABEL_WIDTH)
        truth = max((overlap(surface, each) for each in surfaces), default=0)
        sights = []
        for speed in SPEEDS:
            image = RawImage.from_pixels(cv2.blur(picture, (round(speed * (3 + 12 * turn)), 1)))
            pipeline.forget_place()  # The views are taken out of order, and any may follow any other.
            overlaps = pipeline.perceive(0, image)
            bounds = maker.bound(overlaps)
            interval = float(bounds.lower[0]), float(overlaps.prediction.point[0]), float(bounds.upper[0])
            found = corners(decode(image, SIZE))
            sights.append(Sight(truth, found, overlaps.keyframes[0], interval if bounds.status == Status.OK else None))
        return sights

    sights = [
        [look(_astray(pose, side * drift, camera.field_of_view), turn) for drift in DRIFTS]
        for pose, turn in zip(poses, turns, strict=True)
    ]
    return Course(turns, keyframes.stamps, route_profile(keyframes), sights)


def _precompute_alone(model: Path, device: str, assets: Assets, purpose: str, seed: int) -> Course:
    cv2.setNumThreads(1)
    return precompute_course(deploy(model, device, threads=1), assets, purpose, seed)


def precompute_courses(deployment: Deployment, assets: Assets, purpose: str, seeds: Sequence[int]) -> list[Course]:
    precompute = partial(_precompute_alone, deployment.model.folder, deployment.networks.device, assets, purpose)
    with ProcessPoolExecutor(min(multiprocessing.cpu_count(), 8), multiprocessing.get_context("spawn")) as pool:
        return list(progress(pool.map(precompute, seeds), "Perceiving routes", len(seeds)))
