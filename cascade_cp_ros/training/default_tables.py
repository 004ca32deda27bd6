"""Measures the two tables that go with a folder of weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cascade_cp_ros.model.folder import Model
from cascade_cp_ros.model.shipped import INT8_ENCODER, INT8_UPSTREAM
from cascade_cp_ros.model.tables import ModuleTables
from cascade_cp_ros.model.writing import ModelDraft
from cascade_cp_ros.offline.export import built_in_encoder, measure_upstream
from cascade_cp_ros.offline.measuring import OFF_ROUTE_EVERY, TableBuilder
from cascade_cp_ros.offline.recordings.frames import Recording
from cascade_cp_ros.offline.samples import Samples
from cascade_cp_ros.offline.teaching import teach
from cascade_cp_ros.progress import progress
from cascade_cp_ros.settings import KEYFRAME_OVERLAP
from cascade_cp_ros.simulation.drives import Trip, render_drives
from cascade_cp_ros.simulation.rooms.assets import Assets
from cascade_cp_ros.simulation.rooms.paths import Offset

RENDERED = "rendered"
_OVERLAPS = (0.6, KEYFRAME_OVERLAP, 0.8)
"""At which the rendered routes are taught."""
_OFFSETS = (Offset(0.15, 6), Offset(0.3, 12))


@dataclass(frozen=True)
class RealData:
    """RGB-D recordings whose errors enter the downstream table. No weight learns from them."""

    recordings: Sequence[Recording] = ()
    """Each is measured against its own views."""
    revisit: tuple[Recording, Recording] | None = None
    """A taught drive and a second one, with poses in the same world frame."""


def _name(recording: Recording) -> str:
    return Path(recording.name).name


def _measure_downstream(model: Model, assets: Assets, places: int, real: RealData) -> ModuleTables:
    builder, route = TableBuilder(model), None
    for seed in progress(range(places), "Measuring the downstream table"):
        trip = Trip(taught_frames=40, repeated_frames=24, pace=0.11, offset=_OFFSETS[seed % len(_OFFSETS)])
        taught, repeated = render_drives("downstream", seed, trip, assets)
        # Now and then the robot is given the last place's map, and so is lost.
        if route is None or seed % OFF_ROUTE_EVERY != OFF_ROUTE_EVERY - 1:
            route = teach(builder.picker, taught, overlap=_OVERLAPS[seed % len(_OVERLAPS)])
        if len(route.keyframes):
            builder.add(repeated, route, RENDERED)
    names = [_name(recording) for recording in real.recordings]
    for name, recording in zip(names, real.recordings, strict=True):
        builder.add(progress(recording, name), name=name)
    if real.revisit:
        taught, repeated = real.revisit
        names.append(_name(repeated))
        builder.add(progress(repeated, names[-1]), teach(builder.picker, taught, overlap=KEYFRAME_OVERLAP), names[-1])
    return builder.tables(", ".join([f"second drives in {places} rendered places", *names]), user_data=False)


def draft_model(weights: Path, folder: Path) -> ModelDraft:
    """Begin a model with the reference encoder and the head of these weights."""
    draft = ModelDraft(folder)
    draft.set_graphs(reference=built_in_encoder(weights, "fp32"), head=(weights / "head.onnx").read_bytes())
    return draft


def add_tables(weights: Path, draft: ModelDraft, assets: Assets, places: int, real: RealData, samples: Samples) -> None:
    """Measure both tables on the draft of these weights, and write them beside the weights."""
    draft.set_graphs(uncertainty=(weights / "uncertainty.onnx").read_bytes())
    _measure_downstream(draft.model, assets, places, real).save(weights / "downstream.npz")
    draft.set_encoder("cpu", "int8", (weights / INT8_ENCODER).read_bytes())
    measure_upstream(draft.model.deploy("cpu"), samples).save(weights / INT8_UPSTREAM)
