"""Folders of images."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

from natsort import natsorted, ns

from cascade_cp_ros.errors import DataError, ImageError
from cascade_cp_ros.offline.recordings.frames import Frame, ReadOptions, Recording
from cascade_cp_ros.perception.images import CompressedImage, header_of

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".ppm", ".pgm", ".tif", ".tiff", ".webp"}
_NUMBER, _FRACTION = re.compile(r"\d+"), re.compile(r"(\d+)\.(\d+)(?=\D*$)")


def load(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from error


def open_images(folder: Path, options: ReadOptions) -> Recording:
    """Open a folder of images. Where most are numbered, those without a digit in their name are left out."""
    found = [path for path in folder.iterdir() if path.suffix.lower() in IMAGE_SUFFIXES and path.name[0] != "."]
    if not found:
        raise DataError(f"{folder} holds no images ({', '.join(sorted(IMAGE_SUFFIXES))}), no rgb.txt and no bag")
    if options.labelled:
        raise DataError(f"{folder} holds only images; true overlaps need depth and poses, in a TUM folder or a bag")
    numbered = [path for path in found if _NUMBER.search(path.stem)]
    paths = _one_camera(folder, _in_order(numbered if len(numbered) > len(found) / 2 else found))

    def read() -> Iterator[Frame]:
        for index, path in enumerate(paths):
            yield Frame(round(index * 1e9 / options.rate), CompressedImage(load(path)))

    return Recording(str(folder), len(paths), read)


def _in_order(paths: list[Path]) -> list[Path]:
    numbers = [found.groups() for path in paths if (found := _FRACTION.search(path.stem))]
    decimals = _are_decimals(numbers)

    def name(path: Path) -> str:
        return _FRACTION.sub(lambda m: f"{m[1]}.{m[2]:0<24}", path.stem) + path.suffix if decimals else path.name

    return natsorted(paths, key=name, alg=ns.IGNORECASE)


def _are_decimals(numbers: list[tuple[str, ...]]) -> bool:
    """Say whether 7.5 comes after 7.25, as in seconds, or before it, as in unpadded nanoseconds or a count."""
    fractions = [fraction for _, fraction in numbers if len(fraction) > 1]
    if any(fraction.startswith("0") for fraction in fractions):
        return True
    if not fractions or max(map(len, fractions)) == 9 or any(fraction.endswith("0") for fraction in fractions):
        return False
    wholes = {int(whole) for whole, _ in numbers}
    return len(wholes) > 1 or min(wholes) > 10**9


def _one_camera(folder: Path, paths: list[Path]) -> list[Path]:
    """Leave out depth images, and refuse series that alternate. A series' names differ only in their numbers."""
    series: dict[str, list[Path]] = defaultdict(list)
    for path in paths:
        series[_NUMBER.sub("#", path.name)].append(path)
    named = {name: files for name, files in series.items() if "depth" not in name.lower()} or series
    pictures = {name: files for name, files in named.items() if not _is_wide_grey(files[0])}
    if not pictures and "depth" in f"{folder.resolve().name} {next(iter(named))}".lower():
        raise DataError(f"{folder} holds only depth images; name the folder of the colour ones")
    kept = {name: files for name, files in (pictures or named).items() if len(files) > 1}
    places = {path: index for index, path in enumerate(paths)}
    for (one, first), (other, second) in combinations(kept.items(), 2):
        if places[second[0]] < places[first[-1]] and len(_numbers(first) & _numbers(second)) > len(first) / 2:
            raise DataError(f"{folder} holds {one} and {other} for the same moments; put one in a folder of its own")
    return sorted((path for files in (pictures or named).values() for path in files), key=places.__getitem__)


def _numbers(paths: list[Path]) -> set[tuple[str, ...]]:
    return {tuple(_NUMBER.findall(path.name)) for path in paths}


def _is_wide_grey(path: Path) -> bool:
    """Beside ordinary pictures, a file with one channel of over 8 bits is depth. Alone, it may be a camera's."""
    try:
        return header_of(load(path)).mode.startswith(("I", "F"))
    except ImageError:
        return False
