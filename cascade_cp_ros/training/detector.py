"""Trains the SDE-Net that says how uncertain each overlap is, and measures it on ordinary frames."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from cascade_cp_ros.calibration.trials import teach_every, true_overlaps
from cascade_cp_ros.data.labels import Surface
from cascade_cp_ros.data.rooms import render_room
from cascade_cp_ros.data.rooms.assets import Assets
from cascade_cp_ros.data.rooms.textures import snapshot
from cascade_cp_ros.perception.appearance import SIZE, appearance
from cascade_cp_ros.perception.images import Pixels, RawImage, decode, is_blank
from cascade_cp_ros.perception.model import Deployment
from cascade_cp_ros.perception.pipeline import match
from cascade_cp_ros.perception.uncertainty import Detector, evidence
from cascade_cp_ros.progress import progress
from cascade_cp_ros.training.faults import faulty, ordinary
from cascade_cp_ros.training.fitting import export_onnx
from cascade_cp_ros.training.sde import SdeNet, fit_diffusion, fit_drift

UNIT = 0.1
"""The net learns the head's error in this unit."""
_FRAMES, _EVERY = 12, 3


@dataclass(frozen=True)
class Examples:
    pairs: Tensor
    errors: Tensor
    """The head's, on `pairs`."""
    ordinary: Tensor
    faulty: Tensor


def _photographs(rng: np.random.Generator, assets: Assets, count: int) -> Iterator[Pixels]:
    """Rendered rooms alone would make every real one look strange."""
    for _ in range(count if assets.panoramas else 0):
        picture = snapshot(rng, assets.panoramas[rng.integers(len(assets.panoramas))])
        yield decode(RawImage.from_pixels((255 * picture).clip(0, 255).astype(np.uint8)), SIZE)


def collect(deployment: Deployment, purpose: str, assets: Assets, rooms: int) -> Examples:
    """Each picture is seen through other cameras, sound and faulty.

    Only training gets photographs. They hold no bare walls, and would flatter the false-alarm rate.
    """
    cameras, photographs = (4, _FRAMES // 2) if purpose == "training" else (1, 0)
    rng, networks = np.random.default_rng(rooms), deployment.networks
    pairs: list[NDArray[Any]] = []
    errors, sound, broken = [], [], []
    for seed, pace in zip(progress(range(rooms), "Rendering rooms"), cycle((0.05, 0.12, 0.2, 0.3)), strict=False):
        frames = list(render_room(purpose, 10_000 + seed, frames=_FRAMES, pace=pace, assets=assets))
        keyframes, surfaces = teach_every(deployment, frames, _EVERY)
        pictures = [decode(frame.image, SIZE) for frame in frames]
        for index, frame in enumerate(frames):
            if index % _EVERY and len(keyframes) and (surface := Surface.of(frame)):
                ranked, prediction = match(networks, keyframes, networks.encode(decode(frame.image, networks.size)))
                pairs += list(evidence(appearance(pictures[index]), prediction))
                errors += list(true_overlaps(surface, surfaces, ranked) - prediction.point)
        for picture in [*pictures, *_photographs(rng, assets, photographs)]:
            versions = [] if is_blank(picture) else [ordinary(rng, picture) for _ in range(cameras)]
            sound += [appearance(version) for version in versions]
            broken += [appearance(faulty(rng, version)) for version in versions]

    def with_any_overlap(looks: list[NDArray[Any]]) -> Tensor:
        """The overlap itself says nothing of whether a picture is familiar."""
        rows = np.array(pairs)[rng.integers(len(pairs), size=len(looks))]
        rows[:, : len(looks[0])] = looks
        return torch.tensor(rows)

    labelled = np.isfinite(errors)
    return Examples(
        torch.tensor(np.array(pairs)[labelled]),
        torch.tensor(np.array(errors, np.float32)[labelled]),
        with_any_overlap(sound),
        with_any_overlap(broken),
    )


def jitter(rows: Tensor) -> Tensor:
    """A picture's appearance gives its room away, and a net that learnt rooms by heart would be too sure."""
    return torch.cat([torch.full([rows.shape[1] - 3], 3.0), torch.zeros(3)])


def fit_detector(examples: Examples, steps: int, *, faults: bool = True) -> SdeNet:
    torch.manual_seed(0)
    net = SdeNet(examples.ordinary)
    fit_diffusion(net, torch.cat([examples.ordinary, examples.pairs[::4]]), examples.faulty if faults else None, steps)
    fit_drift(net, examples.pairs, examples.errors / UNIT, steps // 4, jitter(examples.pairs))
    return net


class _InOverlapUnits(nn.Module):
    def __init__(self, net: SdeNet) -> None:
        super().__init__()
        self.net = net

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        _, aleatoric, epistemic = self.net(rows)
        return UNIT * aleatoric, UNIT * epistemic


def export_detector(net: SdeNet, held_out: Tensor, path: Path) -> None:
    """The graph carries its own outputs on ordinary `held_out` rows, which thresholds are taken from."""
    wrapped = _InOverlapUnits(net)
    with torch.no_grad():
        about = Detector.describe(wrapped(held_out)[1].numpy())
    export_onnx(
        wrapped, path, {"evidence": held_out[:2]}, ["aleatoric", "epistemic"], varying=["evidence"], about=about
    )
