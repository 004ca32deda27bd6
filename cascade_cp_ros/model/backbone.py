"""The first blocks of DINOv2-small, which are all of it that the encoder runs."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cascade_cp_ros.errors import ModelError
from cascade_cp_ros.model.shipped import BACKBONE_WEIGHTS

BACKBONE = "facebook/dinov2-small"
_BACKBONE_FILE = "model.safetensors"
ROWS, COLUMNS, PATCH = 10, 14, 14
IMAGE_SIZE = (COLUMNS * PATCH, ROWS * PATCH)
WIDTH, HEADS = 384, 6
TAPS = (2, 3, 4)
"""The blocks whose patch tokens make the features. Later blocks are left out."""
_TAPS_WITHOUT_FILE = (2, 4, 6)
"""Those of a folder of weights that holds no backbone, as 0.1.0 wrote them."""

Weights = Mapping[str, NDArray[Any]]


def _download() -> Weights:
    """Load DINOv2's weights. Once they are in the Hub's cache, nothing is asked of the network."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from safetensors.numpy import load_file

    cached = try_to_load_from_cache(BACKBONE, _BACKBONE_FILE)
    if isinstance(cached, str):
        return load_file(cached)
    print(f"Downloading {BACKBONE} (88 MB) from huggingface.co, once", file=sys.stderr)
    try:
        return load_file(hf_hub_download(BACKBONE, _BACKBONE_FILE))
    except OSError as error:
        raise ModelError(f"cannot download {BACKBONE} from huggingface.co ({error}); check the network") from error


def download_backbone(taps: Sequence[int] = TAPS) -> Weights:
    """Give DINOv2's blocks up to the last tap, with its positions resampled to the picture's patches."""
    published = _download()
    kept = ("embeddings.patch_embeddings.", *(f"encoder.layer.{index}." for index in range(max(taps))))
    positions = published["embeddings.position_embeddings"][0]
    side = round(np.sqrt(len(positions) - 1))
    planes = positions[1:].T.reshape(WIDTH, side, side)
    grid = np.stack([cv2.resize(plane, (COLUMNS, ROWS), interpolation=cv2.INTER_CUBIC) for plane in planes], -1)
    return {name: array for name, array in published.items() if name.startswith(kept)} | {
        "positions": grid.reshape(-1, WIDTH),
        "class_token": published["embeddings.cls_token"] + positions[0],
        "taps": np.array(taps),
    }


def _shortened(matrix: NDArray[Any]) -> NDArray[Any]:
    """Keep eight significant bits, which changes the tokens far less than INT8 does, and packs a quarter smaller."""
    fraction, exponent = np.frexp(matrix)
    return np.ldexp(np.round(fraction * 256) / 256, exponent).astype(np.float16)


def save_backbone(backbone: Weights, folder: Path) -> None:
    arrays: dict[str, Any] = {
        name: _shortened(array) if name.startswith("encoder.") and array.ndim == 2 else array
        for name, array in backbone.items()
    }
    np.savez_compressed(folder / BACKBONE_WEIGHTS, **arrays)


def load_backbone(folder: Path) -> Weights:
    """Give the backbone of a folder of weights."""
    if not (folder / BACKBONE_WEIGHTS).exists():
        return download_backbone(_TAPS_WITHOUT_FILE)
    with np.load(folder / BACKBONE_WEIGHTS) as arrays:
        return {name: array if name == "taps" else array.astype(np.float32) for name, array in arrays.items()}
