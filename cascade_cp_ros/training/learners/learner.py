"""A decision problem, and what every learner of one shares."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cascade_cp_ros.decision.planning import cheapest_plan
from cascade_cp_ros.training.fitting import Standardise

NODES = 64
_WIDTH, _DROPOUT = 200, 0.4
_CACHED = 500_000
"""Costs worked out at a time. Larger tensors fall out of the cache, and are several times slower."""


class Examples(NamedTuple):
    inputs: Tensor
    """Examples x features."""
    outcomes: Tensor
    """Examples x steps."""


@dataclass(frozen=True)
class Problem:
    """Choose a level for each step before its outcome is known. A plan costs the sum over its steps."""

    cost: Callable[[Tensor, Tensor], Tensor]
    """Of outcomes and decisions, element by element. It need not be convex."""
    levels: Tensor
    """The decisions to choose from, evenly spaced."""
    max_change: float
    """From one step to the next."""
    closed_form: Callable[[Tensor, Tensor, Tensor], Tensor] | None = None
    """`gaussian_cost`, where a formula is known."""

    @property
    def reach(self) -> int:
        return int(self.max_change / float(self.levels[1] - self.levels[0]) + 1e-2)

    def gaussian_cost(self, mean: Tensor, deviation: Tensor, decisions: Tensor) -> Tensor:
        """The expected cost under a normal outcome."""
        if self.closed_form is not None:
            return self.closed_form(mean, deviation, decisions)
        nodes = torch.linspace(-4, 4, NODES)
        costs = self.cost(mean[..., None] + deviation[..., None] * nodes, decisions[..., None])
        return costs @ (-nodes.square() / 2).softmax(0)

    def solve(self, costs: Tensor) -> Tensor:
        """The best plans, for costs of examples x steps x levels."""
        return self.levels[torch.from_numpy(cheapest_plan(costs.numpy(), self.reach))]

    def in_hindsight(self, outcomes: Tensor) -> Tensor:
        return self.solve(self.cost(outcomes[..., None], self.levels))


class Network(nn.Module):
    """A least-squares forecast of each step, and a two-layer net that corrects it and gives its deviation."""

    def __init__(self, examples: Examples) -> None:
        super().__init__()
        (_, features), steps = examples.inputs.shape, examples.outcomes.shape[1]
        self.standardise, self.linear = Standardise(examples.inputs), nn.Linear(features, steps)
        layers = [[nn.Linear(size, _WIDTH), nn.ReLU(), nn.Dropout(_DROPOUT)] for size in (features, _WIDTH)]
        self.steps, last = steps, nn.Linear(_WIDTH, 2 * steps)
        self.deep = nn.Sequential(*layers[0], *layers[1], last)
        last.weight.data *= 0.1
        x, y = self.standardise(examples.inputs), examples.outcomes
        ridge = x.T @ x + 1e-3 * len(x) * torch.eye(features)
        self.linear.weight.data, self.linear.bias.data = torch.linalg.solve(ridge, x.T @ y).T.contiguous(), y.mean(0)
        self.linear.requires_grad_(False)
        self.unit = float((self.linear(x) - y).std()) + 1e-6
        """The size of the least-squares forecast's errors."""

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Each step's mean and deviation."""
        x = self.standardise(inputs)
        deep = self.deep(x).reshape(x.shape[0], self.steps, -1)
        return self.linear(x) + self.unit * deep[..., 0], self.unit * (functional.softplus(deep[..., 1] + 0.5) + 0.02)


class Learner(nn.Module):
    """Learns to decide: `Learner(problem, training).fit(training, validation).decide(inputs)`."""

    network: Network
    outcomes_weighed: int

    def __init__(self, problem: Problem, examples: Examples) -> None:
        super().__init__()
        self.problem = problem

    def forward(self, inputs: Tensor) -> Tensor:
        """The expected cost of each level: examples x steps x levels."""
        raise NotImplementedError

    def fit(self, training: Examples, validation: Examples) -> "Learner":
        raise NotImplementedError

    @torch.no_grad()
    def decide(self, inputs: Tensor) -> Tensor:
        self.eval()
        rows = max(1, _CACHED // (self.network.steps * len(self.problem.levels) * self.outcomes_weighed))
        return self.problem.solve(torch.cat([self(part) for part in inputs.split(rows)]))

    def task_loss(self, examples: Examples) -> float:
        return float(self.problem.cost(examples.outcomes, self.decide(examples.inputs)).sum(1).mean())

    def optimiser(self, rate: float) -> torch.optim.Optimizer:
        return torch.optim.Adam([each for each in self.parameters() if each.requires_grad], rate, fused=True)

    def epoch(
        self, optimiser: torch.optim.Optimizer, loss: Callable[..., Tensor], *columns: Tensor, batch: int
    ) -> None:
        self.train()
        for rows in torch.randperm(len(columns[0])).split(batch):
            optimiser.zero_grad()
            loss(*(column[rows] for column in columns)).backward()
            optimiser.step()

    def keep_best(self, step: Callable[[], None], score: Callable[[], float], rounds: int, patience: int) -> None:
        """Take steps until the score has not fallen for `patience` rounds, then go back to its lowest."""
        lowest, found, state = math.inf, 0, {}
        for index in range(rounds + 1):
            if index:
                step()
            with torch.no_grad():
                self.eval()
                if (value := score()) < lowest:
                    lowest, found, state = value, index, copy.deepcopy(self.state_dict())
            if index - found >= patience:
                break
        self.load_state_dict(state)
