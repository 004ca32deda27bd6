"""The demo command."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from cascade_cp_ros.cli import options
from cascade_cp_ros.files import unused_path
from cascade_cp_ros.outputs import check_output


def demo(
    data: Annotated[Path | None, Option(help="A bag or a folder.", show_default="a simulated robot")] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="The picture to write.", show_default="out/demo.gif, or .png with --data"),
    ] = None,
    rate: options.FixedRate = 15.0,
    topic: options.Topic = None,
    model: options.ModelFolder = None,
    device: options.OnDevice = options.Device.auto,
    overwrite: options.Overwrite = False,
) -> None:
    """Let the real nodes drive a simulated robot, or play DATA through them and score that. On this host only."""
    from cascade_cp_ros.offline.default_model import deploy
    from cascade_cp_ros.offline.pictures import DEMO_PICTURE

    output = output or unused_path(Path("out", "demo.png" if data else "demo.gif"))
    check_output(output, DEMO_PICTURE, inputs=[data, model], overwrite=overwrite)
    if data is None:
        from cascade_cp_ros.simulation.animation import save_animation  # Not every machine has the renderer.
        from cascade_cp_ros.simulation.demo_drive import drive_demo

        drive = drive_demo(deploy(model, device.value), rate)
        print(drive.summary())
        save_animation(drive, output, overwrite=overwrite)
        print(f"Animation:  {output}")
        raise Exit(drive.verdict != "completed")

    from cascade_cp_ros.simulation.demo import open_demo_data, run_demo

    run = run_demo(open_demo_data(data, topic), deploy(model, device.value), rate)
    print(run.summary())
    run.plot(output, overwrite=overwrite)
    print(f"Plot:       {output}")
