"""Turns rendered places into training examples: tokens, and per-patch labels for every pair of frames."""

import multiprocessing
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, product
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cascade_cp_ros.model.backbone import COLUMNS, IMAGE_SIZE, ROWS
from cascade_cp_ros.model.devices import Session, open_session
from cascade_cp_ros.offline.labels import Surface
from cascade_cp_ros.offline.recordings.frames import Depth, Frame
from cascade_cp_ros.perception.flags import flag
from cascade_cp_ros.perception.images import decode
from cascade_cp_ros.progress import progress
from cascade_cp_ros.simulation.drives import Trip, render_drives
from cascade_cp_ros.simulation.rooms.assets import Assets
from cascade_cp_ros.simulation.rooms.paths import Offset

FRAMES = 10
"""Of each of a place's two drives."""
PACES = (0.1, 0.18, 0.25, 0.33, 0.45)
OFFSETS = (Offset(0.08, 4), Offset(0.2, 9), Offset(0.35, 15), Offset(0.6, 25))
_SAMPLES = 4
"""Depth readings along each side of a patch."""
_worker: dict[str, Any] = {}


@dataclass
class Room:
    """F frames of N patches. Pair arrays are indexed [from, to]."""

    tokens: NDArray[Any]
    """F x N x channels: the backbone's tokens, or the neck's features of them."""
    seen: NDArray[Any]
    """F x F x N: the share of the patch that the other frame sees."""
    flow: NDArray[Any]
    """F x F x N x 2: how far that share moves on its way there, where a picture spans 2."""

    @cached_property
    def overlap(self) -> NDArray[Any]:
        one_way = self.seen.mean(axis=2, dtype=np.float32)
        return np.minimum(one_way, one_way.T)


def describe_room(frames: Iterable[Frame], backbone: Session) -> Room:
    size = (COLUMNS * _SAMPLES, ROWS * _SAMPLES)
    tokens, surfaces, samples = [], [], []
    for frame in frames:
        pixels = decode(frame.image, IMAGE_SIZE)
        if frame.depth is None or (surface := Surface.of(frame)) is None or flag(pixels):
            continue
        metres = cv2.resize(frame.depth.metres, size, interpolation=cv2.INTER_NEAREST_EXACT)
        samples.append(Surface(Depth(metres, frame.depth.intrinsics), surface.pose))
        surfaces.append(surface)
        tokens.append(backbone.run(None, {"image": pixels[None]})[0][0])

    count, (columns, rows) = len(surfaces), np.meshgrid(*[(np.arange(n, dtype=np.float32) + 0.5) / n for n in size])
    sums = np.zeros((count, count, ROWS, COLUMNS, 3), np.float32)
    for a, b in product(range(count), repeat=2):
        x, y, visible = samples[a].seen_by(surfaces[b])
        parts = np.dstack([visible, 2 * (x - columns) * visible, 2 * (y - rows) * visible])
        sums[a, b] = cv2.resize(parts, (COLUMNS, ROWS), interpolation=cv2.INTER_AREA)
    labels = sums.reshape(count, count, ROWS * COLUMNS, 3)
    flow = labels[..., 1:] / labels[..., :1].clip(1e-3)
    return Room(np.array(tokens, np.float16), labels[..., 0].astype(np.float16), flow.astype(np.float16))


def _start_worker(backbone: Path, assets: Assets) -> None:
    cv2.setNumThreads(1)
    _worker.update(backbone=open_session(backbone, "cpu", threads=1), assets=assets)


def _describe_place(seed: int) -> Room:
    pace, offset = PACES[seed % len(PACES)], OFFSETS[seed % len(OFFSETS)]
    trip = Trip(taught_frames=FRAMES, repeated_frames=FRAMES, pace=pace, offset=offset, elsewhere=0.5)
    return describe_room(chain(*render_drives("training", seed, trip, _worker["assets"])), _worker["backbone"])


def render_rooms(backbone: Path, assets: Assets, seeds: range) -> Iterator[Room]:
    """Render and label a training place for each seed, on every core."""
    with ProcessPoolExecutor(None, multiprocessing.get_context("spawn"), _start_worker, (backbone, assets)) as pool:
        rooms = progress(pool.map(_describe_place, seeds), "Rendering places", len(seeds))
        yield from (room for room in rooms if len(room.tokens) > 4)
