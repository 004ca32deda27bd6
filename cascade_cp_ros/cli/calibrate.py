"""The commands that make one table each, and the one that picks frames to label."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from cascade_cp_ros.cli import options
from cascade_cp_ros.errors import CascadeError, DataError
from cascade_cp_ros.outputs import check_output
from cascade_cp_ros.settings import FALSE_ALARM_RATE, FOLDER_RATE, KEYFRAME_OVERLAP

if TYPE_CHECKING:
    from cascade_cp_ros.offline.calibrating import Keyframes
    from cascade_cp_ros.offline.recordings.frames import ReadOptions

app = Typer(help="Make one module's table from your own data.", no_args_is_help=True)

Output = Annotated[
    Path | None, Option("--output", "-o", help="A new model folder to write.", show_default="update --model itself")
]


@app.command()
def upstream(
    data: options.ManyData,
    output: Output = None,
    map_file: Annotated[
        Path | None, Option("--map", help="The map that DATA drove along.", show_default="DATA's own frames")
    ] = None,
    detect_unfamiliar: options.DetectUnfamiliar = True,
    topic: options.Topic = None,
    model: options.ModelFolder = None,
    device: options.OnDevice = options.Device.auto,
    overwrite: options.Overwrite = False,
) -> None:
    """Measure what the deployed encoder changes, on unlabelled frames of ordinary driving."""
    from cascade_cp_ros.offline.calibrating import Keyframes
    from cascade_cp_ros.offline.recordings.frames import ReadOptions

    reading, keyframes = ReadOptions(topic=topic), Keyframes(map_file)
    _calibrate(data, reading, keyframes, model, device, output, flags=detect_unfamiliar, overwrite=overwrite)


@app.command()
def downstream(
    data: options.ManyData,
    output: Output = None,
    taught: options.Taught = None,
    every: Annotated[
        int | None, Option(help="Take frames 0, N, 2N... of --taught instead of going by overlap.", min=1, metavar="N")
    ] = None,
    overlap: options.KeyframeOverlap = KEYFRAME_OVERLAP,
    detect_unfamiliar: options.DetectUnfamiliar = True,
    topic: options.Topic = None,
    depth_topic: options.DepthTopic = None,
    depth_scale: options.DepthScale = None,
    pose_topic: options.PoseTopic = None,
    pose_frame: options.PoseFrame = None,
    pose_delay: options.PoseDelay = 0.0,
    intrinsics: options.CameraIntrinsics = None,
    model: options.ModelFolder = None,
    device: options.OnDevice = options.Device.auto,
    overwrite: options.Overwrite = False,
) -> None:
    """Measure the head's errors on the reference encoder, on RGB-D frames with poses."""
    from cascade_cp_ros.offline.calibrating import Keyframes

    options.check_keyframe_choice(taught, every, overlap)
    if taught is None and every:
        raise CascadeError("--every picks the keyframes of a taught drive; give it as --taught")
    reading, keyframes = (
        options.labelled(topic, (depth_topic, depth_scale), (pose_topic, pose_frame, pose_delay), intrinsics),
        Keyframes(taught, every, overlap),
    )
    _calibrate(data, reading, keyframes, model, device, output, flags=detect_unfamiliar, overwrite=overwrite)


@app.command()
def pick(
    data: options.Data,
    output: Annotated[Path, Option("--output", "-o", help="The .csv file to write.")],
    count: Annotated[int, Option(help="Frames to pick.", min=1)] = 50,
    topic: options.Topic = None,
    rate: options.FolderRate = FOLDER_RATE,
    model: options.ModelFolder = None,
    device: options.OnDevice = options.Device.auto,
    overwrite: options.Overwrite = False,
) -> None:
    """List the frames most worth a label, by epistemic uncertainty. They suit training, and would bias a table."""
    from cascade_cp_ros.offline.default_model import deploy
    from cascade_cp_ros.offline.picking import pick_frames
    from cascade_cp_ros.offline.recordings.frames import ReadOptions
    from cascade_cp_ros.offline.recordings.sources import open_recording
    from cascade_cp_ros.offline.result_files import PICKS_CSV
    from cascade_cp_ros.progress import progress
    from cascade_cp_ros.stamps import seconds

    check_output(output, PICKS_CSV.kind, inputs=[data, model], overwrite=overwrite)
    recording = open_recording(data, ReadOptions(topic=topic, rate=rate))
    with PICKS_CSV.writer(output, overwrite=overwrite) as writer:
        picks = pick_frames(deploy(model, device.value), progress(recording, "Picking"), count)
        if not picks:
            raise DataError(f"{data} has no usable frame")
        writer.writerows([seconds(each.stamp), each.frame, f"{each.epistemic:.3g}"] for each in picks)
    print(f"Wrote {len(picks)} of {len(recording)} frames to {output}: at most one from each stretch of route")


def _calibrate(
    data: list[Path],
    reading: "ReadOptions",
    keyframes: "Keyframes",
    folder: Path | None,
    device: options.Device,
    output: Path | None,
    *,
    flags: bool,
    overwrite: bool,
) -> None:
    from cascade_cp_ros.cli.inspection import describe_model
    from cascade_cp_ros.offline.calibrating import calibrate

    model, seen, advice = calibrate(
        data,
        reading,
        keyframes=keyframes,
        false_alarm_rate=FALSE_ALARM_RATE if flags else None,
        folder=folder,
        device=device.value,
        output=output,
        overwrite=overwrite,
    )
    print(
        f"Read {seen.frames} frames ({seen.unusable} unusable): "
        f"{seen.views} distinct views in {seen.stretches.count} stretches of route"
        + (f", of which {seen.flagged} views are UNFAMILIAR and left out" if seen.flagged else "")
    )
    describe_model(model)
    if advice:
        print(advice)
