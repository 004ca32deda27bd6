"""Predict, then optimise: a Gaussian for each step, fitted by likelihood with no regard to the cost."""

from torch import Tensor

from cascade_cp_ros.training.learners.learner import NODES, Examples, Learner, Network, Problem


class TwoStage(Learner):
    def __init__(self, problem: Problem, examples: Examples) -> None:
        super().__init__(problem, examples)
        self.network = Network(examples)
        self.outcomes_weighed = 1 if problem.closed_form else NODES

    def forward(self, inputs: Tensor) -> Tensor:
        mean, deviation = self.network(inputs)
        return self.problem.gaussian_cost(mean[..., None], deviation[..., None], self.problem.levels)

    def negative_log_likelihood(self, inputs: Tensor, outcomes: Tensor) -> Tensor:
        mean, deviation = self.network(inputs)
        return (deviation.log() + ((outcomes - mean) / deviation).square() / 2).mean()

    def fit(self, training: Examples, validation: Examples) -> "TwoStage":
        optimiser = self.optimiser(4e-4)
        self.keep_best(
            lambda: self.epoch(optimiser, self.negative_log_likelihood, *training, batch=128),
            lambda: float(self.negative_log_likelihood(*validation)),
            rounds=300,
            patience=30,
        )
        return self.tune(training, validation)

    def tune(self, training: Examples, validation: Examples) -> "TwoStage":
        """Do nothing. A learner that starts from this forecast goes on here to learn from the cost."""
        return self
