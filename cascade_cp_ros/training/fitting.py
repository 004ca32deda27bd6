"""The one optimisation loop."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from cascade_cp_ros.progress import progress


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
