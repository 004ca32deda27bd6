"""Runs the per-frame pipeline on labelled data, and keeps each frame's result beside the truth."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cascade_cp_ros.errors import DataError
from cascade_cp_ros.model.folder import Deployment
from cascade_cp_ros.offline.labels import Surface, check_agreement, overlap
from cascade_cp_ros.offline.recordings.frames import Frame, Recording
from cascade_cp_ros.offline.teaching import teach
from cascade_cp_ros.perception.images import CompressedImage
from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.perception.pipeline import Pipeline
from cascade_cp_ros.perception.results import NO_KEYFRAME, Overlaps
from cascade_cp_ros.perception.stretches import Stretches
from cascade_cp_ros.progress import progress


@dataclass(frozen=True)
class Trial:
    stamp: int
    stretch: int
    overlaps: Overlaps
    truth: NDArray[Any]
    """By match rank. NaN where the keyframe has no label."""
    picture: CompressedImage


@dataclass(frozen=True)
class Scene:
    name: str
    keyframes: KeyframeMap
    trials: list[Trial]


def labelled_queries(frames: Iterable[Frame], every: int) -> Iterator[tuple[int, Frame, Surface, int]]:
    """Give each labelled frame that is not a keyframe, with its index and its stretch by true overlap."""
    stretches = Stretches[Surface]()
    for index, frame in enumerate(frames):
        if index % every and (surface := Surface.of(frame)):
            stretches.add(surface, partial(overlap, surface))
            yield index, frame, surface, stretches.count - 1


def true_overlaps(surface: Surface, surfaces: list[Surface | None], keyframes: Iterable[int]) -> NDArray[Any]:
    others = [None if index == NO_KEYFRAME else surfaces[index] for index in keyframes]
    return np.array([overlap(surface, other) if other else np.nan for other in others])


def run_scene(deployment: Deployment, recording: Recording, *, every: int, pairs: int) -> Scene:
    taught = teach(deployment, recording, every=every)
    keyframes, surfaces = taught.keyframes, taught.surfaces
    pipeline, trials, agreements = Pipeline(deployment, keyframes, pairs=pairs), [], []
    for _, frame, surface, stretch in labelled_queries(progress(recording, recording.name), every):
        overlaps = pipeline.perceive(frame.stamp, frame.image)
        truth = true_overlaps(surface, surfaces, overlaps.keyframes)
        if pipeline.latest is not None and np.isfinite(truth).any():
            picture = CompressedImage(cv2.imencode(".jpg", pipeline.latest[0][..., ::-1])[1].tobytes())
            trials.append(Trial(frame.stamp, stretch, overlaps, truth, picture))
            if best := surfaces[overlaps.keyframes[0]]:
                agreements.append(surface.agreement(best))
    check_agreement(agreements)
    if not trials:
        raise DataError(f"{recording.name} has no labelled pair: each frame needs a pose, and depth with 20% readings")
    return Scene(recording.name, keyframes, trials)
