"""Runs the per-frame pipeline on labelled data, and keeps each frame's result beside the truth."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cascade_cp_ros.errors import DataError
from cascade_cp_ros.model.folder import Deployment
from cascade_cp_ros.offline.labels import NEEDS, Surface, check_agreement, check_same_world, overlap, shift
from cascade_cp_ros.offline.recordings.frames import Frame, Recording
from cascade_cp_ros.offline.replaying import perceive_all
from cascade_cp_ros.offline.teaching import TaughtRoute, teach
from cascade_cp_ros.perception.images import CompressedImage
from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.perception.pipeline import Pipeline
from cascade_cp_ros.perception.results import NO_KEYFRAME, Overlaps
from cascade_cp_ros.perception.stretches import Stretches
from cascade_cp_ros.progress import progress
from cascade_cp_ros.settings import FALSE_ALARM_RATE


@dataclass(frozen=True)
class Trial:
    stamp: int
    stretch: int
    overlaps: Overlaps
    truth: NDArray[Any]
    """By match rank. NaN where the keyframe has no label."""
    picture: CompressedImage
    position: NDArray[Any]
    shift: float | None
    """The true shift from the best match, if it has a label."""


@dataclass(frozen=True)
class Scene:
    name: str
    keyframes: KeyframeMap
    trials: list[Trial]
    drive: list[tuple[int, Overlaps]]
    """Every frame's stamp and result, with a label or not."""


def true_overlaps(surface: Surface, surfaces: list[Surface | None], keyframes: Iterable[int]) -> NDArray[Any]:
    others = [None if index == NO_KEYFRAME else surfaces[index] for index in keyframes]
    return np.array([overlap(surface, other) if other else np.nan for other in others])


def run_drive(pipeline: Pipeline, taught: TaughtRoute, name: str, frames: Iterable[Frame]) -> tuple[Scene, list[float]]:
    """Give the results of one drive, and how well each frame's depth agrees with its best match's.

    The poses are the labels, so the pipeline gets no odometry from them.
    """
    scene, stretches, agreements = Scene(name, taught.keyframes, [], []), Stretches[Surface](), []
    for frame, overlaps in perceive_all(pipeline, frames, odometry=False):
        scene.drive.append((frame.stamp, overlaps))
        if pipeline.latest is None or (surface := Surface.of(frame)) is None:
            continue
        stretches.add(surface, partial(overlap, surface))
        truth = true_overlaps(surface, taught.surfaces, overlaps.keyframes)
        if np.isfinite(truth).any():
            picture = CompressedImage(cv2.imencode(".jpg", pipeline.latest[0][..., ::-1])[1].tobytes())
            best, position = taught.surfaces[overlaps.keyframes[0]], surface.pose[:3, 3]
            moved = shift(surface, best) if best else None
            scene.trials.append(Trial(frame.stamp, stretches.count - 1, overlaps, truth, picture, position, moved))
            if best:
                agreements.append(surface.agreement(best))
    if not scene.trials:
        raise DataError(f"{name} has no labelled pair: each frame and keyframe needs {NEEDS}")
    return scene, agreements


def run_scene(
    deployment: Deployment,
    recording: Recording,
    *,
    every: int,
    pairs: int,
    false_alarm_rate: float | None = FALSE_ALARM_RATE,
) -> Scene:
    """Make keyframes of frames 0, `every`, 2 `every`..., and score the others against them."""
    taught = teach(deployment, recording, every=every)
    pipeline = Pipeline(deployment, taught.keyframes, pairs=pairs, false_alarm_rate=false_alarm_rate)
    others = (frame for index, frame in enumerate(progress(recording, recording.name)) if index % every)
    scene, agreements = run_drive(pipeline, taught, recording.name, others)
    check_agreement(agreements)
    return scene


def run_second_drive(
    deployment: Deployment,
    taught: TaughtRoute,
    recording: Recording,
    *,
    pairs: int,
    false_alarm_rate: float | None = FALSE_ALARM_RATE,
) -> Scene:
    """Score every frame of a later drive against the keyframes of a taught one."""
    pipeline = Pipeline(deployment, taught.keyframes, pairs=pairs, false_alarm_rate=false_alarm_rate)
    scene, agreements = run_drive(pipeline, taught, recording.name, progress(recording, recording.name))
    check_same_world(agreements)
    return scene
