"""Finds a bag's files, and hands them to `rosbags` in a form that it reads whole. The bag itself is never changed."""

import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

import yaml
from natsort import natsorted

from cascade_cp_ros.errors import DataError

METADATA = "metadata.yaml"
BAG_SUFFIXES = (".mcap", ".db3", ".bag")


def is_bag(path: Path) -> bool:
    """A folder of images may have a metadata.yaml of its own."""
    if not path.is_dir():
        return path.is_file() and path.suffix.lower() in (*BAG_SUFFIXES, ".zstd")
    described = (path / METADATA).is_file() and b"rosbag2_bagfile_information" in (path / METADATA).read_bytes()
    return described or any(is_bag(file) for file in path.iterdir() if file.name[0] != "." and not file.is_dir())


def parts_of(bag: Path, staging: Path) -> dict[Path, Path]:
    """Give what to read, in order: each part's own path, and its readable one, which may lie in `staging`.

    A recorder that dies leaves its metadata wrong or missing. So that is asked only for the files and their packing.
    """
    if bag.is_file():
        if bag.suffix == ".zstd":
            raise DataError(f"{bag} is a compressed part of a bag; name its folder")
        return {bag: _readable(bag, staging / "0")}
    about = _metadata(bag)
    names = [Path(name).name for name in about.get("relative_file_paths") or []] or _numbered_parts(bag)
    if missing := [name for name in names if not (bag / name).is_file()]:
        raise DataError(
            f"{bag} lacks {missing[0]}, which its {METADATA} lists; put it back or, to read the files that are "
            f"there, remove {METADATA}"
        )
    if str(about.get("compression_mode") or "none").lower() == "none":
        return {bag / name: _readable(bag / name, staging / str(index)) for index, name in enumerate(names)}
    links = [
        staging / f"{index}{''.join(re.findall(r'[.](?:mcap|db3|zstd)', name))}" for index, name in enumerate(names)
    ]
    for link, name in zip(links, names, strict=True):
        link.symlink_to((bag / name).absolute())
    storage = "mcap" if ".mcap" in links[0].suffixes else "sqlite3"
    about |= {"relative_file_paths": [link.name for link in links], "storage_identifier": storage}
    (staging / METADATA).write_text(yaml.safe_dump({"rosbag2_bagfile_information": about}))
    return {bag: staging}


def _metadata(bag: Path) -> dict[str, Any]:
    try:
        return dict(yaml.safe_load((bag / METADATA).read_bytes())["rosbag2_bagfile_information"])
    except (FileNotFoundError, yaml.YAMLError, KeyError, TypeError, ValueError):
        return {}


def _numbered_parts(bag: Path) -> list[str]:
    names = natsorted(file.name for file in bag.iterdir() if file.name[0] != "." and file.is_file() and is_bag(file))
    if not names or any(name.endswith(".zstd") for name in names):
        raise DataError(f"{bag} has no usable {METADATA}, and no plain .mcap or .db3 file; unpack any with `unzstd`")
    if len({re.sub(r"_\d+(?=\.\w+$)", "", name) for name in names}) > 1 or (names[1:2] and names[0].endswith(".bag")):
        raise DataError(f"{bag} holds several bags; name one, such as {bag / names[0]}")
    return names


def _readable(file: Path, stem: Path) -> Path:
    """`rosbags` puts a database's path into a URI as it is, and does not look into a write-ahead log."""
    staged, log = stem.with_suffix(file.suffix.lower()), Path(f"{file}-wal")
    if log.is_file() and log.stat().st_size:
        shutil.copyfile(file, staged)
        shutil.copyfile(log, f"{staged}-wal")
        with closing(sqlite3.connect(staged)) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    elif file.suffix != staged.suffix or re.search(r"[?#%]", str(file)) or not str(file).isprintable():
        staged.symlink_to(file.absolute())
    else:
        return file
    return staged
