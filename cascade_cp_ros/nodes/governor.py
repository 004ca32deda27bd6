"""The governor node: intervals in, a Nav2 speed limit and a twist_mux lock out."""

import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rclpy.node import Node
from std_msgs.msg import Bool

from cascade_cp_ros.decision.governor import SILENCE, Governor, merge
from cascade_cp_ros.errors import CascadeError
from cascade_cp_ros.msg import OverlapIntervalArray
from cascade_cp_ros.nodes import diagnostics
from cascade_cp_ros.nodes.parameters import Parameters
from cascade_cp_ros.nodes.runtime import message_type, run, steady_timer
from cascade_cp_ros.nodes.site_limit import SiteLimit
from cascade_cp_ros.perception.results import Status
from cascade_cp_ros.settings import GovernorSettings
from cascade_cp_ros.stamps import nanoseconds

if TYPE_CHECKING:
    from cascade_cp_ros.decision.policy import Adviser


def _load_adviser(settings: GovernorSettings) -> "Adviser":
    """Only a policy needs OpenCV and ONNX Runtime, so they are imported here."""
    from cascade_cp_ros.decision.policy import Adviser, Policy
    from cascade_cp_ros.perception.keyframes import KeyframeMap

    if not settings.map:
        raise CascadeError("a policy looks ahead in the map, so the governor needs map too")
    return Adviser(Policy(Path(settings.policy).expanduser()), KeyframeMap.open(Path(settings.map).expanduser()))


class GovernorNode(Node):
    def __init__(self) -> None:
        super().__init__("governor")
        self._settings = Parameters(self, GovernorSettings).values
        try:
            self._limit_type = message_type("nav2_msgs/msg/SpeedLimit")
        except ImportError as error:
            raise CascadeError("the governor needs nav2_msgs: sudo apt install ros-$ROS_DISTRO-nav2-msgs") from error
        self._governor = Governor(self._settings)
        self._adviser = _load_adviser(self._settings) if self._settings.policy else None
        self._problem, self._heard = "", -math.inf
        self._limits = self.create_publisher(self._limit_type, "speed_limit", 10)
        self._locks = self.create_publisher(Bool, "overlap_lock", 10)
        self.create_subscription(OverlapIntervalArray, "overlap_intervals", self._on_intervals, 1)
        self._diagnostics = diagnostics.Diagnostics(self, self._health)
        self._site = SiteLimit(self, self._limit_type, self._publish, self._diagnostics.warn_once)
        # Some controllers forget the limit when they reset, and twist_mux takes silence as a lock.
        steady_timer(self, 0.1, self._publish)

    def _on_intervals(self, message: Any) -> None:
        self._heard, self._problem = time.monotonic(), ""
        if not message.proven and not self._settings.accept_unproven:
            self._problem = f"the {message.method} method is not proven; set accept_unproven to act on it"
            self._diagnostics.warn_once(self._problem)
        elif message.status != Status.OK or not message.intervals:
            self._problem = message.cause or "the intervals do not stand"
        percent, locked = self._governor.percent, self._governor.locked
        if self._problem:
            self._governor.observe(self._heard, None)
        else:
            self._governor.observe(self._heard, message.intervals[0].lower, self._advice(message.intervals[0]))
        if self._governor.percent < percent or self._governor.locked != locked:
            self._publish()

    def _advice(self, best: Any) -> float:
        if self._adviser is None:
            return 100.0
        stamp, interval = nanoseconds(best.keyframe_stamp), (best.lower, best.overlap, best.upper)
        advice = self._adviser.advise(self._heard, best.keyframe, stamp, interval, self._governor.percent)
        if advice is None:
            self._diagnostics.warn_once("the best keyframe is not in the governor's map, so the rule acts alone")
        return advice or 100.0

    def _publish(self) -> None:
        self._governor.advance(time.monotonic())
        limit = merge(self._governor.percent, self._site.limit, self._settings.max_speed)
        message = self._limit_type(percentage=limit.percentage, speed_limit=limit.value)
        message.header.stamp = self.get_clock().now().to_msg()
        self._limits.publish(message)
        self._locks.publish(Bool(data=self._governor.locked))

    def _health(self) -> diagnostics.Health:
        problem = "no intervals arrive" if time.monotonic() - self._heard > SILENCE else self._problem
        site = self._site.limit
        values = {
            "locked": self._governor.locked,
            "limit_percent": round(self._governor.percent, 1),
            "site_limit": f"{site.value:g} {'%' if site.percentage else 'm/s'}" if site.value else "none",
        }
        warnings = [f"Locked: {problem or 'the overlap is too low'}"] if self._governor.locked else []
        warnings += self._miswiring()
        return diagnostics.WARN if warnings else diagnostics.OK, "; ".join(warnings) or "Running", values

    def _miswiring(self) -> Iterator[str]:
        for publisher in (self._limits, self._locks):
            if not publisher.get_subscription_count():
                yield f"nothing obeys {publisher.topic_name}"
        if self.count_publishers(self._limits.topic_name) > 1:
            yield f"another node publishes on {self._limits.topic_name}; send it to site_speed_limit"


def main() -> None:
    run(GovernorNode)
