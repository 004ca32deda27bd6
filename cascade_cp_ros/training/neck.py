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


def patch_centres() -> Tensor:
    """Give each patch's x and y, where the image spans -1 to 1."""
    y, x = torch.meshgrid(*[(torch.arange(n) + 0.5) * 2 / n - 1 for n in (ROWS, COLUMNS)], indexing="ij")
    return torch.stack([x, y], dim=-1).reshape(-1, 2)


def sample_tokens(rooms: Sequence[Room]) -> Tensor:
    return torch.from_numpy(np.concatenate([room.tokens[0] for room in rooms[:400]])).float()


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
        return replace(room, tokens=self.features(torch.from_numpy(room.tokens).float()).half().numpy())

    @torch.no_grad()
    def descriptors_of(self, rooms: Iterable[Room]) -> list[NDArray[Any]]:
        return [self.descriptor(torch.from_numpy(room.tokens).float()).numpy() for room in rooms]

    def descriptor(self, features: Tensor) -> Tensor:
        counts = self.words(features).relu().mean(dim=-2)
        return functional.normalize(self.summary((counts + 1e-3).sqrt()), dim=-1)


def fit_features(neck: Neck, rooms: Sequence[Room], steps: int) -> None:
    """Train the projection.

    A patch should be most like the place where it lands, among that frame and an unrelated one.
    """
    centres = patch_centres()
    sample = sample_tokens(rooms)
    mean, deviation = sample.mean(0), sample.std(0)
    pairs = [np.argwhere((room.overlap > 0.1) & ~np.eye(len(room.tokens), dtype=bool)) for room in rooms]
    usable = [index for index, found in enumerate(pairs) if len(found)]

    def loss(rng: Generator) -> Tensor:
        chosen = [(rooms[i], rng.choice(pairs[i])) for i in rng.choice(usable, 8)]
        tokens = torch.from_numpy(np.stack([room.tokens[pair] for room, pair in chosen])).float()
        seen = torch.from_numpy(np.stack([room.seen[pair, pair[::-1]] for room, pair in chosen])).float()
        lands = centres + torch.from_numpy(np.stack([room.flow[pair, pair[::-1]] for room, pair in chosen]))
        features = neck.features(tokens.sub_(mean).div_(deviation))
        others = torch.cat([features.flip(1), features.roll(1, 0)], dim=2)
        likelihood = (16 * features @ others.mT).log_softmax(-1)[..., : len(centres)]
        target = (-torch.cdist(lands, centres).square() / (2 * (0.9 / COLUMNS) ** 2)).softmax(-1)
        return -((target * likelihood).sum(-1) * seen**2).sum() / (seen**2).sum()

    fit(neck.project.parameters(), loss, "features", steps, rate=2e-3, decay=0.1, batches=2)
    with torch.no_grad():
        neck.project.weight /= deviation
        neck.project.bias.sub_(neck.project.weight @ mean)


def fit_descriptor(neck: Neck, rooms: Sequence[Room], steps: int) -> None:
    """Train the descriptor on rooms of features, to order frames as their overlaps do."""
    overlaps = [room.overlap for room in rooms]
    encoded = [torch.from_numpy(room.tokens) for room in rooms]

    def loss(rng: Generator) -> Tensor:
        chosen = [(i, rng.permutation(len(overlaps[i]))[:12]) for i in rng.permutation(len(rooms))[:5]]
        features = torch.cat([encoded[i][frames] for i, frames in chosen])
        target = torch.block_diag(*[torch.from_numpy(overlaps[i][frames][:, frames]) for i, frames in chosen])
        target = target.fill_diagonal_(0) ** 2
        descriptors = neck.descriptor(features.float())
        logits = 12 * descriptors @ descriptors.T - 1e4 * torch.eye(len(target))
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
