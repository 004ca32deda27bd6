"""The evaluate command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from cascade_cp_ros.cli import options
from cascade_cp_ros.files import unused_path
from cascade_cp_ros.outputs import check_output, output_file
from cascade_cp_ros.settings import COVERAGE, EVERY, PAIRS


def evaluate(
    data: options.ManyData,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="The HTML report to write.", show_default="report.html, or the next free name"),
    ] = None,
    coverage: options.Coverage = COVERAGE,
    every: Annotated[
        int, Option(help="Frames 0, N, 2N... are keyframes, and the others are scored.", min=2, metavar="N")
    ] = EVERY,
    pairs: options.Pairs = PAIRS,
    topic: options.Topic = None,
    depth_topic: options.DepthTopic = None,
    pose_topic: options.PoseTopic = None,
    pose_frame: options.PoseFrame = None,
    intrinsics: options.CameraIntrinsics = None,
    model: options.ModelFolder = None,
    device: options.OnDevice = options.Device.auto,
    overwrite: options.Overwrite = False,
) -> None:
    """Measure every method's coverage and width on RGB-D data with poses, and write a report."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from cascade_cp_ros.offline import report
    from cascade_cp_ros.offline.default_model import deploy
    from cascade_cp_ros.offline.evaluation import Evaluation
    from cascade_cp_ros.offline.recordings.sources import open_recording
    from cascade_cp_ros.offline.trials import run_scene

    output = output or unused_path(Path("report.html"))
    check_output(output, report.REPORT_FILE, inputs=[*data, model], overwrite=overwrite)
    reading = options.labelled(topic, depth_topic, pose_topic, pose_frame, intrinsics)
    recordings = [open_recording(path, reading) for path in data]
    deployment = deploy(model, device.value)
    tables = deployment.model.cascade_tables(deployment.networks.device)
    evaluation = Evaluation(tables, [run_scene(deployment, each, every=every, pairs=pairs) for each in recordings])

    table = Table("Method", *report.COLUMNS, title=f"Target coverage {coverage}", box=box.SIMPLE_HEAD, pad_edge=False)
    for row in report.method_rows(evaluation, coverage):
        table.add_row(*row)
    Console().print(table)
    print(report.summary(evaluation))
    if shortage := evaluation.shortage(coverage):
        print(f"Every frame is UNCALIBRATED, at width 1: {shortage}")
    with output_file(output, report.REPORT_FILE, overwrite=overwrite) as draft:
        draft.write_text(
            report.html_report(evaluation, coverage, f"{model or 'default'}, {deployment}"), encoding="utf-8"
        )
    print(f"Wrote {output}")
