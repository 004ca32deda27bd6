"""The pictures that commands write. Each carries a mark, by which a later run knows that it may replace it."""

from functools import partial
from pathlib import Path

import PIL.Image

from cascade_cp_ros.outputs import FileKind


def _is_marked(mark: str, path: Path) -> bool:
    try:
        with PIL.Image.open(path, formats=["PNG", "GIF"]) as picture:
            return picture.info.get("Software") == mark or picture.info.get("comment") == mark.encode()
    except (OSError, PIL.Image.DecompressionBombError):
        return False


DEMO_MARK, MAP_MARK = "cascade-cp demo", "cascade-cp map"
DEMO_PICTURE = FileKind("a plot or an animation", partial(_is_marked, DEMO_MARK))
MAP_PICTURE = FileKind("a map's picture", partial(_is_marked, MAP_MARK))
