"""Runs the real nodes as processes, where they cannot reach a robot: for the demo, tests and benchmarks."""

import json
import os
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from ament_index_python import get_package_prefix
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from cascade_cp_ros.errors import CascadeError
from cascade_cp_ros.nodes.player import Player, paced
from cascade_cp_ros.nodes.runtime import PROFILE_VARIABLES, ros
from cascade_cp_ros.offline.recordings.frames import Frame

_WAYS_OUT = (
    *PROFILE_VARIABLES,
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "CYCLONEDDS_URI",
    "FASTDDS_BUILTIN_TRANSPORTS",
)


def isolate() -> None:
    """Keep this process and its children on this host, in a domain other than the user's."""
    for name in _WAYS_OUT:
        os.environ.pop(name, None)
    domains = [str(domain) for domain in range(50, 102) if str(domain) != os.environ.get("ROS_DOMAIN_ID")]
    os.environ.update(
        ROS_DOMAIN_ID=secrets.choice(domains),
        ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST",
        RMW_IMPLEMENTATION="rmw_fastrtps_cpp",
    )
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"


class Process:
    def __init__(self, command: list[str]) -> None:
        self._log = tempfile.TemporaryFile("a+")  # noqa: SIM115
        plain = {name: value for name, value in os.environ.items() if name not in PROFILE_VARIABLES}
        self.popen = subprocess.Popen(command, env=plain, stdin=subprocess.DEVNULL, stdout=self._log, stderr=self._log)

    @property
    def output(self) -> str:
        self._log.seek(0)
        return self._log.read()

    def stop(self) -> int:
        self.popen.send_signal(signal.SIGINT)
        try:
            return self.popen.wait(10)
        except subprocess.TimeoutExpired:
            self.popen.kill()
            return self.popen.wait()


class Sandbox:
    """A node in a namespace of its own, and the processes started in that namespace."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self.namespace = f"/sandbox_{secrets.token_hex(4)}"
        self.node = Node("observer", namespace=self.namespace)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        stack.callback(self.node.destroy_node)
        stack.callback(self._executor.shutdown)
        self.watched: list[Process] = []
        """Waiting fails at once if one of these ends."""

    def spawn(self, command: list[str]) -> Process:
        process = Process(command)
        self._stack.callback(process.stop)
        self.watched.append(process)
        return process

    def start(self, words: str, namespace: str = "", /, **parameters: object) -> Process:
        """Start one of the package's programs, such as `governor` or `container calibration governor`."""
        executable, *arguments = words.split()
        program = Path(get_package_prefix("cascade_cp_ros"), "lib", "cascade_cp_ros", executable)
        command = [sys.executable, str(program), *arguments, "--ros-args", "-r", f"__ns:={namespace or self.namespace}"]
        for name, value in parameters.items():
            command += ["-p", f"{name}:={json.dumps(value, default=str, ensure_ascii=False)}"]
        return self.spawn(command)

    def record(self, kind: Any, topic: str, keep: Callable[[Any], Any] = lambda message: message) -> list[Any]:
        """Subscribe to a topic, and give a list that grows while the sandbox waits."""
        heard: list[Any] = []
        self.node.create_subscription(kind, topic, lambda message: heard.append(keep(message)), 100)
        return heard

    def spin(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while True:
            self._executor.spin_once(max(0, deadline - time.monotonic()))
            if time.monotonic() >= deadline:
                return

    def check(self, doing: str) -> None:
        """Raise CascadeError if a node has failed."""
        for process in self.watched:
            if process.popen.poll():
                raise CascadeError(f"a node ended while {doing}:\n{process.output}")

    def wait_for(self, condition: Callable[[], object], what: str, seconds: float = 60) -> None:
        deadline = time.monotonic() + seconds
        while not condition():
            self.check(f"waiting for {what}")
            if time.monotonic() > deadline:
                raise CascadeError(f"waited {seconds} s for {what}:\n" + "".join(each.output for each in self.watched))
            self._executor.spin_once(0.02)

    def wait_for_nodes(self, player: Player) -> None:
        node = self.node
        self.wait_for(
            lambda: player.publisher.get_subscription_count() and node.count_publishers("overlap_intervals"),
            "the nodes to start",
        )
        self.spin(0.5)

    def play(self, player: Player, frames: Iterable[Frame], rate: float) -> list[int]:
        """Publish the frames, and give the stamps that they went out with."""
        stamps = []
        for frame, due in paced(frames, rate):
            self.spin(due - time.monotonic())
            stamps.append(player.publish(frame))
        return stamps


@contextmanager
def sandbox() -> Iterator[Sandbox]:
    isolate()
    with ros([], camera=True), ExitStack() as stack:
        yield Sandbox(stack)
