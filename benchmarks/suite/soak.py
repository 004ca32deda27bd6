"""Twenty minutes at 30 Hz with 1% bad frames, through all three nodes."""

import tempfile
from pathlib import Path

import numpy as np

from cascade_cp_ros.nodes.sandbox import sandbox
from cascade_cp_ros.offline.default_model import deploy
from cascade_cp_ros.perception.results import Status
from cascade_cp_ros.progress import progress
from suite.stage import Stage, System

MINUTES, WARM_UP_MINUTES, RATE = 20, 1, 30


def run():
    with tempfile.TemporaryDirectory() as folder, sandbox() as box:
        system = System(box, Stage(Path(folder), deploy(None)), "soak").ours(1000, "governor")
        system.feed(RATE, RATE)
        sent = MINUTES * 60 * RATE
        camera, memory = system.start_camera(RATE, sent, bad_every=100), []
        for _ in progress(range(MINUTES * 6), "Soaking"):
            box.spin(10)
            memory.append(system.megabytes())
        box.wait_for(lambda: camera.poll() == 0, "the camera to finish")
        crashes = sum(process.popen.poll() is not None for process in system.processes.values())
        _, latencies, statuses, _ = system.answers().T

    warm = {name: [sample[name] for sample in memory[6 * WARM_UP_MINUTES - 1 :]] for name in system.processes}
    rows = [
        {"node": name, "warm_mb": sizes[0], "last_mb": sizes[-1], "growth": max(sizes) / sizes[0] - 1}
        for name, sizes in warm.items()
    ]
    return {
        "soak_minutes": MINUTES,
        "soak_crashes": crashes,
        "soak_frames_sent": sent,
        "soak_frames_answered": len(statuses),
        "soak_invalid_frames": int(np.sum(statuses == Status.INVALID)),
        "soak_median_ms": float(np.median(latencies)),
        "soak_memory": rows,
    }
