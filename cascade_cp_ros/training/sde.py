"""SDE-Net (Kong, Sun and Zhang, 2020) for regression: a hidden state that drifts, and diffuses on strange input."""

from typing import NamedTuple

import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from cascade_cp_ros.training.fitting import Standardise, fit

_BATCH = 256
_OUTLIER_NOISE = 2.0
_DIFFUSION = 0.5
"""The deviation that the whole path gains on an outlier."""
_DOUBT = 3.5
"""Puts borderline input low on g's sigmoid. At its top, inputs would tie; a small penalty keeps them off the bottom."""


class Estimate(NamedTuple):
    mean: Tensor
    aleatoric: Tensor
    """The deviation that the data itself has at this input."""
    epistemic: Tensor
    """The spread between paths. It only ranks inputs, so calibrate any threshold on it."""


class SdeNet(nn.Module):
    """dx = f(x, t) dt + g(x0) dW. The noise of its paths is fixed, so equal input gives equal output."""

    noise: Tensor

    def __init__(self, sample: Tensor, *, width: int = 50, steps: int = 4, paths: int = 10) -> None:
        """`sample` is typical input, examples x features, which sets the standardisation."""
        super().__init__()
        inputs = sample.shape[1]
        self.standardise = Standardise(sample)
        self.start = nn.Linear(inputs, width)
        self.drift = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))
        self.times = nn.Parameter(torch.zeros(steps, width))
        self.diffusion = nn.Sequential(
            nn.Linear(inputs, 2 * width), nn.ReLU(), nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, 1)
        )
        self.answer = nn.Linear(width, 2)
        self.register_buffer("noise", torch.randn(steps, paths, 1, width))

    def forward(self, x: Tensor) -> Estimate:
        means, deviations = self.solve(x, self.noise)
        mean = means.mean(0)
        return Estimate(mean, deviations.mean(0), (means - mean).square().mean(0).sqrt())

    def solve(self, x: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Euler-Maruyama from time 0 to 1. Gives each path's mean and deviation."""
        x, step = self.standardise(x), 1 / len(self.times)
        state, shake = self.start(x), self.diffusion(x).detach().sigmoid() * (_DIFFUSION * step**0.5)
        for index in range(len(self.times)):
            state = state + step * self.drift(state + self.times[index]) + shake * noise[index]
        mean, spread = self.answer(state).unbind(-1)
        return mean, functional.softplus(spread) + 1e-3


def fit_diffusion(net: SdeNet, x: Tensor, outliers: Tensor | None = None, steps: int = 1500) -> None:
    """Teach g to be low on `x`, and high on `x` plus noise and on any real `outliers`.

    Where inputs are correlated, plain noise is too easy to tell. So most of it has their covariance.
    """
    x, outliers = net.standardise(x), None if outliers is None else net.standardise(outliers)
    shape = torch.linalg.cholesky(x.T.cov() + 1e-4 * torch.eye(x.shape[1])).T

    def draw(rows: Tensor, noise: float) -> Tensor:
        return rows[torch.randint(len(rows), (_BATCH,))] + noise * torch.randn(_BATCH, rows.shape[1])

    def loss(_: Generator) -> Tensor:
        shaped = draw(x, 0.1) + _OUTLIER_NOISE * torch.randn(_BATCH, x.shape[1]) @ shape
        strange = [draw(x, _OUTLIER_NOISE)[: _BATCH // 4], shaped, *([] if outliers is None else [draw(outliers, 0.1)])]
        usual, unusual = net.diffusion(draw(x, 0.1)), net.diffusion(torch.cat(strange))
        penalty = 7e-4 * (usual.square().mean() + unusual.square().mean())
        return functional.softplus(usual + _DOUBT).mean() + functional.softplus(-unusual - _DOUBT).mean() + penalty

    fit(net.diffusion.parameters(), loss, "diffusion", steps, rate=3e-3, decay=0.1)


def fit_drift(net: SdeNet, x: Tensor, y: Tensor, steps: int = 1500, jitter: Tensor | float = 0.0) -> None:
    """Teach f the task, by likelihood. `y` should be of about unit size.

    `jitter` is noise on each input, in its own deviations, which keeps f from leaning on it.
    """

    def loss(_: Generator) -> Tensor:
        rows = torch.randint(len(x), (_BATCH,))
        noise = jitter * net.standardise.deviation * torch.randn(_BATCH, x.shape[1])
        mean, deviation = net.solve(x[rows] + noise, torch.randn(len(net.times), _BATCH, net.times.shape[1]))
        return functional.gaussian_nll_loss(mean, y[rows], deviation.square())

    parameters = [net.times, *(each for part in (net.start, net.drift, net.answer) for each in part.parameters())]
    fit(parameters, loss, "drift", steps, rate=3e-3, decay=0.5)
