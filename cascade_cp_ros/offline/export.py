"""Builds model folders. It needs `onnx` and scikit-learn, but no torch."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from cascade_cp_ros.arrays import Pixels
from cascade_cp_ros.errors import ModelError
from cascade_cp_ros.files import atomic
from cascade_cp_ros.model.devices import SUITED_PRECISION, working_device
from cascade_cp_ros.model.dinov2 import IMAGE_SIZE, build_encoder, download_backbone
from cascade_cp_ros.model.folder import MANIFEST, PROBE_TOLERANCE, Model
from cascade_cp_ros.model.tables import ModuleTables
from cascade_cp_ros.offline.measuring import TableBuilder
from cascade_cp_ros.perception.images import decode
from cascade_cp_ros.progress import progress
from cascade_cp_ros.simulation.rooms import render_room

UPSTREAM_ROOMS, UPSTREAM_FRAMES = 24, 30


def write_reference(model: Model, weights: Path) -> None:
    """From the weights that `cascade-cp train head` makes."""
    model.reference_path.write_bytes(_encoder(weights, "fp32"))


def rounding_images() -> list[Pixels]:
    """Typical pictures. Their rooms are not the ones that the upstream table is measured on."""
    rooms = (render_room("rounding", seed, frames=3, pace=0.6) for seed in range(12))
    return [decode(frame.image, IMAGE_SIZE) for room in rooms for frame in room]


def _encoder(weights: Path, precision: str) -> bytes:
    images = rounding_images() if precision == "int8" else []
    return build_encoder(download_backbone(), np.load(weights / "neck.npz"), precision, images)


def _copy_graph(source: Path, destination: Path) -> None:
    """Weights in a separate file are taken in, so that the fingerprint covers them."""
    try:
        onnx.save(onnx.load(source, format="protobuf"), destination)
    except (DecodeError, onnx.checker.ValidationError) as error:
        raise ModelError(f"{source} is not a whole ONNX model: {error}") from error


def measure_upstream(model: Model, device: str) -> None:
    builder = TableBuilder(model, model.deploy(device))
    for seed in progress(range(UPSTREAM_ROOMS), "Measuring the upstream table"):
        pace = (0.08, 0.16, 0.24)[seed % 3]
        builder.add(render_room("upstream", seed, frames=UPSTREAM_FRAMES, pace=pace))
    builder.tables(f"{UPSTREAM_ROOMS} rendered rooms").save(model.upstream_path(device), overwrite=True)


def _adopt_downstream(model: Model, weights: Path) -> None:
    """The reference is built anew on each machine, so its outputs, not its bytes, show it to be the same."""
    tables = ModuleTables.load(weights / "downstream.npz")
    if np.abs(model.reference().probe() - tables.probes).max() > PROBE_TOLERANCE / 10:
        raise ModelError(
            f"the downloaded backbone is not the one that {weights} was trained on; run `cascade-cp train head`"
        )
    replace(tables, reference=model.fingerprint).save(model.downstream_path, overwrite=False)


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

    The reference, the head and the downstream table come from `base`, or else from `weights`.
    A user's own `reference` or `head` gives a folder that still needs its downstream table.
    """
    with atomic(folder, overwrite=overwrite, marker=MANIFEST) as draft:
        model = Model(draft, {})
        if base is not None:
            shutil.copytree(base.folder, draft)
            model = Model.open(draft)
        else:
            draft.mkdir()
            for place in (model.head_path, model.uncertainty_path):
                shutil.copyfile(weights / place.name, place)
            if reference is None:
                write_reference(model, weights)
        for own, place in ((reference, model.reference_path), (head, model.head_path)):
            if own is not None:
                _copy_graph(own, place)
        if base is None and reference is None and head is None:
            _adopt_downstream(model, weights)

        device = working_device(device, model.head_path)
        built_in = model.reference_path.read_bytes() == _encoder(weights, "fp32") if base else reference is None
        if encoder is None and built_in:
            precision = precision or SUITED_PRECISION[device]
            model.encoder_path(device).write_bytes(_encoder(weights, precision))
        elif encoder is not None or precision in (None, "fp32"):
            _copy_graph(encoder or model.reference_path, model.encoder_path(device))
            precision = precision or ("own" if encoder else "fp32")
        else:
            raise ModelError(
                f"only the built-in encoder is converted to {precision}; convert yours, and give it as --encoder"
            )
        model.precisions[device] = precision
        model.save_manifest()
        measure_upstream(model, device)
    return Model.open(folder)
