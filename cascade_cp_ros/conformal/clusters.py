"""K-means in the space between the two modules."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cascade_cp_ros.errors import CalibrationError

MAX_CLUSTERS = 8
EXAMPLES_A_CLUSTER = 60


def as_matrix(features: ArrayLike) -> NDArray[Any]:
    """Give one row of finite numbers for each example, or raise CalibrationError."""
    matrix = np.atleast_1d(np.asarray(features, dtype=np.float64))
    if not matrix.size or not np.isfinite(matrix).all():
        raise CalibrationError("features must be non-empty and finite")
    return matrix.reshape(len(matrix), -1)


@dataclass(frozen=True)
class Clusters:
    centres: NDArray[Any]
    labels: NDArray[Any]

    @classmethod
    def fit(cls, features: ArrayLike, examples: float) -> "Clusters":
        # Imported here: a robot that only reads tables has no scikit-learn.
        from sklearn.cluster import KMeans
        from sklearn.exceptions import ConvergenceWarning

        count = int(np.clip(examples // EXAMPLES_A_CLUSTER, 1, MAX_CLUSTERS))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # Empty clusters fall back to `set`.
            means = KMeans(count, n_init=1, random_state=0).fit(as_matrix(features))
        return cls(means.cluster_centers_, means.labels_)

    def nearest(self, features: ArrayLike) -> NDArray[Any]:
        points = as_matrix(features)
        if points.shape[1] != self.centres.shape[1]:
            raise CalibrationError(f"features have {points.shape[1]} columns, the table's {self.centres.shape[1]}")
        return ((self.centres**2).sum(axis=1) - 2 * points @ self.centres.T).argmin(axis=1)
