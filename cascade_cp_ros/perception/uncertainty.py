"""Runs the SDE-Net: how noisy each overlap is, and how strange its frame."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cascade_cp_ros.conformal import Prediction, conformal_quantile
from cascade_cp_ros.errors import StorageError
from cascade_cp_ros.model.devices import open_session
from cascade_cp_ros.perception.results import Uncertainty


def evidence(look: NDArray[Any], prediction: Prediction) -> NDArray[Any]:
    """Make the net's input for each pair: the frame's appearance, then what the head said."""
    point, lower, upper = prediction
    said = np.transpose([point, point - lower, upper - point])
    return np.hstack([np.broadcast_to(look, (len(said), len(look))), said]).astype(np.float32)


class Detector:
    """Runs the SDE-Net. It is so small that it takes one CPU thread, whatever the model's device."""

    def __init__(self, graph: Path) -> None:
        self._session = open_session(graph, "cpu", threads=1)
        try:
            self._ordinary = np.array(json.loads(self._session.get_modelmeta().custom_metadata_map["ordinary"]), float)
            """Its epistemic output on ordinary frames that it was not trained on."""
        except (KeyError, ValueError) as error:
            raise StorageError(f"{graph} is not an uncertainty graph; restore it or export again") from error

    @staticmethod
    def describe(ordinary: NDArray[Any]) -> dict[str, str]:
        return {"ordinary": json.dumps([float(f"{score:.4g}") for score in ordinary])}

    def threshold(self, false_alarm_rate: float) -> float:
        """Give the epistemic uncertainty that this share of ordinary frames exceed."""
        return conformal_quantile(self._ordinary, 1 - false_alarm_rate)

    def judge(self, look: NDArray[Any], prediction: Prediction) -> Uncertainty:
        return Uncertainty(*self._session.run(None, {"evidence": evidence(look, prediction)}))
