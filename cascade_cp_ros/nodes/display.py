"""The perception node's output for RViz. Nothing is drawn, or even listened to, while nobody watches."""

import time
from collections import deque
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import Image
from visualization_msgs.msg import MarkerArray

from cascade_cp_ros.errors import CascadeError
from cascade_cp_ros.msg import OverlapIntervalArray
from cascade_cp_ros.nodes.player import image_message
from cascade_cp_ros.nodes.runtime import message_type, steady_timer
from cascade_cp_ros.perception.display import PERIOD, Display
from cascade_cp_ros.perception.images import RawImage
from cascade_cp_ros.perception.pipeline import Pipeline
from cascade_cp_ros.stamps import nanoseconds


class DisplayTopics:
    def __init__(self, node: Node, pipeline: Pipeline, frame: str) -> None:
        self._node, self._pipeline, self._frame = node, pipeline, frame
        self._markers = node.create_publisher(MarkerArray, "overlap_markers", 1)
        self._image = node.create_publisher(Image, "overlap_image", 1)
        self._subscription: Any = None
        self._frames: deque[tuple[int, Any]] = deque(maxlen=4)
        self._drawn = 0.0
        self.follow_map()
        steady_timer(node, 1.0, self._follow_watchers)

    def follow_map(self) -> None:
        self._display = Display(message_type, self._pipeline, self._frame)

    def offer(self, stamp: int) -> None:
        if self._subscription is not None and self._pipeline.latest is not None:
            self._frames.append((stamp, (self._pipeline.latest[0], self._pipeline.shared)))

    def _follow_watchers(self) -> None:
        watched = self._markers.get_subscription_count() or self._image.get_subscription_count()
        if watched and self._subscription is None:
            self._subscription = self._node.create_subscription(
                OverlapIntervalArray, "overlap_intervals", self._draw, 1
            )
        elif not watched and self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None

    def _draw(self, message: Any) -> None:
        self._display.remember(message)
        if time.monotonic() - self._drawn < PERIOD:
            return
        self._drawn = time.monotonic()
        if self._markers.get_subscription_count():
            self._markers.publish(self._display.markers(message))
        if self._image.get_subscription_count():
            try:
                seen = dict(self._frames).get(nanoseconds(message.header.stamp), (None, None))
                picture = self._display.picture(message, *seen)
            except CascadeError as error:
                self._node.get_logger().error(str(error), throttle_duration_sec=5)
                return
            image = image_message(RawImage.from_pixels(picture))
            image.header = message.header
            self._image.publish(image)
