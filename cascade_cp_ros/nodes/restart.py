"""What a node leaves in ROS_HOME for its own restart."""

import hashlib
import json
import os
import time
from contextlib import suppress
from typing import Any

from rclpy.node import Node

from cascade_cp_ros.files import atomic
from cascade_cp_ros.nodes.runtime import ros_home, steady_timer

KEPT_FOR = 30.0
"""Seconds. After a longer stop, the robot may be somewhere else, on another job."""


class RestartNote:
    """JSON for the next node of this name in this domain. The file's time shows when its writer last lived."""

    def __init__(self, node: Node, subject: str) -> None:
        owner = f"{os.environ.get('ROS_DOMAIN_ID')} {node.get_fully_qualified_name()}"
        self._path = ros_home() / f"cascade_cp_{subject}_{hashlib.sha256(owner.encode()).hexdigest()[:12]}.json"
        self.found: Any = None
        """What the last node left, if it lived until moments ago."""
        with suppress(OSError, ValueError):
            # A robot with no battery for its clock may wake in the past.
            if abs(time.time() - self._path.stat().st_mtime) < KEPT_FOR:
                self.found = json.loads(self._path.read_bytes())
        if self.found is None:
            self.remove()
        steady_timer(node, 2.0, self._refresh)

    def write(self, content: Any) -> None:
        """Replace the note, or raise StorageError."""
        with atomic(self._path) as draft:
            draft.write_text(json.dumps(content))

    def remove(self) -> None:
        with suppress(OSError):
            self._path.unlink()

    def _refresh(self) -> None:
        with suppress(OSError):
            os.utime(self._path)
