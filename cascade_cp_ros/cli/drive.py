"""The commands that go along a route: teach, replay and play."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, repeat
from pathlib import Path
from typing import Annotated

from typer import Option

from cascade_cp_ros.cli import options
from cascade_cp_ros.cli.maps import describe_route
from cascade_cp_ros.errors import CascadeError
from cascade_cp_ros.outputs import check_output
from cascade_cp_ros.settings import COVERAGE, FALSE_ALARM_RATE, FOLDER_RATE, KEYFRAME_OVERLAP, METHOD, PAIRS


def teach(
    data: options.Data,
    output: options.NewMap,
    every: Annotated[
        int | None, Option(help="Take frames 0, N, 2N... instead of going by overlap.", min=1, metavar="N")
    ] = None,
    overlap: options.KeyframeOverlap = KEYFRAME_OVERLAP,
    topic: options.Topic = None,
    pose_topic: options.PoseTopic = None,
    pose_frame: options.PoseFrame = None,
    rate: options.FolderRate = FOLDER_RATE,
    model: options.ModelFolder = None,
    device: options.OnDevice = options.Device.auto,
    overwrite: options.Overwrite = False,
) -> None:
    """Build a keyframe map. Given a map as DATA, encode it again for this model."""
    from cascade_cp_ros.offline.default_model import deploy
    from cascade_cp_ros.offline.recordings.frames import ReadOptions
    from cascade_cp_ros.offline.recordings.sources import open_recording
    from cascade_cp_ros.offline.teaching import map_of
    from cascade_cp_ros.perception.keyframes import MAP_FILE, is_map

    check_output(output, MAP_FILE, inputs=[data, model], overwrite=overwrite)
    reading = ReadOptions(topic=topic, rate=rate, poses=True, pose_topic=pose_topic, pose_frame=pose_frame)
    recording = open_recording(data, reading)
    deployment = deploy(model, device.value, threads=0 if is_map(data) else 1)
    keyframes = map_of(recording, deployment, every=every, overlap=overlap)
    keyframes.save(output, overwrite=overwrite)
    print(f"Wrote {len(keyframes)} keyframes from {len(recording)} frames to {output}, with the {deployment}")
    describe_route(keyframes)


def replay(
    data: options.Data,
    map_file: Annotated[Path, Option("--map", help="The keyframe map.")],
    output: Annotated[Path, Option("--output", "-o", help="A .csv file, or the folder of a new bag.")],
    pictures: Annotated[bool, Option("--pictures", help="Add the pictures and markers to the bag.")] = False,
    coverage: options.Coverage = COVERAGE,
    method: Annotated[str, Option(help="band, set, cluster or matched.")] = METHOD,
    pairs: options.Pairs = PAIRS,
    detect_frozen: Annotated[bool, Option(help="Call unchanging pixels STALE.")] = True,
    detect_unfamiliar: options.DetectUnfamiliar = True,
    false_alarm_rate: options.FalseAlarmRate = FALSE_ALARM_RATE,
    odometry: Annotated[bool, Option(help="Follow the route with a bag's poses too, if the map has some.")] = True,
    topic: options.Topic = None,
    pose_topic: options.PoseTopic = None,
    pose_frame: options.PoseFrame = None,
    rate: options.FolderRate = FOLDER_RATE,
    model: options.ModelFolder = None,
    device: options.OnDevice = options.Device.auto,
    overwrite: options.Overwrite = False,
) -> None:
    """Run the whole job offline, with no ROS."""
    from cascade_cp_ros.calibration.intervals import IntervalMaker
    from cascade_cp_ros.conformal.methods import CASCADE_METHODS
    from cascade_cp_ros.offline.default_model import deploy
    from cascade_cp_ros.offline.recordings.bag_files import is_bag
    from cascade_cp_ros.offline.recordings.frames import ReadOptions
    from cascade_cp_ros.offline.recordings.sources import open_recording
    from cascade_cp_ros.offline.replaying import perceive_all
    from cascade_cp_ros.offline.result_files import RESULTS_BAG, RESULTS_CSV, Result, write_csv
    from cascade_cp_ros.perception.drift import DriftWatch
    from cascade_cp_ros.perception.keyframes import KeyframeMap
    from cascade_cp_ros.perception.pipeline import Pipeline
    from cascade_cp_ros.perception.reencoding import fit_map
    from cascade_cp_ros.progress import progress, report

    if method not in CASCADE_METHODS:
        raise CascadeError(f"--method must be one of {', '.join(CASCADE_METHODS)}, not {method!r}")
    as_csv = output.suffix.lower() == ".csv"
    if as_csv and pictures:
        raise CascadeError("--pictures go in a bag; give -o a folder's name, and not a .csv file's")
    kind = RESULTS_CSV.kind if as_csv else RESULTS_BAG
    check_output(output, kind, inputs=[data, map_file, model], overwrite=overwrite)
    reading, keyframes = ReadOptions(topic=topic, rate=rate), KeyframeMap.open(map_file)
    # A folder's poses are ground truth, which no robot has.
    odometry = odometry and is_bag(data) and any(pose is not None for pose in keyframes.poses)
    if odometry:
        reading = replace(reading, poses=True, pose_topic=pose_topic, pose_frame=pose_frame)
    recording = open_recording(data, reading)
    deployment = deploy(model, device.value, threads=1)
    keyframes = fit_map(keyframes, deployment, report)
    alarms = false_alarm_rate if detect_unfamiliar else None
    pipeline = Pipeline(deployment, keyframes, pairs=pairs, detect_frozen=detect_frozen, false_alarm_rate=alarms)
    maker = IntervalMaker(pipeline.tables, method, coverage)
    outcomes, drift, drifted = Counter[str](), DriftWatch(pipeline), list[tuple[int, str]]()

    posed: list[bool] = []

    def results() -> Iterator[Result]:
        for frame, overlaps in perceive_all(pipeline, progress(recording, "Replaying"), odometry=odometry):
            intervals = maker.bound(overlaps)
            posed.append(frame.pose is not None)
            outcomes[f"{intervals.status.name}: {intervals.cause}".removesuffix(": ")] += 1
            drift.offer(frame.stamp, overlaps)
            if drift.cause:
                drifted.append((frame.stamp, drift.cause))
            yield Result(frame.stamp, overlaps, intervals, maker.bound_shift(overlaps.position))

    if as_csv:
        write_csv(output, results(), overwrite=overwrite)
    else:
        from cascade_cp_ros.offline.result_bags import write_bag  # Slow to import, and a CSV file does without it.

        write_bag(
            output,
            results(),
            pipeline,
            camera=recording.camera,
            pictures=pictures,
            method=method,
            coverage=coverage,
            overwrite=overwrite,
        )
    print(f"Wrote {outcomes.total()} frames to {output}, with the {deployment}")
    for outcome, count in outcomes.most_common():
        print(f"{count:8} {outcome}")
    if odometry:
        print(f"{sum(posed)} frames had odometry" + ("" if any(posed) else "; if the bag has some, give --pose-topic"))
    if drifted:
        stamp, cause = drifted[0]
        print(f"For {len(drifted)} frames, first at {stamp / 1e9:.1f} s, {cause}")


def play(
    data: options.Data,
    rate: options.PlayRate = None,
    topic: options.Topic = None,
    publish_on: Annotated[str, Option(help="The topic. Compressed frames go to its /compressed.")] = "image",
    loop: Annotated[bool, Option("--loop", help="Start again at the end.")] = False,
    clock: Annotated[bool, Option("--clock", help="Keep the frames' stamps, and publish them on /clock.")] = False,
    wait: Annotated[float, Option(help="Seconds to wait for a first subscriber.", min=0)] = 3.0,
) -> None:
    """Publish DATA as a camera, stamped with the present time."""
    from cascade_cp_ros.nodes.player import playing
    from cascade_cp_ros.offline.recordings.frames import ReadOptions
    from cascade_cp_ros.offline.recordings.sources import open_recording
    from cascade_cp_ros.progress import progress

    recording = open_recording(data, ReadOptions(topic=topic))
    with suppress(KeyboardInterrupt), playing(recording, publish_on, clock=clock) as player:
        player.wait_for_subscriber(wait)
        player.play(chain.from_iterable(repeat(recording)) if loop else progress(recording, "Playing"), rate)
