"""The overlap head: match patches, fit a warp to the matches, and judge what each patch sees.

It works mostly from similarities and positions, which carry over from rendered rooms to real
ones, and hears little of what a patch looks like. Both directions of each pair run as one batch.
Tensors are batch x channel x patch: ONNX Runtime broadcasts slowly along a short last axis.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from cascade_cp_ros.model.backbone import COLUMNS, ROWS
from cascade_cp_ros.training.neck import FEATURES, patch_centres

CHANNELS = 48
SPOKEN = 16
"""How many of its channels a patch tells the others."""
LOOKS = 16
"""Channels on what a patch itself shows, such as a floor or something far away."""
_UNIT = 20.0
"""About the factor from a cosine to a matching score."""


def _other_way(x: Tensor) -> Tensor:
    forward, backward = x.chunk(2)
    return torch.cat([backward, forward])


def _average(values: Tensor, weights: Tensor) -> Tensor:
    """For each patch, the others' values averaged under its row of weights."""
    return (weights @ values.transpose(1, 2)).transpose(1, 2)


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


def _claims(chances: Tensor) -> Tensor:
    """How many patches of the other image choose each patch. Few choose what is hidden from them."""
    return (_other_way(chances.sum(1, keepdim=True)) + 0.1).log()


def _slopes(centres: Tensor) -> Tensor:
    """The matrix that takes a value at each patch to its local slopes: all those along x, then all along y."""
    weights = (-30 * torch.cdist(centres, centres) ** 2).softmax(0)
    offsets = (centres[:, None] - centres[None]).unbind(2)
    centred = [each - (weights * each).sum(0) for each in offsets]
    return torch.cat([weights * each / (weights * each**2).sum(0) for each in centred], 1)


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
    rows, unit = torch.cat([across, down], 2), torch.eye(9).to(source.device)
    pull = source.new_tensor([0.03, 0.03, 0.003, 0.03, 0.03, 0.003, 0.05, 0.05, 0])
    system = rows[:, :8] @ rows.transpose(1, 2) + (unit * pull)[:8]
    for i in range(8):
        row = system[:, i : i + 1]
        system = system - (system[..., i : i + 1] - unit[:8, i : i + 1]) @ (row / row[..., i : i + 1])
    warped = ((system[..., 8] @ unit[:8]).reshape(-1, 3, 3) + unit[:3, :3]) @ source
    return (warped[:, :2] / warped[:, 2:].clamp(min=0.2)).clamp(-3, 3)


class _PerPatch(nn.Linear):
    """A linear layer on each patch's channels."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return self.weight @ x + self.bias[:, None]
        return torch.baddbmm(self.bias[:, None], self.weight.expand(len(x), -1, -1), x)


class _Stage(nn.Module):
    """Folds new evidence into each patch's state, then lets it hear from others."""

    trends: Tensor

    def __init__(self, evidence: int, outputs: int, *, across: bool) -> None:
        super().__init__()
        self.across = across
        x, y = patch_centres().T
        quadratics = torch.stack([torch.ones_like(x), x, y, x * y, x * x, y * y], 1)
        self.register_buffer("trends", torch.linalg.qr(quadratics)[0].contiguous(), persistent=False)
        self.read = _PerPatch(evidence, CHANNELS)
        self.mix = _PerPatch(CHANNELS + 4 * SPOKEN, CHANNELS)
        self.update = _PerPatch(CHANNELS, CHANNELS)
        self.answer = _PerPatch(CHANNELS, outputs)
        for layer in (self.read, self.mix):
            nn.init.kaiming_normal_(layer.weight, a=0.5)

    def forward(self, evidence: list[Tensor], near: Tensor, links: Tensor) -> tuple[Tensor, Tensor]:
        state = self.read(torch.cat(evidence, 1)).relu()
        first, second, third = state.split(SPOKEN, 1)
        linked = _average(_other_way(third) if self.across else third, links)
        trend = second @ self.trends @ self.trends.T
        heard = torch.cat([state, first @ near, linked, trend, third.mean(2, keepdim=True).expand_as(third)], 1)
        state = state + self.update(self.mix(heard).relu())
        return state, self.answer(state)


class Details(NamedTuple):
    """Everything that training puts a loss on. All but `overlap` have a row for each direction of each pair."""

    overlap: Tensor
    shift: Tensor
    """Both hold an estimate, a lower quantile and an upper one in each row."""
    one_way: Tensor
    seen: Tensor
    matches: list[Tensor]
    trusts: list[Tensor]
    warps: list[Tensor]


def _with_quantiles(estimate: Tensor, reach: Tensor, unit: float) -> Tensor:
    """Stack an estimate with its two quantiles, whose losses do not move it."""
    below, above = (unit * (3 * (reach / 3).tanh()).exp()).unbind(1)
    return torch.stack([estimate, estimate.detach() - below, estimate.detach() + above], 1)


def _perceptron(inputs: int, width: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 3))


OUTPUTS = ("overlap", "lower", "upper", "shift", "shift_lower", "shift_upper", "shared")


class Head(nn.Module):
    moments: Tensor
    near: Tensor
    around: Tensor
    slopes: Tensor

    def __init__(self) -> None:
        super().__init__()
        centres = patch_centres()
        distances = torch.cdist(centres, centres) ** 2
        self.register_buffer("moments", torch.cat([centres.T, centres.square().sum(1)[None]]), persistent=False)
        self.register_buffer("near", (-14 * distances).softmax(0), persistent=False)
        self.register_buffer("around", (1 + 12 * distances) ** -3, persistent=False)
        self.register_buffer("slopes", _slopes(centres), persistent=False)
        self.scales = nn.Parameter(torch.tensor([28.0, 20.0, 9.0, 30.0]).log())
        self.looks = nn.Linear(FEATURES, LOOKS, bias=False)
        self.propose = _Stage(11 + 2 * LOOKS, 1, across=False)
        self.verify = _Stage(CHANNELS + 12, 1, across=True)
        self.bend = _Stage(CHANNELS + 16, 2, across=True)
        self.judge = _Stage(CHANNELS + 15, 3, across=True)
        self.pair = _perceptron(4 * CHANNELS + 4, 96)
        self.steer = _perceptron(2 * CHANNELS + 4, 48)

    def forward(self, query: Tensor, keyframes: Tensor) -> tuple[Tensor, ...]:
        """Give the `OUTPUTS` for each keyframe. The last is the shared area of the query and of the keyframe."""
        details = self.details(keyframes, query[0])
        shared = torch.cat(details.seen.sigmoid().chunk(2)[::-1], 1).reshape(-1, 2, ROWS, COLUMNS)
        return *details.overlap.clamp(0, 1).unbind(1), *details.shift.chunk(2)[1].clamp(-1, 1).unbind(1), shared

    def details(self, first: Tensor, second: Tensor) -> Details:
        sharp, agreeing, reach, tight = self.scales.exp()
        score = first @ (sharp * second).transpose(-1, -2)
        score = torch.cat([score, score.transpose(1, 2).contiguous()])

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
            _claims(chances),
            _scaled_logs(spread, *map(_square, misfits)),
        ]
        state, trust = self.propose(evidence, self.near, alike)
        warp = fit_homography(source, match, trust.sigmoid() ** 2)

        # Match again near where the warp points, which settles repeated and bare surfaces.
        aim = warp.clamp(-1.2, 1.2)
        guided = self._guided(score, aim, reach)
        fit = (guided.amax(2).unsqueeze(1) - reach * _square(aim)) * (4 / _UNIT) - 2
        chances = guided.softmax(2)
        rematch, spread = self._locate(chances)
        misfits = _average(_other_way(warp), chances) - here, match - warp, rematch - warp
        evidence = [
            state,
            _margins(warp),
            fit,
            best - fit,
            _claims(chances),
            (3 * misfits[2]).tanh(),
            _scaled_logs(spread, *map(_square, misfits)),
        ]
        state, retrust = self.verify(evidence, self.near, chances)
        weight = retrust.sigmoid() ** 2
        rewarp = fit_homography(source, rematch, weight)

        state, bent = self._bend(state, chances, warp, rewarp, rematch, weight)
        state, seen, landing = self._judge(state, self._guided(score, bent.clamp(-1.2, 1.2), tight).softmax(2), bent)
        overlap, shift, one_way = self._pool(state, seen.sigmoid(), (here - landing)[:, :1] / 2)
        return Details(overlap, shift, one_way, seen, [match, rematch], [trust, retrust], [warp, bent, landing])

    def _bend(
        self, state: Tensor, chances: Tensor, warp: Tensor, rewarp: Tensor, match: Tensor, weight: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Parallax departs from a homography, so bend the warp towards the trusted matches nearby."""
        pulled = (torch.cat([match - rewarp, torch.ones_like(weight)], 1) * weight) @ self.around
        bent = rewarp + pulled[:, :2] / (pulled[:, 2:] + 0.02)
        evidence = [
            state,
            _margins(rewarp),
            _margins(bent),
            _margins(match),
            (3 * (match - bent)).tanh(),
            (3 * (bent - rewarp)).tanh(),
            _scaled_logs(_square(rewarp - warp), _square(match - bent), pulled[:, 2:]),
        ]
        state, correction = self.bend(evidence, self.near, chances)
        return state, bent + 0.1 * correction

    def _judge(self, state: Tensor, chances: Tensor, bent: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From a last, close match, say whether each patch is seen in the other image, and where it lands."""
        (match, spread), here = self._locate(chances), self.moments[:2]
        evidence = [
            state,
            _margins(bent),
            (4 * (match - bent)).tanh(),
            (4 * (_average(_other_way(bent), chances) - here)).tanh(),
            bent - here,
            ((bent - here) @ self.slopes).reshape(-1, 4, ROWS * COLUMNS).tanh(),
            _claims(chances),
            _scaled_logs(spread),
        ]
        state, answer = self.judge(evidence, self.near, chances)
        landing = bent + 0.1 * answer[:, 1:]
        return state, answer[:, :1] + 2 * _margins(landing)[:, 2:], landing

    def _guided(self, score: Tensor, aim: Tensor, strength: Tensor) -> Tensor:
        """Lower each score by its squared distance from the patch's aim, apart from a constant in each row."""
        nearness = self.moments * (strength * aim.new_tensor([[2.0], [2.0], [-1.0]]))
        return score + _homogeneous(aim).transpose(1, 2) @ nearness

    def _locate(self, chances: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the variance of each patch's match."""
        moments = (chances @ self.moments.T).transpose(1, 2)
        return moments[:, :2], (moments[:, 2:] - _square(moments[:, :2])).relu() + 1e-4

    def _pool(self, state: Tensor, seen: Tensor, shifts: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        one_way, doubt = seen.mean(2), (seen - seen * seen).mean(2)
        inside = _average(state, seen)[..., 0] / (ROWS * COLUMNS)
        summary = torch.cat([state.mean(2), inside, 2 * one_way, 8 * doubt], 1)
        forward, backward = summary.chunk(2)
        answer = self.pair(torch.cat([torch.minimum(forward, backward), torch.maximum(forward, backward)], 1))
        overlap = _with_quantiles(torch.minimum(*one_way[:, 0].chunk(2)) + 0.1 * answer[:, 0], answer[:, 1:], 0.08)

        # The two directions' shifts are nearly opposite, so each checks the other.
        shift = (shifts * seen).mean(2) / (one_way + 1e-3)
        answer = self.steer(torch.cat([summary, 4 * shift, 20 * (shift + _other_way(shift))], 1))
        return overlap, _with_quantiles(shift[:, 0] + 0.02 * answer[:, 0], answer[:, 1:], 0.03), one_way[:, 0]
