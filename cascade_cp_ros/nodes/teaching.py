"""The perception node's services for teaching a route from the live camera."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from std_srvs.srv import Trigger

from cascade_cp_ros.errors import CascadeError, StorageError
from cascade_cp_ros.nodes.restart import RestartNote
from cascade_cp_ros.nodes.runtime import interrupted, ros_home
from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.perception.messages import pose_values
from cascade_cp_ros.perception.pipeline import Pipeline
from cascade_cp_ros.perception.poses import MAX_GAP, pose_matrix
from cascade_cp_ros.perception.results import Overlaps, Status
from cascade_cp_ros.perception.teaching import KeyframeSelector
from cascade_cp_ros.perception.unsaved import UnsavedMap
from cascade_cp_ros.settings import PerceptionSettings
from cascade_cp_ros.srv import SaveMap
from cascade_cp_ros.stamps import nanoseconds

STILL_TEACHING = "teaching is on, so any view would match; call stop_teaching before the robot drives itself"


@dataclass(frozen=True)
class TeachingState:
    """What a node that crashes hands on to its restart."""

    launched_with: str
    """The `map` parameter. A node with another one is on another job."""
    map: str
    """The file that holds what has been taught."""
    saved: int
    unsaved: bool
    """Whether that file is the node's own, and not one that the user saved."""
    teaching: bool


def recover(node: Node, note: RestartNote, launched_with: str) -> tuple[KeyframeMap, TeachingState] | None:
    """Give the map that a node was teaching when it crashed moments ago. After a longer stop, only say where it is."""
    if note.found is None:
        return None
    try:
        state = TeachingState(**note.found)
        if note.recent and state.launched_with == launched_with:
            return KeyframeMap.open(Path(state.map)), state
        if state.unsaved and Path(state.map).exists():
            node.get_logger().warning(f"A crash left taught keyframes in {state.map}; give that as `map` to use them")
    except (TypeError, StorageError) as error:
        node.get_logger().error(f"Cannot go on with the map that was being taught: {error}")
    note.remove()
    return None


class TeachingServices:
    """Teaching adds to the map that the node has. That map's file changes only when it is saved over."""

    def __init__(self, node: Node, pipeline: Pipeline, settings: PerceptionSettings, note: RestartNote) -> None:
        self._node, self._pipeline, self._note, self._launched_with = node, pipeline, note, settings.map
        self._selector = KeyframeSelector(pipeline.networks, pipeline.keyframes, settings.keyframe_overlap)
        self._keyframes = pipeline.keyframes
        self._unsaved = UnsavedMap(self._keyframes, ros_home())
        self._saved_to: Path | None = None
        self._teaching: Any = None
        """The odometry subscription, which exists only while teaching."""
        self._odometry: Any = None
        node.create_service(Trigger, "~/start_teaching", self._on_start)
        node.create_service(Trigger, "~/stop_teaching", self._on_stop)
        node.create_service(SaveMap, "~/save_map", self._on_save)

    def resume(self, state: TeachingState) -> None:
        """Go on where a node that crashed left off."""
        self._unsaved.saved = state.saved
        if state.unsaved:
            self._unsaved.path = Path(state.map)
        else:
            self._saved_to = Path(state.map)
        if state.teaching:
            self._start()
        self._node.get_logger().warning(
            f"Restarted with the {len(self._keyframes)} keyframes from before the crash; "
            f"teaching is {'on' if state.teaching else 'off'}"
        )

    @property
    def failure(self) -> str:
        """Why a crash would now lose keyframes, or ""."""
        return self._unsaved.failure

    @property
    def warning(self) -> str:
        """Why it soon may, or ""."""
        return "" if self._teaching is None else self._unsaved.space_warning()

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
        keep = partial(self._selector.offer, stamp, pixels, self._pose(stamp), encoded)
        try:
            try:
                keep()
            except StorageError as error:
                self._unsaved.fail(error)
                keep()
        except CascadeError as error:
            self._node.get_logger().error(str(error), throttle_duration_sec=5)

    def close(self) -> None:
        """Leave the unsaved keyframes on the disk, and say where. Only a crash leaves a note for a restart."""
        self._teaching = None if interrupted() else self._teaching
        if self._unsaved.needed and self._unsaved.failure:
            self._unsaved.start()
        self._record()
        if interrupted():
            self._note.remove()
        if self._unsaved.failure:
            self._node.get_logger().error(f"Keyframes are lost: {ros_home()} still cannot be written")
        if self._unsaved.needed and self._unsaved.path:
            self._node.get_logger().warning(f"The taught map was not saved, so it is now in {self._unsaved.path}")

    def _record(self) -> None:
        """Drop the unsaved map once it has no use, and tell a restart where the keyframes are."""
        unsaved, teaching = self._unsaved, self._teaching is not None
        if not teaching and not unsaved.needed:
            unsaved.discard()
        if (path := unsaved.path or self._saved_to) is None:
            self._note.remove()
            return
        state = TeachingState(self._launched_with, str(path), unsaved.saved, unsaved.path is not None, teaching)
        try:
            self._note.write(asdict(state))
        except StorageError as error:
            self._node.get_logger().warning(f"A restart would not take up {path} by itself: {error}")

    def _pose(self, stamp: int) -> Any:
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

    def _start(self) -> None:
        if self._teaching is None or self._unsaved.failure:
            self._unsaved.start()
        if self._teaching is None:
            self._teaching = self._node.create_subscription(
                Odometry, "odom", self._on_odometry, qos_profile_sensor_data
            )
        self._record()

    def _on_start(self, _: Any, response: Any) -> Any:
        self._start()
        response.success = True
        response.message = _joined(f"Teaching, after {len(self._keyframes)} keyframes", self.failure or self.warning)
        return response

    def _on_stop(self, _: Any, response: Any) -> Any:
        if self._teaching is not None:
            self._node.destroy_subscription(self._teaching)
        self._teaching = None
        self._record()
        response.success, response.message = True, _joined(f"Stopped at {len(self._keyframes)} keyframes", self.failure)
        return response

    def _on_save(self, request: Any, response: Any) -> Any:
        try:
            if not request.path or not len(self._keyframes):
                raise CascadeError(
                    "the map has no keyframes; call start_teaching first" if request.path else "give a path"
                )
            path = Path(request.path).expanduser().absolute()
            if self._unsaved.path and path.resolve() == self._unsaved.path.resolve():
                raise CascadeError(f"{path} is the node's own copy, which it removes after a save; give another path")
            self._keyframes.save(path, overwrite=request.overwrite)
        except (CascadeError, OSError) as error:
            response.success, response.message = False, str(error)
        else:
            self._unsaved.saved, self._saved_to = len(self._keyframes), path
            self._record()
            saved = f"Saved {len(self._keyframes)} keyframes to {path}"
            response.success, response.message = True, _joined(saved, "" if self._teaching is None else STILL_TEACHING)
        return response


def _joined(message: str, caveat: str) -> str:
    return f"{message}; {caveat}" if caveat else message
