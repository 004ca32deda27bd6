"""What every network here shares: standard inputs, the optimisation loop, and export."""

import copy
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import torch
from numpy.random import Generator
from torch import Tensor, nn

from cascade_cp_ros.progress import progress
from cascade_cp_ros.training.muon import Muon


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


def _start_thread() -> None:
    """These tensors are too small for torch's own threads. Softmax leaves many denormals, and they are slow."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)


def fit(
    parameters: Iterable[nn.Parameter],
    loss: Callable[[Generator], Tensor],
    name: str,
    count: int,
    *,
    rate: float,
    decay: float,
    matrices: Sequence[nn.Parameter] = (),
    batches: int = 1,
) -> None:
    """Take `count` steps of AdamW. Those of the parameters that are in `matrices` take Muon's, which go further.

    `loss` draws a batch with the generator that it is given. A step has this many `batches`, which share the cores.
    """
    parameters, generators = list(parameters), [np.random.default_rng(seed) for seed in range(batches)]
    others = [each for each in parameters if not any(each is matrix for matrix in matrices)]
    optimisers: list[torch.optim.Optimizer] = [
        torch.optim.AdamW(others, rate, betas=(0.9, 0.98), weight_decay=decay, fused=True)
    ]
    if matrices:
        optimisers.append(Muon(matrices, rate, decay))

    def gradients(rng: Generator) -> tuple[Tensor, ...]:
        return torch.autograd.grad(loss(rng) / batches, parameters, materialize_grads=True)

    def update(step: int, by_batch: list[tuple[Tensor, ...]]) -> None:
        for parameter, *parts in zip(parameters, *by_batch, strict=True):
            parameter.grad = torch.stack(parts).sum(0)
        if nn.utils.clip_grad_norm_(parameters, 1.0).isfinite():
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = rate * min((step + 1) / (0.03 * count), 1, 1.6 * (1 - step / count))
                optimiser.step()

    threads = torch.get_num_threads()
    with ThreadPoolExecutor(min(batches, os.cpu_count() or 1), initializer=_start_thread) as pool:
        for step in progress(range(count), f"Training the {name}"):
            pool.submit(update, step, list(pool.map(gradients, generators))).result()
    torch.set_num_threads(threads)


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
