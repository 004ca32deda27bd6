"""The trained end of the encoder: patch features that match, and a descriptor for the shortlist."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from cascade_cp_ros.model.backbone import COLUMNS, ROWS, TAPS, WIDTH
from cascade_cp_ros.training.examples import Room
from cascade_cp_ros.training.fitting import fit

FEATURES, WORDS, DESCRIPTOR = 128, 512, 256


def patch_centres(device: torch.device | None = None) -> Tensor:
    """Give each patch's x and y, where the image spans -1 to 1."""
    axes = [(torch.arange(n, device=device) + 0.5) * 2 / n - 1 for n in (ROWS, COLUMNS)]
    y, x = torch.meshgrid(*axes, indexing="ij")
    return torch.stack([x, y], dim=-1).reshape(-1, 2)


def sample_tokens(rooms: Sequence[Room]) -> Tensor:
    return torch.cat([room.tokens[0] for room in rooms[:400]]).float()


class Neck(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Linear(WIDTH * len(TAPS), FEATURES)
        self.words = nn.Linear(FEATURES, WORDS)
        self.summary = nn.Linear(WORDS, DESCRIPTOR)
        nn.init.normal_(self.words.weight)
        nn.init.constant_(self.words.bias, -1)

    def features(self, tokens: Tensor) -> Tensor:
        return functional.normalize(self.project(tokens), dim=-1)

    @torch.no_grad()
    def encode(self, room: Room) -> Room:
        """Give a room of features, for one of tokens."""
        return replace(room, tokens=self.features(room.tokens.float()).half())

    @torch.no_grad()
    def descriptors_of(self, rooms: Iterable[Room]) -> list[NDArray[Any]]:
        return [self.descriptor(room.tokens.float()).cpu().numpy() for room in rooms]

    def descriptor(self, features: Tensor) -> Tensor:
        counts = self.words(features).relu().mean(dim=-2)
        return functional.normalize(self.summary((counts + 1e-3).sqrt()), dim=-1)


def fit_features(neck: Neck, rooms: Sequence[Room], steps: int) -> None:
    """Train the projection.

    A patch should be most like the place where it lands, among that frame and an unrelated one.
    """
    sample = sample_tokens(rooms)
    centres = patch_centres(sample.device)
    mean, deviation = sample.mean(0), sample.std(0)
    pairs = [np.argwhere(room.overlaps().fill_diagonal_(0).cpu().numpy() > 0.1) for room in rooms]
    usable = [index for index, found in enumerate(pairs) if len(found)]

    def loss(rng: Generator) -> Tensor:
        chosen = [(rooms[i], rng.choice(pairs[i]).tolist()) for i in rng.choice(usable, 8).tolist()]
        ways = [(room, a, b) for room, pair in chosen for a, b in (pair, pair[::-1])]
        parts = zip(*[(room.tokens[a], room.seen[a, b], room.flow[a, b]) for room, a, b in ways], strict=True)
        tokens, seen, flow = (torch.stack(part).unflatten(0, (-1, 2)).float() for part in parts)
        features = neck.features(tokens.sub_(mean).div_(deviation))
        others = torch.cat([features.flip(1), features.roll(1, 0)], dim=2)
        likelihood = (16 * features @ others.mT).log_softmax(-1)[..., : len(centres)]
        target = (-torch.cdist(centres + flow, centres).square() / (2 * (0.9 / COLUMNS) ** 2)).softmax(-1)
        return -((target * likelihood).sum(-1) * seen**2).sum() / (seen**2).sum()

    fit(neck.project.parameters(), loss, "features", steps, rate=2e-3, decay=0.1, batches=2)
    with torch.no_grad():
        neck.project.weight /= deviation
        neck.project.bias.sub_(neck.project.weight @ mean)


def fit_descriptor(neck: Neck, rooms: Sequence[Room], steps: int) -> None:
    """Train the descriptor on rooms of features, to order frames as their overlaps do."""
    overlaps = [room.overlaps().cpu().numpy() for room in rooms]

    def loss(rng: Generator) -> Tensor:
        chosen = [(i, rng.permutation(len(overlaps[i]))[:12]) for i in rng.permutation(len(rooms))[:5].tolist()]
        features = torch.stack([rooms[i].tokens[frame] for i, frames in chosen for frame in frames.tolist()])
        target = torch.block_diag(*[torch.from_numpy(overlaps[i][frames][:, frames]) for i, frames in chosen])
        target = target.to(features.device).fill_diagonal_(0) ** 2
        descriptors = neck.descriptor(features.float())
        logits = 12 * descriptors @ descriptors.T - 1e4 * torch.eye(len(target), device=target.device)
        return -(target * logits.log_softmax(-1)).sum() / target.sum().clamp(min=1e-3)

    fit(
        [*neck.words.parameters(), *neck.summary.parameters()],
        loss,
        "descriptor",
        steps,
        rate=2e-3,
        decay=0.02,
        batches=2,
    )
