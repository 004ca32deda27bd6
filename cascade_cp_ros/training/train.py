"""Makes the weights that the package ships: the neck, the head, the SDE-Net, the INT8 encoder and both tables."""

import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import astuple, dataclass
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import torch

from cascade_cp_ros.files import draft_folder
from cascade_cp_ros.model.dinov2 import COLUMNS, IMAGE_SIZE, ROWS, build_encoder, download_backbone
from cascade_cp_ros.model.folder import Deployment, Model
from cascade_cp_ros.model.shipped import INT8_ENCODER, INT8_UPSTREAM, WEIGHT_FILES
from cascade_cp_ros.model.tables import ModuleTables
from cascade_cp_ros.model.writing import ModelDraft
from cascade_cp_ros.offline.export import built_in_encoder, measure_upstream
from cascade_cp_ros.offline.measuring import TableBuilder
from cascade_cp_ros.outputs import FolderKind, output_folder
from cascade_cp_ros.progress import progress
from cascade_cp_ros.simulation.rooms import render_room
from cascade_cp_ros.simulation.rooms.assets import Assets
from cascade_cp_ros.simulation.samples import UPSTREAM_ROOMS, render_samples
from cascade_cp_ros.training.detector import collect, export_detector, fit_detector, held_out_rows
from cascade_cp_ros.training.examples import Room, describe_training_room, start_worker
from cascade_cp_ros.training.fitting import export_onnx
from cascade_cp_ros.training.head import Head
from cascade_cp_ros.training.head_fitting import fit_head
from cascade_cp_ros.training.neck import FEATURES, Neck, fit_descriptor, fit_features

PACES = (0.05, 0.12, 0.17, 0.22, 0.22, 0.3)
FINISHING_PACES = (0.05, 0.15, 0.3, 0.4, 0.5)
CALIBRATION_FRAMES = 40
CALIBRATION_PACES = (0.03, 0.06, 0.1, 0.15, 0.22)


def _weight_files(folder: Path) -> set[str]:
    """A table that a user has measured and copied among the weights is not ours to replace."""
    if not all((folder / name).is_file() for name in ("neck.npz", "head.npz")):
        return set()
    tables = [folder / name for name in ("downstream.npz", INT8_UPSTREAM)]
    return set() if any(path.exists() and ModuleTables.load(path).user_data for path in tables) else set(WEIGHT_FILES)


WEIGHTS_FOLDER = FolderKind("a folder of weights", "neck.npz", _weight_files)


@dataclass(frozen=True)
class Recipe:
    rooms: int = 640
    feature_steps: int = 1500
    descriptor_steps: int = 1500
    head_steps: int = 9000
    finishing_rooms: int = 240
    finishing_steps: int = 1500
    detector_rooms: int = 50
    detector_steps: int = 6000
    calibration_rooms: int = 80
    upstream_rooms: int = UPSTREAM_ROOMS

    def scaled(self, effort: float) -> "Recipe":
        return Recipe(*(max(3, round(effort * amount)) for amount in astuple(self)))


def _render(backbone: Path, assets: Assets, seeds: range, paces: tuple[float, ...]) -> list[Room]:
    with ProcessPoolExecutor(None, multiprocessing.get_context("spawn"), start_worker, (backbone, assets)) as pool:
        rooms = progress(pool.map(describe_training_room, seeds, cycle(paces)), "Rendering rooms", len(seeds))
        return [room for room in rooms if len(room.read) > 4]


def _train_neck(rooms: list[Room], recipe: Recipe) -> Neck:
    torch.manual_seed(0)
    neck = Neck()
    fit_features(neck, rooms, recipe.feature_steps)
    fit_descriptor(neck, rooms, recipe.descriptor_steps)
    return neck


def _train_head(neck: Neck, rooms: list[Room], recipe: Recipe) -> Head:
    torch.manual_seed(0)
    head = Head()
    fit_head(head, neck, rooms, recipe.head_steps)
    fit_descriptor(neck, rooms, recipe.descriptor_steps)  # Again, as the features have moved.
    return head


def export_head(head: Head, path: Path) -> None:
    features = torch.randn(3, ROWS * COLUMNS, FEATURES)
    inputs = {"query": features[:1], "keyframes": features}
    export_onnx(head, path, inputs, ["overlap", "lower", "upper", "shared"], varying=["keyframes"])


def _save(neck: Neck, head: Head, weights: Path) -> None:
    """head.npz holds the same weights as head.onnx, for whoever runs or tunes the head in torch."""
    for name, module, kind in (("neck", neck, np.float16), ("head", head, np.float32)):
        arrays: dict[str, Any] = {key: value.numpy().astype(kind) for key, value in module.state_dict().items()}
        np.savez(weights / f"{name}.npz", **arrays)
    export_head(head, weights / "head.onnx")


def _train_detector(model: Model, training: Assets, held_out: Assets, recipe: Recipe, path: Path) -> None:
    examples = collect(Deployment(model, model.reference(), ""), training, recipe.detector_rooms)
    ordinary = held_out_rows(examples, held_out, recipe.detector_rooms)
    export_detector(fit_detector(examples, recipe.detector_steps), ordinary, path)


def _measure_downstream(model: Model, assets: Assets, rooms: int) -> ModuleTables:
    builder = TableBuilder(model)
    for seed in progress(range(rooms), "Measuring the downstream table"):
        pace = CALIBRATION_PACES[seed % len(CALIBRATION_PACES)]
        builder.add(render_room("downstream", seed, frames=CALIBRATION_FRAMES, pace=pace, assets=assets))
    return builder.tables(f"{rooms} rendered rooms", user_data=False)


def train(folder: Path, training: Assets, held_out: Assets, recipe: Recipe, *, overwrite: bool) -> None:
    """Write a folder of weights, which `cascade-cp export --weights` makes a model of."""
    with (
        output_folder(folder, WEIGHTS_FOLDER, overwrite=overwrite) as weights,
        draft_folder(Path(tempfile.gettempdir())) as scratch,
    ):
        weights.mkdir()
        samples = render_samples(recipe.upstream_rooms)
        # Tokens come from the INT8 backbone: it is quicker, and the neck learns to ignore its noise.
        backbone = scratch / "backbone.onnx"
        backbone.write_bytes(build_encoder(download_backbone(), None, "int8", samples.rounding_pixels(IMAGE_SIZE)))
        rooms = _render(backbone, training, range(recipe.rooms), PACES)
        neck = _train_neck(rooms, recipe)
        head = _train_head(neck, rooms, recipe)
        # The neck matches better in the rooms that it learnt from than anywhere else, which leaves the
        # head too sure of itself. So the head alone is finished on new rooms, with wider baselines.
        seeds = range(recipe.rooms, recipe.rooms + recipe.finishing_rooms)
        fit_head(
            head, neck, _render(backbone, training, seeds, FINISHING_PACES), recipe.finishing_steps, finishing=True
        )
        _save(neck, head, weights)
        draft = ModelDraft(scratch / "model")
        draft.set_graphs(reference=built_in_encoder(weights, "fp32"), head=(weights / "head.onnx").read_bytes())
        _train_detector(draft.model, training, held_out, recipe, weights / "uncertainty.onnx")
        draft.set_graphs(uncertainty=(weights / "uncertainty.onnx").read_bytes())
        _measure_downstream(draft.model, held_out, recipe.calibration_rooms).save(weights / "downstream.npz")
        (weights / INT8_ENCODER).write_bytes(built_in_encoder(weights, "int8", samples))
        draft.set_encoder("cpu", "int8", (weights / INT8_ENCODER).read_bytes())
        measure_upstream(draft.model.deploy("cpu"), samples).save(weights / INT8_UPSTREAM)
