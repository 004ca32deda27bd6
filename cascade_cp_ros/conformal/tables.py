"""What was measured of one module: its outputs beside what they should have been."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cascade_cp_ros.conformal.clusters import Clusters
from cascade_cp_ros.conformal.scores import Scores, as_vector
from cascade_cp_ros.errors import CalibrationError


class Prediction(NamedTuple):
    """A model's estimate, with its own lower and upper quantiles."""

    point: NDArray[Any]
    lower: NDArray[Any]
    upper: NDArray[Any]

    def units(self, scaling: float) -> tuple[NDArray[Any], NDArray[Any]]:
        """Give how far a margin of 1 moves the lower and the upper quantile. A wide side moves further."""
        return 1 + scaling * (self.point - self.lower).clip(0), 1 + scaling * (self.upper - self.point).clip(0)


def as_prediction(values: Prediction | ArrayLike, name: str) -> Prediction:
    """Check a prediction. Plain values become one whose quantiles equal its estimate."""
    if not isinstance(values, Prediction):
        point = as_vector(values, name)
        return Prediction(point, point, point)
    prediction = Prediction(*(as_vector(part, name) for part in values))
    if len({len(part) for part in prediction}) > 1:
        raise CalibrationError(f"the point, lower and upper parts of {name} differ in length")
    return prediction


class Table:
    """For a cascade g(f(X)) with true intermediate Y and true output Z:

    - upstream: `Table(g(f(X)), g(Y))`, which needs no Z;
    - downstream: `Table(g(Y), Z)`, which needs no X;
    - the whole system: `Table(g(f(X)), Z)`.

    `stretches` labels examples that are not independent, such as the frames of one stretch of
    route. `features` is Y, for the `cluster` method.
    """

    def __init__(
        self,
        predicted: Prediction | ArrayLike,
        target: Prediction | ArrayLike,
        *,
        stretches: ArrayLike | None = None,
        features: ArrayLike | None = None,
    ) -> None:
        self.predicted = as_prediction(predicted, "predicted")
        self.target = as_prediction(target, "target")
        for name, part in (("target", self.target.point), ("stretches", stretches), ("features", features)):
            if part is not None and np.shape(part)[:1] != (len(self),):
                raise CalibrationError(f"there are {len(self)} predictions, but {name} has shape {np.shape(part)}")
        self.stretches = None if stretches is None else np.unique(stretches, return_inverse=True)[1]
        self.clusters = None if features is None else Clusters.fit(features, self.examples)

    def __len__(self) -> int:
        return len(self.predicted.point)

    @property
    def examples(self) -> float:
        """How many independent examples the table is worth: its size over its longest stretch."""
        return len(self) / (1 if self.stretches is None else int(np.bincount(self.stretches).max()))

    @cached_property
    def errors(self) -> Scores:
        """How far the estimate is from the target's."""
        errors = self.predicted.point - self.target.point
        return Scores(np.abs(errors, out=errors), self.stretches)

    @cached_property
    def shortfalls(self) -> Scores:
        """How far the band must grow to hold the target's. Negative if it could shrink."""
        below = self.predicted.lower - self.target.lower
        return Scores(np.maximum(below, self.target.upper - self.predicted.upper, out=below), self.stretches)

    def scaled_shortfalls(self, scaling: float, margin: float = 0.0) -> Scores:
        """Give the same in the band's own units, once both bands have been widened by `margin` of theirs."""
        (below, above), (target_below, target_above) = self.predicted.units(scaling), self.target.units(scaling)
        lower, upper = self.target.lower - margin * target_below, self.target.upper + margin * target_above
        needed = np.maximum((self.predicted.lower - lower) / below, (upper - self.predicted.upper) / above)
        return self.shortfalls.like(needed - margin)

    def rows(self, chosen: NDArray[Any]) -> "Table":
        """Give a table of some of these examples."""
        predicted, target = (Prediction(*np.array(each)[:, chosen]) for each in (self.predicted, self.target))
        table = Table(predicted, target, stretches=None if self.stretches is None else self.stretches[chosen])
        if self.clusters is not None:
            table.clusters = Clusters(self.clusters.centres, self.clusters.labels[chosen])
        return table

    def errors_within(self, rows: NDArray[Any]) -> Scores:
        errors = np.abs(self.predicted.point[rows] - self.target.point[rows])
        return Scores(errors, None if self.stretches is None else self.stretches[rows])

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Give the table as plain arrays, as for `numpy.savez`."""
        arrays = {"predicted": np.array(self.predicted), "target": np.array(self.target)}
        if self.stretches is not None:
            arrays["stretches"] = self.stretches
        if self.clusters is not None:
            arrays |= {"centres": self.clusters.centres, "labels": self.clusters.labels}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "Table":
        table = cls(Prediction(*arrays["predicted"]), Prediction(*arrays["target"]), stretches=arrays.get("stretches"))
        if "centres" in arrays:
            table.clusters = Clusters(arrays["centres"], arrays["labels"])
        return table
