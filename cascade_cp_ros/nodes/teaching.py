"""The perception node's services for teaching a route from the live camera."""

from collections import deque
from dataclasses import replace
from pathlib import Path
from typing import Any

from rclpy.node import Node
from std_srvs.srv import Trigger

from cascade_cp_ros.arrays import Pixels, Pose
from cascade_cp_ros.errors import CascadeError
from cascade_cp_ros.model.networks import Encoded
from cascade_cp_ros.nodes.odometry import SLOWEST, OdometryInput
from cascade_cp_ros.nodes.recovery import CrashRecovery
from cascade_cp_ros.nodes.routes import Routes
from cascade_cp_ros.nodes.runtime import ros_home
from cascade_cp_ros.perception.images import Image
from cascade_cp_ros.perception.live_teaching import LiveTeaching
from cascade_cp_ros.perception.pipeline import Pipeline
from cascade_cp_ros.perception.results import Overlaps, Place, Status
from cascade_cp_ros.srv import SaveMap

STILL_TEACHING = "teaching is on, so any view would match; call stop_teaching before the robot drives itself"
_MAX_WAITING = 60


class TeachingServices:
    """Teaching adds to the map that the node has. That map's file changes only when it is saved over."""

    def __init__(
        self,
        node: Node,
        pipeline: Pipeline,
        overlap: float,
        recovery: CrashRecovery,
        odometry: OdometryInput,
        routes: Routes,
    ) -> None:
        self._node, self._pipeline, self._overlap = node, pipeline, overlap
        self._recovery, self._odometry, self._routes = recovery, odometry, routes
        self._keyframes, self._unposed = pipeline.keyframes, False
        self.live = LiveTeaching(pipeline.deployment, pipeline.keyframes, overlap, ros_home())
        self._waiting: deque[tuple[int, Image, Pixels, Encoded]] = deque()
        """Frames whose pose needs the next odometry message."""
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

    @property
    def warning(self) -> str:
        warnings = [self.live.warning]
        if self.live.on and self._unposed:
            warnings.append(
                f"no odometry on {self._odometry.topic} fits the frames' stamps and the map's frame, so keyframes get "
                "no pose, and the follower cannot repeat the route"
            )
        return "; ".join(filter(None, warnings))

    def withhold(self, overlaps: Overlaps) -> Overlaps:
        """Flag every frame while teaching: the keyframes then follow the robot, and say nothing of a route."""
        if not self.live.on:
            return overlaps
        if overlaps.status == Status.OK:
            overlaps = replace(overlaps, status=Status.UNFAMILIAR, cause=STILL_TEACHING)
        return replace(overlaps, place=Place())

    def offer(self, stamp: int, image: Image) -> None:
        """Keep the pipeline's latest frame, if teaching and it shows something new."""
        if self.live.on and self._pipeline.latest is not None:
            self._waiting.append((stamp, image, *self._pipeline.latest))
        while self._waiting:
            first = self._waiting[0][0]
            if abs(stamp - first) < SLOWEST and len(self._waiting) < _MAX_WAITING and self._odometry.is_behind(first):
                break
            self._teach_next()

    def check_idle(self) -> None:
        """Raise CascadeError if the node cannot give up its map now."""
        if self.live.on:
            raise CascadeError("teaching is on; call stop_teaching first")
        if self.live.failure:
            raise CascadeError("the taught keyframes are only in memory, and would be lost; call save_map first")

    def follow_map(self) -> str:
        """Go on with the pipeline's new map. Says where any unsaved keyframes of the last one are."""
        left, self._keyframes = self.live.stop(), self._pipeline.keyframes
        self.live = LiveTeaching(self._pipeline.deployment, self._keyframes, self._overlap, ros_home())
        self._follow_state()
        return f"the map that was taught and not saved is in {left}" if left else ""

    def close(self) -> None:
        """For a node that was told to stop: leave any unsaved keyframes on the disk, and say where."""
        if path := self._stop():
            self._node.get_logger().warning(f"The taught map was not saved, so it is now in {path}")
        if self.live.failure:
            self._node.get_logger().error(f"The latest keyframes are lost: {ros_home()} still cannot be written")
        self._recovery.prepare(None)

    def _teach_next(self) -> None:
        stamp, image, pixels, encoded = self._waiting.popleft()
        pose = self._pose(stamp)
        self._unposed = pose is None
        try:
            self.live.offer(stamp, image, pixels, pose, encoded)
        except CascadeError as error:
            self._node.get_logger().error(str(error), throttle_duration_sec=5)

    def _stop(self) -> Path | None:
        while self._waiting:
            self._teach_next()
        return self.live.stop()

    def _follow_state(self) -> None:
        """Listen to the odometry while there is a use for it, and keep the other nodes and a restart informed."""
        self._odometry.listen(self.live.on or any(pose is not None for pose in self._keyframes.poses))
        self._routes.publish(self._pipeline.networks, self._keyframes)
        self._recovery.prepare(self.live.checkpoint)

    def _pose(self, stamp: int) -> Pose | None:
        if (pose := self._odometry.pose(stamp)) is None:
            return None
        self._keyframes.world = self._keyframes.world or self._odometry.frame
        return pose if self._keyframes.world == self._odometry.frame else None

    def _on_start(self, _: Any, response: Any) -> Any:
        self.live.start()
        self._unposed = not self._odometry.published
        return self._done(response, f"Teaching, after {len(self._keyframes)} keyframes")

    def _on_stop(self, _: Any, response: Any) -> Any:
        self._stop()
        keyframes = self._keyframes
        posed = sum(pose is not None for pose in keyframes.poses)
        poor = "".join(f"; the view was poor {stretch}" for stretch in keyframes.trail.poor)
        return self._done(response, f"Stopped at {len(keyframes)} keyframes, {posed} with a pose{poor}")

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
        caveat = self.live.failure or self.warning
        response.success, response.message = True, f"{message}; {caveat}" if caveat else message
        return response
