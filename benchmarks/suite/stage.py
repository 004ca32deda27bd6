"""Frames, maps and nodes for the benchmarks that run on ROS."""

import sys
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import psutil

from cascade_cp_ros.msg import OverlapIntervalArray
from cascade_cp_ros.perception.images import decode
from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.stamps import nanoseconds
from suite.common import room

HERE = Path(__file__).parent


class Stage:
    """A map's cost depends on its size alone, so large maps repeat 200 rendered views."""

    def __init__(self, folder, deployment):
        self.folder, self.deployment, networks = folder, deployment, deployment.networks
        frames = [frame for seed in range(5) for frame in room("test", seed, frames=40, pace=0.1, shape=4 / 3)]
        self.pictures = [decode(frame.image, networks.size) for frame in frames]
        self.views = [networks.encode(picture) for picture in self.pictures]
        np.save(
            folder / "frames.npy",
            [decode(frame.image, (640, 480)) for frame in room("test", 0, frames=60, pace=0.03, shape=4 / 3)],
        )

    def keyframes(self, count):
        return list(islice(cycle(self.views), count))

    def map(self, count):
        keyframes = KeyframeMap(self.deployment.encoder_fingerprint)
        for stamp, view in enumerate(self.keyframes(count)):
            keyframes.add(stamp, view, self.pictures[stamp % len(self.pictures)])
        keyframes.save(self.folder / f"{count}.map", overwrite=True)
        return self.folder / f"{count}.map"


class System:
    """Processes in a namespace of their own, and every answer that they have given."""

    def __init__(self, box, stage, name):
        self.box, self.stage, self.namespace, self.processes = box, stage, f"{box.namespace}/{name}", {}
        self.heard = box.record(OverlapIntervalArray, f"{name}/overlap_intervals", self._note)

    @staticmethod
    def _note(message):
        now = time.time_ns()
        return (
            now / 1e9,
            (now - nanoseconds(message.header.stamp)) / 1e6,
            message.status,
            int(message.header.frame_id or -1),
        )

    def ours(self, keyframes, *others):
        self.processes["perception"] = self.box.start(
            "perception", self.namespace, map=self.stage.map(keyframes), device=self.stage.deployment.networks.device
        )
        self.processes |= {name: self.box.start(name, self.namespace) for name in ("calibration", *others)}
        return self

    def peer(self, kind):
        command = [sys.executable, str(HERE / "peers.py"), kind, str(self.stage.folder)]
        self.processes[kind] = self.box.spawn([*command, "--ros-args", "-r", f"__ns:={self.namespace}"])
        return self

    def start_camera(self, rate, count, bad_every=0):
        arguments = (
            HERE / "camera.py",
            self.stage.folder / "frames.npy",
            f"{self.namespace}/image",
            rate,
            count,
            bad_every,
        )
        self.heard.clear()
        return self.box.spawn([sys.executable, *map(str, arguments)]).popen

    def answers(self):
        """Arrival in seconds, latency in milliseconds, status, and the frame's number."""
        return np.array([note for note in self.heard if note[3] >= 0]).reshape(-1, 4)

    def feed(self, rate, count):
        camera = self.start_camera(rate, count)
        self.box.wait_for(lambda: camera.poll() == 0, "the camera to finish", 150 + count / rate)
        return self.answers()

    def cpu_seconds(self):
        return np.array([sum(psutil.Process(each.popen.pid).cpu_times()[:2]) for each in self.processes.values()])

    def megabytes(self):
        return {name: psutil.Process(each.popen.pid).memory_info().rss / 1e6 for name, each in self.processes.items()}
