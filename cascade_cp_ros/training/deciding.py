"""The learners, under the name that the 0.1 manual gives them."""

from cascade_cp_ros.training.learners import LEARNERS, Df2, Examples, Learner, Problem, SoEbm, TwoStage

__all__ = ["LEARNERS", "Df2", "Examples", "Learner", "Problem", "SoEbm", "TwoStage"]
