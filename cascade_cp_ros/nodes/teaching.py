"""The perception node's services for teaching a route from the live camera."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from rclpy.node import Node
from std_srvs.srv import Trigger

from cascade_cp_ros.arrays import Pose
from cascade_cp_ros.errors import CascadeError
from cascade_cp_ros.nodes.odometry import OdometryInput
from cascade_cp_ros.nodes.recovery import CrashRecovery
from cascade_cp_ros.nodes.runtime import ros_home
from cascade_cp_ros.perception.live_teaching import LiveTeaching
from cascade_cp_ros.perception.pipeline import Pipeline
from cascade_cp_ros.perception.results import Overlaps, Status
from cascade_cp_ros.srv import SaveMap

STILL_TEACHING = "teaching is on, so any view would match; call stop_teaching before the robot drives itself"


class TeachingServices:
    """Teaching adds to the map that the node has. That map's file changes only when it is saved over."""

    def __init__(
        self, node: Node, pipeline: Pipeline, overlap: float, recovery: CrashRecovery, odometry: OdometryInput
    ) -> None:
        self._node, self._pipeline, self._recovery, self._keyframes = node, pipeline, recovery, pipeline.keyframes
        self.live = LiveTeaching(pipeline.networks, pipeline.keyframes, overlap, ros_home())
        self._odometry = odometry
        if recovery.checkpoint is not None:
            self.live.resume(recovery.checkpoint)
            node.get_logger().warning(
                f"Restarted with the {len(self._keyframes)} keyframes from before the crash; "
                f"teaching is {'on' if self.live.on else 'off'}"
            )
        for path in self.live.leftovers():
            node.get_logger().warning(f"{path} was taught and never saved; give it as `map`, or remove it")
        self._follow_state()
        node.create_service(Trigger, "~/start_teaching", self._on_start)
        node.create_service(Trigger, "~/stop_teaching", self._on_stop)
        node.create_service(SaveMap, "~/save_map", self._on_save)

    def withhold(self, overlaps: Overlaps) -> Overlaps:
        """Flag every frame while teaching: the keyframes then follow the robot, and say nothing of a route."""
        if not self.live.on or overlaps.status != Status.OK:
            return overlaps
        return replace(overlaps, status=Status.UNFAMILIAR, cause=STILL_TEACHING)

    def offer(self, stamp: int) -> None:
        """Keep the pipeline's latest frame, if teaching and it shows something new."""
        if not self.live.on or self._pipeline.latest is None:
            return
        pixels, encoded = self._pipeline.latest
        try:
            self.live.offer(stamp, pixels, self._pose(stamp), encoded)
        except CascadeError as error:
            self._node.get_logger().error(str(error), throttle_duration_sec=5)

    def close(self) -> None:
        """For a node that was told to stop: leave any unsaved keyframes on the disk, and say where."""
        if path := self.live.stop():
            self._node.get_logger().warning(f"The taught map was not saved, so it is now in {path}")
        if self.live.failure:
            self._node.get_logger().error(f"The latest keyframes are lost: {ros_home()} still cannot be written")
        self._recovery.prepare(None)

    def _follow_state(self) -> None:
        """Listen to the odometry while there is a use for it, and keep a restart informed."""
        self._odometry.listen(self.live.on or any(pose is not None for pose in self._keyframes.poses))
        self._recovery.prepare(self.live.checkpoint)

    def _pose(self, stamp: int) -> Pose | None:
        if (pose := self._odometry.pose(stamp)) is None:
            return None
        self._keyframes.world = self._keyframes.world or self._odometry.frame
        return pose if self._keyframes.world == self._odometry.frame else None

    def _on_start(self, _: Any, response: Any) -> Any:
        self.live.start()
        return self._done(response, f"Teaching, after {len(self._keyframes)} keyframes")

    def _on_stop(self, _: Any, response: Any) -> Any:
        self.live.stop()
        return self._done(response, f"Stopped at {len(self._keyframes)} keyframes")

    def _on_save(self, request: Any, response: Any) -> Any:
        try:
            if not request.path:
                raise CascadeError("give a path")
            path = Path(request.path).expanduser().absolute()
            self.live.save(path, overwrite=request.overwrite)
        except (CascadeError, OSError, RuntimeError) as error:  # The last is for ~ with an unknown user.
            response.success, response.message = False, str(error)
            return response
        saved = f"Saved {len(self._keyframes)} keyframes to {path}"
        return self._done(response, f"{saved}; {STILL_TEACHING}" if self.live.on else saved)

    def _done(self, response: Any, message: str) -> Any:
        self._follow_state()
        caveat = self.live.failure or self.live.warning
        response.success, response.message = True, f"{message}; {caveat}" if caveat else message
        return response
