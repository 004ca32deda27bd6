"""Turns rendered rooms into training examples: tokens, and per-patch labels for every pair."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cascade_cp_ros.model.devices import Session, open_session
from cascade_cp_ros.model.dinov2 import COLUMNS, IMAGE_SIZE, ROWS
from cascade_cp_ros.offline.labels import Surface
from cascade_cp_ros.offline.recordings.frames import Depth, Frame
from cascade_cp_ros.perception.images import decode
from cascade_cp_ros.simulation.rooms import render_room
from cascade_cp_ros.simulation.rooms.assets import Assets

FRAMES = 24
_worker: dict[str, Any] = {}
_SAMPLES = 4
"""Depth readings along each side of a patch."""


@dataclass
class Room:
    """F frames of N patches. Pair arrays are indexed [from, to]."""

    tokens: NDArray[Any]
    """F x N x channels."""
    read: NDArray[Any]
    """F x N: the share of the patch that has depth."""
    seen: NDArray[Any]
    """F x F x N: the share of the patch that the other frame sees."""
    lands: NDArray[Any]
    """F x F x N x 2: where in the other frame, from -1 to 1."""

    @property
    def overlap(self) -> NDArray[Any]:
        one_way = self.seen.sum(axis=2, dtype=np.float32) / self.read.sum(axis=1, dtype=np.float32)[:, None]
        return np.minimum(one_way, one_way.T)


def _per_patch(samples: NDArray[Any]) -> NDArray[Any]:
    means = cv2.resize(samples.astype(np.float32), (COLUMNS, ROWS), interpolation=cv2.INTER_AREA)
    return means.ravel()


def describe_room(frames: Iterable[Frame], backbone: Session) -> Room:
    tokens, surfaces = [], []
    for frame in frames:
        if frame.depth is None or frame.pose is None or Surface.of(frame) is None:
            continue
        size = (COLUMNS * _SAMPLES, ROWS * _SAMPLES)
        metres = cv2.resize(frame.depth.metres, size, interpolation=cv2.INTER_NEAREST_EXACT)
        surfaces.append(Surface(Depth(metres, frame.depth.intrinsics), frame.pose))
        tokens.append(backbone.run(None, {"image": decode(frame.image, IMAGE_SIZE)[None]})[0][0])

    count = len(surfaces)
    seen = np.zeros((count, count, ROWS * COLUMNS), np.float16)
    lands = np.zeros((*seen.shape, 2), np.float16)
    for a, b in product(range(count), repeat=2):
        x, y, visible = surfaces[a].seen_by(surfaces[b])
        seen[a, b] = share = _per_patch(visible)
        for axis, position in enumerate((x, y)):
            lands[a, b, :, axis] = _per_patch((2 * position - 1) * visible) / share.clip(1e-3)
    read = np.array([_per_patch(surface.read) for surface in surfaces], np.float16)
    return Room(np.array(tokens, np.float16), read, seen, lands)


def start_worker(backbone: Path, assets: Assets) -> None:
    cv2.setNumThreads(1)
    _worker.update(backbone=open_session(backbone, "cpu", threads=1), assets=assets)


def describe_training_room(seed: int, pace: float) -> Room:
    """Render and label one room, in a process that has called `start_worker`."""
    frames = render_room("training", seed, frames=FRAMES, pace=pace, assets=_worker["assets"])
    return describe_room(frames, _worker["backbone"])
