"""Keeps keyframes that are taught live on the disk, until the user has saved them."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from cascade_cp_ros.errors import StorageError
from cascade_cp_ros.files import unused_path
from cascade_cp_ros.perception.keyframes import KeyframeMap

LOW_SPACE = 200_000_000
"""Bytes: about 2,500 keyframes of the default model."""


class UnsavedMap:
    """A file in `folder` that is a whole map after every keyframe, so that a crash loses none."""

    def __init__(self, keyframes: KeyframeMap, folder: Path) -> None:
        self._keyframes, self._folder = keyframes, folder
        self.path: Path | None = None
        self.saved = len(keyframes)
        """How many of the keyframes are in a file of the user's."""
        self.failure = ""
        """Why new keyframes are only in memory, if they are."""

    @property
    def needed(self) -> bool:
        return len(self._keyframes) > self.saved

    def start(self) -> None:
        """Begin a new file, in place of any older one. If that fails, the keyframes stay in memory."""
        path = unused_path(self._folder / time.strftime(f"cascade_cp_unsaved_%Y%m%d_%H%M%S_{os.getpid()}.map"))
        try:
            self._keyframes.keep_in(path)
        except StorageError as error:
            self.fail(error)
        else:
            self.discard()
            self.path = path

    def fail(self, error: StorageError) -> None:
        """Go on in memory, so that the drive can still be saved elsewhere."""
        self._keyframes.keep_in_memory()
        self.failure = (
            f"ROS_HOME ({self._folder}) is full or cannot be written ({error.__cause__}), so a crash would lose new "
            "keyframes; call save_map with a path on another disk, or make room and call start_teaching again"
        )

    def discard(self) -> None:
        if self.path is not None:
            with suppress(OSError):
                self.path.unlink()
        self.path, self.failure = None, ""

    def space_warning(self) -> str:
        """Say that the disk will soon be full, or give ""."""
        with suppress(OSError):
            if shutil.disk_usage(self._folder).free < LOW_SPACE:
                return f"ROS_HOME ({self._folder}) is nearly full, with under {LOW_SPACE // 10**6} MB left; make room"
        return ""
