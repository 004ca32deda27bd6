"""Prediction intervals for any two-module cascade, from data on each module alone."""

from cascade_cp_ros.conformal.adaptive import AdaptiveMargin
from cascade_cp_ros.conformal.drift import DriftMonitor
from cascade_cp_ros.conformal.methods import METHODS, Calibrator
from cascade_cp_ros.conformal.ranks import conformal_rank, examples_needed
from cascade_cp_ros.conformal.scores import cascade_quantile, conformal_quantile
from cascade_cp_ros.conformal.tables import Prediction, Table
from cascade_cp_ros.errors import CalibrationError

__all__ = [
    "METHODS",
    "AdaptiveMargin",
    "CalibrationError",
    "Calibrator",
    "DriftMonitor",
    "Prediction",
    "Table",
    "cascade_quantile",
    "conformal_quantile",
    "conformal_rank",
    "examples_needed",
]
