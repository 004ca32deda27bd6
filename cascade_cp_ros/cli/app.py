"""The cascade-cp command. Each command imports what it needs when it runs, so that --help is quick."""

import signal
import sys

import typer

from cascade_cp_ros.cli import calibrate, demo, drive, evaluate, export, inspection, maps, train
from cascade_cp_ros.errors import CascadeError

app = typer.Typer(
    help="Calibrated intervals on how much a camera frame shares with taught keyframes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    drive.teach,
    drive.replay,
    drive.play,
    export.export,
    evaluate.evaluate,
    inspection.inspect,
    demo.demo,
):
    app.command()(command)
app.add_typer(maps.app, name="map")
app.add_typer(calibrate.app, name="calibrate")
app.add_typer(train.app, name="train")

_REMEDIES = {
    **dict.fromkeys(
        ["rclpy", "sensor_msgs", "ament_index_python", "cascade_cp_ros.msg"],
        "source a ROS 2 workspace with this package built, or use ./run",
    ),
    "onnxruntime": "install cascade_cp_ros[cpu] or cascade_cp_ros[gpu]",
    "embreex": "install cascade_cp_ros[simulation]. It has no build for Linux on Arm, where `demo --data` still works",
    **dict.fromkeys(["torch", "trimesh"], "install cascade_cp_ros[train]"),
    **dict.fromkeys(
        ["huggingface_hub", "jinja2", "matplotlib", "onnx", "safetensors", "sklearn"],
        "install cascade_cp_ros[export]",
    ),
}


def _terminate(number: int, _frame: object) -> None:
    sys.exit(128 + number)


def main() -> None:
    # Ending by an exception lets a command remove its drafts, and stop the nodes that it started.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _terminate)
    try:
        app()
    except (CascadeError, OSError) as error:
        sys.exit(f"error: {error}")
    except ModuleNotFoundError as error:
        if error.name not in _REMEDIES:
            raise
        sys.exit(f"error: this command needs {error.name}; {_REMEDIES[error.name]}")
