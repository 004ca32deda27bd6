"""Keeps the finished stages of a training run, so that a run that was interrupted can go on."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import torch

from cascade_cp_ros.errors import StorageError
from cascade_cp_ros.files import atomic
from cascade_cp_ros.progress import report
from cascade_cp_ros.training.examples import Room

T = TypeVar("T")


@dataclass(frozen=True)
class Checkpoints:
    folder: Path | None
    """With none, nothing is kept."""
    run: str
    """Describes the recipe and the assets, which a stored stage must share."""
    device: torch.device

    def stage(self, name: str, work: Callable[[], T]) -> T:
        """Give what `work` gives, from the folder if an earlier run got that far."""
        if self.folder is None:
            return work()
        path = self.folder / f"{name}.pt"
        if not path.exists():
            result = work()
            with atomic(path) as draft:
                torch.save((self.run, result), draft)
            return result
        try:
            with torch.serialization.safe_globals([Room]):
                run, result = torch.load(path, self.device, weights_only=True)
        except (pickle.UnpicklingError, EOFError, OSError, RuntimeError, ValueError) as error:
            raise StorageError(f"{path} is not a checkpoint of `train head`; name another folder") from error
        if run != self.run:
            raise StorageError(f"{path} is from another effort or other assets; name another folder")
        report(f"Going on from {path}")
        return result
