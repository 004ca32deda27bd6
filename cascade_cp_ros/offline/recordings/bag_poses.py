"""The camera's poses in a bag, from /tf, odometry or a pose topic."""

from collections import defaultdict

from cascade_cp_ros.errors import DataError
from cascade_cp_ros.offline.recordings.bag_reader import TF_TYPES, Bag
from cascade_cp_ros.offline.recordings.frames import ReadOptions
from cascade_cp_ros.perception.messages import pose_values
from cascade_cp_ros.perception.poses import Sample, Trajectory
from cascade_cp_ros.stamps import nanoseconds

_POSES = ("nav_msgs/msg/Odometry", "geometry_msgs/msg/PoseStamped", "geometry_msgs/msg/PoseWithCovarianceStamped")

Tree = dict[str, tuple[str, Trajectory]]
"""Each frame's parent, and its pose there."""


def _read_tf(bag: Bag) -> Tree:
    samples: dict[str, list[Sample]] = defaultdict(list)
    parents: dict[str, tuple[str, bool]] = {}
    for topic, message in bag.messages(bag.topics(*TF_TYPES)):
        for link in message.transforms:
            child = link.child_frame_id.strip("/")
            parents[child] = link.header.frame_id.strip("/"), topic.endswith("tf_static")
            samples[child].append(
                (nanoseconds(link.header.stamp), pose_values(link.transform.translation, link.transform.rotation))
            )
    # ROS 1 repeats a fixed mount on /tf.
    fixed = {child for child, sent in samples.items() if all(values == sent[0][1] for _, values in sent)}
    return {
        child: (parent, Trajectory(samples[child], static=static or child in fixed))
        for child, (parent, static) in parents.items()
    }


def _ancestry(tree: Tree, frame: str) -> list[str]:
    frames = [frame]
    while frames[-1] in tree and tree[frames[-1]][0] not in frames:
        frames.append(tree[frames[-1]][0])
    return frames


def camera_poses(bag: Bag, camera: str, options: ReadOptions) -> tuple[str, list[Trajectory]]:
    """Find the world's frame, and the links that lead to it from the camera's optical frame."""
    tree = _read_tf(bag)
    frames = _ancestry(tree, camera.strip("/"))
    links = [tree[frame][1] for frame in frames[:-1]]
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
    for _, message in bag.messages([topic]):
        pose = getattr(message.pose, "pose", message.pose)
        samples.append((nanoseconds(message.header.stamp), pose_values(pose.position, pose.orientation)))
    return first.header.frame_id.strip("/"), [*links[: frames.index(moving)], Trajectory(samples)]
