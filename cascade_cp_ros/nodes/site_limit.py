"""The site's own speed limit. Nav2 sends it only on change, so it is kept for a governor that restarts."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple
from typing import Any

from rclpy.node import Node

from cascade_cp_ros.decision.governor import Limit
from cascade_cp_ros.errors import CascadeError, StorageError
from cascade_cp_ros.nodes.restart import RestartNote
from cascade_cp_ros.nodes.runtime import message_type


def speed_limit_type() -> Any:
    try:
        return message_type("nav2_msgs/msg/SpeedLimit")
    except ImportError as error:
        raise CascadeError("speed limits need nav2_msgs: sudo apt install ros-$ROS_DISTRO-nav2-msgs") from error


class SiteLimit:
    def __init__(self, node: Node, kind: Any, on_change: Callable[[], None], warn: Callable[[str], None]) -> None:
        self._on_change, self._warn = on_change, warn
        node.create_subscription(kind, "site_speed_limit", self._on_message, 10)
        self._note, self.limit = RestartNote(node, "site_limit"), Limit(0.0)
        with suppress(TypeError):
            self.limit = Limit(*self._note.found)

    def _on_message(self, message: Any) -> None:
        if not 0 <= message.speed_limit < math.inf:
            self._warn(f"a site speed limit of {message.speed_limit} is ignored; the last one stands")
            return
        previous, self.limit = self.limit, Limit(message.speed_limit, message.percentage)
        if self.limit != previous:
            self._on_change()
            try:
                self._note.write(astuple(self.limit))
            except StorageError as error:
                self._warn(f"a restart would forget the site's limit: {error}")
