"""Trains the SDE-Net that says how uncertain each overlap is, and measures it on ordinary frames."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from cascade_cp_ros.arrays import Pixels
from cascade_cp_ros.model.folder import Deployment
from cascade_cp_ros.offline.labels import Surface
from cascade_cp_ros.offline.trials import true_overlaps
from cascade_cp_ros.perception.appearance import SIZE, appearance
from cascade_cp_ros.perception.flags import flag
from cascade_cp_ros.perception.images import RawImage, decode
from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.perception.localiser import Localiser
from cascade_cp_ros.perception.uncertainty import Detector, evidence
from cascade_cp_ros.progress import progress
from cascade_cp_ros.simulation.drives import Trip, render_drives
from cascade_cp_ros.simulation.rooms import render_room
from cascade_cp_ros.simulation.rooms.assets import Assets
from cascade_cp_ros.simulation.rooms.paths import Offset
from cascade_cp_ros.simulation.rooms.textures import snapshot
from cascade_cp_ros.training.faults import collage, faulty, ordinary
from cascade_cp_ros.training.fitting import export_onnx
from cascade_cp_ros.training.sde import SdeNet, fit_diffusion, fit_drift

UNIT = 0.1
"""The net learns the head's error in this unit."""
_CAMERAS, _ROOMS_OF_VIEWS = 4, 8


@dataclass(frozen=True)
class Examples:
    pairs: Tensor
    errors: Tensor
    """The head's, on `pairs`."""
    ordinary: Tensor
    faulty: Tensor


def _views(purpose: str, assets: Assets, rooms: int) -> list[Pixels]:
    """Frames of one room are alike, so a few come from each of many."""
    seeds = progress(range(30_000, 30_000 + _ROOMS_OF_VIEWS * rooms), "Rendering views")
    trip = Trip(taught_frames=1, repeated_frames=2, pace=1.5, offset=Offset(0.3, 12))
    drives = (
        chain(*render_drives(purpose, seed, trip, assets))
        if seed % 2
        else render_room(purpose, seed, frames=3, pace=0.6, assets=assets)
        for seed in seeds
    )
    frames = chain.from_iterable(drives)
    return [picture for frame in frames if not flag(picture := decode(frame.image, SIZE))]


def _photograph(rng: np.random.Generator, assets: Assets) -> Pixels:
    picture = snapshot(rng, assets.panoramas[rng.integers(len(assets.panoramas))])
    return decode(RawImage.from_pixels((255 * picture).clip(0, 255).astype(np.uint8)), SIZE)


def _labelled_pairs(deployment: Deployment, assets: Assets, rooms: int) -> tuple[Tensor, Tensor]:
    networks, pairs, errors = deployment.networks, list[NDArray[Any]](), list[float]()
    trip = Trip(taught_frames=8, repeated_frames=8, pace=0.25, offset=Offset(0.3, 12))
    for seed in progress(range(rooms), "Labelling pairs"):
        first, second = render_drives("training", 100_000 + seed, trip, assets)
        keyframes, surfaces = KeyframeMap(""), list[Surface | None]()
        # `teach` would need the very net that this trains.
        for frame in first:
            if not flag(pixels := decode(frame.image, networks.size)):
                keyframes.add(frame.stamp, networks.encode(pixels), pose=frame.pose)
                surfaces.append(Surface.of(frame))
        for frame in second:
            if len(keyframes) and (surface := Surface.of(frame)):
                query = networks.encode(decode(frame.image, networks.size))
                matches = Localiser(networks, keyframes).match(query)
                pairs += list(evidence(appearance(decode(frame.image, SIZE)), matches.estimates))
                errors += list(true_overlaps(surface, surfaces, matches.keyframes) - matches.prediction.point)
    labelled = np.isfinite(errors)
    return torch.tensor(np.array(pairs)[labelled]), torch.tensor(np.array(errors, np.float32)[labelled])


def _with_any_overlap(pictures: Iterable[Pixels], pairs: Tensor) -> Tensor:
    """The overlap itself says nothing of whether a picture is familiar."""
    looks = torch.tensor(np.array([appearance(picture) for picture in pictures]))
    said = pairs[np.random.default_rng(0).integers(len(pairs), size=len(looks)).tolist(), looks.shape[1] :]
    return torch.cat([looks, said], 1)


def collect(deployment: Deployment, assets: Assets, rooms: int) -> Examples:
    """Gather the SDE-Net's examples.

    Rendered views alone would make every real room look strange, so photographs and collages join them.
    """
    rng, (pairs, errors) = np.random.default_rng(0), _labelled_pairs(deployment, assets, rooms)
    pictures = _views("training", assets, rooms)
    pictures += [_photograph(rng, assets) for _ in range(len(pictures) // 2 if assets.panoramas else 0)]
    pictures += [collage(rng, pictures) for _ in range(len(pictures) // 3)]
    sound = [ordinary(rng, picture) for picture in _CAMERAS * pictures]
    broken = (faulty(rng, picture) for picture in sound)
    return Examples(pairs, errors, _with_any_overlap(sound, pairs), _with_any_overlap(broken, pairs))


def held_out_rows(examples: Examples, assets: Assets, rooms: int) -> Tensor:
    """Gather the rows that set the threshold.

    Plain rendered views. Photographs hold no bare walls, and would flatter the false-alarm rate.
    """
    return _with_any_overlap(_views("downstream", assets, rooms), examples.pairs)


def jitter(rows: Tensor) -> Tensor:
    """Give the noise to add to each input.

    A picture's appearance gives its room away, and a net that learnt rooms by heart would be too sure.
    """
    return torch.cat([torch.full([rows.shape[1] - 3], 3.0), torch.zeros(3)])


def fit_detector(examples: Examples, steps: int, *, faults: bool = True) -> SdeNet:
    torch.manual_seed(0)
    net = SdeNet(examples.ordinary)
    fit_diffusion(net, torch.cat([examples.ordinary, examples.pairs[::4]]), examples.faulty if faults else None, steps)
    fit_drift(net, examples.pairs, examples.errors / UNIT, steps // 8, jitter(examples.pairs))
    return net


class _InOverlapUnits(nn.Module):
    def __init__(self, net: SdeNet) -> None:
        super().__init__()
        self.net = net

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        _, aleatoric, epistemic = self.net(rows)
        return UNIT * aleatoric, UNIT * epistemic


def export_detector(net: SdeNet, held_out: Tensor, path: Path) -> None:
    """Write the SDE-Net's graph.

    The graph carries its own outputs on ordinary `held_out` rows, which thresholds are taken from.
    """
    wrapped = _InOverlapUnits(net)
    with torch.no_grad():
        about = Detector.describe(wrapped(held_out)[1].numpy())
    export_onnx(
        wrapped, path, {"evidence": held_out[:2]}, ["aleatoric", "epistemic"], varying=["evidence"], about=about
    )
