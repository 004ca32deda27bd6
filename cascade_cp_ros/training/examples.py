"""Turns rendered places into training examples: tokens, and per-patch labels for every pair of frames."""

import multiprocessing
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import chain, product
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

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

    tokens: Tensor
    """F x N x channels: the backbone's tokens, or the neck's features of them."""
    seen: Tensor
    """F x F x N: the share of the patch that the other frame sees."""
    flow: Tensor
    """F x F x N x 2: how far that share moves on its way there, where a picture spans 2."""

    def overlaps(self) -> Tensor:
        one_way = self.seen.float().mean(2)
        return torch.minimum(one_way, one_way.T)


def _describe(frames: Iterable[Frame], backbone: Session) -> list[NDArray[Any]]:
    """Give the parts of a `Room` as arrays: each tensor that left a process would hold a file open."""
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
    return [np.array(part, np.float16) for part in (tokens, labels[..., 0], flow)]


def _start_worker(backbone: Path, assets: Assets) -> None:
    cv2.setNumThreads(1)
    _worker.update(backbone=open_session(backbone, "cpu", threads=1), assets=assets)


def _describe_place(seed: int) -> list[NDArray[Any]]:
    pace, offset = PACES[seed % len(PACES)], OFFSETS[seed % len(OFFSETS)]
    trip = Trip(taught_frames=FRAMES, repeated_frames=FRAMES, pace=pace, offset=offset, elsewhere=0.5)
    return _describe(chain(*render_drives("training", seed, trip, _worker["assets"])), _worker["backbone"])


def render_rooms(backbone: Path, assets: Assets, seeds: range, device: torch.device) -> Iterator[Room]:
    """Render and label a training place for each seed, on every core."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])  # Or the workers import torch one after another.
    with ProcessPoolExecutor(None, context, _start_worker, (backbone, assets)) as pool:
        for parts in progress(pool.map(_describe_place, seeds), "Rendering places", len(seeds)):
            if len(parts[0]) > 4:
                yield Room(*(torch.from_numpy(part).to(device) for part in parts))
