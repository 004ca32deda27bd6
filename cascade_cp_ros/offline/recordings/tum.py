"""TUM RGB-D folders."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

from cascade_cp_ros.arrays import Pose
from cascade_cp_ros.errors import DataError, ImageError
from cascade_cp_ros.offline.recordings.depth_images import depth_readings, to_metres
from cascade_cp_ros.offline.recordings.folders import load
from cascade_cp_ros.offline.recordings.frames import GIVE_INTRINSICS, Depth, Frame, Intrinsics, ReadOptions, Recording
from cascade_cp_ros.perception.images import CompressedImage, decode
from cascade_cp_ros.perception.poses import MAX_SKEW, Trajectory
from cascade_cp_ros.stamps import seconds

TUM_DEPTH_SCALE = 5000
_SEPARATOR = re.compile(r"\s*[,;]\s*|\s+")

T = TypeVar("T")


def _rows(path: Path, columns: str, parse: Callable[[list[str]], T]) -> list[T]:
    """The last column takes the rest of the line, so file names may hold spaces."""
    try:
        lines = load(path).decode("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise DataError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    rows, count = [], len(columns.split())
    for number, text in enumerate(lines, 1):
        line = text.strip(" \t,;")
        if not line or line.startswith("#"):
            continue
        fields = [field.strip('"') for field in _SEPARATOR.split(line, maxsplit=count - 1)]
        try:
            if len(fields) != count:
                raise ValueError
            rows.append(parse(fields))
        except (ValueError, ArithmeticError) as error:
            raise DataError(f"{path}, line {number}: expected `{columns}` or a # comment, not {line[:80]!r}") from error
    if not rows:
        raise DataError(f"{path} lists nothing")
    return rows


def _nanoseconds(text: str) -> int:
    stamp = int(Decimal(text).scaleb(9))
    if abs(stamp) >= 2**31 * 10**9:
        raise ValueError
    return stamp


def _files(path: Path) -> list[tuple[int, Path]]:
    def parse(fields: list[str]) -> tuple[int, Path]:
        return _nanoseconds(fields[0]), path.parent / fields[1].replace("\\", "/")

    files = sorted(set(_rows(path, "seconds filename", parse)))
    for (stamp, first), (following, second) in pairwise(files):
        if stamp == following:
            raise DataError(
                f"{path} gives {first.name} and {second.name} the same stamp, {seconds(stamp)}; each needs its own, "
                "so look for decimals that a spreadsheet has dropped"
            )
    if missing := [file for _, file in files if not file.is_file()]:
        raise DataError(f"{path} lists {len(missing)} files that are not there, such as {missing[0]}")
    return files


def _intrinsics(folder: Path, first: Path, options: ReadOptions) -> Intrinsics:
    if options.intrinsics is not None:
        height, width, _ = decode(CompressedImage(load(first))).shape
        return Intrinsics.from_pixels(*options.intrinsics, width, height)
    if not (folder / "camera.txt").exists():
        raise DataError(f"{folder} has no camera.txt; {GIVE_INTRINSICS}")
    return _rows(
        folder / "camera.txt", "fx fy cx cy width height", lambda row: Intrinsics.from_pixels(*map(float, row))
    )[0]


def _depth_reader(folder: Path, intrinsics: Intrinsics, scale: float) -> Callable[[int], Depth | None]:
    files = _files(folder / "depth.txt")
    stamps = [stamp for stamp, _ in files]

    def depth_at(stamp: int) -> Depth | None:
        after = bisect_left(stamps, stamp)
        nearest, path = min(files[max(0, after - 1) : after + 1], key=lambda file: abs(file[0] - stamp))
        if abs(nearest - stamp) > MAX_SKEW:
            return None
        try:
            return Depth(to_metres(depth_readings(CompressedImage(load(path))), scale), intrinsics)
        except ImageError as error:
            raise ImageError(f"{path} is not a depth image: {error}") from error

    return depth_at


def _trajectory(path: Path) -> Trajectory:
    """Trackers repeat a stamp now and then, which does no harm."""
    rows = _rows(path, "seconds tx ty tz qx qy qz qw", lambda row: (_nanoseconds(row[0]), [*map(float, row[1:])]))
    distinct = {(stamp, *values) for stamp, values in rows}
    if len({stamp for stamp, _ in rows}) < 0.75 * len(distinct):
        raise DataError(
            f"many poses in {path} share their stamps; each needs its own, so look for decimals that a spreadsheet "
            "has dropped, or a clock that started again"
        )
    return Trajectory(rows)


def open_tum(folder: Path, options: ReadOptions) -> Recording:
    colour, truth = _files(folder / "rgb.txt"), folder / "groundtruth.txt"
    trajectory = _trajectory(truth) if options.labelled or (options.poses and truth.exists()) else None
    depth_at, scale = None, options.depth_scale or TUM_DEPTH_SCALE
    if options.labelled:
        depth_at = _depth_reader(folder, _intrinsics(folder, colour[0][1], options), scale)

    def pose_at(stamp: int) -> Pose | None:
        return trajectory.at(stamp + round(options.pose_delay * 1e9)) if trajectory else None

    def read() -> Iterator[Frame]:
        for stamp, path in colour:
            yield Frame(stamp, CompressedImage(load(path)), pose_at(stamp), depth_at(stamp) if depth_at else None)

    return Recording(str(folder), len(colour), read, depth_scale=scale, pose_at=pose_at)
