"""Builds model folders. It needs `onnx` and scikit-learn, but no torch and no renderer."""

import filecmp
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from cascade_cp_ros.errors import CascadeError, ModelError
from cascade_cp_ros.model.backbone import IMAGE_SIZE, load_backbone
from cascade_cp_ros.model.devices import SUITED_PRECISION, check_device, on_best_device
from cascade_cp_ros.model.dinov2 import build_encoder, has_neck
from cascade_cp_ros.model.folder import PROBE_TOLERANCE, Deployment, Model
from cascade_cp_ros.model.shipped import INT8_ENCODER, INT8_UPSTREAM
from cascade_cp_ros.model.tables import ModuleTables
from cascade_cp_ros.model.writing import ModelDraft, new_model
from cascade_cp_ros.offline.measuring import TableBuilder
from cascade_cp_ros.offline.samples import Samples, shipped_samples
from cascade_cp_ros.progress import progress


def built_in_encoder(weights: Path, precision: str, samples: Samples | None = None) -> bytes:
    """Give the encoder's graph, for the weights that `cascade-cp train head` makes."""
    images = []
    if precision == "int8":
        if (weights / INT8_ENCODER).exists():
            return (weights / INT8_ENCODER).read_bytes()
        images = (samples or shipped_samples()).rounding_pixels(IMAGE_SIZE)
    return build_encoder(load_backbone(weights), np.load(weights / "neck.npz"), precision, images)


def _read_graph(path: Path) -> bytes:
    """Weights in a separate file are taken in, so that the fingerprint covers them."""
    try:
        return onnx.load(path, format="protobuf").SerializeToString()
    except (DecodeError, onnx.checker.ValidationError) as error:
        raise ModelError(f"{path} is not a whole ONNX model: {error}") from error


def measure_upstream(deployment: Deployment, samples: Samples) -> ModuleTables:
    builder = TableBuilder(deployment.model, deployment)
    for drive in progress(samples.upstream, "Measuring the upstream table"):
        builder.add(drive)
    return builder.tables(f"{len(samples.upstream)} rendered rooms", user_data=False)


def _has_reference_of(tables: ModuleTables, model: Model) -> bool:
    """The reference is built anew on each machine, so its outputs, not its bytes, show it to be the same."""
    return bool(np.abs(model.reference().probe() - tables.probes).max() <= PROBE_TOLERANCE / 10)


def _adopt_downstream(draft: ModelDraft, weights: Path) -> None:
    tables = ModuleTables.load(weights / "downstream.npz")
    if not _has_reference_of(tables, draft.model):
        raise ModelError(f"the backbone is not the one that {weights} was trained on; run `cascade-cp train head`")
    draft.set_tables("downstream", "cpu", replace(tables, reference=draft.model.fingerprint))


def _adopt_upstream(draft: ModelDraft, deployment: Deployment, weights: Path) -> None:
    """Take the table that came with the weights, if it was measured on these very graphs."""
    model = draft.model
    if deployment.networks.device != "cpu" or not (weights / INT8_UPSTREAM).exists():
        return
    graphs = [path.name for path in (model.encoder_path("cpu"), model.head_path, model.uncertainty_path)]
    same, _, _ = filecmp.cmpfiles(model.folder, weights, graphs, shallow=False)
    if same == graphs and _has_reference_of(ModuleTables.load(weights / "downstream.npz"), model):
        tables = ModuleTables.load(weights / INT8_UPSTREAM)
        draft.set_tables(
            "upstream", "cpu", replace(tables, reference=model.fingerprint, deployment=deployment.fingerprint)
        )


def _deployed_encoder(
    model: Model, weights: Path, device: str, precision: str | None, *, keep: bool
) -> tuple[str, bytes]:
    """Give its precision and its graph. With `keep`, the model's own encoder still suits its reference."""
    # Another encoder, or another rounding of it, would not fit the upstream table, which may be the site's.
    if keep and device in model.precisions and precision in (None, model.precisions[device]):
        return model.precisions[device], model.encoder_path(device).read_bytes()
    if precision != "fp32" and has_neck(model.reference_path, np.load(weights / "neck.npz")):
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
    table, if either has one that fits these graphs and this machine's arithmetic; if not, it is measured here. A
    user's own `reference` or `head` gives a folder that still needs its downstream table.
    """

    def build(device: str) -> Model:
        check_device(device, weights / "head.onnx")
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
            if base is None and reference is None and head is None:
                _adopt_downstream(draft, weights)
            if encoder is None:
                draft.set_encoder(
                    device, *_deployed_encoder(draft.model, weights, device, precision, keep=not reference)
                )
            else:
                draft.set_encoder(device, precision or "own", _read_graph(encoder))
            deployment = draft.model.deploy(device)
            if not _has_upstream(deployment):
                _adopt_upstream(draft, deployment, weights)
            if not _has_upstream(deployment):
                draft.set_tables("upstream", device, measure_upstream(deployment, shipped_samples()))
        return Model.open(folder)

    # An engine may fail to build only when it meets the encoder, so each device gets the whole attempt.
    return on_best_device(device, build)
