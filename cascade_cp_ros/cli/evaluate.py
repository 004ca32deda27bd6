"""The evaluate command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from cascade_cp_ros.cli import options
from cascade_cp_ros.errors import CascadeError
from cascade_cp_ros.files import unused_path
from cascade_cp_ros.outputs import check_output, output_file
from cascade_cp_ros.settings import COVERAGE, EVERY, FALSE_ALARM_RATE, KEYFRAME_OVERLAP, PAIRS


def evaluate(
    data: options.ManyData,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="The HTML report to write.", show_default="report.html, or the next free name"),
    ] = None,
    coverage: options.Coverage = COVERAGE,
    taught: options.Taught = None,
    every: Annotated[
        int | None,
        Option(
            help="Frames 0, N, 2N... are keyframes.",
            min=1,
            metavar="N",
            show_default=f"{EVERY}, or by overlap with --taught",
        ),
    ] = None,
    overlap: options.KeyframeOverlap = KEYFRAME_OVERLAP,
    detect_unfamiliar: options.DetectUnfamiliar = True,
    pairs: options.Pairs = PAIRS,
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
    """Measure every method's coverage and width on RGB-D data with poses, and write a report."""
    from cascade_cp_ros.offline import report
    from cascade_cp_ros.offline.default_model import default_tables, deploy
    from cascade_cp_ros.offline.evaluation import Evaluation
    from cascade_cp_ros.offline.recordings.sources import open_recording
    from cascade_cp_ros.offline.teaching import teach_labelled
    from cascade_cp_ros.offline.trials import run_scene, run_second_drive

    options.check_keyframe_choice(taught, every, overlap)
    if every == 1 and taught is None:
        raise CascadeError("--every 1 leaves no frame to score; give 2 or more, or a --taught drive")
    output = output or unused_path(Path("report.html"))
    check_output(output, report.REPORT_FILE, inputs=[*data, taught, model], overwrite=overwrite)
    reading = options.labelled(topic, (depth_topic, depth_scale), (pose_topic, pose_frame, pose_delay), intrinsics)
    recordings = [open_recording(path, reading) for path in data]
    deployment, rate = deploy(model, device.value, threads=1), FALSE_ALARM_RATE if detect_unfamiliar else None
    tables = deployment.checked_tables()
    if taught is None:
        scenes = [
            run_scene(deployment, each, every=every or EVERY, pairs=pairs, false_alarm_rate=rate) for each in recordings
        ]
    else:
        route = teach_labelled(deployment, open_recording(taught, reading), recordings, every=every, overlap=overlap)
        scenes = [run_second_drive(deployment, route, each, pairs=pairs, false_alarm_rate=rate) for each in recordings]
    evaluation, shipped = Evaluation(tables, scenes), default_tables(deployment.model, deployment.networks.device)
    default = Evaluation(shipped, scenes) if shipped else None

    _print_table(f"Target coverage {coverage}", ["Method", *report.COLUMNS], report.method_rows(evaluation, coverage))
    verdicts = report.verdict_rows(evaluation, default, coverage)
    _print_table("The default method, and the governor", ["Tables", *report.VERDICT_COLUMNS], verdicts)
    print(report.summary(evaluation, coverage), *report.notes(evaluation), sep="\n")
    if shortage := evaluation.shortage(coverage):
        print(f"Every frame is UNCALIBRATED, at width 1: {shortage}")
    with output_file(output, report.REPORT_FILE, overwrite=overwrite) as draft:
        page = report.html_report(evaluation, default, coverage, f"{model or 'default'}, {deployment}")
        draft.write_text(page, encoding="utf-8")
    print(f"Wrote {output}")


def _print_table(title: str, columns: list[str], rows: list[list[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(*columns, title=title, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*row)
    Console().print(table)
