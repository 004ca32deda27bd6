"""Sample drives through rendered rooms. They ship as pictures, so that building a model needs no renderer."""

import zipfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from cascade_cp_ros.arrays import Pixels, Size
from cascade_cp_ros.offline.recordings.frames import Frame, Recording
from cascade_cp_ros.perception.images import CompressedImage, decode
from cascade_cp_ros.settings import FOLDER_RATE

ARCHIVE = Path(__file__).with_name("samples.zip")


class Samples(NamedTuple):
    rounding: list[Recording]
    """Typical pictures, by which INT8 weights are rounded."""
    upstream: list[Recording]
    """Drives through other rooms, on which the upstream table is measured."""

    def rounding_pixels(self, size: Size) -> list[Pixels]:
        return [decode(frame.image, size) for drive in self.rounding for frame in drive]


def shipped_samples() -> Samples:
    """Read the archive, whose files are named PURPOSE/ROOM/FRAME.webp."""
    drives: dict[str, list[Frame]] = defaultdict(list)
    with zipfile.ZipFile(ARCHIVE) as archive:
        for name in archive.namelist():
            frames = drives[name.rpartition("/")[0]]
            frames.append(Frame(round(len(frames) * 1e9 / FOLDER_RATE), CompressedImage(archive.read(name))))
    recordings = [Recording(name, len(frames), frames.__iter__) for name, frames in drives.items()]
    return Samples(*([each for each in recordings if each.name.startswith(purpose)] for purpose in Samples._fields))
