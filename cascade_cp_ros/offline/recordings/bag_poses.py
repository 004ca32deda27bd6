"""The camera's poses in a bag, from /tf, odometry or a pose topic."""

from collections import defaultdict
from functools import partial
from itertools import groupby
from typing import NamedTuple

from cascade_cp_ros.errors import DataError
from cascade_cp_ros.offline.recordings.bag_reader import TF_TYPES, Bag
from cascade_cp_ros.offline.recordings.bag_stamps import mended
from cascade_cp_ros.offline.recordings.frames import ReadOptions
from cascade_cp_ros.perception.messages import pose_values
from cascade_cp_ros.perception.poses import Trajectory
from cascade_cp_ros.stamps import nanoseconds

_POSES = ("nav_msgs/msg/Odometry", "geometry_msgs/msg/PoseStamped", "geometry_msgs/msg/PoseWithCovarianceStamped")

Entries = list[tuple[int, int, list[float]]]
"""Each pose's stamp, the time at which it was recorded, and its numbers."""


class _Link(NamedTuple):
    parent: str
    static: bool
    entries: Entries


Tree = dict[str, _Link]


def _read_tf(bag: Bag) -> Tree:
    entries: dict[str, Entries] = defaultdict(list)
    parents: dict[str, tuple[str, bool]] = {}
    for topic, recorded, message in bag.messages(bag.topics(*TF_TYPES)):
        for link in message.transforms:
            child = link.child_frame_id.strip("/")
            parents[child] = link.header.frame_id.strip("/"), topic.endswith("tf_static")
            values = pose_values(link.transform.translation, link.transform.rotation)
            entries[child].append((nanoseconds(link.header.stamp), recorded, values))
    # ROS 1 repeats a fixed mount on /tf.
    fixed = {child for child, sent in entries.items() if all(values == sent[0][2] for *_, values in sent)}
    return {
        child: _Link(parent, static or child in fixed, entries[child]) for child, (parent, static) in parents.items()
    }


def _trajectory(bag: Bag, frame: str, link: _Link) -> Trajectory:
    if link.static:
        return Trajectory([(0, link.entries[-1][2])], static=True)
    # SLAM nodes send one correction, stamp and all, many times.
    distinct = (next(same) for _, same in groupby(link.entries, lambda entry: (entry[0] or entry[1], entry[2])))
    return Trajectory(mended(distinct, partial(bag.note_mended, f"the transform to {frame}")))


def _ancestry(tree: Tree, frame: str) -> list[str]:
    frames = [frame]
    while frames[-1] in tree and tree[frames[-1]].parent not in frames:
        frames.append(tree[frames[-1]].parent)
    return frames


def camera_poses(bag: Bag, camera: str, options: ReadOptions) -> tuple[str, list[Trajectory]]:
    """Find the world's frame, and the links that lead to it from the camera's optical frame."""
    tree = _read_tf(bag)
    frames = _ancestry(tree, camera.strip("/"))
    links = [_trajectory(bag, frame, tree[frame]) for frame in frames[:-1]]
    topics = bag.topics(*_POSES)
    asked_for_tf = options.pose_topic is not None and options.pose_topic.strip("/") == "tf"
    if not all(link.static for link in links) and (options.pose_topic is None or asked_for_tf):
        return frames[-1], links
    if not topics or asked_for_tf:
        raise DataError(f"{bag.path} has no poses: no moving /tf chain to {camera!r}, no odometry and no pose topic")

    topic = bag.choose(options.pose_topic, topics, "pose", "--pose-topic")
    first = bag.first(topic)
    assumed = "base_link" if len(frames) > 1 else frames[0]
    moving = (options.pose_frame or getattr(first, "child_frame_id", "") or assumed).strip("/")
    if moving not in frames and not (options.labelled or options.pose_frame):
        frames = [moving]  # Following a route needs only the robot's own motion.
    if moving not in frames:
        raise DataError(
            f"{topic} gives poses of {moving!r}, but no transform in {bag.path} leads from it to the camera's "
            f"{camera!r}; record /tf_static too, or give --pose-frame with one of {', '.join(frames)}"
        )
    samples = []
    for stamp, message in bag.stamped(topic):
        pose = getattr(message.pose, "pose", message.pose)
        samples.append((stamp, pose_values(pose.position, pose.orientation)))
    return first.header.frame_id.strip("/"), [*links[: frames.index(moving)], Trajectory(samples)]
