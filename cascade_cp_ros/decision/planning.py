"""The cheapest sequence of decisions whose changes are bounded, by dynamic programming."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import minimum_filter1d


def cheapest_plan(costs: NDArray[Any], reach: int) -> NDArray[Any]:
    """Choose each step's level for costs of examples x steps x levels, at most `reach` from its neighbours'.

    The optimum is global, whatever the costs' shape.
    """
    examples, steps, levels = costs.shape
    onward = np.array(costs.transpose(1, 0, 2), np.float32, order="C")
    for step in range(steps - 1, 0, -1):
        onward[step - 1] += minimum_filter1d(onward[step], 2 * reach + 1, axis=1, mode="nearest")
    plan, rows = [onward[0].argmin(axis=1)], np.arange(examples)
    for step in range(1, steps):
        near = (plan[-1][:, None] + np.arange(-reach, reach + 1)).clip(0, levels - 1)
        plan.append(near[rows, onward[step, rows[:, None], near].argmin(axis=1)])
    return np.transpose(plan)
