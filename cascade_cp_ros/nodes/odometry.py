"""The robot's odometry, for keyframes' poses and for following the route."""

from bisect import bisect_left
from collections import deque
from typing import Any

from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data

from cascade_cp_ros.arrays import Pose
from cascade_cp_ros.perception.messages import pose_values
from cascade_cp_ros.perception.poses import MAX_GAP, Sample, Trajectory, pose_matrix
from cascade_cp_ros.stamps import nanoseconds

SLOWEST = 1_000_000_000
"""Nanoseconds between two messages, beyond which nothing between them is known."""


class OdometryInput:
    """Every message costs CPU time, so it listens only while it is told to."""

    def __init__(self, node: Node) -> None:
        self._node, self.topic, self.frame = node, node.resolve_topic_name("odom"), ""
        self._subscription: Any = None
        self._samples: deque[Sample] = deque(maxlen=500)

    @property
    def published(self) -> bool:
        return bool(self._node.count_publishers(self.topic))

    def listen(self, wanted: bool) -> None:
        if wanted and self._subscription is None:
            self._subscription = self._node.create_subscription(Odometry, "odom", self._keep, qos_profile_sensor_data)
        elif not wanted and self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None
            self._samples.clear()

    def is_behind(self, stamp: int) -> bool:
        """Say whether the message that follows this stamp is still to come."""
        return self._samples[-1][0] < stamp if self._samples else self.published

    def pose(self, stamp: int) -> Pose | None:
        """Give the pose between the messages on both sides of a stamp, or else the nearest, unless it is too far."""
        after = bisect_left(self._samples, stamp, key=lambda sample: sample[0])
        around = [self._samples[index] for index in (after - 1, after) if 0 <= index < len(self._samples)]
        if len(around) == 2 and (pose := Trajectory(around).at(stamp, SLOWEST)) is not None:
            return pose
        return next((pose_matrix(values) for time, values in around if abs(time - stamp) <= MAX_GAP), None)

    def _keep(self, message: Odometry) -> None:
        stamp, pose, self.frame = nanoseconds(message.header.stamp), message.pose.pose, message.header.frame_id
        if self._samples and stamp < self._samples[-1][0]:
            self._samples.clear()
        self._samples.append((stamp, pose_values(pose.position, pose.orientation)))
