"""Renders the sample drives that models are rounded and measured on.

`python -m cascade_cp_ros.simulation.samples` writes the copy that the package ships, for machines with no renderer.
"""

import zipfile
from pathlib import Path

import cv2

from cascade_cp_ros.offline.recordings.frames import Recording
from cascade_cp_ros.offline.samples import ARCHIVE, Samples
from cascade_cp_ros.perception.images import decode
from cascade_cp_ros.simulation.rooms import render_room

UPSTREAM_ROOMS = 24
_PACES = (0.08, 0.16, 0.24)
_QUALITY = 85


def render_samples(upstream_rooms: int = UPSTREAM_ROOMS) -> Samples:
    return Samples(
        [render_room("rounding", seed, frames=3, pace=0.6) for seed in range(12)],
        [render_room("upstream", seed, frames=30, pace=_PACES[seed % len(_PACES)]) for seed in range(upstream_rooms)],
    )


def _write_drive(archive: zipfile.ZipFile, folder: str, drive: Recording) -> None:
    for index, frame in enumerate(drive):
        picture = cv2.imencode(".webp", decode(frame.image)[..., ::-1], [cv2.IMWRITE_WEBP_QUALITY, _QUALITY])[1]
        archive.writestr(zipfile.ZipInfo(f"{folder}/{index:02}.webp"), picture.tobytes())


def write_archive(path: Path) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for purpose, drives in render_samples()._asdict().items():
            for room, drive in enumerate(drives):
                _write_drive(archive, f"{purpose}/{room:02}", drive)


if __name__ == "__main__":
    write_archive(ARCHIVE)
