"""What every node needs to start, keep time and stop."""

import importlib
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import rclpy
from ament_index_python import get_package_share_directory
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions

from cascade_cp_ros.errors import BAD_SETUP, CascadeError
from cascade_cp_ros.nodes.launching import end_with_launch

PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


@cache
def message_type(name: str) -> Any:
    module, _, kind = name.rpartition("/")
    return getattr(importlib.import_module(module.replace("/", ".")), kind)


def ros_home() -> Path:
    return Path(os.environ.get("ROS_HOME") or Path.home() / ".ros").expanduser().absolute()


def steady_timer(node: Node, period: float, callback: Callable[[], None]) -> None:
    """Start a timer that runs even while simulated time stands still."""
    node.create_timer(period, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def _use_camera_profile() -> None:
    """The profile only adds shared memory, and so changes nothing in which hosts are reached."""
    if not any(os.environ.get(name) for name in (*PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS")):
        old, new = PROFILE_VARIABLES  # Fast DDS 3 warns of the old name, and Fast DDS 2 knows no other.
        variable = old if os.environ.get("ROS_DISTRO") in ("humble", "iron", "jazzy") else new
        os.environ[variable] = str(Path(get_package_share_directory("cascade_cp_ros"), "config", "fastdds.xml"))


@contextmanager
def ros(args: list[str] | None = None, *, camera: bool = False) -> Iterator[None]:
    """Start and stop ROS. Signals stay Python's, so that clean-up runs before the context closes.

    A process that plays a `camera` gets room for large frames. Those that read them need none.
    """
    if camera:
        _use_camera_profile()
    end_with_launch()
    try:
        rclpy.init(args=args, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise CascadeError(f"ROS cannot start with these arguments and parameter files: {error}") from error
    try:
        yield
    finally:
        rclpy.try_shutdown()


def _stop(*_: object) -> None:
    # A terminal and `ros2 launch` each send a signal. The second must not cut the clean-up short.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)


def _interrupt(*_: object) -> None:
    _stop()
    raise KeyboardInterrupt


def _on_signals(handler: Callable[..., None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Under nohup, a closed terminal ends nothing.
        signal.signal(signal.SIGHUP, handler)


def interrupted() -> bool:
    """Say whether the node has been told to stop, and so is not crashing."""
    return signal.getsignal(signal.SIGINT) == signal.SIG_IGN


def run(*kinds: Callable[[], Node]) -> None:
    """Run nodes, each on a thread of its own, until a signal comes or one fails."""
    _on_signals(_interrupt)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        try:
            stack.enter_context(ros())
            first, *others = [create() for create in kinds]
        except (CascadeError, OSError) as error:
            print(f"error: {error}", file=sys.stderr)
            sys.exit(BAD_SETUP)
        except Exception:
            if interrupted():
                return
            # Starting again would fail in the same way, for ever.
            traceback.print_exc()
            sys.exit(BAD_SETUP)
        # From here a signal raises nothing, so it cannot cut short a callback or a call into rclpy's C++.
        if not interrupted():
            _on_signals(_stop)
        ended = threading.Event()
        with ThreadPoolExecutor(len(kinds)) as pool:
            spinning = [pool.submit(_spin, node, ended) for node in others]
            _spin(first, ended)
        for each in spinning:
            each.result()


def _spin(node: Node, ended: threading.Event) -> None:
    """Every node has a timer, so this wakes. Clean-up is in `finish`: Kilted destroys half-built nodes too."""
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    try:
        while not interrupted() and not ended.is_set():
            executor.spin_once()
    finally:
        ended.set()
        if hasattr(node, "finish"):
            node.finish()
        node.destroy_node()
