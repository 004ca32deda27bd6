"""A node's health on /diagnostics, once a second."""

import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Callable

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from cascade_cp_ros.nodes.runtime import steady_timer

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR

Health = tuple[bytes, str, dict[str, object]]
"""A level, a message, and further values."""


class Diagnostics:
    """Publishes a node's health and rates, and logs each new problem once."""

    def __init__(self, node: Node, health: Callable[[], Health]) -> None:
        self._node, self._health = node, health
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._counts: Counter[str] = Counter()
        self._durations: dict[str, list[float]] = defaultdict(list)
        self._since = time.monotonic()
        self._logged: set[str] = set()
        steady_timer(node, 1.0, self._publish)

    def count(self, rate: str, events: int = 1) -> None:
        self._counts[rate] += events

    def time(self, duration: str, seconds: float) -> None:
        self._durations[duration].append(seconds)

    def warn_once(self, problem: str) -> None:
        if problem not in self._logged and len(self._logged) < 100:
            self._logged.add(problem)
            self._node.get_logger().warning(problem)

    def _publish(self) -> None:
        now, (level, message, values) = time.monotonic(), self._health()
        values |= {f"{name}_hz": round(count / (now - self._since), 1) for name, count in self._counts.items()}
        values |= {f"{name}_ms": round(1000 * statistics.median(times), 1) for name, times in self._durations.items()}
        self._counts, self._since = Counter(dict.fromkeys(self._counts, 0)), now
        self._durations.clear()
        status = DiagnosticStatus(
            level=level,
            name=self._node.get_fully_qualified_name().lstrip("/"),
            message=message,
            hardware_id="cascade_cp_ros",
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        array = DiagnosticArray(status=[status])
        array.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(array)
