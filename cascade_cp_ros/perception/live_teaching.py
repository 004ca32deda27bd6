"""Teaches from the live camera, and keeps every keyframe on the disk until the user has saved it."""

import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cascade_cp_ros.arrays import Pixels, Pose
from cascade_cp_ros.errors import CascadeError, StorageError
from cascade_cp_ros.files import unused_path
from cascade_cp_ros.model.folder import Deployment
from cascade_cp_ros.model.networks import Encoded
from cascade_cp_ros.perception.images import Image
from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.perception.teaching import Teacher

LOW_SPACE = 200_000_000
"""Bytes: about 2,500 keyframes of the default model."""
_PREFIX = "cascade_cp_unsaved_"


@dataclass(frozen=True)
class Checkpoint:
    """What a restarted node needs, to go on where one that crashed left off."""

    map: str
    """The file with the most of what has been taught."""
    unsaved: bool
    """Whether that is the node's own file, and not one that the user saved."""
    saved: int
    teaching: bool


class LiveTeaching:
    """Adds to a map. While it does, a file in `folder` is a whole map after every keyframe."""

    def __init__(self, deployment: Deployment, keyframes: KeyframeMap, overlap: float, folder: Path) -> None:
        self._teacher, self._keyframes, self._folder = Teacher(deployment, keyframes, overlap), keyframes, folder
        self.on = False
        self.failure = ""
        """Why new keyframes are only in memory, if they are."""
        self._unsaved: Path | None = None
        self._saved_to: Path | None = None
        self._saved = len(keyframes)

    @property
    def checkpoint(self) -> Checkpoint | None:
        """None while there is nothing that a restart would lose."""
        path = self._unsaved or self._saved_to
        return Checkpoint(str(path), self._unsaved is not None, self._saved, self.on) if path else None

    @property
    def warning(self) -> str:
        """Says that the disk will soon be full, or is empty."""
        with suppress(OSError):
            if self.on and shutil.disk_usage(self._folder).free < LOW_SPACE:
                return f"ROS_HOME ({self._folder}) is nearly full, with under {LOW_SPACE // 10**6} MB left; make room"
        return ""

    def leftovers(self) -> list[Path]:
        """List the maps that other nodes have left unsaved."""
        return sorted(set(self._folder.glob(f"{_PREFIX}*.map")) - {self._unsaved})

    def resume(self, checkpoint: Checkpoint) -> None:
        """Take over from a node that crashed. The keyframes must be those of the checkpoint's map."""
        if checkpoint.unsaved:
            self._unsaved, self._saved = Path(checkpoint.map), checkpoint.saved
        else:
            self._saved_to = Path(checkpoint.map)
        if checkpoint.teaching:
            self.start()

    def start(self) -> None:
        """Start teaching. After a failure, try the disk again."""
        if not self.on or self.failure:
            self._begin_file()
        self.on = True

    def offer(self, stamp: int, image: Image, pixels: Pixels, pose: Pose | None, encoded: Encoded) -> None:
        """Keep the frame if it shows something new. Raises ImageError for one that is not usable."""
        self._store(lambda: self._teacher.offer(stamp, image, pixels, pose, encoded))

    def stop(self) -> Path | None:
        """Stop teaching, and give the file of any keyframes that are not saved."""
        self._store(self._teacher.finish)
        self.on = False
        if len(self._keyframes) == self._saved:
            self._remove_file()
            self.failure = ""
        elif self.failure:
            self._begin_file()
        return self._unsaved

    def save(self, path: Path, *, overwrite: bool) -> None:
        if not len(self._keyframes):
            raise CascadeError("the map has no keyframes; call start_teaching first")
        if self._unsaved and path.resolve() == self._unsaved.resolve():
            raise CascadeError(f"{path} is the node's own copy, which it removes after a save; give another path")
        self._keyframes.save(path, overwrite=overwrite)
        self._saved_to, self._saved = path, len(self._keyframes)
        if not self.on:
            self.stop()
        elif self.failure:
            self._remove_file()  # It has fallen behind the file that was just saved.

    def _store(self, step: Callable[[], object]) -> None:
        try:
            step()
        except StorageError as error:
            self._go_on_in_memory(error)
            step()

    def _begin_file(self) -> None:
        path = unused_path(self._folder / time.strftime(f"{_PREFIX}%Y%m%d_%H%M%S_{os.getpid()}.map"))
        try:
            self._keyframes.keep_in(path)
        except StorageError as error:
            self._go_on_in_memory(error)
        else:
            self._remove_file()
            self._unsaved, self.failure = path, ""

    def _go_on_in_memory(self, error: StorageError) -> None:
        """The drive can then still be saved elsewhere."""
        self._keyframes.keep_in_memory()
        self.failure = (
            f"ROS_HOME ({self._folder}) is full or cannot be written ({error.__cause__}), so a crash would lose new "
            "keyframes; call save_map with a path on another disk, or make room and call start_teaching again"
        )

    def _remove_file(self) -> None:
        if self._unsaved is not None:
            with suppress(OSError):
                self._unsaved.unlink()
        self._unsaved = None
