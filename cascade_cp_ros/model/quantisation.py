"""Rounds a linear layer's weights to integers while changing its outputs as little as possible."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

LEVELS = 63
"""Seven-bit weights: with eight, CPUs that lack VNNI overflow their 16-bit sums."""
_MOVED = 0.7
"""How much of the inputs' unevenness moves into the weights."""
_BLOCK = 64


@dataclass(frozen=True)
class Quantised:
    levels: NDArray[Any]
    """int8, inputs x outputs."""
    scale: NDArray[Any]
    bias: NDArray[Any]
    gain: NDArray[Any]
    """What each input channel must first be multiplied by."""


def quantise(weight: NDArray[Any], bias: NDArray[Any], inputs: NDArray[Any]) -> Quantised:
    """Round one layer. `weight` is outputs x inputs, and `inputs` are typical ones."""
    # All input channels share one 8-bit range, so a few loud ones would drown the rest. Part of
    # their loudness moves into the weights.
    loudness = np.abs(inputs).max(axis=0)
    loudness = np.maximum(loudness, np.median(loudness) / 2)
    importance = np.linalg.norm(weight / (np.linalg.norm(weight, axis=1, keepdims=True) + 1e-12), axis=0) + 1e-6
    gain = importance ** (1 - _MOVED) / loudness**_MOVED
    weight, inputs = weight / gain, inputs * gain
    scale, mean = np.abs(weight).max(axis=1) / LEVELS + 1e-12, inputs.mean(axis=0)
    levels = _round_with_feedback(weight.T / scale, inputs - mean)
    return Quantised(levels.astype(np.int8), scale, bias + weight @ mean - mean @ levels * scale, gain)


def _round_with_feedback(exact: NDArray[Any], inputs: NDArray[Any]) -> NDArray[Any]:
    """Round one input channel at a time, and let the later channels that resemble it make up its error."""
    gram = (inputs.T @ inputs).astype(np.float64)
    gram += 0.05 * gram.diagonal().mean() * np.eye(len(gram))
    spread = np.linalg.cholesky(np.linalg.inv(gram)).astype(np.float32)
    levels, errors = np.array(exact, order="C"), np.zeros(exact.shape, np.float32)
    for start in range(0, len(levels), _BLOCK):
        block = slice(start, start + _BLOCK)
        levels[block] -= spread[block, :start] @ errors[:start]
        for i in range(start, min(len(levels), start + _BLOCK)):
            wanted = levels[i] - spread[i, start:i] @ errors[start:i]
            levels[i] = wanted.round().clip(-LEVELS, LEVELS)
            errors[i] = (wanted - levels[i]) / spread[i, i]
    return levels
