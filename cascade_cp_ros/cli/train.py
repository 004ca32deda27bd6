"""The commands that train: the head, and a speed policy."""

from enum import Enum
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from cascade_cp_ros.cli import options
from cascade_cp_ros.errors import CascadeError
from cascade_cp_ros.outputs import check_output

app = Typer(help="Train the head, or a speed policy, on rendered rooms.", no_args_is_help=True)

_PANORAMAS = Option(help="A folder of equirectangular .jpg interiors.", exists=True, file_okay=False)
_FURNITURE = Option(help="A folder of .gltf furniture.", exists=True, file_okay=False)


class Learner(str, Enum):
    two_stage = "two-stage"
    so_ebm = "so-ebm"
    df2 = "df2"


@app.command()
def head(
    panoramas: Annotated[Path, _PANORAMAS],
    furniture: Annotated[Path, _FURNITURE],
    output: Annotated[Path, Option("--output", "-o", help="The folder of weights to write, for `export --weights`.")],
    effort: Annotated[
        float, Option(help="Scales the rooms and the steps. 1 makes the shipped weights.", min=0.001, max=100)
    ] = 1.0,
    overwrite: options.Overwrite = False,
) -> None:
    """Train the head and its SDE-Net, and measure the downstream table on other rooms."""
    from cascade_cp_ros.simulation.rooms.assets import load_assets
    from cascade_cp_ros.training import train as training

    check_output(output, training.WEIGHTS_FOLDER, inputs=[panoramas, furniture], overwrite=overwrite)
    training.train(output, *load_assets(panoramas, furniture), training.Recipe().scaled(effort), overwrite=overwrite)
    print(f"Wrote {output}. Next: cascade-cp export --weights {output} -o MODEL")


@app.command()
def policy(
    output: Annotated[Path, Option("--output", "-o", help="The .onnx file to write, for the governor.")],
    learner: Annotated[Learner, Option(help="How the expected cost of a speed is learnt.")] = Learner.df2,
    caution: Annotated[
        float, Option(help="The cost of too much speed, beside that of time.", max=1000, callback=options.positive)
    ] = 200.0,
    routes: Annotated[int, Option(help="Simulated routes. Each takes a core half a minute.", min=2, max=1000)] = 24,
    panoramas: Annotated[Path | None, _PANORAMAS] = None,
    furniture: Annotated[Path | None, _FURNITURE] = None,
    model: options.ModelFolder = None,
    device: options.OnDevice = options.Device.auto,
    overwrite: options.Overwrite = False,
) -> None:
    """Learn from simulated drives to slow down before a hard stretch of route."""
    from cascade_cp_ros.decision.policy import POLICY_FILE
    from cascade_cp_ros.offline.default_model import deploy
    from cascade_cp_ros.simulation.course import precompute_courses
    from cascade_cp_ros.simulation.rooms.assets import Assets, load_assets
    from cascade_cp_ros.training.policies import gather, train_policy

    check_output(output, POLICY_FILE, inputs=[panoramas, furniture, model], overwrite=overwrite)
    if (panoramas is None) != (furniture is None):
        raise CascadeError("give both --panoramas and --furniture, or neither")
    assets = load_assets(panoramas, furniture)[0] if panoramas and furniture else Assets()
    courses = precompute_courses(deploy(model, device.value), assets, "training", range(routes))
    train_policy(output, gather(courses), learner.value, caution, overwrite=overwrite)
    print(f"Wrote {output}. Next: launch with governor:=true policy:={output}")
