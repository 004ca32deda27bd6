"""Checks and times each device, through the real nodes. It needs no data and no renderer, so it runs on a Jetson."""

import platform
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

from cascade_cp_ros.errors import ModelError
from cascade_cp_ros.model.devices import PROVIDERS, usable_cores
from cascade_cp_ros.nodes.sandbox import sandbox
from cascade_cp_ros.offline.default_model import deploy
from cascade_cp_ros.offline.evaluation import Evaluation
from cascade_cp_ros.offline.samples import shipped_samples
from cascade_cp_ros.offline.trials import run_scene
from suite.common import bare_milliseconds, real_recording, tables_without
from suite.stage import Stage, System

RATE, SECONDS, KEYFRAMES = 30, 20, 1000


def machine():
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    gpu = subprocess.run(query, capture_output=True, text=True).stdout.strip() if shutil.which(query[0]) else ""
    versions = f"Python {platform.python_version()}, ONNX Runtime {onnxruntime.__version__}"
    return f"{gpu or 'no GPU found'}; {usable_cores()} {platform.machine()} cores in use; {versions}"


def through_the_nodes(deployment):
    with tempfile.TemporaryDirectory() as folder, sandbox() as box:
        stage = Stage(Path(folder), deployment, shipped_samples().upstream[:5])
        system = System(box, stage, "device").ours(KEYFRAMES, "governor")
        system.feed(RATE, RATE)
        before = system.cpu_seconds().sum()
        latencies = system.feed(RATE, SECONDS * RATE)[:, 1]
        return {
            "camera_to_interval_ms": float(np.median(latencies)),
            "p99_ms": float(np.percentile(latencies, 99)),
            "dropped": SECONDS * RATE - len(latencies),
            "cpu_ms_a_frame": float(1000 * (system.cpu_seconds().sum() - before) / len(latencies)),
        }


def on_the_office(deployment):
    """Only where the real scene is at hand."""
    if not (recording := real_recording("hololens_office")):
        return {}
    scene = run_scene(deployment, recording, every=10, pairs=5)
    evaluation = Evaluation(tables_without(deployment, "hololens_office"), [scene])
    score = evaluation.score(evaluation.bounds("band", 0.9))
    return {"coverage": score.coverage, "width": score.width}


def run():
    """A device that does not work is reported with its cause. The CPU goes through the same checks, for comparison."""
    rows, refusals = [], {}
    for device in PROVIDERS:
        try:
            deployment = deploy(None, device)
        except ModelError as error:
            refusals[f"{device}_unusable"] = str(error)
            continue
        change = np.abs(deployment.networks.probe() - deployment.model.reference().probe()).max()
        row = {
            "device": f"{device}, {deployment.model.precisions[device]}",
            "networks_ms": float(np.median(bare_milliseconds(deployment.networks, 300))),
            "probe_change": float(change),
        }
        rows.append(row | through_the_nodes(deployment) | on_the_office(deployment))
    return {"machine": machine(), "devices": rows} | refusals
