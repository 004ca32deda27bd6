"""Writes model folders. No table that was measured on a user's data is lost, unless it is the one being replaced."""

import filecmp
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from cascade_cp_ros.errors import StorageError
from cascade_cp_ros.files import FORMAT, in_cache
from cascade_cp_ros.model.folder import MANIFEST, Model
from cascade_cp_ros.model.tables import ModuleTables
from cascade_cp_ros.outputs import FolderKind, output_folder


def _model_files(folder: Path) -> set[str]:
    try:
        return {path.name for path in Model.open(folder).files}
    except StorageError:
        return set()


MODEL_FOLDER = FolderKind("a model folder", MANIFEST, _model_files)


class ModelDraft:
    """A model folder that is being put together, empty or as a copy of `base`."""

    def __init__(self, folder: Path, base: Model | None = None) -> None:
        folder.mkdir()
        self.model = Model(folder, {})
        if base is not None:
            self.model = Model(folder, dict(base.precisions), base.shortlist)
            for path in filter(Path.exists, base.files):
                shutil.copyfile(path, folder / path.name)

    def set_graphs(
        self, *, reference: bytes | None = None, head: bytes | None = None, uncertainty: bytes | None = None
    ) -> None:
        model = self.model
        graphs = {model.reference_path: reference, model.head_path: head, model.uncertainty_path: uncertainty}
        for path, graph in graphs.items():
            if graph is not None:
                path.write_bytes(graph)
        self.model = replace(model)  # A new one, which has not worked out its fingerprint yet.

    def set_encoder(self, device: str, precision: str, graph: bytes) -> None:
        self.model = model = replace(self.model, precisions=self.model.precisions | {device: precision})
        model.encoder_path(device).write_bytes(graph)
        manifest = {"format": FORMAT, "precisions": model.precisions, "shortlist": model.shortlist}
        (model.folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")

    def set_tables(self, module: str, device: str, tables: ModuleTables) -> None:
        tables.save(self.model.table_path(module, device))


def check_not_default(folder: Path | None) -> Path:
    """Give the folder that a command is to write, or raise StorageError if it is the default model, as None is."""
    if folder is None or in_cache(folder):
        raise StorageError("the default model is never changed; give -o MODEL for a folder of your own")
    return folder


@contextmanager
def new_model(folder: Path, base: Model | None, *, overwrite: bool, replacing: str = "") -> Iterator[ModelDraft]:
    """Give a draft, which becomes `folder` when whole. `replacing` names the table file that the user asked for."""
    with output_folder(folder, MODEL_FOLDER, overwrite=overwrite) as path:
        draft = ModelDraft(path, base)
        _check_tables_survive(folder, path, replacing)
        yield draft
        _check_tables_survive(folder, path, replacing)


def replace_tables(model: Model, module: str, device: str, tables: ModuleTables) -> None:
    """Write one table of an existing folder, and touch nothing else."""
    tables.save(model.table_path(module, device))


def _check_tables_survive(folder: Path, draft: Path, replacing: str) -> None:
    for name in sorted(_model_files(folder) - {replacing}):
        old, new = folder / name, draft / name
        if old.suffix != ".npz" or not old.exists() or (new.exists() and filecmp.cmp(old, new, shallow=False)):
            continue
        if (tables := ModuleTables.load(old)).user_data:
            raise StorageError(
                f"{old} was measured on {tables.source}, and would be lost; "
                "choose another name for the output, or remove that file first"
            )
