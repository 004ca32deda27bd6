"""The perception node's services for teaching a route from the live camera."""

import os
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from std_srvs.srv import Trigger

from cascade_cp_ros.errors import CascadeError
from cascade_cp_ros.nodes.runtime import ros_home
from cascade_cp_ros.perception.messages import pose_values
from cascade_cp_ros.perception.pipeline import Pipeline
from cascade_cp_ros.perception.results import Overlaps, Status
from cascade_cp_ros.perception.teaching import KeyframeSelector
from cascade_cp_ros.srv import SaveMap
from cascade_cp_ros.stamps import nanoseconds

STILL_TEACHING = "teaching is on, so any view would match; call stop_teaching before the robot drives itself"


class TeachingServices:
    """Teaching adds to the map that the node has. Its file changes only when saved over."""

    def __init__(self, node: Node, pipeline: Pipeline, overlap: float) -> None:
        self._node, self._pipeline = node, pipeline
        self._selector = KeyframeSelector(pipeline.networks, pipeline.keyframes, overlap)
        self._keyframes = pipeline.keyframes
        self._saved = len(self._keyframes)
        self._teaching: Any = None
        """The odometry subscription, which exists only while teaching."""
        self._odometry: Any = None
        node.create_service(Trigger, "~/start_teaching", self._start)
        node.create_service(Trigger, "~/stop_teaching", self._stop)
        node.create_service(SaveMap, "~/save_map", self._save)

    def withhold(self, overlaps: Overlaps) -> Overlaps:
        """While teaching, the keyframes follow the robot wherever it goes, and say nothing of a route."""
        if self._teaching is None or overlaps.status != Status.OK:
            return overlaps
        return replace(overlaps, status=Status.UNFAMILIAR, cause=STILL_TEACHING)

    def offer(self, stamp: int) -> None:
        """Keep the pipeline's latest frame, if teaching and it shows something new."""
        if self._teaching is None or self._pipeline.latest is None:
            return
        pixels, encoded = self._pipeline.latest
        try:
            self._selector.offer(stamp, pixels, self._pose(stamp), encoded)
        except CascadeError as error:
            self._node.get_logger().error(str(error), throttle_duration_sec=5)

    def rescue(self) -> None:
        """A drive that was taught and not saved outlives the node."""
        if len(self._keyframes) > self._saved:
            path = ros_home() / time.strftime(f"cascade_cp_unsaved_%Y%m%d_%H%M%S_{os.getpid()}.map")
            self._keyframes.save(path, overwrite=False)
            self._node.get_logger().warning(f"The taught map was not saved, so it is now in {path}")

    def _pose(self, stamp: int) -> Any:
        # SciPy is large, and a node that only repeats a route does without it.
        from cascade_cp_ros.perception.poses import MAX_GAP, pose_matrix

        odometry, keyframes = self._odometry, self._keyframes
        if odometry is None or abs(nanoseconds(odometry.header.stamp) - stamp) > MAX_GAP:
            return None
        keyframes.world = keyframes.world or odometry.header.frame_id
        pose = odometry.pose.pose
        return (
            pose_matrix(pose_values(pose.position, pose.orientation))
            if keyframes.world == odometry.header.frame_id
            else None
        )

    def _on_odometry(self, message: Odometry) -> None:
        self._odometry = message

    def _start(self, _: Any, response: Any) -> Any:
        if self._teaching is None:
            self._teaching = self._node.create_subscription(
                Odometry, "odom", self._on_odometry, qos_profile_sensor_data
            )
        response.success, response.message = True, f"Teaching, after {len(self._keyframes)} keyframes"
        return response

    def _stop(self, _: Any, response: Any) -> Any:
        if self._teaching is not None:
            self._node.destroy_subscription(self._teaching)
        self._teaching = None
        response.success, response.message = True, f"Stopped at {len(self._keyframes)} keyframes"
        return response

    def _save(self, request: Any, response: Any) -> Any:
        try:
            if not request.path or not len(self._keyframes):
                raise CascadeError(
                    "the map has no keyframes; call start_teaching first" if request.path else "give a path"
                )
            path = Path(request.path).expanduser().absolute()
            self._keyframes.save(path, overwrite=request.overwrite)
        except CascadeError as error:
            response.success, response.message = False, str(error)
        else:
            self._saved = len(self._keyframes)
            response.success, response.message = True, f"Saved {self._saved} keyframes to {path}"
            if self._teaching is not None:
                response.message += f"; {STILL_TEACHING}"
        return response
