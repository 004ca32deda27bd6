"""The shipped weights, and where the default model that is built from them is kept."""

import filecmp
import hashlib
from pathlib import Path

import onnxruntime

from cascade_cp_ros.files import FORMAT, cache_folder

SHIPPED = Path(__file__).with_name("weights")
INT8_ENCODER, INT8_UPSTREAM = "encoder-cpu.onnx", "upstream-cpu.npz"
"""They take a minute to make, so they come with the weights. Weights from 0.1.0 lack them."""
BACKBONE_WEIGHTS = "backbone.npz"
WEIGHT_FILES = (
    BACKBONE_WEIGHTS,
    "neck.npz",
    "head.npz",
    "head.onnx",
    "uncertainty.onnx",
    "downstream.npz",
    INT8_ENCODER,
    INT8_UPSTREAM,
)


def default_folder() -> Path:
    """Give the default model's folder. New weights or another ONNX Runtime get another one."""
    digest = hashlib.sha256(f"{FORMAT} {onnxruntime.__version__}".encode())
    for name in WEIGHT_FILES:
        digest.update((SHIPPED / name).read_bytes())
    return cache_folder() / f"default-{digest.hexdigest()[:12]}"


def is_shipped(graph: Path) -> bool:
    """Say whether a model's graph is the shipped file of that name."""
    return (SHIPPED / graph.name).exists() and filecmp.cmp(graph, SHIPPED / graph.name, shallow=False)
