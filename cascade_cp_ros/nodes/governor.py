"""The governor node: intervals in, a Nav2 speed limit and a twist_mux lock out."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rclpy.node import Node
from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from cascade_cp_ros.decision.follower import Odometry
from cascade_cp_ros.decision.governor import Governor, Reading
from cascade_cp_ros.errors import CascadeError
from cascade_cp_ros.msg import OverlapIntervalArray, Route, RoutePosition
from cascade_cp_ros.nodes import diagnostics
from cascade_cp_ros.nodes.parameters import Parameters
from cascade_cp_ros.nodes.runtime import LATCHED, run, steady_timer
from cascade_cp_ros.nodes.speed_limits import SpeedLimits
from cascade_cp_ros.nodes.wheels import listen_to_wheels
from cascade_cp_ros.nodes.wiring import bypassers
from cascade_cp_ros.perception.results import Status
from cascade_cp_ros.perception.route_messages import read_position
from cascade_cp_ros.settings import GovernorSettings
from cascade_cp_ros.stamps import nanoseconds

if TYPE_CHECKING:
    from cascade_cp_ros.decision.policy import Adviser


def _load_adviser(policy: str, map_file: str) -> "Adviser":
    """Only a policy needs OpenCV and ONNX Runtime, so they are imported here."""
    from cascade_cp_ros.decision.policy import Adviser, Policy
    from cascade_cp_ros.perception.keyframes import KeyframeMap

    if not map_file:
        raise CascadeError("a policy looks ahead in the map, so the governor needs map too")
    return Adviser(Policy(Path(policy).expanduser()), KeyframeMap.open(Path(map_file).expanduser()))


class GovernorNode(Node):
    def __init__(self) -> None:
        super().__init__("governor")
        self._settings: GovernorSettings = Parameters(self, GovernorSettings, self._configure).values
        self._governor = Governor(self._settings)
        self._adviser = _load_adviser(self._settings.policy, self._settings.map) if self._settings.policy else None
        self._route, self._logged = "", True
        """The route's fingerprint, and the lock as it was last logged."""
        self._place: complex | None = None
        self._locks = self.create_publisher(Bool, "overlap_lock", 10)
        self.create_subscription(OverlapIntervalArray, "overlap_intervals", self._on_intervals, 1)
        self.create_subscription(RoutePosition, "route_position", self._on_position, 1)
        self.create_subscription(Route, "route", self._on_route, LATCHED)
        listen_to_wheels(self, self._on_odometry)
        self.create_service(Trigger, "~/allow_creep", self._on_allow_creep)
        self._diagnostics = diagnostics.Diagnostics(self, self._health)
        self._limits = SpeedLimits(self, self._settings.limit_topics, self._publish, self._diagnostics.warn_once)
        try:
            self._base = self.resolve_topic_name(self._settings.base_topic)
        except RuntimeError as error:
            raise CascadeError(f"base_topic must be a topic's name, not {self._settings.base_topic!r}") from error
        # Some controllers forget the limit when they reset, and twist_mux takes silence as a lock.
        steady_timer(self, 0.1, self._publish)
        self.get_logger().info("Locked: until the first good interval")

    def _configure(self, settings: GovernorSettings) -> None:
        self._settings = self._governor.rule = settings

    def _on_intervals(self, message: Any) -> None:
        reading, now, percent = self._read(message), time.monotonic(), self._governor.percent
        advice = self._advice(now, message.intervals[0]) if reading.status == Status.OK else 100.0
        self._governor.observe(now, reading, advice)
        if self._governor.percent < percent or self._governor.locked != self._logged:
            self._publish()

    def _read(self, message: Any) -> Reading:
        if not message.proven and not self._settings.accept_unproven:
            problem = f"the {message.method} method is not proven; set accept_unproven to act on it"
            self._diagnostics.warn_once(problem)
            return Reading(Status.UNCALIBRATED, cause=problem)
        if not message.intervals or message.status > max(Status):
            return Reading(Status.INVALID, cause=message.cause)
        return Reading(Status(message.status), message.intervals[0].lower, message.intervals[0].upper, message.cause)

    def _advice(self, now: float, best: Any) -> float:
        if self._adviser is None:
            return 100.0
        stamp, interval = nanoseconds(best.keyframe_stamp), (best.lower, best.overlap, best.upper)
        advice = self._adviser.advise(now, best.keyframe, stamp, interval, self._governor.percent)
        if advice is None:
            self._diagnostics.warn_once("the best keyframe is not in the governor's map, so the rule acts alone")
        return advice or 100.0

    def _on_position(self, message: Any) -> None:
        position = read_position(message)
        if position.place.route or position.status == Status.UNFAMILIAR:
            self._governor.locate(position.place)

    def _on_odometry(self, odometry: Odometry) -> None:
        previous, self._place = self._place, odometry.place
        self._governor.moved(time.monotonic(), 0.0 if previous is None else abs(odometry.place - previous))

    def _on_route(self, message: Any) -> None:
        if self._route and message.route != self._route:
            self._governor = Governor(self._settings)
            self._governor.cause = "the route has changed"
            self._publish(advance=False)
        if self._settings.policy and message.path and message.route != self._route:
            try:
                self._adviser = _load_adviser(self._settings.policy, message.path)
            except CascadeError as error:
                self._diagnostics.warn_once(f"the policy keeps the map that it has: {error}")
        self._route = message.route

    def _on_allow_creep(self, _: Any, response: Any) -> Any:
        response.success = self._governor.allow_creep(time.monotonic())
        allowed = f"The robot may creep {self._settings.creep_distance:g} m from here"
        response.message = allowed if response.success else f"Refused: {self._governor.objection}"
        self.get_logger().info(response.message)
        self._publish()
        return response

    def _publish(self, *, advance: bool = True) -> None:
        governor = self._governor
        if advance:
            governor.advance(time.monotonic())
        self._limits.publish(governor.percent, self._settings.max_speed)
        self._locks.publish(Bool(data=governor.locked))
        if governor.locked and not self._logged:
            self.get_logger().warning(f"Locked: {governor.cause}")
        elif self._logged and not governor.locked:
            self.get_logger().info(f"Released: {governor.cause}")
        self._logged = governor.locked

    def _health(self) -> diagnostics.Health:
        governor = self._governor
        values = {
            "locked": governor.locked,
            "view": governor.view.name,
            "limit_percent": round(governor.percent, 1),
            "site_limit": ", ".join(map(str, self._limits.others.values())) or "none",
        }
        warnings = [*([f"Locked: {governor.cause}"] if governor.locked else []), *self._miswiring()]
        if names := bypassers(self, self._base, self._locks.topic_name):
            bypass = f"The lock is bypassed: {self._base} comes straight from {', '.join(names)}"
            self._diagnostics.warn_once(bypass)
            return diagnostics.ERROR, "; ".join([bypass, *warnings]), values
        return diagnostics.WARN if warnings else diagnostics.OK, "; ".join(warnings) or "Running", values

    def _miswiring(self) -> Iterator[str]:
        limits = self._limits.publisher
        for publisher, own in ((limits, 1), (self._locks, 0)):
            if publisher.get_subscription_count() <= own:
                yield f"nothing obeys {publisher.topic_name}"
        if self.count_publishers(limits.topic_name) > 1:
            yield f"another node publishes on {limits.topic_name}; send it to one of limit_topics"
        if not self._settings.max_speed and not all(each.percentage for each in self._limits.others.values()):
            yield "a limit in m/s slows the robot more than it need; set max_speed"


def main() -> None:
    run(GovernorNode)
