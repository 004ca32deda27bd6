"""The inspect command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit

from cascade_cp_ros.cli import options
from cascade_cp_ros.cli.maps import describe_route
from cascade_cp_ros.errors import CascadeError, DataError

if TYPE_CHECKING:
    from cascade_cp_ros.model.folder import Model

_COVERAGES = (0.9, 0.95, 0.99)


def inspect(
    path: Annotated[
        Path | None, Argument(help="A model folder, a map, a policy, or DATA.", show_default="the default model")
    ] = None,
    model: options.ModelFolder = None,
    device: options.OnDevice = options.Device.auto,
) -> None:
    """Say what a model folder, a map, a policy or a bag holds, and what does not fit."""
    from cascade_cp_ros.decision.policy import HORIZON, Policy
    from cascade_cp_ros.model.folder import MANIFEST
    from cascade_cp_ros.offline.default_model import deploy
    from cascade_cp_ros.offline.recordings.bag_files import is_bag
    from cascade_cp_ros.offline.recordings.sources import is_video
    from cascade_cp_ros.perception.keyframes import KeyframeMap, is_map

    if path is None or (path / MANIFEST).exists():
        deployment = deploy(path or model, device.value)
        if not describe_model(deployment.model):
            raise Exit(1)
        deployment.checked_tables()
        print(f"The tables fit the {deployment}")
    elif path.suffix == ".onnx":
        slowest, *_, fastest = Policy(path).percents
        print(f"Speed policy {path}: it plans {HORIZON} keyframes ahead, from {slowest:.0f}% to {fastest:.0f}%")
    elif is_map(path) or (path.is_file() and not is_bag(path) and not is_video(path)):
        keyframes = KeyframeMap.open(path)
        posed = sum(pose is not None for pose in keyframes.poses)
        print(f"Map {path}: {len(keyframes)} keyframes, {posed} with poses, from encoder {keyframes.encoder}")
        describe_route(keyframes)
        deployment = deploy(model, device.value)
        if keyframes.encoder == deployment.encoder_fingerprint:
            print(f"It fits the {deployment}")
        else:
            print(f"The nodes and replay encode it again from its pictures, once, for the {deployment}")
    else:
        _describe_data(path)


def describe_model(model: "Model") -> bool:
    """Print each table's size and the coverages that they serve. False if a table is missing or stale."""
    from cascade_cp_ros.calibration.intervals import IntervalMaker, stretches_needed
    from cascade_cp_ros.model.tables import WHOLE_PICTURE

    print(f"Model {model.folder}: fingerprint {model.fingerprint}, shortlist of {model.shortlist}")
    whole = True
    for device, precision in model.precisions.items():
        print(f"  On {device}, with the {precision} encoder:")
        try:
            tables = model.cascade_tables(device)
        except CascadeError as error:
            print(f"    {error}")
            whole = False
            continue
        modules = {"upstream": tables.upstream, "downstream": tables.downstream}
        for name, module in modules.items():
            frames = len(module.by_match_rank[0])
            print(f"    {name}: {frames} frames in {module.stretches} stretches, from {module.source}")
        definition = tables.downstream.definition
        remedy = "" if definition == WHOLE_PICTURE else f", as in 0.1.0; {model.remedy('downstream', device)}"
        print(f"    overlap is a share of {definition}{remedy}")
        for coverage in _COVERAGES:
            more = {name: stretches_needed(module, coverage) - module.stretches for name, module in modules.items()}
            wanted = " and ".join(f"about {count} more {name} stretches" for name, count in more.items() if count > 0)
            short = IntervalMaker(tables, coverage=coverage).shortage(1)
            print(f"    coverage {coverage}: {f'needs {wanted}' if short else 'served'}")
    return whole


def _describe_data(path: Path) -> None:
    from cascade_cp_ros.offline.recordings.bag_files import is_bag
    from cascade_cp_ros.offline.recordings.bag_reader import Bag
    from cascade_cp_ros.offline.recordings.frames import ReadOptions
    from cascade_cp_ros.offline.recordings.sources import is_video, open_recording

    if not path.exists():
        raise DataError(f"there is no {path}")
    if is_bag(path):
        bag = Bag(path)
        for topic, kind in sorted(bag.types.items()):
            print(f"{bag.counts[topic]:8} {topic} ({kind})")
    for purpose, labelled in (
        ("teach, replay and calibrate upstream", False),
        ("evaluate and calibrate downstream", True),
    ):
        try:
            recording = open_recording(path, ReadOptions(labelled=labelled))
            print(f"For {purpose}: {sum(1 for _ in recording) if is_video(path) else len(recording)} frames")
        except CascadeError as error:
            print(f"For {purpose}: {error}")
