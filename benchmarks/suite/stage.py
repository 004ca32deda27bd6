"""Frames, maps and nodes for the benchmarks that run on ROS."""

import subprocess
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
from suite import release
from suite.common import room

HERE = Path(__file__).parent
SPACING = 0.1
"""Metres between keyframes."""


class Stage:
    """A map's cost depends on its size alone, so large maps repeat some rendered views, along a straight line."""

    def __init__(self, folder, deployment, drives=None):
        """The camera shows the first of the `drives`. With none, they are rendered."""
        self.folder, self.deployment, networks = folder, deployment, deployment.networks
        shown = drives[0] if drives else room("test", 0, frames=60, pace=0.03, shape=4 / 3)
        drives = drives or [room("test", seed, frames=40, pace=0.1, shape=4 / 3) for seed in range(5)]
        self.images = [frame.image for drive in drives for frame in drive]
        self.pictures = [decode(image, networks.size) for image in self.images]
        self.views = [networks.encode(picture) for picture in self.pictures]
        self.camera_frames = [decode(frame.image, (640, 480)) for frame in shown]
        np.save(folder / "frames.npy", self.camera_frames)

    def keyframes(self, count):
        return list(islice(cycle(self.views), count))

    def map(self, count):
        path = self.folder / f"{count}.map"
        if not path.exists():
            keyframes = KeyframeMap(self.deployment.encoder_fingerprint, "odom")
            for index, view in enumerate(self.keyframes(count)):
                pose = np.eye(4) + SPACING * index * np.eye(4, k=3)
                keyframes.add(index, view, self.pictures[index % len(self.pictures)], pose)
            keyframes.save(path, overwrite=False)
        return path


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
        """As the launch file starts them."""
        self.processes["perception"] = self.box.start(
            "perception", self.namespace, map=self.stage.map(keyframes), device=self.stage.deployment.networks.device
        )
        self.processes["container"] = self.box.start(" ".join(["container", "calibration", *others]), self.namespace)
        return self

    def released(self, keyframes):
        """0.1.0's three nodes, on the same map encoded again."""
        taught = self.stage.folder / "released.map"
        subprocess.run(release.command("bin/cascade-cp", "teach", self.stage.map(keyframes), "-o", taught), check=True)
        for name, extra in (("perception", ["-p", f"map:={taught}"]), ("calibration", []), ("governor", [])):
            arguments = "--ros-args", "-r", f"__ns:={self.namespace}", *extra
            self.processes[name] = self.box.spawn(release.command(f"lib/cascade_cp_ros/{name}", *arguments))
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
