"""The robot's odometry on the floor, for the nodes that drive."""

import cmath
import math
from collections.abc import Callable
from typing import Any

from nav_msgs.msg import Odometry as OdometryMessage
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data

from cascade_cp_ros.decision.follower import Odometry
from cascade_cp_ros.stamps import nanoseconds


def listen_to_wheels(node: Node, on_odometry: Callable[[Odometry], None]) -> None:
    """Subscribe to `odom`. A message with a value that is not finite counts as none."""

    def receive(message: Any) -> None:
        at, q = message.pose.pose.position, message.pose.pose.orientation
        place, heading = complex(at.x, at.y), math.atan2(2 * (q.w * q.z + q.x * q.y), 1 - 2 * (q.y**2 + q.z**2))
        if cmath.isfinite(place) and math.isfinite(heading):
            on_odometry(Odometry(nanoseconds(message.header.stamp) / 1e9, place, heading))

    node.create_subscription(OdometryMessage, "odom", receive, qos_profile_sensor_data)
