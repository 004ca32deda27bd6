"""A bag's camera as a stream of frames, with depth and poses where they are asked for."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from posixpath import commonpath
from typing import Any

from cascade_cp_ros.arrays import Pose
from cascade_cp_ros.errors import DataError, ImageError
from cascade_cp_ros.offline.recordings.bag_poses import camera_poses
from cascade_cp_ros.offline.recordings.bag_reader import Bag
from cascade_cp_ros.offline.recordings.depth_images import MILLIMETRES, depth_readings, to_metres
from cascade_cp_ros.offline.recordings.frames import GIVE_INTRINSICS, Depth, Frame, Intrinsics, ReadOptions, Recording
from cascade_cp_ros.perception.images import decode, from_message, is_depth
from cascade_cp_ros.perception.poses import MAX_SKEW, Trajectory, chained

_RAW, _COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
_LOOK_AHEAD = 6


def _frame_of(message: Any) -> str:
    return message.header.frame_id.strip("/")


def _intrinsics(bag: Bag, topic: str, options: ReadOptions) -> Intrinsics:
    first = bag.first(topic)
    if options.intrinsics is not None:
        height, width, _ = decode(from_message(first)).shape
        return Intrinsics.from_pixels(*options.intrinsics, width, height)
    infos = {name: bag.first(name) for name in bag.topics("sensor_msgs/msg/CameraInfo")}
    if not infos:
        raise DataError(f"{bag.path} has no CameraInfo; {GIVE_INTRINSICS}")
    own = [name for name, info in infos.items() if _frame_of(info) == _frame_of(first)]
    unnamed = [name for name, info in infos.items() if not (_frame_of(info) and _frame_of(first))]
    name = max(own or unnamed or infos, key=lambda name: len(commonpath([f"/{name}", f"/{topic}"])))
    info = infos[name]
    if name not in own + unnamed:
        raise DataError(
            f"{name} describes the camera {_frame_of(info)!r}, but {topic} comes from {_frame_of(first)!r}; "
            f"record that one's CameraInfo too, or {GIVE_INTRINSICS}"
        )
    # P describes the rectified image, and K the raw one. Some drivers leave P empty.
    rectified, raw = (info.p, info.k) if hasattr(info, "k") else (info.P, info.K)
    (fx, _, cx, *_), (_, fy, cy, *_), _ = (rectified if rectified[0] > 0 else raw).reshape(3, -1)
    if not fx > 0:
        raise DataError(f"{name} is empty, as the camera was never calibrated; {GIVE_INTRINSICS}")
    return Intrinsics.from_pixels(fx, fy, cx, cy, info.width, info.height)


class _DepthStream:
    """Walks the depth topic alongside the colour topic."""

    def __init__(self, bag: Bag, topic: str, intrinsics: Intrinsics, scale: float) -> None:
        self._messages, self._intrinsics, self._scale = bag.stamped(topic), intrinsics, scale
        self._window: list[tuple[int, Any]] = []

    def at(self, stamp: int) -> Depth | None:
        # Looking several messages ahead gets past one whose stamp is out of order.
        nearest = 1
        while nearest:
            self._window += islice(self._messages, _LOOK_AHEAD - len(self._window))
            nearest = min(reversed(range(len(self._window))), key=lambda index: abs(self._window[index][0] - stamp))
            del self._window[:nearest]
        taken, message = self._window[0]
        if abs(taken - stamp) > MAX_SKEW:
            return None
        try:
            return Depth(to_metres(depth_readings(from_message(message)), self._scale), self._intrinsics)
        except ImageError:
            return None


def _depth_topic(bag: Bag, firsts: dict[str, Any], camera: str, asked: str | None) -> str:
    topics = [topic for topic, first in firsts.items() if asked or is_depth(from_message(first))]
    aligned = [topic for topic in topics if _frame_of(firsts[topic]) == camera.strip("/")]
    if topics and not aligned and asked is None:
        raise DataError(
            f"no depth topic of {bag.path} is in the colour camera's frame, {camera!r}; record depth aligned to "
            f"colour or, if one of {', '.join(topics)} is aligned already, name it with --depth-topic"
        )
    raw = [topic for topic in aligned if bag.types[topic] == _RAW]
    return bag.choose(asked, topics if asked else raw or aligned, "depth", "--depth-topic")


def _depth_scale(bag: Bag, topic: str) -> float:
    """Give the readings a metre that ROS prescribes. One of the first few images must be readable."""
    for *_, message in islice(bag.messages([topic]), _LOOK_AHEAD):
        try:
            return 1 if depth_readings(from_message(message)).dtype.kind == "f" else MILLIMETRES
        except ImageError as error:
            cause = error
    raise DataError(f"cannot read the depth on {topic} in {bag.path}: {cause}")


def open_bag(path: Path, options: ReadOptions) -> Recording:
    bag = Bag(path)
    firsts = {topic: bag.first(topic) for topic in bag.topics(_RAW, _COMPRESSED)}
    cameras = [name for name, first in firsts.items() if not is_depth(from_message(first))]
    topic = bag.choose(options.topic, cameras, "camera", "--topic")
    camera, depth, scale = firsts[topic].header.frame_id, None, None
    if options.labelled:
        depth_topic = _depth_topic(bag, firsts, camera, options.depth_topic)
        scale = options.depth_scale or _depth_scale(bag, depth_topic)
        depth = depth_topic, _intrinsics(bag, topic, options), scale
    world, links = "", list[Trajectory]()
    try:
        if options.poses or options.labelled:
            world, links = camera_poses(bag, camera, options)
    except DataError:
        if options.labelled or options.pose_topic or options.pose_frame:
            raise

    def pose_at(stamp: int) -> Pose | None:
        return chained(links, stamp + round(options.pose_delay * 1e9)) if links else None

    def read() -> Iterator[Frame]:
        depths = _DepthStream(bag, *depth) if depth else None
        for stamp, message in bag.stamped(topic, rising=bool(links)):
            yield Frame(stamp, from_message(message), pose_at(stamp), depths.at(stamp) if depths else None)

    return Recording(str(path), bag.counts[topic], read, world, camera, scale, pose_at)
