"""A subscription that takes on the camera's message type and reliability, and explains silence."""

import time
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from cascade_cp_ros.nodes.runtime import message_type, steady_timer

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_QUIET = 1.0
"""Seconds without a frame that count as silence."""


class Camera:
    """Subscribes to the camera.

    Only the newest frame waits, so results never lag behind a slow model.
    """

    def __init__(self, node: Node, topic: str, on_frame: Callable[[Any, int], None], max_rate: float = 0.0) -> None:
        """`on_frame` also gets how many frames were dropped just before, where ROS can tell."""
        self._node, self._on_frame = node, on_frame
        self._period, self._due = 1 / max_rate if max_rate else 0.0, 0.0
        self._topic = node.resolve_topic_name(topic)
        self._source: tuple[str, str, bool] | None = None
        self._subscription: Subscription | None = None
        self._heard, self._sequence = -_QUIET, 0
        steady_timer(node, 0.5, self._follow)
        self._follow()

    @property
    def loss_hint(self) -> str:
        best_effort = self._source is not None and not self._source[2]
        hint = "; large best-effort frames get lost unless the camera runs with config/fastdds.xml"
        return hint if best_effort else ""

    def silence(self) -> str:
        """Say why no frames arrive, or give "" if they do."""
        if time.monotonic() - self._heard < _QUIET:
            return ""
        self._follow()
        if self._source is not None:
            return f"the camera on {self._source[0]} sends no frames{self.loss_hint}"
        if others := self._node.get_publishers_info_by_topic(self._topic):
            return f"{self._topic} carries {others[0].topic_type}, not images"
        cameras = [
            name
            for name, kinds in self._node.get_topic_names_and_types()
            if self._publishers(name) and set(kinds) & set(IMAGE_TYPES)
        ]
        return f"nothing publishes on {self._topic}; image topics: {', '.join(cameras) or 'none'}"

    def _publishers(self, topic: str) -> list[Any]:
        return [info for info in self._node.get_publishers_info_by_topic(topic) if info.topic_type in IMAGE_TYPES]

    def _follow(self) -> None:
        """A reliable reader hears no best-effort camera, and a best-effort one loses large frames."""
        if time.monotonic() - self._heard < 0.25:
            return
        source = None
        for topic in (f"{self._topic}/compressed", self._topic):
            if publishers := self._publishers(topic):
                reliable = all(info.qos_profile.reliability == ReliabilityPolicy.RELIABLE for info in publishers)
                source = topic, publishers[0].topic_type, reliable
        if source == self._source:
            return
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self._source, self._subscription, self._sequence = source, None, 0
        if source is not None:
            topic, kind, reliable = source
            qos = QoSProfile(
                depth=1, reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
            )
            # Humble gives callbacks no sequence numbers.
            callback = (
                self._receive if hasattr(Subscription, "CallbackType") else lambda message: self._receive(message, {})
            )
            self._subscription = self._node.create_subscription(message_type(kind), topic, callback, qos)

    def _receive(self, message: Any, info: dict[str, Any]) -> None:
        sequence = info.get("publication_sequence_number") or 0
        dropped = max(0, sequence - self._sequence - 1) if self._sequence else 0
        self._sequence = sequence
        if (now := time.monotonic()) >= self._due:
            # A frame that comes late is made up for by the next, so any camera's mean rate is the cap.
            self._due = max(self._due + self._period, now + self._period / 2)
            self._on_frame(message, dropped)
        self._heard = time.monotonic()
