"""Optional photographs, furniture and worlds that make rendered rooms more like real ones."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cascade_cp_ros.arrays import Pixels
from cascade_cp_ros.errors import DataError
from cascade_cp_ros.perception.images import CompressedImage, decode


@dataclass(frozen=True)
class Piece:
    """A textured mesh standing on z = 0, centred on the origin."""

    triangles: NDArray[Any]
    uv: NDArray[Any]
    texture: Pixels


@dataclass(frozen=True)
class Assets:
    panoramas: list[Pixels] = field(default_factory=list)
    pieces: list[Piece] = field(default_factory=list)
    worlds: Sequence[Path] = ()
    """glTF files of whole buildings."""


def load_panoramas(folder: Path) -> dict[str, Pixels]:
    """Load equirectangular JPEG images, by file name."""
    paths = sorted(folder.glob("*.jpg"))
    if not paths:
        raise DataError(f"{folder} holds no .jpg panoramas")
    return {path.stem: decode(CompressedImage(path.read_bytes())) for path in paths}


def load_pieces(folder: Path) -> list[Piece]:
    """Load every glTF file in the folder, each with its first colour texture."""
    import trimesh

    pieces = []
    for path in sorted(folder.glob("*.gltf")):
        parts: list[Any] = trimesh.load_scene(path).dump()
        triangles = np.concatenate([part.triangles for part in parts])[..., [2, 0, 1]]
        uv = np.concatenate([part.visual.uv[part.faces] for part in parts]) * [1, -1] + [0, 1]
        low, high = triangles.min(axis=(0, 1)), triangles.max(axis=(0, 1))
        origin = np.append((low + high)[:2] / 2, low[2])
        texture = parts[0].visual.material.baseColorTexture.convert("RGB").resize((512, 512))
        pieces.append(Piece(triangles - origin, uv, np.asarray(texture)))
    if not pieces:
        raise DataError(f"{folder} holds no .gltf furniture")
    return pieces


def load_assets(panoramas: Path, furniture: Path, worlds: Sequence[Path] = ()) -> tuple[Assets, Assets]:
    """Load assets for training rooms, and for all other rooms, with no panorama in common.

    Panoramas whose names start with the same word may show one building, so they stay together.
    """
    images, pieces = load_panoramas(panoramas), load_pieces(furniture)
    held_out = sorted({name.split("_")[0] for name in images})[1::4]
    training, others = (
        [image for name, image in images.items() if (name.split("_")[0] in held_out) == held] for held in (False, True)
    )
    return Assets(training, pieces, worlds), Assets(others, pieces, worlds)
