"""The follower node: the route, positions on it and odometry in, a velocity for twist_mux out."""

import math
import time
from contextlib import suppress
from typing import Any

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.node import Node
from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from cascade_cp_ros.decision.follower import Follower, Odometry, Velocity
from cascade_cp_ros.decision.governor import SILENCE
from cascade_cp_ros.decision.limits import Limit
from cascade_cp_ros.errors import StorageError
from cascade_cp_ros.msg import Route, RoutePosition
from cascade_cp_ros.nodes import diagnostics
from cascade_cp_ros.nodes.parameters import Parameters
from cascade_cp_ros.nodes.restart import RestartNote
from cascade_cp_ros.nodes.runtime import LATCHED, interrupted, run, steady_timer
from cascade_cp_ros.nodes.speed_limits import speed_limit_type
from cascade_cp_ros.nodes.wheels import listen_to_wheels
from cascade_cp_ros.perception.results import Status
from cascade_cp_ros.perception.route_messages import read_position, read_track
from cascade_cp_ros.perception.track import Track
from cascade_cp_ros.settings import FollowerSettings
from cascade_cp_ros.stamps import nanoseconds

_INPUTS = ("route_position", "odom", "overlap_lock", "speed_limit")
_ZEROS_FOR = 1.0
"""Seconds of zero velocity after a stop. Silence then lets twist_mux's lower inputs through."""
_FOLLOWING, _ARRIVED = "Following the route", "At the route's end"


class FollowerNode(Node):
    def __init__(self) -> None:
        super().__init__("follower")
        self._settings = Parameters(self, FollowerSettings).values
        self._follower: Follower | None = None
        self._track: Track | None = None
        self._heard, self._moving = dict.fromkeys(_INPUTS, -math.inf), time.monotonic()
        self._locked, self._limit, self._cause, self._state = True, Limit(0.0), "", ""
        self._note = RestartNote(self, "arrival")
        self._publisher = self.create_publisher(
            TwistStamped if self._settings.stamped else Twist, "cmd_vel_follower", 1
        )
        self.create_subscription(Route, "route", self._on_route, LATCHED)
        self.create_subscription(RoutePosition, "route_position", self._on_position, 1)
        self.create_subscription(Bool, "overlap_lock", self._on_lock, 1)
        self.create_subscription(speed_limit_type(), "speed_limit", self._on_limit, 1)
        listen_to_wheels(self, self._on_odometry)
        self.create_service(Trigger, "~/restart", self._on_restart)
        self._diagnostics = diagnostics.Diagnostics(self, self._health)
        steady_timer(self, 0.05, self._drive)

    def finish(self) -> None:
        self._publish(Velocity())
        if interrupted():
            self._note.remove()

    def _on_route(self, message: Any) -> None:
        if self._track is None or message.route != self._track.route:
            # A follower that crashed at a loop's end must not take it for the start.
            arrived, self._track = self._note.found == message.route, read_track(message)
            self._begin(arrived=arrived)

    def _on_restart(self, _: Any, response: Any) -> Any:
        self._begin(arrived=False)
        response.success = self._follower is not None
        response.message = "Following from wherever the robot is" if response.success else self._hindrance()
        return response

    def _begin(self, *, arrived: bool) -> None:
        self._follower, self._note.found = None, None
        if self._track is not None and len(self._track.distance) > 1:
            self._follower = Follower(self._track, self._settings)
            self._follower.arrived = arrived
        if not arrived:
            self._note.remove()

    def _on_position(self, message: Any) -> None:
        position = read_position(message)
        self._cause = position.cause
        if position.status in (Status.OK, Status.UNFAMILIAR):
            self._heard["route_position"] = time.monotonic()
        if self._follower:
            self._follower.see(nanoseconds(message.header.stamp) / 1e9, position)

    def _on_odometry(self, odometry: Odometry) -> None:
        self._heard["odom"] = time.monotonic()
        if self._follower:
            self._follower.move(odometry)

    def _on_lock(self, message: Any) -> None:
        self._heard["overlap_lock"], self._locked = time.monotonic(), message.data

    def _on_limit(self, message: Any) -> None:
        if 0 <= message.speed_limit < math.inf:
            self._heard["speed_limit"], self._limit = time.monotonic(), Limit(message.speed_limit, message.percentage)

    def _hindrance(self) -> str:
        """Say why the robot must stand, or give ""."""
        if self._follower is None:
            return "Waiting: the map has no poses; teach it with odometry" if self._track else "Waiting for a route"
        if self._follower.arrived:
            return "Stopped at a gap in the route" if self._follower.at_gap else _ARRIVED
        for topic, heard in self._heard.items():
            if time.monotonic() - heard > SILENCE:
                cause = self._cause if topic == "route_position" else ""
                return f"Waiting: {cause or f'nothing arrives on {self.resolve_topic_name(topic)}'}"
        if self._locked:
            return "Waiting: the governor has locked the robot"
        return "Waiting to be sure of the place" if self._follower.progress is None else ""

    def _drive(self) -> None:
        state, now = self._hindrance() or _FOLLOWING, time.monotonic()
        if state == _FOLLOWING and self._follower:
            self._moving = now
            self._publish(self._follower.command(self._limit.speed(self._settings.max_speed)))
        elif now - self._moving < _ZEROS_FOR:
            self._publish(Velocity())
        if state != self._state:
            self._state = state
            self.get_logger().info(state)
            if state == _ARRIVED and self._track:
                with suppress(StorageError):
                    self._note.write(self._track.route)

    def _publish(self, velocity: Velocity) -> None:
        message = TwistStamped()
        message.header.stamp = self.get_clock().now().to_msg()
        message.twist.linear.x, message.twist.angular.z = velocity
        self._publisher.publish(message if self._settings.stamped else message.twist)

    def _health(self) -> diagnostics.Health:
        follower, message = self._follower, self._state
        values: dict[str, object] = {"arrived": self._state == _ARRIVED}
        if follower and follower.progress is not None:
            values["distance"] = round(follower.path.distance(follower.progress), 2)
        if not self._publisher.get_subscription_count():
            message += f"; nothing obeys {self._publisher.topic_name} as {self._publisher.msg_type.__name__}"
        return diagnostics.OK if message in (_FOLLOWING, _ARRIVED) else diagnostics.WARN, message, values


def main() -> None:
    run(FollowerNode)
