"""Opens whatever DATA names."""

from collections.abc import Iterator
from pathlib import Path

from cascade_cp_ros.errors import DataError
from cascade_cp_ros.offline.recordings.folders import open_images, open_tum
from cascade_cp_ros.offline.recordings.frames import Frame, ReadOptions, Recording
from cascade_cp_ros.perception.keyframes import KeyframeMap, is_map

BAG_SUFFIXES = (".mcap", ".db3", ".bag")


def is_bag(path: Path) -> bool:
    return (path / "metadata.yaml").exists() or (path.is_file() and path.suffix in BAG_SUFFIXES)


def open_recording(path: Path, options: ReadOptions | None = None) -> Recording:
    options = options or ReadOptions()
    if not path.exists():
        raise DataError(f"there is no {path}")
    if is_map(path) and not options.labelled:
        return _open_map(path)
    if is_bag(path):
        from cascade_cp_ros.offline.recordings.bags import open_bag  # Slow to import, and folders do without it.

        return open_bag(path, options)
    if not path.is_dir():
        raise DataError(f"{path} is not a bag ({', '.join(BAG_SUFFIXES)}), a TUM folder or a folder of images")
    if parts := sorted(file.name for file in path.iterdir() if file.suffix in BAG_SUFFIXES):
        raise DataError(
            f"{path} has no metadata.yaml; name a file in it, such as {parts[0]}, or run `ros2 bag reindex`"
        )
    return open_tum(path, options) if (path / "rgb.txt").exists() else open_images(path, options)


def _open_map(path: Path) -> Recording:
    keyframes = KeyframeMap.open(path)

    def read() -> Iterator[Frame]:
        for index, (stamp, pose) in enumerate(zip(keyframes.stamps, keyframes.poses, strict=True)):
            yield Frame(stamp, keyframes.image(index), pose)

    return Recording(str(path), len(keyframes), read, keyframes.world)
