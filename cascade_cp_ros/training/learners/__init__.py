"""Learning to decide: three learners behind one interface, for any differentiable cost of an outcome and a decision."""

from cascade_cp_ros.training.learners.df2 import Df2
from cascade_cp_ros.training.learners.learner import Examples, Learner, Problem
from cascade_cp_ros.training.learners.so_ebm import SoEbm
from cascade_cp_ros.training.learners.two_stage import TwoStage

LEARNERS: dict[str, type[Learner]] = {"two-stage": TwoStage, "so-ebm": SoEbm, "df2": Df2}

__all__ = ["LEARNERS", "Df2", "Examples", "Learner", "Problem", "SoEbm", "TwoStage"]
