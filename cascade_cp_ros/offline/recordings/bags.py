"""A bag's camera as a stream of frames, with depth and poses where they are asked for."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from posixpath import commonpath
from typing import Any

from cascade_cp_ros.errors import DataError, ImageError
from cascade_cp_ros.offline.recordings.bag_poses import camera_poses
from cascade_cp_ros.offline.recordings.bag_reader import Bag
from cascade_cp_ros.offline.recordings.frames import Depth, Frame, Intrinsics, ReadOptions, Recording
from cascade_cp_ros.perception.images import RawImage, decode, decode_depth, from_message
from cascade_cp_ros.perception.poses import MAX_SKEW, Trajectory, chained
from cascade_cp_ros.stamps import nanoseconds

_RAW, _COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
_LOOK_AHEAD = 6


def _is_depth(message: Any) -> bool:
    kind = message.format if hasattr(message, "format") else message.encoding
    return kind.upper().startswith(("16UC1", "32FC1"))


def _intrinsics(bag: Bag, topic: str, options: ReadOptions) -> Intrinsics:
    if options.intrinsics is not None:
        height, width, _ = decode(from_message(bag.first(topic))).shape
        return Intrinsics.from_pixels(*options.intrinsics, width, height)
    infos = bag.topics("sensor_msgs/msg/CameraInfo")
    if not infos:
        raise DataError(f"{bag.path} has no CameraInfo; give --intrinsics FX FY CX CY, in the colour image's pixels")
    info = bag.first(max(infos, key=lambda name: len(commonpath([f"/{name}", f"/{topic}"]))))
    # P describes the rectified image, and K the raw one. Some drivers leave P empty.
    rectified, raw = (info.p, info.k) if hasattr(info, "k") else (info.P, info.K)
    (fx, _, cx, *_), (_, fy, cy, *_), _ = (rectified if rectified[0] > 0 else raw).reshape(3, -1)
    return Intrinsics.from_pixels(fx, fy, cx, cy, info.width, info.height)


class _DepthStream:
    """Walks the depth topic alongside the colour topic."""

    def __init__(self, bag: Bag, topic: str, intrinsics: Intrinsics) -> None:
        self._messages = (message for _, message in bag.messages([topic]))
        self._window: list[Any] = []
        self._intrinsics = intrinsics

    def at(self, stamp: int) -> Depth | None:
        def skew(message: Any) -> int:
            return abs(nanoseconds(message.header.stamp) - stamp)

        # Looking several messages ahead gets past one whose stamp is out of order.
        nearest = 1
        while nearest:
            self._window += islice(self._messages, _LOOK_AHEAD - len(self._window))
            nearest = min(reversed(range(len(self._window))), key=lambda index: skew(self._window[index]))
            del self._window[:nearest]
        image = from_message(self._window[0])
        if skew(self._window[0]) > MAX_SKEW or not isinstance(image, RawImage):
            return None
        try:
            return Depth(decode_depth(image), self._intrinsics)
        except ImageError:
            return None


def _depth_topic(bag: Bag, firsts: dict[str, Any], camera: str, asked: str | None) -> str:
    topics = [topic for topic in bag.topics(_RAW) if asked or _is_depth(firsts[topic])]
    aligned = [topic for topic in topics if firsts[topic].header.frame_id == camera]
    if topics and not aligned and asked is None:
        raise DataError(
            f"no depth topic of {bag.path} is in the colour camera's frame, {camera!r}; record depth aligned to "
            f"colour or, if one of {', '.join(topics)} is aligned already, name it with --depth-topic"
        )
    return bag.choose(asked, topics if asked else aligned, "raw depth", "--depth-topic")


def open_bag(path: Path, options: ReadOptions) -> Recording:
    bag = Bag(path)
    firsts = {topic: bag.first(topic) for topic in bag.topics(_RAW, _COMPRESSED)}
    topic = bag.choose(options.topic, [name for name in firsts if not _is_depth(firsts[name])], "camera", "--topic")
    camera = firsts[topic].header.frame_id
    depth = None
    if options.labelled:
        depth = _depth_topic(bag, firsts, camera, options.depth_topic), _intrinsics(bag, topic, options)
    world, links = "", list[Trajectory]()
    try:
        if options.poses or options.labelled:
            world, links = camera_poses(bag, camera, options)
    except DataError:
        if options.labelled or options.pose_topic or options.pose_frame:
            raise

    def read() -> Iterator[Frame]:
        depths = _DepthStream(bag, *depth) if depth else None
        for _, message in bag.messages([topic]):
            stamp = nanoseconds(message.header.stamp)
            pose = chained(links, stamp) if links else None
            yield Frame(stamp, from_message(message), pose, depths.at(stamp) if depths else None)

    return Recording(str(path), bag.counts[topic], read, world, camera)
