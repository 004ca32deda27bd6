"""Builds model folders. It needs `onnx` and scikit-learn, but no torch."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from cascade_cp_ros.arrays import Pixels
from cascade_cp_ros.errors import CascadeError, ModelError
from cascade_cp_ros.model.devices import SUITED_PRECISION, working_device
from cascade_cp_ros.model.dinov2 import IMAGE_SIZE, build_encoder, download_backbone, has_neck
from cascade_cp_ros.model.folder import PROBE_TOLERANCE, Deployment, Model
from cascade_cp_ros.model.tables import ModuleTables
from cascade_cp_ros.model.writing import new_model
from cascade_cp_ros.offline.measuring import TableBuilder
from cascade_cp_ros.perception.images import decode
from cascade_cp_ros.progress import progress
from cascade_cp_ros.simulation.rooms import render_room

UPSTREAM_ROOMS, UPSTREAM_FRAMES = 24, 30


def rounding_images() -> list[Pixels]:
    """Typical pictures. Their rooms are not the ones that the upstream table is measured on."""
    rooms = (render_room("rounding", seed, frames=3, pace=0.6) for seed in range(12))
    return [decode(frame.image, IMAGE_SIZE) for room in rooms for frame in room]


def built_in_encoder(weights: Path, precision: str) -> bytes:
    """Give the encoder's graph, for the weights that `cascade-cp train head` makes."""
    images = rounding_images() if precision == "int8" else []
    return build_encoder(download_backbone(), np.load(weights / "neck.npz"), precision, images)


def _read_graph(path: Path) -> bytes:
    """Weights in a separate file are taken in, so that the fingerprint covers them."""
    try:
        return onnx.load(path, format="protobuf").SerializeToString()
    except (DecodeError, onnx.checker.ValidationError) as error:
        raise ModelError(f"{path} is not a whole ONNX model: {error}") from error


def _measure_upstream(deployment: Deployment) -> ModuleTables:
    builder = TableBuilder(deployment.model, deployment)
    for seed in progress(range(UPSTREAM_ROOMS), "Measuring the upstream table"):
        pace = (0.08, 0.16, 0.24)[seed % 3]
        builder.add(render_room("upstream", seed, frames=UPSTREAM_FRAMES, pace=pace))
    return builder.tables(f"{UPSTREAM_ROOMS} rendered rooms", user_data=False)


def _shipped_downstream(model: Model, weights: Path) -> ModuleTables:
    """The reference is built anew on each machine, so its outputs, not its bytes, show it to be the same."""
    tables = ModuleTables.load(weights / "downstream.npz")
    if np.abs(model.reference().probe() - tables.probes).max() > PROBE_TOLERANCE / 10:
        raise ModelError(
            f"the downloaded backbone is not the one that {weights} was trained on; run `cascade-cp train head`"
        )
    return replace(tables, reference=model.fingerprint)


def _deployed_encoder(
    model: Model, weights: Path, device: str, precision: str | None, own: Path | None
) -> tuple[str, bytes]:
    """Give its precision and its graph."""
    if own is not None:
        return precision or "own", _read_graph(own)
    built_in = precision != "fp32" and has_neck(model.reference_path, np.load(weights / "neck.npz"))
    if built_in:
        precision = precision or SUITED_PRECISION[device]
        return precision, built_in_encoder(weights, precision)
    if precision not in (None, "fp32"):
        raise ModelError(
            f"only the built-in encoder is converted to {precision}; convert yours, and give it as --encoder"
        )
    return "fp32", model.reference_path.read_bytes()


def _has_upstream(deployment: Deployment) -> bool:
    try:
        deployment.checked_upstream()
    except CascadeError:
        return False
    return True


def export(
    folder: Path,
    weights: Path,
    *,
    device: str = "auto",
    precision: str | None = None,
    base: Model | None = None,
    reference: Path | None = None,
    head: Path | None = None,
    encoder: Path | None = None,
    overwrite: bool = False,
) -> Model:
    """Make a model folder with a deployed encoder for one device, and its upstream table.

    The reference, the head and the downstream table come from `base`, or else from `weights`. So does the upstream
    table, if `base` has one that still fits. A user's own `reference` or `head` gives a folder that still needs its
    downstream table.
    """
    with new_model(folder, base, overwrite=overwrite) as draft:
        if base is None:
            draft.set_graphs(
                reference=None if reference else built_in_encoder(weights, "fp32"),
                head=(weights / "head.onnx").read_bytes(),
                uncertainty=(weights / "uncertainty.onnx").read_bytes(),
            )
        draft.set_graphs(
            reference=_read_graph(reference) if reference else None, head=_read_graph(head) if head else None
        )
        device = working_device(device, draft.model.head_path)
        if base is None and reference is None and head is None:
            draft.set_tables("downstream", device, _shipped_downstream(draft.model, weights))
        draft.set_encoder(device, *_deployed_encoder(draft.model, weights, device, precision, encoder))
        deployment = draft.model.deploy(device)
        if not _has_upstream(deployment):
            draft.set_tables("upstream", device, _measure_upstream(deployment))
    return Model.open(folder)
