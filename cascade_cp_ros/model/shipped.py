"""The shipped weights, and where the default model that is built from them is kept."""

import hashlib
from pathlib import Path

import onnxruntime

from cascade_cp_ros.files import FORMAT, cache_folder

SHIPPED = Path(__file__).with_name("weights")


def default_folder() -> Path:
    """Give the default model's folder. New weights or another ONNX Runtime get another one."""
    digest = hashlib.sha256(f"{FORMAT} {onnxruntime.__version__}".encode())
    for name in ("neck.npz", "head.onnx", "uncertainty.onnx", "downstream.npz"):
        digest.update((SHIPPED / name).read_bytes())
    return cache_folder() / f"default-{digest.hexdigest()[:12]}"
