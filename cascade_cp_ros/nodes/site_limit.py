"""The site's own speed limit. Nav2 sends it only on change, so it is kept for a governor that restarts."""

import hashlib
import json
import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple
from typing import Any

from rclpy.node import Node

from cascade_cp_ros.decision.governor import Limit
from cascade_cp_ros.errors import StorageError
from cascade_cp_ros.files import atomic
from cascade_cp_ros.nodes.runtime import ros_home, steady_timer

KEPT_FOR = 30.0
"""Seconds. After a longer stop, the robot may have left the zone."""


class SiteLimit:
    def __init__(self, node: Node, kind: Any, on_change: Callable[[], None], warn: Callable[[str], None]) -> None:
        self._on_change, self._warn = on_change, warn
        topic = node.create_subscription(kind, "site_speed_limit", self._on_message, 10).topic_name
        name = hashlib.sha256(f"{os.environ.get('ROS_DOMAIN_ID')} {topic}".encode()).hexdigest()[:12]
        self._path = ros_home() / f"cascade_cp_site_limit_{name}.json"
        self.limit = Limit(0.0)
        with suppress(OSError, ValueError, TypeError):
            if time.time() - self._path.stat().st_mtime < KEPT_FOR:
                self.limit = Limit(*json.loads(self._path.read_text()))
        steady_timer(node, 2.0, self._refresh)

    def _on_message(self, message: Any) -> None:
        if not 0 <= message.speed_limit < math.inf:
            self._warn(f"a site speed limit of {message.speed_limit} is ignored; the last one stands")
            return
        previous, self.limit = self.limit, Limit(message.speed_limit, message.percentage)
        if self.limit != previous:
            self._on_change()
            try:
                with atomic(self._path) as draft:
                    draft.write_text(json.dumps(astuple(self.limit)))
            except StorageError as error:
                self._warn(f"a restart would forget the site's limit: {error}")

    def _refresh(self) -> None:
        if self.limit.value:
            with suppress(OSError):
                os.utime(self._path)
