"""Measures one table on a user's recordings, and puts it in a model folder."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from cascade_cp_ros.calibration.intervals import stretches_needed
from cascade_cp_ros.errors import CascadeError
from cascade_cp_ros.model.folder import MANIFEST, Model
from cascade_cp_ros.model.tables import ModuleTables
from cascade_cp_ros.model.writing import MODEL_FOLDER, check_not_default, new_model, replace_tables
from cascade_cp_ros.offline.default_model import deploy
from cascade_cp_ros.offline.measuring import TableBuilder
from cascade_cp_ros.offline.recordings.frames import ReadOptions
from cascade_cp_ros.offline.recordings.sources import open_recording
from cascade_cp_ros.offline.views import Thinner
from cascade_cp_ros.outputs import check_output
from cascade_cp_ros.progress import progress
from cascade_cp_ros.settings import COVERAGE


def calibrate(
    data: Sequence[Path],
    reading: ReadOptions,
    *,
    folder: Path | None,
    device: str,
    output: Path | None,
    overwrite: bool,
) -> tuple[Model, Thinner]:
    """Measure the downstream table if `reading` is labelled, and else the upstream one.

    With an `output`, write a copy of the model in `folder` there; without, replace that one table in `folder`.
    Gives the model that was written, and the count of what was read.
    """
    destination = check_not_default(output or folder)
    in_place = folder is not None and destination.resolve() == folder.resolve()
    if not in_place:
        if folder is None and (destination / MANIFEST).exists():
            raise CascadeError(
                f"{destination} is a model already, and a copy of the default would lose its other tables; "
                f"update it with --model {shlex.quote(str(destination))} --overwrite, or give a new -o"
            )
        check_output(destination, MODEL_FOLDER, inputs=[*data, folder], overwrite=overwrite)
    # The same data twice would count as twice the evidence.
    recordings = [open_recording(path, reading) for path in {path.resolve(): path for path in data}.values()]
    deployment = deploy(folder, device)
    model, device = deployment.model, deployment.networks.device
    module = "downstream" if reading.labelled else "upstream"
    table = destination / model.table_path(module, device).name
    builder = TableBuilder(model, None if reading.labelled else deployment)

    def measure() -> ModuleTables:
        for recording in recordings:
            builder.add(progress(recording, recording.name))
        tables = builder.tables(", ".join(Path(recording.name).name for recording in recordings), user_data=True)
        if table.exists() and (needed := stretches_needed(tables, COVERAGE)) > tables.stretches:
            raise CascadeError(
                f"the data has {tables.stretches} stretches of route, and coverage {COVERAGE} needs about {needed}, "
                f"so {table} is kept; record more, or give -o for a new model folder"
            )
        return tables

    if not in_place:
        with new_model(destination, model, overwrite=overwrite, replacing=table.name) as draft:
            draft.set_tables(module, device, measure())
    elif table.exists() and not overwrite:
        raise CascadeError(f"{table} exists; give -o for a new model folder, or --overwrite to replace it")
    else:
        replace_tables(model, module, device, measure())
    return Model.open(destination), builder.thinner
