"""The commands that train: the head, and a speed policy."""

from enum import Enum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from cascade_cp_ros.cli import options
from cascade_cp_ros.errors import CascadeError
from cascade_cp_ros.outputs import check_output

if TYPE_CHECKING:
    from cascade_cp_ros.training.default_tables import RealData

app = Typer(help="Train the head, or a speed policy, in rendered places.", no_args_is_help=True)

_PANORAMAS = Option(help="A folder of equirectangular .jpg interiors.", exists=True, file_okay=False)
_FURNITURE = Option(help="A folder of .gltf furniture.", exists=True, file_okay=False)


class Learner(str, Enum):
    two_stage = "two-stage"
    so_ebm = "so-ebm"
    df2 = "df2"


Weights = Annotated[Path, Option("--output", "-o", help="The folder of weights to write, for `export --weights`.")]
Worlds = Annotated[
    list[Path] | None,
    Option("--world", help="A .glb building to drive through. Repeatable.", exists=True, dir_okay=False),
]
Real = Annotated[
    list[Path] | None,
    Option("--real", help="RGB-D data with poses, for the downstream table alone. Repeatable."),
]
Revisit = Annotated[
    tuple[Path, Path] | None,
    Option(help="The same for a taught drive and a second one, in one world frame.", metavar="TAUGHT REPEATED"),
]
Effort = Annotated[
    float, Option(help="Scales the places, the steps and their size. 1 makes the shipped weights.", min=0.001, max=100)
]


def _real_data(real: list[Path] | None, revisit: tuple[Path, Path] | None) -> "RealData":
    from cascade_cp_ros.offline.recordings.frames import ReadOptions
    from cascade_cp_ros.offline.recordings.sources import open_recording
    from cascade_cp_ros.training.default_tables import RealData

    opened = partial(open_recording, options=ReadOptions(labelled=True))
    names = [path.name for path in [*(real or []), *(revisit or ())[1:]]]
    if len(set(names)) < len(names):
        raise CascadeError("the table knows real recordings by their names, so no two may share one")
    return RealData(
        [opened(path) for path in real or []], (opened(revisit[0]), opened(revisit[1])) if revisit else None
    )


@app.command()
def head(
    panoramas: Annotated[Path, _PANORAMAS],
    furniture: Annotated[Path, _FURNITURE],
    output: Weights,
    worlds: Worlds = None,
    real: Real = None,
    revisit: Revisit = None,
    effort: Effort = 1.0,
    checkpoints: Annotated[
        Path | None, Option(help="Keep finished stages in this folder, and go on from those in it.", file_okay=False)
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Train the head and its SDE-Net on rendered places, and measure both tables on others."""
    from cascade_cp_ros.simulation.rooms.assets import load_assets
    from cascade_cp_ros.training import train as training

    inputs = [checkpoints, panoramas, furniture, *(worlds or []), *(real or []), *(revisit or ())]
    check_output(output, training.WEIGHTS_FOLDER, inputs=inputs, overwrite=overwrite)
    assets, recipe = load_assets(panoramas, furniture, worlds or []), training.Recipe().scaled(effort)
    training.train(output, *assets, _real_data(real, revisit), recipe, checkpoints=checkpoints, overwrite=overwrite)
    print(f"Wrote {output}. Next: cascade-cp export --weights {output} -o MODEL")


@app.command()
def tables(
    panoramas: Annotated[Path, _PANORAMAS],
    furniture: Annotated[Path, _FURNITURE],
    output: Weights,
    weights: Annotated[Path | None, Option(help="A folder of weights.", show_default="the shipped weights")] = None,
    worlds: Worlds = None,
    real: Real = None,
    revisit: Revisit = None,
    effort: Effort = 1.0,
    overwrite: options.Overwrite = False,
) -> None:
    """Do only the last step of `train head` again: measure the tables that go with a folder of weights."""
    from cascade_cp_ros.model.shipped import SHIPPED
    from cascade_cp_ros.simulation.rooms.assets import load_assets
    from cascade_cp_ros.training import train as training

    source = weights or SHIPPED
    inputs = [source, panoramas, furniture, *(worlds or []), *(real or []), *(revisit or ())]
    check_output(output, training.WEIGHTS_FOLDER, inputs=inputs, overwrite=overwrite)
    (_, held_out), recipe = load_assets(panoramas, furniture, worlds or []), training.Recipe().scaled(effort)
    training.measure_again(output, source, held_out, _real_data(real, revisit), recipe, overwrite=overwrite)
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
