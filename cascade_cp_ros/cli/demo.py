"""The demo command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from cascade_cp_ros.cli import options
from cascade_cp_ros.files import unused_path
from cascade_cp_ros.outputs import check_output


def demo(
    data: Annotated[Path | None, Option(help="A bag or a folder.", show_default="a rendered flat")] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="The plot to write.", show_default="out/demo.png, or the next free name"),
    ] = None,
    rate: options.FixedRate = 15.0,
    topic: options.Topic = None,
    model: options.ModelFolder = None,
    device: options.OnDevice = options.Device.auto,
    overwrite: options.Overwrite = False,
) -> None:
    """Play DATA through the real nodes, on this host only, and score what they publish."""
    from cascade_cp_ros.offline.default_model import deploy
    from cascade_cp_ros.simulation.demo import PLOT_FILE, open_demo_data, run_demo

    output = output or unused_path(Path("out", "demo.png"))
    check_output(output, PLOT_FILE, inputs=[data, model], overwrite=overwrite)
    run = run_demo(open_demo_data(data, topic), deploy(model, device.value), rate)
    print(run.summary())
    run.plot(output, overwrite=overwrite)
    print(f"Plot:       {output}")
