"""Publishes recorded frames as a camera would."""

import array
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import sensor_msgs.msg
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rosgraph_msgs.msg import Clock

from cascade_cp_ros.nodes.runtime import message_type, ros
from cascade_cp_ros.offline.recordings.frames import Frame, Recording
from cascade_cp_ros.perception.images import Image, RawImage
from cascade_cp_ros.settings import FOLDER_RATE
from cascade_cp_ros.stamps import time_message

_LONGEST_PAUSE = 5.0


def image_message(image: Image) -> Any:
    data = array.array("B", bytes(image.data))
    if not isinstance(image, RawImage):
        kind = "png" if data[1:4].tobytes() == b"PNG" else "jpeg"
        return sensor_msgs.msg.CompressedImage(format=image.format or kind, data=data)
    return sensor_msgs.msg.Image(
        height=image.height,
        width=image.width,
        encoding=image.encoding,
        is_bigendian=int(image.is_bigendian),
        step=image.step,
        data=data,
    )


def paced(frames: Iterable[Frame], rate: float | None) -> Iterator[tuple[Frame, float]]:
    """Give each frame with the steady time at which it is due: at `rate`, or else by the stamps."""
    due, gap, previous = 0.0, 1 / (rate or FOLDER_RATE), None
    for frame in frames:
        # Where time goes back, as at the end of a loop, the last gap serves again.
        if not rate and previous is not None and frame.stamp > previous:
            gap = min((frame.stamp - previous) / 1e9, _LONGEST_PAUSE)
        due, previous = max(due + gap, time.monotonic()), frame.stamp
        yield frame, due


class Player:
    """Publishes frames as they are stored: raw ones on the topic, compressed ones on TOPIC/compressed."""

    def __init__(
        self,
        node: Node,
        topic: str,
        sample: Image,
        *,
        camera: str = "camera",
        clock: bool = False,
        qos: QoSProfile | int = 5,
    ) -> None:
        self._node, self._camera = node, camera
        name = topic if isinstance(sample, RawImage) else f"{topic}/compressed"
        self.publisher = node.create_publisher(type(image_message(sample)), name, qos)
        self._clock = node.create_publisher(Clock, "/clock", 10) if clock else None

    def wait_for_subscriber(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not self.publisher.get_subscription_count() and time.monotonic() < deadline:
            time.sleep(0.05)

    def publish(self, frame: Frame) -> int:
        """Publish a frame, and give its stamp: the present, or its own when it drives simulated time."""
        message = image_message(frame.image)
        stamp = frame.stamp if self._clock else self._node.get_clock().now().nanoseconds
        message.header.stamp, message.header.frame_id = time_message(message_type, stamp), self._camera
        if self._clock:
            self._clock.publish(Clock(clock=message.header.stamp))
        self.publisher.publish(message)
        return stamp

    def play(self, frames: Iterable[Frame], rate: float | None) -> None:
        for frame, due in paced(frames, rate):
            time.sleep(max(0, due - time.monotonic()))
            self.publish(frame)


@contextmanager
def playing(recording: Recording, topic: str, *, clock: bool) -> Iterator[Player]:
    with ros([], camera=True):
        player = Player(Node("player"), topic, next(iter(recording)).image, camera=recording.camera, clock=clock)
        yield player
        player.publisher.wait_for_all_acked(Duration(seconds=1))
