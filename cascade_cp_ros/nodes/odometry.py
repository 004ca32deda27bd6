"""The robot's odometry, for keyframes' poses and for following the route."""

from typing import Any

from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data

from cascade_cp_ros.arrays import Pose
from cascade_cp_ros.perception.messages import pose_values
from cascade_cp_ros.perception.poses import MAX_GAP, pose_matrix
from cascade_cp_ros.stamps import nanoseconds


class OdometryInput:
    """Every message costs CPU time, so it listens only while it is told to."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._subscription: Any = None
        self._latest: Any = None

    @property
    def frame(self) -> str:
        return self._latest.header.frame_id if self._latest else ""

    def listen(self, wanted: bool) -> None:
        if wanted and self._subscription is None:
            pose_matrix([0, 0, 0, 0, 0, 0, 1])  # Loads SciPy now, and not in the middle of a drive.
            self._subscription = self._node.create_subscription(Odometry, "odom", self._keep, qos_profile_sensor_data)
        elif not wanted and self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
            self._subscription = self._latest = None

    def pose(self, stamp: int) -> Pose | None:
        """Give the latest pose, unless it is too far in time from this stamp."""
        if self._latest is None or abs(nanoseconds(self._latest.header.stamp) - stamp) > MAX_GAP:
            return None
        pose = self._latest.pose.pose
        return pose_matrix(pose_values(pose.position, pose.orientation))

    def _keep(self, message: Odometry) -> None:
        self._latest = message
