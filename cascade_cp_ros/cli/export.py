"""The export command."""

from enum import Enum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from cascade_cp_ros.cli import options
from cascade_cp_ros.outputs import check_output


class Precision(str, Enum):
    int8 = "int8"
    fp16 = "fp16"
    fp32 = "fp32"


def _own(text: str) -> Any:
    return Option(help=text, exists=True, dir_okay=False, rich_help_panel="Your own ONNX files")


def export(
    output: Annotated[Path, Option("--output", "-o", help="The model folder to write.")],
    precision: Annotated[
        Precision | None, Option(help="Of the deployed encoder.", show_default="int8 on a CPU, fp16 on a GPU")
    ] = None,
    device: options.OnDevice = options.Device.auto,
    model: Annotated[Path | None, Option(help="Start from this model folder, and keep its downstream table.")] = None,
    weights: Annotated[
        Path | None,
        Option(help="A folder from `train head`.", exists=True, file_okay=False, show_default="the shipped weights"),
    ] = None,
    encoder: Annotated[Path | None, _own("The deployed encoder, in the reference's feature space.")] = None,
    reference: Annotated[Path | None, _own("The reference encoder.")] = None,
    head: Annotated[Path | None, _own("The head.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Build a model folder, and measure its upstream table on rendered rooms."""
    from cascade_cp_ros.cli.inspection import describe_model
    from cascade_cp_ros.model.folder import Model
    from cascade_cp_ros.model.shipped import SHIPPED
    from cascade_cp_ros.model.writing import MODEL_FOLDER, check_not_default
    from cascade_cp_ros.offline import export as exporting

    inputs = [model, weights, encoder, reference, head]
    check_output(check_not_default(output), MODEL_FOLDER, inputs=inputs, overwrite=overwrite)
    made = exporting.export(
        output,
        weights or SHIPPED,
        device=device.value,
        precision=precision.value if precision else None,
        base=Model.open(model) if model else None,
        reference=reference,
        head=head,
        encoder=encoder,
        overwrite=overwrite,
    )
    describe_model(made)
