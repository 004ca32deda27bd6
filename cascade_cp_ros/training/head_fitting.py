"""Trains the head on the kind of pair that a shortlist gives it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from cascade_cp_ros.model.backbone import COLUMNS, ROWS
from cascade_cp_ros.offline.labels import MIN_OVERLAP_FOR_SHIFT
from cascade_cp_ros.training.examples import Room
from cascade_cp_ros.training.fitting import fit
from cascade_cp_ros.training.head import Head
from cascade_cp_ros.training.neck import Neck, patch_centres, sample_tokens

_CPU_BATCH = 12
"""Pairs that one core takes at a time. More would not fit its cache."""
TAIL = 0.05
"""The head's lower and upper outputs are the quantiles this far from each end."""
_NECK_RATE = 0.06
_OTHER_PLACE = 0.03
"""The share of pairs whose frames are of different places that look somewhat alike."""


def _quantile_loss(predicted: Tensor, truth: Tensor) -> Tensor:
    """Give each row's pinball loss, for its estimate as a median and for its two quantiles."""
    misses, levels = truth[:, None] - predicted, truth.new_tensor([0.5, TAIL, 1 - TAIL])
    return torch.maximum(levels * misses, (levels - 1) * misses).sum(1)


def _loss(head: Head, first: Tensor, second: Tensor, seen: Tensor, flow: Tensor) -> Tensor:
    details, one_way, lands = head.details(first, second), seen.mean(1), patch_centres(flow.device) + flow
    overlap, shift = torch.minimum(*one_way.chunk(2)), -(flow[..., 0] * seen).mean(1) / (2 * one_way + 1e-6)
    total = 6 * _quantile_loss(details.overlap, overlap).mean() + (details.one_way - one_way).abs().mean()
    total += 6 * (_quantile_loss(details.shift, shift) * (overlap >= MIN_OVERLAP_FOR_SHIFT).repeat(2)).mean()
    total += functional.binary_cross_entropy_with_logits(details.seen[:, 0], seen)
    for match, trust in zip(details.matches, details.trusts, strict=True):
        right = seen * (-((match.detach().mT - lands) / 0.15).square().sum(-1)).exp()
        total += 0.5 * functional.binary_cross_entropy_with_logits(trust[:, 0], right)
    for positions, weight in ((details.warps, 0.25), (details.matches, 0.1)):
        for position in positions:
            miss = ((position.mT - lands).square().sum(-1) + 1e-4).sqrt()
            total += weight * (seen * (miss / 0.1).log1p()).sum() / seen.sum().clamp(min=1)
    return total


def _mirrored(patches: Tensor) -> Tensor:
    return patches.unflatten(2, (ROWS, COLUMNS)).flip(3).flatten(2, 3)


class _Pairs:
    """Draws pairs of frames, most often those whose descriptors are nearest."""

    def __init__(self, rooms: Sequence[Room], descriptors: list[NDArray[Any]], pairs: int) -> None:
        """A step of this many `pairs` is one batch on a GPU, and several on a CPU."""
        self._rooms, self._descriptors = rooms, descriptors
        self._nearest = [np.argsort(-found @ found.T, axis=1).tolist() for found in descriptors]
        self._unseen = torch.zeros_like(rooms[0].seen[0, 0])
        self.batches = 1 if self._unseen.is_cuda else math.ceil(pairs / _CPU_BATCH)
        self._size = pairs // self.batches

    def batch(self, rng: Generator) -> list[Tensor]:
        """Give the inputs of each side, and both directions' `seen` and `flow`. Half of the pairs are mirrored."""
        forward, backward = zip(*[self._example(rng) for _ in range(self._size)], strict=True)
        parts, half = zip(*forward, *backward, strict=True), self._size // 2
        inputs, seen, flow = (torch.stack(part).unflatten(0, (2, -1)) for part in parts)
        for part in (inputs, seen, flow):
            part[:, :half] = _mirrored(part[:, :half])
        flow[:, :half, :, 0] *= -1
        return [inputs.float(), seen.flatten(0, 1).float(), flow.flatten(0, 1).float()]

    def _example(self, rng: Generator) -> tuple[tuple[Tensor, ...], tuple[Tensor, ...]]:
        """Give each side's input, and its `seen` and `flow` towards the other."""
        index = int(rng.integers(len(self._rooms)))
        room, frames = self._rooms[index], len(self._nearest[index])
        a = int(rng.integers(frames))
        neighbour = 0 if rng.random() < 0.005 else min(frames - 1, 1 + int(frames * 0.8 * rng.random() ** 2))
        b = self._nearest[index][a][neighbour]
        if rng.random() < _OTHER_PLACE:
            labels = self._unseen, room.flow[a, a]
            return (room.tokens[a], *labels), (self._look_alike(rng, index, a), *labels)
        return (room.tokens[a], room.seen[a, b], room.flow[a, b]), (room.tokens[b], room.seen[b, a], room.flow[b, a])

    def _look_alike(self, rng: Generator, index: int, query: int) -> Tensor:
        others = ((index + rng.integers(1, len(self._rooms), 20)) % len(self._rooms)).tolist()
        likeness = [self._descriptors[other] @ self._descriptors[index][query] for other in others]
        best = int(np.argmax([each.max() for each in likeness]))
        return self._rooms[others[best]].tokens[int(likeness[best].argmax())]


def _hidden_matrices(head: Head) -> list[nn.Parameter]:
    return [each for each in head.parameters() if each.ndim == 2 and min(each.shape) > 16]


def fit_head_and_projection(head: Head, neck: Neck, rooms: Sequence[Room], steps: int, pairs: int) -> None:
    """Train the head on rooms of tokens, and tune the neck's projection along with it, more slowly."""
    examples = _Pairs(rooms, neck.descriptors_of(map(neck.encode, rooms)), pairs)
    mean, change = sample_tokens(rooms).mean(0), nn.Parameter(torch.zeros_like(neck.project.weight))

    def projection() -> tuple[Tensor, Tensor]:
        return neck.project.weight.data + _NECK_RATE * change, neck.project.bias.data - _NECK_RATE * change @ mean

    def loss(rng: Generator) -> Tensor:
        tokens, seen, flow = examples.batch(rng)
        first, second = functional.normalize(functional.linear(tokens, *projection()), dim=-1)
        return _loss(head, first, second, seen, flow)

    parameters, matrices = [*head.parameters(), change], _hidden_matrices(head)
    fit(parameters, loss, "head", steps, rate=4e-3, decay=0.02, matrices=matrices, batches=examples.batches)
    neck.project.weight.data, neck.project.bias.data = (part.detach() for part in projection())


def fit_head(head: Head, neck: Neck, rooms: Sequence[Room], steps: int, pairs: int) -> None:
    """Train the head alone, on rooms of features."""
    examples = _Pairs(rooms, neck.descriptors_of(rooms), pairs)

    def loss(rng: Generator) -> Tensor:
        (first, second), seen, flow = examples.batch(rng)
        return _loss(head, first, second, seen, flow)

    matrices = _hidden_matrices(head)
    fit(head.parameters(), loss, "head", steps, rate=2e-3, decay=0.02, matrices=matrices, batches=examples.batches)
