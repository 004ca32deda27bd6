"""What every network here shares: standard inputs, the optimisation loop, and export."""

import copy
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from cascade_cp_ros.progress import progress


class Standardise(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, sample: Tensor) -> None:
        super().__init__()
        deviation = sample.std(0, correction=0)
        self.register_buffer("mean", sample.mean(0))
        self.register_buffer("deviation", torch.where(deviation > 0, deviation, 1))

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) / self.deviation


@contextmanager
def _without_denormals() -> Iterator[None]:
    """Softmax leaves many, and they are slow. The setting outlasts torch's own calls, so it is undone."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@_without_denormals()
def fit(
    parameters: Iterable[nn.Parameter],
    loss: Callable[[], Tensor],
    name: str,
    count: int,
    *,
    rate: float,
    decay: float,
) -> None:
    parameters = list(parameters)
    optimiser = torch.optim.AdamW(parameters, rate, betas=(0.9, 0.98), weight_decay=decay, fused=True)
    for step in progress(range(count), f"Training the {name}"):
        optimiser.param_groups[0]["lr"] = rate * min((step + 1) / (0.03 * count), 1, 1.6 * (1 - step / count))
        optimiser.zero_grad()
        loss().backward()
        if nn.utils.clip_grad_norm_(parameters, 1.0).isfinite():
            optimiser.step()


def export_onnx(
    module: nn.Module,
    path: Path,
    inputs: dict[str, Tensor],
    outputs: list[str],
    *,
    varying: list[str],
    about: dict[str, str] | None = None,
) -> None:
    """Write a module as an ONNX graph.

    The first axis of the `varying` inputs, and of every output, may have any length. `about` is metadata.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The tracing exporter is deprecated, but reaches Humble-era runtimes.
        torch.onnx.export(
            copy.deepcopy(module).eval(),
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes={name: {0: "rows"} for name in [*varying, *outputs]},
            opset_version=17,
            dynamo=False,
        )
    graph = onnx.load(path, format="protobuf")
    onnx.helper.set_model_props(graph, about or {})
    onnx.save(graph, path, format="protobuf")
