"""The commands that show and edit a map."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from cascade_cp_ros.cli import options
from cascade_cp_ros.errors import DataError
from cascade_cp_ros.files import unused_path
from cascade_cp_ros.outputs import check_output
from cascade_cp_ros.settings import FOLDER_RATE, KEYFRAME_OVERLAP

if TYPE_CHECKING:
    from cascade_cp_ros.perception.keyframes import KeyframeMap

app = Typer(help="Draw a map, cut a stretch out, teach one again, or join two.", no_args_is_help=True)

Map = Annotated[Path, Argument(help="The keyframe map. It is never changed.", metavar="MAP", show_default=False)]
First = Annotated[int | None, Option(help="The stretch's first keyframe, as `map show` numbers them.", min=0)]
Last = Annotated[int | None, Option(help="The stretch's last keyframe.", min=0)]


def describe_route(keyframes: "KeyframeMap") -> None:
    """Print a route's length, its gaps and its poor stretches."""
    trail, posed = keyframes.trail, sum(pose is not None for pose in keyframes.poses)
    if trail.distances is None:
        print(f"{posed} of {len(keyframes)} keyframes have a pose. Distances and the follower need odometry")
    else:
        print(f"{posed} of {len(keyframes)} keyframes have a pose, and the route is {trail.distances[-1]:.1f} m long")
    for point in trail.points:
        if point.gap:
            print(f"The way to keyframe {point.keyframes} is unknown, so the follower stops at that gap")
    print(f"{len(trail.poor)} poor stretch(es), which the robot may creep across{':' if trail.poor else ''}")
    for stretch in trail.poor:
        print(f"  {stretch}")


def _save(keyframes: "KeyframeMap", output: Path, overwrite: bool) -> None:
    keyframes.save(output, overwrite=overwrite)
    print(f"Wrote {len(keyframes)} keyframes to {output}")
    describe_route(keyframes)


def _stretch(keyframes: "KeyframeMap", first: int | None, last: int | None) -> range:
    end = len(keyframes) - 1
    stretch = range(len(keyframes))[first : None if last is None else last + 1]
    if not stretch or (last or 0) > end:
        raise DataError(f"the map has keyframes 0 to {end}; --first and --last must be among them, in that order")
    return stretch


@app.command()
def show(
    map_file: Map,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="The PNG file to write.", show_default="out/map.png, or the next free name"),
    ] = None,
    first: First = None,
    last: Last = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Draw the route and its poor stretches, with 30 pictures of it or of one stretch."""
    from cascade_cp_ros.offline.map_picture import draw_map
    from cascade_cp_ros.offline.pictures import MAP_PICTURE
    from cascade_cp_ros.perception.keyframes import KeyframeMap

    output = output or unused_path(Path("out", "map.png"))
    check_output(output, MAP_PICTURE, inputs=[map_file], overwrite=overwrite)
    keyframes = KeyframeMap.open(map_file)
    draw_map(keyframes, map_file.name, _stretch(keyframes, first, last), output, overwrite=overwrite)
    describe_route(keyframes)
    print(f"Wrote {output}")


@app.command()
def cut(
    map_file: Map,
    output: options.NewMap,
    first: First = None,
    last: Last = None,
    model: options.ModelFolder = None,
    device: options.OnDevice = options.Device.auto,
    overwrite: options.Overwrite = False,
) -> None:
    """Take a stretch out: from --first or the start, to --last or the end."""
    from cascade_cp_ros.offline.default_model import deploy
    from cascade_cp_ros.perception.editing import splice, without
    from cascade_cp_ros.perception.keyframes import MAP_FILE, KeyframeMap
    from cascade_cp_ros.progress import report

    check_output(output, MAP_FILE, inputs=[map_file, model], overwrite=overwrite)
    keyframes = KeyframeMap.open(map_file)
    parts = without(keyframes, _stretch(keyframes, first, last))
    _save(splice(parts, deploy(model, device.value), report, move=False), output, overwrite)


@app.command()
def reteach(
    map_file: Map,
    data: options.Data,
    output: options.NewMap,
    first: First = None,
    last: Last = None,
    overlap: options.KeyframeOverlap = KEYFRAME_OVERLAP,
    topic: options.Topic = None,
    pose_topic: options.PoseTopic = None,
    pose_frame: options.PoseFrame = None,
    rate: options.FolderRate = FOLDER_RATE,
    model: options.ModelFolder = None,
    device: options.OnDevice = options.Device.auto,
    overwrite: options.Overwrite = False,
) -> None:
    """Put DATA, a new drive or map of one stretch, in the old one's place. Unless given, that is found by sight."""
    from cascade_cp_ros.offline.default_model import deploy
    from cascade_cp_ros.offline.recordings.frames import ReadOptions
    from cascade_cp_ros.offline.recordings.sources import open_recording
    from cascade_cp_ros.offline.teaching import map_of
    from cascade_cp_ros.perception.editing import Part, around, splice, without
    from cascade_cp_ros.perception.keyframes import MAP_FILE, KeyframeMap
    from cascade_cp_ros.perception.reencoding import fit_map
    from cascade_cp_ros.progress import report

    check_output(output, MAP_FILE, inputs=[map_file, data, model], overwrite=overwrite)
    old, deployment = KeyframeMap.open(map_file), deploy(model, device.value)
    given = None if first is None and last is None else without(old, _stretch(old, first, last))
    reading = ReadOptions(topic=topic, rate=rate, poses=True, pose_topic=pose_topic, pose_frame=pose_frame)
    new = map_of(open_recording(data, reading), deployment, every=None, overlap=overlap)
    before, after = given or around(fit_map(old, deployment, report), new, deployment.networks)
    kept = len(before.keyframes) + len(after.keyframes)
    print(f"{len(new)} keyframes take the place of {len(old) - kept}, from keyframe {len(before.keyframes)} on")
    _save(splice([before, Part.of(new), after], deployment, report, move=True), output, overwrite)


@app.command()
def join(
    map_file: Map,
    then: Annotated[Path, Argument(help="The map of a route that starts where MAP ends.", metavar="NEXT")],
    output: options.NewMap,
    model: options.ModelFolder = None,
    device: options.OnDevice = options.Device.auto,
    overwrite: options.Overwrite = False,
) -> None:
    """Make one route of two."""
    from cascade_cp_ros.offline.default_model import deploy
    from cascade_cp_ros.perception.editing import Part, splice
    from cascade_cp_ros.perception.keyframes import MAP_FILE, KeyframeMap
    from cascade_cp_ros.progress import report

    check_output(output, MAP_FILE, inputs=[map_file, then, model], overwrite=overwrite)
    parts = [Part.of(KeyframeMap.open(path)) for path in (map_file, then)]
    _save(splice(parts, deploy(model, device.value), report, move=True), output, overwrite)
