"""Notices when a model folder's tables are measured again."""

from pathlib import Path

from cascade_cp_ros.model.folder import MANIFEST, Model
from cascade_cp_ros.settings import DEVICES


class TableWatch:
    """It reads no file, so it can be asked on every frame. Make it before the tables are read."""

    def __init__(self, folder: Path) -> None:
        model = Model(folder, {})
        self._paths = [folder / MANIFEST, model.downstream_path, *map(model.upstream_path, DEVICES)]
        self._versions = [_version(path) for path in self._paths]

    def changed(self) -> bool:
        """Say whether a table or the manifest has been written or removed since the last call."""
        previous, self._versions = self._versions, [_version(path) for path in self._paths]
        return self._versions != previous


def _version(path: Path) -> tuple[int, int, int] | None:
    try:
        stat = path.stat()
    except OSError:
        return None
    return stat.st_ino, stat.st_size, stat.st_ctime_ns
