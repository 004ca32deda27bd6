"""Which route the perception node has: it tells the other nodes, changes it on request, and keeps it for a restart."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from rclpy.node import Node

from cascade_cp_ros.errors import CascadeError, StorageError
from cascade_cp_ros.model.networks import Networks
from cascade_cp_ros.msg import Route
from cascade_cp_ros.nodes.launching import this_launch
from cascade_cp_ros.nodes.restart import RestartNote
from cascade_cp_ros.nodes.runtime import LATCHED, message_type
from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.perception.laps import track_with_laps
from cascade_cp_ros.perception.route_messages import route_message
from cascade_cp_ros.srv import LoadMap


class Routes:
    def __init__(self, node: Node, launched_with: str, use: Callable[[KeyframeMap], str]) -> None:
        """`use` makes the node take up a map, and gives anything that the caller should know."""
        self._node, self._use, self._note = node, use, RestartNote(node, "route")
        self._job = [launched_with, this_launch()]
        self.path = Path(launched_with).expanduser().absolute() if launched_with else None
        """The map's file: the one that was loaded last or, in a new launch, the `map` parameter."""
        with suppress(KeyError, TypeError):
            if self._note.found["job"] == self._job:
                self.path = Path(self._note.found["path"])
                node.get_logger().warning(f"Restarted with {self.path}, which load_map had loaded")
            else:
                self._note.remove()
        self._publisher, self._published = node.create_publisher(Route, "route", LATCHED), ""
        node.create_service(LoadMap, "~/load_map", self._on_load)

    def publish(self, networks: Networks, keyframes: KeyframeMap) -> None:
        if keyframes.fingerprint != self._published:
            self._published = keyframes.fingerprint
            track = track_with_laps(networks, keyframes)
            self._publisher.publish(route_message(message_type, track, str(self.path or ""), keyframes.world))

    def _on_load(self, request: Any, response: Any) -> Any:
        before = self.path
        try:
            if not request.path:
                raise CascadeError("give a path")
            self.path = Path(request.path).expanduser().absolute()
            keyframes = KeyframeMap.open(self.path)
            caveats = [self._use(keyframes)]
        except (CascadeError, OSError, RuntimeError) as error:  # The last is for ~ with an unknown user.
            self.path, response.success, response.message = before, False, str(error)
            return response
        try:
            self._note.write({"job": self._job, "path": str(self.path)})
        except StorageError as error:
            caveats.append(f"a restart would forget it: {error}")
        response.success = True
        response.message = "; ".join([f"Loaded {len(keyframes)} keyframes from {self.path}", *filter(None, caveats)])
        self._node.get_logger().info(response.message)
        return response
