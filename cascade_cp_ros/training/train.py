"""Makes the weights that the package ships: the encoder, the head, the SDE-Net and both tables."""

import shutil
import tempfile
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from cascade_cp_ros.errors import StorageError
from cascade_cp_ros.files import draft_folder
from cascade_cp_ros.model.backbone import COLUMNS, IMAGE_SIZE, ROWS, download_backbone, load_backbone, save_backbone
from cascade_cp_ros.model.dinov2 import build_encoder
from cascade_cp_ros.model.folder import Deployment, Model
from cascade_cp_ros.model.shipped import INT8_ENCODER, INT8_UPSTREAM, WEIGHT_FILES
from cascade_cp_ros.model.tables import ModuleTables
from cascade_cp_ros.offline.export import built_in_encoder
from cascade_cp_ros.outputs import FolderKind, output_folder
from cascade_cp_ros.simulation.rooms.assets import Assets
from cascade_cp_ros.simulation.samples import UPSTREAM_ROOMS, render_samples
from cascade_cp_ros.training.checkpoints import Checkpoints
from cascade_cp_ros.training.default_tables import RealData, add_tables, draft_model
from cascade_cp_ros.training.detector import collect, export_detector, fit_detector, held_out_rows
from cascade_cp_ros.training.examples import Room, render_rooms
from cascade_cp_ros.training.fitting import export_onnx
from cascade_cp_ros.training.head import OUTPUTS, Head
from cascade_cp_ros.training.head_fitting import fit_head, fit_head_and_projection
from cascade_cp_ros.training.neck import FEATURES, Neck, fit_descriptor, fit_features


def _weight_files(folder: Path) -> set[str]:
    """A table that a user has measured and copied among the weights is not ours to replace."""
    if not all((folder / name).is_file() for name in ("neck.npz", "head.npz")):
        return set()
    tables = [folder / name for name in ("downstream.npz", INT8_UPSTREAM)]
    return set() if any(path.exists() and ModuleTables.load(path).user_data for path in tables) else set(WEIGHT_FILES)


WEIGHTS_FOLDER = FolderKind("a folder of weights", "neck.npz", _weight_files)


@dataclass(frozen=True)
class Recipe:
    rooms: int = 700
    feature_steps: int = 1500
    descriptor_steps: int = 1500
    joint_steps: int = 3500
    more_rooms: int = 600
    head_steps: int = 22_000
    pairs: int = 24
    """In each step of the head."""
    detector_rooms: int = 50
    detector_steps: int = 6000
    calibration_places: int = 50
    upstream_rooms: int = UPSTREAM_ROOMS

    def scaled(self, effort: float) -> "Recipe":
        return Recipe(*(max(3, round(effort * amount)) for amount in astuple(self)))


_State = dict[str, torch.Tensor]


def _train_networks(backbone: Path, assets: Assets, recipe: Recipe, folder: Path | None) -> tuple[Neck, Head]:
    """Train on a GPU if there is one. The finished stages are kept in `folder`."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    run = recipe, len(assets.panoramas), len(assets.pieces), [world.name for world in assets.worlds]
    checkpoints = Checkpoints(folder, repr(run), device)
    torch.manual_seed(0)
    neck, head = Neck(), Head()
    networks = torch.nn.ModuleList([neck, head]).to(device)

    def together() -> tuple[_State, list[Room]]:
        """Train the projection, then the head with it. Keeps the rooms as features, a ninth of the size."""
        rooms = list(render_rooms(backbone, assets, range(recipe.rooms), device))
        fit_features(neck, rooms, recipe.feature_steps)
        fit_descriptor(neck, list(map(neck.encode, rooms)), recipe.descriptor_steps)
        fit_head_and_projection(head, neck, rooms, recipe.joint_steps, recipe.pairs)
        return networks.state_dict(), list(map(neck.encode, rooms))

    def more_rooms() -> list[Room]:
        seeds = range(recipe.rooms, recipe.rooms + recipe.more_rooms)
        return list(map(neck.encode, render_rooms(backbone, assets, seeds, device)))

    def head_alone() -> _State:
        state, rooms = checkpoints.stage("projection", together)
        networks.load_state_dict(state)
        # The projection matches best in the rooms that it learnt from, which would leave the head too sure of itself.
        # So it is now fixed, and the head goes on with new rooms beside those.
        rooms = rooms + checkpoints.stage("places", more_rooms)
        fit_descriptor(neck, rooms, 2 * recipe.descriptor_steps)
        fit_head(head, neck, rooms, recipe.head_steps, recipe.pairs)
        return networks.state_dict()

    networks.load_state_dict(checkpoints.stage("head", head_alone))
    networks.cpu()
    return neck, head


def export_head(head: Head, path: Path) -> None:
    features = torch.randn(3, ROWS * COLUMNS, FEATURES)
    export_onnx(head, path, {"query": features[:1], "keyframes": features}, list(OUTPUTS), varying=["keyframes"])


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


def train(
    folder: Path,
    training: Assets,
    held_out: Assets,
    real: RealData,
    recipe: Recipe,
    *,
    checkpoints: Path | None,
    overwrite: bool,
) -> None:
    """Write a folder of weights, which `cascade-cp export --weights` makes a model of."""
    with (
        output_folder(folder, WEIGHTS_FOLDER, overwrite=overwrite) as weights,
        draft_folder(Path(tempfile.gettempdir())) as scratch,
    ):
        weights.mkdir()
        samples = render_samples(recipe.upstream_rooms)
        save_backbone(download_backbone(), weights)
        # Tokens come from the INT8 backbone: it is quicker, and the neck learns to ignore its noise.
        backbone = scratch / "backbone.onnx"
        backbone.write_bytes(build_encoder(load_backbone(weights), None, "int8", samples.rounding_pixels(IMAGE_SIZE)))
        _save(*_train_networks(backbone, training, recipe, checkpoints), weights)
        (weights / INT8_ENCODER).write_bytes(built_in_encoder(weights, "int8", samples))
        draft = draft_model(weights, scratch / "model")
        _train_detector(draft.model, training, held_out, recipe, weights / "uncertainty.onnx")
        add_tables(weights, draft, held_out, recipe.calibration_places, real, samples)


def measure_again(
    folder: Path, source: Path, held_out: Assets, real: RealData, recipe: Recipe, *, overwrite: bool
) -> None:
    """Write a copy of the weights in `source`, with both tables measured anew."""
    if missing := [name for name in WEIGHT_FILES if not (source / name).is_file()]:
        raise StorageError(f"{source} lacks {', '.join(missing)}; make a folder of weights with `train head`")
    with (
        output_folder(folder, WEIGHTS_FOLDER, overwrite=overwrite) as weights,
        draft_folder(Path(tempfile.gettempdir())) as scratch,
    ):
        weights.mkdir()
        for name in WEIGHT_FILES:
            shutil.copyfile(source / name, weights / name)
        draft, samples = draft_model(weights, scratch / "model"), render_samples(recipe.upstream_rooms)
        add_tables(weights, draft, held_out, recipe.calibration_places, real, samples)
