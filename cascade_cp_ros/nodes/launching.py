"""Checks that the launch files make before they start anything, and what they do when a process fails.

`ros2 launch` exits with an error only if a handler raises, and an error while processes start can orphan them.
"""

import atexit
import json
import os
import signal
import sqlite3
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import closing, suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from cascade_cp_ros.errors import BAD_SETUP, CascadeError
from cascade_cp_ros.settings import NODES, settings_of
from cascade_cp_ros.spelling import nearest

FLAG = ["true", "false", "True", "False"]
_LAUNCH_PID = "CASCADE_CP_LAUNCH_PID"
_CRASHES, _CRASH_WINDOW = 5, 30
_OF_LAUNCH = {"launch-prefix", "launch-prefix-filter", "emulate_tty", "sigterm_timeout", "sigkill_timeout"}


def check_arguments(launch_file: str, given: Sequence[str], description: Any) -> None:
    """Raise CascadeError for a command-line argument that is not declared, if the user launched this very file.

    When another launch file includes it, the arguments are that file's own business.
    """
    path = Path(launch_file)
    by_package = ("cascade_cp_ros", path.name) in pairwise(sys.argv)
    if not by_package and not any(Path(word).resolve() == path.resolve() for word in sys.argv if ":=" not in word):
        return
    declared = [argument.name for argument in description.get_launch_arguments()]
    for name in (argument.partition(":=")[0] for argument in given):
        if name not in declared and name not in _OF_LAUNCH:
            advice = f"the nearest is {nearest(name, declared)}"
            if any(name in settings_of(kind) for kind in NODES.values()):
                advice = "that parameter is set in a params_file"
            raise CascadeError(f"{path.name} has no argument {name}; {advice}")


def marker_frame(params_file: Path, map_file: str) -> str:
    """Give one frame for the markers and for RViz, so that they show with no transform. The nodes report bad files."""
    given: dict[str, Any] = {}
    with suppress(yaml.YAMLError, AttributeError, KeyError, TypeError):
        for name, section in yaml.safe_load(params_file.read_bytes()).items():
            if name.endswith(("perception", "**")):
                given |= section["ros__parameters"]
    path = map_file or given.get("map")
    if given.get("marker_frame") or not path:
        return str(given.get("marker_frame") or "odom")
    # `ros2 launch` runs on the system's Python, which may lack what KeyframeMap imports.
    uri = f"{Path(str(path)).expanduser().resolve().as_uri()}?mode=ro&immutable=1"
    with suppress(sqlite3.Error, TypeError, ValueError, KeyError), closing(sqlite3.connect(uri, uri=True)) as database:
        return json.loads(database.execute("SELECT json FROM about").fetchone()[0])["world"] or "map"
    return "map"


def parameter_files(by_node: dict[str, dict[str, Any]]) -> list[str]:
    """Write any parameters of nodes, by their full names. The file lasts as long as the launch."""
    sections = {node: {"ros__parameters": values} for node, values in by_node.items() if values}
    if not sections:
        return []
    with tempfile.NamedTemporaryFile("w", prefix="cascade_cp_", suffix=".yaml", encoding="utf-8", delete=False) as file:
        json.dump(sections, file, ensure_ascii=False)  # It is YAML too, in which text is always quoted.
    atexit.register(os.remove, file.name)
    return [file.name]


class Supervisor:
    """One node's `on_exit`. It ends the launch with an error where starting the node again would not help."""

    def __init__(self) -> None:
        self._crashes: deque[float] = deque(maxlen=_CRASHES)

    def __call__(self, event: Any, _context: Any) -> None:
        if event.returncode == BAD_SETUP:
            raise CascadeError(f"{event.process_name} cannot start; its own message above says why")
        if -event.returncode in (signal.SIGILL, signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGFPE):
            self._crashes.append(time.monotonic())
            if len(self._crashes) == _CRASHES and self._crashes[-1] - self._crashes[0] < _CRASH_WINDOW:
                raise CascadeError(f"{event.process_name} has crashed {_CRASHES} times within {_CRASH_WINDOW} s")


def launch_environment() -> dict[str, str]:
    """Give the `additional_env` that makes a process end with the launch. A launch that is terminated ends nothing."""
    return {_LAUNCH_PID: str(os.getpid())}


def this_launch() -> str:
    """Tell the run of a launch file that started this process from any other. Gives "" if none did."""
    return os.environ.get(_LAUNCH_PID, "")


def end_with_launch() -> None:
    """If one of our launch files started this process, terminate it once the launch is gone."""
    if _LAUNCH_PID not in os.environ:
        return
    launch, parent = Path("/proc", os.environ[_LAUNCH_PID]), os.getppid()

    def watch() -> None:
        while os.getppid() == parent and launch.exists():
            time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()
