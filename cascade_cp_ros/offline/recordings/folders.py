"""Folders of images, and TUM RGB-D folders."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
from natsort import natsorted, ns

from cascade_cp_ros.errors import DataError, ImageError
from cascade_cp_ros.offline.recordings.frames import Depth, Frame, Intrinsics, ReadOptions, Recording
from cascade_cp_ros.perception.images import CompressedImage, decode
from cascade_cp_ros.perception.poses import MAX_SKEW, Trajectory

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".ppm", ".pgm", ".tif", ".tiff", ".webp"}
TUM_UNITS_A_METRE = 5000
_SEPARATOR = re.compile(r"\s*[,;]\s*|\s+")

T = TypeVar("T")


def _load(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from error


def open_images(folder: Path, options: ReadOptions) -> Recording:
    """Open a folder of images. Where most are numbered, those without a digit in their name are left out."""
    found = [path for path in folder.iterdir() if path.suffix.lower() in IMAGE_SUFFIXES and path.name[0] != "."]
    numbered = [path for path in found if re.search(r"\d", path.stem)]
    paths = natsorted(
        numbered if len(numbered) > len(found) / 2 else found, key=lambda path: path.name, alg=ns.IGNORECASE
    )
    if not paths:
        raise DataError(f"{folder} holds no images, no rgb.txt and no bag")
    if options.labelled:
        raise DataError(f"{folder} holds only images; true overlaps need depth and poses, in a TUM folder or a bag")

    def read() -> Iterator[Frame]:
        for index, path in enumerate(paths):
            yield Frame(round(index * 1e9 / options.rate), CompressedImage(_load(path)))

    return Recording(str(folder), len(paths), read)


def _rows(path: Path, columns: str, parse: Callable[[list[str]], T]) -> list[T]:
    """The last column takes the rest of the line, so file names may hold spaces."""
    try:
        lines = _load(path).decode("utf-8-sig").splitlines()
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


def _nanoseconds(seconds: str) -> int:
    stamp = int(Decimal(seconds).scaleb(9))
    if not 0 <= stamp < 2**31 * 10**9:
        raise ValueError
    return stamp


def _files(path: Path) -> list[tuple[int, Path]]:
    def parse(fields: list[str]) -> tuple[int, Path]:
        return _nanoseconds(fields[0]), path.parent / fields[1].replace("\\", "/")

    files = _rows(path, "seconds filename", parse)
    if missing := [file for _, file in files if not file.is_file()]:
        raise DataError(f"{path} lists {len(missing)} files that are not there, such as {missing[0]}")
    return files


def _intrinsics(folder: Path, first: Path, options: ReadOptions) -> Intrinsics:
    if options.intrinsics is not None:
        height, width, _ = decode(CompressedImage(_load(first))).shape
        return Intrinsics.from_pixels(*options.intrinsics, width, height)
    if not (folder / "camera.txt").exists():
        raise DataError(f"{folder} has no camera.txt; give --intrinsics FX FY CX CY, in the colour image's pixels")
    return _rows(
        folder / "camera.txt", "fx fy cx cy width height", lambda row: Intrinsics.from_pixels(*map(float, row))
    )[0]


def _depth_reader(folder: Path, intrinsics: Intrinsics) -> Callable[[int], Depth | None]:
    files = sorted(_files(folder / "depth.txt"))
    stamps = [stamp for stamp, _ in files]

    def depth_at(stamp: int) -> Depth | None:
        after = bisect_left(stamps, stamp)
        nearest, path = min(files[max(0, after - 1) : after + 1], key=lambda file: abs(file[0] - stamp))
        if abs(nearest - stamp) > MAX_SKEW:
            return None
        units = cv2.imdecode(np.frombuffer(_load(path) or b"\0", np.uint8), cv2.IMREAD_UNCHANGED)
        if units is None or units.dtype != np.uint16 or units.ndim != 2:
            raise ImageError(f"{path} is not a 16-bit depth image")
        return Depth(units / np.float32(TUM_UNITS_A_METRE), intrinsics)

    return depth_at


def open_tum(folder: Path, options: ReadOptions) -> Recording:
    colour, truth = _files(folder / "rgb.txt"), folder / "groundtruth.txt"
    trajectory = None
    if options.labelled or (options.poses and truth.exists()):
        columns = "seconds tx ty tz qx qy qz qw"
        trajectory = Trajectory(_rows(truth, columns, lambda row: (_nanoseconds(row[0]), [*map(float, row[1:])])))
    depth_at = _depth_reader(folder, _intrinsics(folder, colour[0][1], options)) if options.labelled else None

    def read() -> Iterator[Frame]:
        for stamp, path in colour:
            pose = trajectory.at(stamp) if trajectory else None
            yield Frame(stamp, CompressedImage(_load(path)), pose, depth_at(stamp) if depth_at else None)

    return Recording(str(folder), len(colour), read)
