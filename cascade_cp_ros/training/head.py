"""The overlap head: match patches, fit a warp to the matches, and judge what each patch sees.

It works mostly from similarities and positions, which carry over from rendered rooms to real
ones, and hears little of what a patch looks like. Both directions of each pair run as one batch.
Tensors are batch x channel x patch: ONNX Runtime broadcasts slowly along a short last axis.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cascade_cp_ros.model.dinov2 import COLUMNS, ROWS
from cascade_cp_ros.training.neck import FEATURES, patch_centres

CHANNELS = 32
SPOKEN = 16
"""How many of its channels a patch tells the others."""
LOOKS = 8
"""Channels on what a patch itself shows, such as a floor or something far away."""
_UNIT = 20.0
"""About the factor from a cosine to a matching score."""


def _other_way(x: Tensor) -> Tensor:
    forward, backward = x.chunk(2)
    return torch.cat([backward, forward])


def _average(values: Tensor, weights: Tensor) -> Tensor:
    """For each patch, the others' values averaged under its row of weights."""
    return values @ weights.transpose(1, 2)


def _square(x: Tensor) -> Tensor:
    return (x * x).sum(1, keepdim=True)


def _homogeneous(points: Tensor) -> Tensor:
    return torch.cat([points, torch.ones_like(points[:, :1])], 1)


def _scaled_logs(*squares: Tensor) -> Tensor:
    return (torch.cat(squares, 1) + 1e-3).log() * 0.5 + 2


def _margins(points: Tensor) -> Tensor:
    """How far inside the other image each point is: by axis, then sharply."""
    inside = 1 - points.abs()
    return torch.cat([inside, (8 * torch.minimum(inside[:, :1], inside[:, 1:])).tanh()], 1)


def fit_homography(source: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """Where the weighted least-squares homography sends each source point (x, y, 1).

    A weak pull towards the identity keeps it defined when nothing matches. ONNX has no solver,
    so the normal equations are solved by elimination, which needs no pivoting as they are
    positive definite.
    """
    place, blank = source[:, :2], torch.zeros_like(source)
    flow, away = target - place, -target
    across = torch.cat([source, blank, away[:, :1] * place, flow[:, :1]], 1) * weight
    down = torch.cat([blank, source, away[:, 1:] * place, flow[:, 1:]], 1) * weight
    rows, unit = torch.cat([across, down], 2), torch.eye(9)
    pull = torch.tensor([0.03, 0.03, 0.003, 0.03, 0.03, 0.003, 0.05, 0.05, 0])
    system = rows[:, :8] @ rows.transpose(1, 2) + (unit * pull)[:8]
    for i in range(8):
        row = system[:, i : i + 1]
        system = system - (system[..., i : i + 1] - unit[:8, i : i + 1]) @ (row / row[..., i : i + 1])
    warped = ((system[..., 8] @ unit[:8]).reshape(-1, 3, 3) + torch.eye(3)) @ source
    return (warped[:, :2] / warped[:, 2:].clamp(min=0.2)).clamp(-3, 3)


class _PerPatch(nn.Conv1d):
    """ONNX Runtime is quickest with a convolution, and torch with a matrix product."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        if self.bias is None or not self.training:
            return super().forward(x)
        return torch.baddbmm(self.bias[:, None], self.weight[..., 0].expand(len(x), -1, -1), x)


class _Stage(nn.Module):
    """Folds new evidence into each patch's state, then lets it hear from others."""

    def __init__(self, evidence: int, outputs: int, *, across: bool) -> None:
        super().__init__()
        self.across = across
        self.read = _PerPatch(evidence, CHANNELS)
        self.mix = _PerPatch(CHANNELS + 3 * SPOKEN, CHANNELS)
        self.update = _PerPatch(CHANNELS, CHANNELS)
        self.answer = _PerPatch(CHANNELS, outputs)
        for layer in (self.read, self.mix):
            nn.init.kaiming_normal_(layer.weight, a=0.5)

    def forward(self, evidence: list[Tensor], near: Tensor, links: Tensor) -> tuple[Tensor, Tensor]:
        state = self.read(torch.cat(evidence, 1)).relu()
        first, second = state[:, :SPOKEN], state[:, -SPOKEN:]
        linked = _average(_other_way(second) if self.across else second, links)
        heard = torch.cat([state, first @ near, linked, second.mean(2, keepdim=True).expand_as(second)], 1)
        state = state + self.update(self.mix(heard).relu())
        return state, self.answer(state)


class Details(NamedTuple):
    """Everything that training puts a loss on."""

    overlap: Tensor
    lower: Tensor
    upper: Tensor
    one_way: Tensor
    seen: Tensor
    matches: list[Tensor]
    trusts: list[Tensor]
    warps: list[Tensor]


class Head(nn.Module):
    moments: Tensor
    near: Tensor

    def __init__(self) -> None:
        super().__init__()
        centres = patch_centres()
        self.register_buffer("moments", torch.cat([centres.T, centres.square().sum(1)[None]]), persistent=False)
        self.register_buffer("near", (-14 * torch.cdist(centres, centres) ** 2).softmax(0), persistent=False)
        self.scales = nn.Parameter(torch.tensor([28.0, 20.0, 9.0]).log())
        self.looks = nn.Linear(FEATURES, LOOKS, bias=False)
        self.propose = _Stage(10 + 2 * LOOKS, 1, across=False)
        self.verify = _Stage(CHANNELS + 11, 1, across=True)
        self.judge = _Stage(CHANNELS + 9, 2, across=True)
        self.pair = nn.Sequential(
            nn.Linear(4 * CHANNELS + 4, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 3)
        )

    def forward(self, query: Tensor, keyframes: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The overlap, its quantiles, and the shared area of the query and of each keyframe."""
        details = self.details(keyframes, query[0])
        shared = torch.cat(details.seen.sigmoid().chunk(2)[::-1], 1).reshape(-1, 2, ROWS, COLUMNS)
        return details.overlap.clamp(0, 1), details.lower.clamp(0, 1), details.upper.clamp(0, 1), shared

    def details(self, first: Tensor, second: Tensor) -> Details:
        sharp, agreeing, reach = self.scales.exp()
        score = first @ (sharp * second).transpose(-1, -2)
        score = torch.cat([score, score.transpose(1, 2)])

        # Match each patch freely, and weigh each match by how well the others bear it out.
        best = score.amax(2).unsqueeze(1) * (4 / _UNIT) - 2
        chances = score.softmax(2)
        match, spread = self._locate(chances)
        here = self.moments[:2].expand_as(match)
        source, flow = _homogeneous(here), match - here
        looks = 4 * torch.cat([self.looks(first), self.looks(second).expand(first.shape[0], -1, -1)]).transpose(1, 2)
        back = _average(_other_way(torch.cat([match, best, looks], 1)), chances)
        pulls = torch.cat([2 * agreeing * flow, best - 3 * spread.sqrt() - agreeing * _square(flow)], 1)
        alike = (_homogeneous(flow).transpose(1, 2) @ pulls).softmax(2)
        misfits = back[:, :2] - here, flow - flow @ self.near, flow - _average(flow, alike)
        evidence = [
            here,
            flow,
            best,
            back[:, 2:3] - best,
            looks,
            back[:, 3:],
            _scaled_logs(spread, *map(_square, misfits)),
        ]
        state, trust = self.propose(evidence, self.near, alike)
        warp = fit_homography(source, match, trust.sigmoid() ** 2)

        # Match again near where the warp points, which settles repeated and bare surfaces.
        aim = warp.clamp(-1.2, 1.2)
        nearness = self.moments * (reach * torch.tensor([[2.0], [2.0], [-1.0]]))
        score = score + _homogeneous(aim).transpose(1, 2) @ nearness
        fit = (score.amax(2).unsqueeze(1) - reach * _square(aim)) * (4 / _UNIT) - 2
        chances = score.softmax(2)
        rematch, spread = self._locate(chances)
        misfits = _average(_other_way(warp), chances) - here, match - warp, rematch - warp
        evidence = [
            state,
            _margins(warp),
            fit,
            best - fit,
            (3 * misfits[2]).tanh(),
            _scaled_logs(spread, *map(_square, misfits)),
        ]
        state, retrust = self.verify(evidence, self.near, chances)
        rewarp = fit_homography(source, rematch, retrust.sigmoid() ** 2)

        # Judge each patch: the warp is a guide, but parallax and occlusion depart from it.
        margins = _margins(rewarp)
        evidence = [
            state,
            margins,
            _margins(rematch),
            (3 * (rematch - rewarp)).tanh(),
            _scaled_logs(_square(rewarp - warp)),
        ]
        state, answer = self.judge(evidence, self.near, chances)
        seen, counts = answer[:, :1] + 2 * margins[:, 2:], answer[:, 1:].sigmoid() + 0.05
        overlap, lower, upper, one_way = self._pool(state, seen.sigmoid(), counts)
        return Details(overlap, lower, upper, one_way, seen, [match, rematch], [trust, retrust], [warp, rewarp])

    def _locate(self, chances: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the variance of each patch's match."""
        moments = (chances @ self.moments.T).transpose(1, 2)
        return moments[:, :2], (moments[:, 2:] - _square(moments[:, :2])).relu() + 1e-4

    def _pool(self, state: Tensor, seen: Tensor, counts: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        one_way = (seen * counts).sum(2) / counts.sum(2)
        inside = _average(state, seen)[..., 0] / (ROWS * COLUMNS)
        forward, backward = torch.cat([state.mean(2), inside, 2 * one_way, 8 * (seen - seen * seen).mean(2)], 1).chunk(
            2
        )
        either_way = torch.cat([torch.minimum(forward, backward), torch.maximum(forward, backward)], 1)
        shift, below, above = self.pair(either_way).unbind(1)
        overlap = torch.minimum(*one_way[:, 0].chunk(2)) + 0.1 * shift
        lower = overlap.detach() - 0.1 * functional.softplus(below)
        return overlap, lower, overlap.detach() + 0.1 * functional.softplus(above), one_way[:, 0]
