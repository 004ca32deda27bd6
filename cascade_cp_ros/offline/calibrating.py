"""Measures one table on a user's recordings, and puts it in a model folder."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cascade_cp_ros.calibration.intervals import stretches_needed
from cascade_cp_ros.errors import CascadeError
from cascade_cp_ros.model.folder import MANIFEST, Model
from cascade_cp_ros.model.tables import CascadeTables, ModuleTables
from cascade_cp_ros.model.writing import MODEL_FOLDER, check_not_default, new_model, replace_tables
from cascade_cp_ros.offline.default_model import deploy
from cascade_cp_ros.offline.measuring import TableBuilder
from cascade_cp_ros.offline.recordings.frames import ReadOptions
from cascade_cp_ros.offline.recordings.sources import open_recording
from cascade_cp_ros.offline.teaching import TaughtRoute, teach_labelled
from cascade_cp_ros.offline.views import Thinner
from cascade_cp_ros.offline.widths import width_advice
from cascade_cp_ros.outputs import check_output
from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.perception.reencoding import fit_map
from cascade_cp_ros.progress import progress, report
from cascade_cp_ros.settings import COVERAGE, KEYFRAME_OVERLAP


@dataclass(frozen=True)
class Keyframes:
    """Where the keyframes come from: a map, a taught recording or, with no path, the measured drives themselves."""

    path: Path | None = None
    every: int | None = None
    overlap: float = KEYFRAME_OVERLAP


class Calibrated(NamedTuple):
    model: Model
    seen: Thinner
    """The count of what was read."""
    advice: str
    """What the new table does to the intervals' width."""


def _tables_or_none(model: Model, device: str) -> CascadeTables | None:
    try:
        return model.cascade_tables(device)
    except CascadeError:
        return None


def calibrate(
    data: Sequence[Path],
    reading: ReadOptions,
    *,
    keyframes: Keyframes,
    false_alarm_rate: float | None,
    folder: Path | None,
    device: str,
    output: Path | None,
    overwrite: bool,
) -> Calibrated:
    """Measure the downstream table if `reading` is labelled, and else the upstream one.

    With an `output`, write a copy of the model in `folder` there; without, replace that one table in `folder`.
    """
    destination = check_not_default(output or folder)
    in_place = folder is not None and destination.resolve() == folder.resolve()
    if not in_place:
        if folder is None and (destination / MANIFEST).exists():
            raise CascadeError(
                f"{destination} is a model already, and a copy of the default would lose its other tables; "
                f"update it with --model {shlex.quote(str(destination))} --overwrite, or give a new -o"
            )
        check_output(destination, MODEL_FOLDER, inputs=[*data, keyframes.path, folder], overwrite=overwrite)
    # The same data twice would count as twice the evidence.
    recordings = [open_recording(path, reading) for path in {path.resolve(): path for path in data}.values()]
    deployment = deploy(folder, device)
    model, device = deployment.model, deployment.networks.device
    module = "downstream" if reading.labelled else "upstream"
    table = destination / model.table_path(module, device).name
    builder = TableBuilder(model, None if reading.labelled else deployment, false_alarm_rate=false_alarm_rate)
    before = _tables_or_none(model, device)

    def route() -> TaughtRoute | None:
        if keyframes.path is None:
            return None
        if not reading.labelled:
            return TaughtRoute(fit_map(KeyframeMap.open(keyframes.path), deployment, report))
        taught = open_recording(keyframes.path, reading)
        return teach_labelled(builder.picker, taught, recordings, every=keyframes.every, overlap=keyframes.overlap)

    def measure() -> ModuleTables:
        taught = route()
        for recording in recordings:
            builder.add(progress(recording, recording.name), taught, Path(recording.name).name)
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
    written = Model.open(destination)
    after = _tables_or_none(written, device)
    advice = width_advice(after, before, module) if after else ""
    if after and after.upstream.user_data and after.upstream.recordings.keys() & after.downstream.recordings.keys():
        advice += "\nBoth tables hold data of the same name. The proof of coverage needs a different drive for each."
    return Calibrated(written, builder.thinner, advice.strip())
