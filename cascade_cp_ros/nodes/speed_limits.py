"""The speed_limit topic, and other nodes' limits. Nav2 sends those only on change, so they are kept for a restart."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple
from functools import partial
from typing import Any

from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node

from cascade_cp_ros.decision.limits import Limit, merge
from cascade_cp_ros.errors import CascadeError, StorageError
from cascade_cp_ros.nodes.restart import RestartNote
from cascade_cp_ros.nodes.runtime import message_type

_OURS = "governor"
"""In a limit's header, which Nav2 does not read. Humble does not tell a subscriber who sent a message."""


def speed_limit_type() -> Any:
    try:
        return message_type("nav2_msgs/msg/SpeedLimit")
    except ImportError as error:
        raise CascadeError("speed limits need nav2_msgs: sudo apt install ros-$ROS_DISTRO-nav2-msgs") from error


class SpeedLimits:
    """A limit that another node sends straight to speed_limit would lift ours, so it is taken as one more source."""

    def __init__(self, node: Node, topics: str, on_change: Callable[[], None], warn: Callable[[str], None]) -> None:
        self._node, self._on_change, self._warn, self._type = node, on_change, warn, speed_limit_type()
        self.publisher = node.create_publisher(self._type, "speed_limit", 10)
        sources = {*topics.replace(",", " ").split(), "speed_limit"}
        for topic in sources:
            try:
                node.create_subscription(self._type, topic, partial(self._on_limit, topic), 10)
            except InvalidTopicNameException as error:
                raise CascadeError(f"limit_topics must be topics' names between spaces, not {topics!r}") from error
        self._note, self.others = RestartNote(node, "site_limit"), dict[str, Limit]()
        """The latest limit on each topic, unless it has been lifted."""
        with suppress(TypeError, AttributeError):
            self.others = {topic: Limit(*limit) for topic, limit in self._note.found.items() if topic in sources}

    def publish(self, percent: float, max_speed: float) -> None:
        limit = merge(percent, self.others.values(), max_speed)
        message = self._type(percentage=limit.percentage, speed_limit=limit.value)
        message.header.stamp, message.header.frame_id = self._node.get_clock().now().to_msg(), _OURS
        self.publisher.publish(message)

    def _on_limit(self, topic: str, message: Any) -> None:
        limit = Limit(message.speed_limit, message.percentage)
        if message.header.frame_id == _OURS:
            return
        before = dict(self.others)
        if not 0 <= limit.value < math.inf:
            self._warn(f"a speed limit of {limit.value} on {topic} is ignored; the last one stands")
        elif limit.value:
            self.others[topic] = limit
        else:
            self.others.pop(topic, None)
        if self.others != before or topic == "speed_limit":
            self._on_change()
        if self.others != before:
            self._remember()

    def _remember(self) -> None:
        try:
            self._note.write({topic: astuple(limit) for topic, limit in self.others.items()})
        except StorageError as error:
            self._warn(f"a restart would forget the other limits: {error}")
