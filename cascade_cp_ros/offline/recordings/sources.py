"""Opens whatever DATA names."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from cascade_cp_ros.errors import DataError, ImageError
from cascade_cp_ros.offline.recordings.bag_files import BAG_SUFFIXES, is_bag
from cascade_cp_ros.offline.recordings.consistency import check_consistent
from cascade_cp_ros.offline.recordings.folders import open_images
from cascade_cp_ros.offline.recordings.frames import Frame, ReadOptions, Recording
from cascade_cp_ros.offline.recordings.tum import open_tum
from cascade_cp_ros.offline.recordings.videos import VIDEO_SUFFIXES, open_video
from cascade_cp_ros.perception.images import BitDepth, decode
from cascade_cp_ros.perception.keyframes import KeyframeMap, is_map


def is_video(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in VIDEO_SUFFIXES


def open_recording(path: Path, options: ReadOptions | None = None) -> Recording:
    options = options or ReadOptions()
    if not path.exists():
        raise DataError(f"there is no {path}")
    if is_map(path) and not options.labelled:
        return _open_map(path)
    if is_video(path):
        return open_video(path, options)
    recording = _at_one_bit_depth(_open_frames(path, options))
    if options.labelled:
        check_consistent(recording, options.pose_delay)
    return recording


def _open_frames(path: Path, options: ReadOptions) -> Recording:
    if (path / "rgb.txt").exists():
        return open_tum(path, options)
    if is_bag(path):
        from cascade_cp_ros.offline.recordings.bags import open_bag  # Slow to import, and folders do without it.

        return open_bag(path, options)
    if not path.is_dir():
        raise DataError(
            f"{path} is not a bag ({', '.join(BAG_SUFFIXES)}), a video ({', '.join(VIDEO_SUFFIXES)}), "
            "a TUM folder or a folder of images"
        )
    return open_images(path, options)


def _at_one_bit_depth(recording: Recording) -> Recording:
    """Read all frames of a 16-bit camera alike. That takes a pass of its own, to find the brightest."""
    bit_depth = BitDepth()

    def shared() -> Iterator[Frame]:
        return (replace(frame, image=replace(frame.image, bit_depth=bit_depth)) for frame in recording.read())

    @cache
    def measure() -> None:
        for frame in shared():
            with suppress(ImageError):
                decode(frame.image, (8, 8))
                if bit_depth.bits in (0, 16):
                    return

    def read() -> Iterator[Frame]:
        measure()
        yield from shared()

    return replace(recording, read=read)


def _open_map(path: Path) -> Recording:
    keyframes = KeyframeMap.open(path)

    def read() -> Iterator[Frame]:
        for index, (stamp, pose) in enumerate(zip(keyframes.stamps, keyframes.poses, strict=True)):
            yield Frame(stamp, keyframes.image(index), pose)

    return Recording(str(path), len(keyframes), read, keyframes.world)
