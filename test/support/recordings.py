"""Writes frames in the forms that users bring."""

import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

from cascade_cp_ros.perception.images import decode
from support.images import encoded, raw

START = 1_700_000_000 * 10**9
MOUNT = np.array([[0, 0, 1, 0.2], [-1, 0, 0, 0], [0, -1, 0, 0.4], [0, 0, 0, 1]])
"""The camera's optical frame, on the robot's base."""


def pixel_intrinsics(frame):
    lens, (height, width) = frame.depth.intrinsics, frame.depth.metres.shape
    return lens.fx * width, lens.fy * height, lens.cx * width - 0.5, lens.cy * height - 0.5, width, height


def pose_numbers(pose):
    return [*pose[:3, 3].tolist(), *Rotation.from_matrix(pose[:3, :3]).as_quat().tolist()]


def write_tum(folder, frames, *, depth_lag=0.0):
    lists = {name: ["# a comment"] for name in ("rgb", "depth", "groundtruth")}
    for name in ("rgb", "depth"):
        (folder / name).mkdir(parents=True)
    for index, frame in enumerate(frames):
        seconds = (START + frame.stamp) / 1e9
        (folder / f"rgb/{index}.png").write_bytes(encoded(decode(frame.image), "png").data)
        cv2.imwrite(
            str(folder / f"depth/{index}.png"),
            (frame.depth.metres * (frame.depth.metres < 13) * 5000).round().astype(np.uint16),
        )
        lists["rgb"].append(f"{seconds:.6f} rgb/{index}.png")
        lists["depth"].append(f"{seconds + depth_lag:.6f} depth/{index}.png")
        lists["groundtruth"].append(f"{seconds:.6f} " + " ".join(map(str, pose_numbers(frame.pose))))
    for name, lines in lists.items():
        (folder / f"{name}.txt").write_text("\n".join(lines) + "\n")
    (folder / "camera.txt").write_text(" ".join(map(str, pixel_intrinsics(frames[0]))))
    return folder


class BagWriter:
    def __init__(self, path, storage="mcap", compression=None):
        self.ros1 = storage == "ros1"
        self.store = get_typestore(Stores.ROS1_NOETIC if self.ros1 else Stores.ROS2_HUMBLE)
        if self.ros1:
            self.store.register(
                get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage")
            )
            self.writer = rosbag1.Writer(path)
        else:
            self.writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
        if compression:
            self.writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
        self.connections, self.restamp = {}, lambda stamp, _frame: stamp
        """Makes a header's stamp of the true time and its frame."""

    def __enter__(self):
        self.writer.open()
        return self

    def __exit__(self, *_):
        self.writer.close()

    def make(self, name, *values, **fields):
        return self.store.types[name.replace("/", "/msg/")](*values, **fields)

    def header(self, stamp, frame):
        time = self.make("builtin_interfaces/Time", *divmod(self.restamp(stamp, frame), 10**9))
        return self.make("std_msgs/Header", *[0] * self.ros1, time, frame)

    def write(self, topic, stamp, message):
        kind = message.__msgtype__
        if topic not in self.connections:
            self.connections[topic] = self.writer.add_connection(topic, kind, typestore=self.store)
        serialise = self.store.serialize_ros1 if self.ros1 else self.store.serialize_cdr
        self.writer.write(self.connections[topic], stamp, serialise(message, kind))

    def image(self, topic, stamp, image, *, frame="optical", logged=None):
        header, data = self.header(stamp, frame), np.frombuffer(image.data, np.uint8)
        if hasattr(image, "step"):
            message = self.make(
                "sensor_msgs/Image", header, image.height, image.width, image.encoding, 0, image.step, data
            )
        else:
            message = self.make("sensor_msgs/CompressedImage", header, image.format or "jpeg", data)
        self.write(topic, logged or stamp, message)

    def transform(self, topic, stamp, parent, child, pose):
        numbers = pose_numbers(pose)
        parts = self.make("geometry_msgs/Vector3", *numbers[:3]), self.make("geometry_msgs/Quaternion", *numbers[3:])
        link = self.make(
            "geometry_msgs/TransformStamped",
            self.header(stamp, parent),
            child,
            self.make("geometry_msgs/Transform", *parts),
        )
        self.write(topic, stamp, self.make("tf2_msgs/TFMessage", [link]))

    def pose(self, topic, stamp, pose, *, odometry=False):
        numbers, header = pose_numbers(pose), self.header(stamp, "odom")
        parts = self.make("geometry_msgs/Point", *numbers[:3]), self.make("geometry_msgs/Quaternion", *numbers[3:])
        place = self.make("geometry_msgs/Pose", *parts)
        message = self.make("geometry_msgs/PoseStamped", header, place)
        if odometry:
            still = self.make("geometry_msgs/Twist", *2 * [self.make("geometry_msgs/Vector3", 0, 0, 0)])
            twist = self.make("geometry_msgs/TwistWithCovariance", still, np.zeros(36))
            place = self.make("geometry_msgs/PoseWithCovariance", place, np.zeros(36))
            message = self.make("nav_msgs/Odometry", header, "base_link", place, twist)
        self.write(topic, stamp, message)

    def camera_info(self, stamp, frame, *, rectified=False, topic="/camera/camera_info", camera="optical"):
        fx, fy, cx, cy, width, height = pixel_intrinsics(frame)
        matrices = np.zeros(5), np.array([fx, 0, cx, 0, fy, cy, 0, 0, 1]), np.zeros(9), np.zeros(12)
        if rectified:
            matrices[3][:] = fx, 0, cx, 0, 0, fy, cy, 0, 0, 0, 1, 0
            matrices[1][:] *= 1.3
        region = self.make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
        info = self.make(
            "sensor_msgs/CameraInfo", self.header(stamp, camera), height, width, "plumb_bob", *matrices, 0, 0, region
        )
        self.write(topic, stamp, info)


def write_bag(path, frames, *, poses=None, depth=None, mount=True, restamp=None, **options):
    """poses is tf, odometry, base (a pose topic of the base) or camera (one of the optical frame)."""
    with BagWriter(path, **options) as bag:
        bag.restamp = restamp or bag.restamp
        if poses and mount:
            bag.transform("/tf_static", START, "base_link", "optical", MOUNT)
        for frame in frames:
            stamp = START + frame.stamp
            bag.image("/camera/image", stamp, frame.image)
            if depth:
                metres = frame.depth.metres
                samples = (
                    (metres * 1000).round().astype(np.uint16)
                    if depth == "16UC1"
                    else np.where(metres > 0, metres, np.nan)
                )
                bag.image("/camera/depth", stamp + 5_000_000, raw(samples, depth))
                bag.camera_info(stamp, frame)
            if poses == "tf":
                bag.transform("/tf", stamp, "odom", "base_link", frame.pose @ np.linalg.inv(MOUNT))
            elif poses:
                pose = frame.pose if poses == "camera" else frame.pose @ np.linalg.inv(MOUNT)
                bag.pose("/pose", stamp, pose, odometry=poses == "odometry")
    return path
