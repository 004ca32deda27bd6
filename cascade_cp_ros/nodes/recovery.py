"""Hands what was being taught from a perception node that crashed to its restart."""

from dataclasses import asdict
from pathlib import Path

from rclpy.node import Node

from cascade_cp_ros.errors import StorageError
from cascade_cp_ros.nodes.restart import RestartNote
from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.perception.live_teaching import Checkpoint


class CrashRecovery:
    """Holds what the last node left, if it died moments ago and had the same `map` parameter."""

    def __init__(self, node: Node, launched_with: str) -> None:
        self._node, self._note, self._launched_with = node, RestartNote(node, "teaching"), launched_with
        self.checkpoint: Checkpoint | None = None
        self.keyframes: KeyframeMap | None = None
        try:
            if self._note.found and self._note.found["launched_with"] == launched_with:
                checkpoint = Checkpoint(**self._note.found["checkpoint"])
                self.checkpoint, self.keyframes = checkpoint, KeyframeMap.open(Path(checkpoint.map))
        except (KeyError, TypeError, StorageError) as error:
            node.get_logger().error(f"Cannot go on with the map that was being taught: {error}")

    def prepare(self, checkpoint: Checkpoint | None) -> None:
        """Leave this for a restart or, given None, nothing."""
        if checkpoint is None:
            self._note.remove()
            return
        try:
            self._note.write({"launched_with": self._launched_with, "checkpoint": asdict(checkpoint)})
        except StorageError as error:
            self._node.get_logger().warning(f"A restart would not take up {checkpoint.map} by itself: {error}")
