"""Checks and times each GPU device. One that does not work is reported with its cause, and no figures."""

import numpy as np

from cascade_cp_ros.errors import ModelError
from cascade_cp_ros.model.devices import PROVIDERS
from cascade_cp_ros.offline.default_model import deploy
from cascade_cp_ros.offline.evaluation import Evaluation
from cascade_cp_ros.offline.trials import run_scene
from suite.common import bare_milliseconds, real_scenes, room, tables_without


def run():
    """The CPU goes through the same checks, for comparison."""
    recording, rows, refusals = real_scenes().get("hololens_office") or room("test", 0, frames=300, pace=0.1), [], {}
    for device in PROVIDERS:
        try:
            deployment = deploy(None, device)
            scene = run_scene(deployment, recording, every=10, pairs=5)
        except ModelError as error:
            refusals[f"{device}_unusable"] = str(error)
            continue
        evaluation = Evaluation(tables_without(deployment, "hololens_office"), [scene])
        score, times = evaluation.score(evaluation.bounds("band", 0.9)), bare_milliseconds(deployment.networks, 300)
        rows.append(
            {
                "deployment": str(deployment),
                "median_ms": float(np.median(times)),
                "p99_ms": float(np.percentile(times, 99)),
                "probe_change": float(np.abs(deployment.networks.probe() - deployment.model.reference().probe()).max()),
                "coverage": score.coverage,
                "width": score.width,
            }
        )
    return {"device_scene": recording.name, "devices": rows} | refusals
