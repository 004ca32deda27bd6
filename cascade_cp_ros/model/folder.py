"""A model folder: its graphs, its tables, and whether they belong together."""

import hashlib
import json
import shlex
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from cascade_cp_ros.errors import ModelError, StorageError
from cascade_cp_ros.files import check_format, in_cache
from cascade_cp_ros.model.devices import PROVIDERS, on_best_device
from cascade_cp_ros.model.networks import Networks
from cascade_cp_ros.model.tables import CascadeTables, ModuleTables

MANIFEST = "manifest.json"
SHORTLIST = 8
PROBE_TOLERANCE = 0.01
_NUMERICS = "whole frame, RGB, halved then bilinear; keyframes as int8 with a scale for each row"
"""Part of every fingerprint. Changing what it describes makes stored tables and maps invalid."""


def _digest(*parts: Path | str) -> str:
    digest = hashlib.sha256(_NUMERICS.encode())
    for part in parts:
        try:
            digest.update(part.read_bytes() if isinstance(part, Path) else part.encode())
        except OSError as error:
            raise StorageError(f"cannot read {part}: {error.strerror}") from error
    return digest.hexdigest()[:16]


@dataclass(frozen=True)
class Model:
    folder: Path
    precisions: dict[str, str]
    """The precision of the deployed encoder, for each device that has one."""
    shortlist: int = SHORTLIST

    @classmethod
    def open(cls, folder: Path) -> "Model":
        path = folder / MANIFEST
        if not path.is_file():
            raise StorageError(
                f"{folder} is not a model folder: it has no {MANIFEST}; make one with `cascade-cp export`"
            )
        try:
            manifest = json.loads(path.read_bytes())
            check_format(path, manifest["format"])
            model = cls(folder, dict(manifest["precisions"]), int(manifest["shortlist"]))
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise StorageError(f"{path} is corrupt ({error!r}); restore it or export again") from error
        if model.shortlist < 1 or not model.precisions or not set(model.precisions) <= set(PROVIDERS):
            raise StorageError(f"{path} needs a shortlist of 1 or more, and devices among {', '.join(PROVIDERS)}")
        return model

    @property
    def files(self) -> list[Path]:
        """Every file that belongs to the model, whether or not it is there yet."""
        by_device = [path for name in self.precisions for path in (self.encoder_path(name), self.upstream_path(name))]
        graphs = [self.reference_path, self.head_path, self.uncertainty_path]
        return [self.folder / MANIFEST, *graphs, self.downstream_path, *by_device]

    @property
    def reference_path(self) -> Path:
        return self.folder / "reference.onnx"

    @property
    def head_path(self) -> Path:
        return self.folder / "head.onnx"

    @property
    def uncertainty_path(self) -> Path:
        return self.folder / "uncertainty.onnx"

    @property
    def downstream_path(self) -> Path:
        return self.folder / "downstream.npz"

    def encoder_path(self, device: str) -> Path:
        return self.folder / f"encoder-{device}.onnx"

    def upstream_path(self, device: str) -> Path:
        return self.folder / f"upstream-{device}.npz"

    def table_path(self, module: str, device: str) -> Path:
        return self.downstream_path if module == "downstream" else self.upstream_path(device)

    @cached_property
    def fingerprint(self) -> str:
        return _digest(self.reference_path, self.head_path, str(self.shortlist))

    def reference(self, threads: int = 0) -> Networks:
        return Networks(self.reference_path, self.head_path, "cpu", shortlist=self.shortlist, threads=threads)

    def deploy(self, device: str = "auto", threads: int = 0) -> "Deployment":
        def start(name: str) -> Deployment:
            if name not in self.precisions:
                raise ModelError(
                    f"{self.folder} has an encoder for {' and '.join(self.precisions)}, but none for {name}; "
                    f"run `cascade-cp export --model {shlex.quote(str(self.folder))} --device {name} -o NEW`"
                )
            encoder, half = self.encoder_path(name), self.precisions[name] == "fp16"
            networks = Networks(encoder, self.head_path, name, shortlist=self.shortlist, threads=threads, half=half)
            return Deployment(self, networks, _digest(encoder, name))

        return on_best_device(device, start, self.precisions)

    def load_tables(self, module: str, device: str) -> ModuleTables:
        path = self.table_path(module, device)
        if not path.exists():
            raise ModelError(f"{self.folder} has no {module} table yet; {self.remedy(module, device)}")
        return ModuleTables.load(path)

    def cascade_tables(self, device: str) -> CascadeTables:
        """Load both tables. Raises ModelError if one is missing, or if they belong to different models."""
        tables = CascadeTables(self.load_tables("upstream", device), self.load_tables("downstream", device))
        if tables.upstream.reference != tables.downstream.reference:
            stale = "upstream" if tables.downstream.reference == self.fingerprint else "downstream"
            raise ModelError(
                f"the two tables in {self.folder} belong to different models; {self.remedy(stale, device)}"
            )
        return tables

    def remedy(self, module: str, device: str) -> str:
        if in_cache(self.folder):
            return f"run `rm -r {shlex.quote(str(self.folder))}`, and the default model is built again"
        data = "RGBD_DATA" if module == "downstream" else f"BAG --device {device}"
        return f"run `cascade-cp calibrate {module} {data} --model {shlex.quote(str(self.folder))} --overwrite`"


@dataclass(frozen=True)
class Deployment:
    """A model's deployed encoder and head, running on one device."""

    model: Model
    networks: Networks
    encoder_fingerprint: str
    """What a map's features depend on."""

    @cached_property
    def fingerprint(self) -> str:
        return _digest(self.model.fingerprint, self.encoder_fingerprint, self.model.uncertainty_path)

    def __str__(self) -> str:
        device = self.networks.device
        return f"{self.model.precisions[device]} encoder on {device} ({PROVIDERS[device]})"

    def checked_tables(self) -> CascadeTables:
        """Give both tables, or raise ModelError unless they were measured on these very graphs and this arithmetic."""
        model, device = self.model, self.networks.device
        downstream = model.load_tables("downstream", device)
        if downstream.reference != model.fingerprint:
            raise ModelError(
                f"the downstream table in {model.folder} belongs to another reference encoder or head; "
                + model.remedy("downstream", device)
            )
        return CascadeTables(self.checked_upstream(), downstream)

    def checked_upstream(self) -> ModuleTables:
        """Give the upstream table, or raise unless it was measured on these very graphs and this arithmetic."""
        model, device = self.model, self.networks.device
        upstream = model.load_tables("upstream", device)
        if upstream.deployment != self.fingerprint:
            raise ModelError(
                f"the upstream table in {model.folder} belongs to another model; {model.remedy('upstream', device)}"
            )
        change = np.abs(self.networks.probe() - upstream.probes).max()
        if change > PROBE_TOLERANCE:
            raise ModelError(
                f"this machine's outputs differ by {change:.3f} from those that the upstream table in "
                f"{model.folder} was measured on; {model.remedy('upstream', device)}"
            )
        return upstream
