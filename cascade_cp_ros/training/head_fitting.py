"""Trains the head on the kind of pair that a shortlist gives it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cascade_cp_ros.model.dinov2 import COLUMNS, ROWS
from cascade_cp_ros.training.examples import Room
from cascade_cp_ros.training.fitting import fit
from cascade_cp_ros.training.head import Details, Head
from cascade_cp_ros.training.neck import Neck, sample_tokens

BATCH = 24
_NECK_RATE = 0.06
TAIL = 0.05
"""The head's lower and upper outputs are the quantiles this far from each end."""


def _loss(details: Details, read: Tensor, seen: Tensor, lands: Tensor) -> Tensor:
    one_way = seen.sum(1) / read.sum(1)
    overlap = torch.minimum(*one_way.chunk(2))
    total = 3 * (details.overlap - overlap).abs().mean() + (details.one_way - one_way).abs().mean()
    for bound, level in ((details.lower, TAIL), (details.upper, 1 - TAIL)):
        total += 5 * torch.maximum(level * (overlap - bound), (level - 1) * (overlap - bound)).mean()
    share = seen / read.clamp(min=1e-3)
    total += functional.binary_cross_entropy_with_logits(details.seen[:, 0], share, read)
    for match, trust, warp in zip(details.matches, details.trusts, details.warps, strict=True):
        right = share * (-((match.detach().mT - lands) / 0.15).square().sum(-1)).exp()
        total += 0.5 * functional.binary_cross_entropy_with_logits(trust[:, 0], right, read)
        for position, weight in ((warp, 0.3), (match, 0.1)):
            miss = ((position.mT - lands).square().sum(-1) + 1e-4).sqrt()
            total += weight * (seen * (miss / 0.1).log1p()).sum() / seen.sum().clamp(min=1)
    return total


def fit_head(head: Head, neck: Neck, rooms: Sequence[Room], steps: int, *, finishing: bool = False) -> None:
    """Train the head.

    The neck's projection is tuned along with the head, more slowly. When `finishing`, it stays as it is.
    """
    rng = np.random.default_rng(0)
    features = neck.features_of(rooms)
    with torch.no_grad():
        descriptors = [neck.descriptor(each.float()).numpy() for each in features]
    inputs = [each.numpy() for each in features] if finishing else [room.tokens for room in rooms]
    mean, change = sample_tokens(rooms).mean(0), torch.nn.Parameter(torch.zeros_like(neck.project.weight))

    def projection() -> tuple[Tensor, Tensor]:
        return neck.project.weight.data + _NECK_RATE * change, neck.project.bias.data - _NECK_RATE * change @ mean

    nearest = [np.argsort(-found @ found.T, axis=1) for found in descriptors]
    mirror = np.arange(ROWS * COLUMNS).reshape(ROWS, COLUMNS)[:, ::-1].ravel()

    def example() -> list[np.ndarray]:
        index = int(rng.integers(len(rooms)))
        room, frames = rooms[index], len(nearest[index])
        query = rng.integers(frames)
        neighbour = 0 if rng.random() < 0.005 else min(frames - 1, 1 + int(frames * 0.8 * rng.random() ** 1.5))
        pair = np.array([query, nearest[index][query, neighbour]])
        parts = [inputs[index][pair], room.read[pair], room.seen[pair, pair[::-1]], room.lands[pair, pair[::-1]]]
        if rng.random() < 0.5:
            parts = [part[:, mirror] for part in parts]
            parts[3] = parts[3] * np.array([-1, 1], np.float16)
        return parts

    def loss() -> Tensor:
        batch = zip(*[example() for _ in range(BATCH)], strict=True)
        tokens, *labels = (torch.from_numpy(np.stack(part, axis=1)).float() for part in batch)
        first, second = tokens if finishing else functional.normalize(functional.linear(tokens, *projection()), dim=-1)
        return _loss(head.details(first, second), *[label.flatten(0, 1) for label in labels])

    fit([*head.parameters(), change], loss, "head", steps, rate=1.5e-3 if finishing else 4e-3, decay=0.02)
    neck.project.weight.data, neck.project.bias.data = (part.detach() for part in projection())
