"""One module's tables on disk: one for each match rank, and what they were measured on."""

import hashlib
import io
import json
import re
import zipfile
import zlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cascade_cp_ros.conformal import Table
from cascade_cp_ros.errors import StorageError
from cascade_cp_ros.files import FORMAT, atomic, check_format

_ABOUT = {"reference": "reference", "pipeline": "deployment", "rule": "rule", "source": "source"}
"""The field that each stored key holds."""
WHOLE_PICTURE, READINGS_ONLY = "the whole picture", "the pixels with a depth reading"
"""The definition of overlap, and that of tables which record none."""


def _stored_table(arrays: dict[str, NDArray[Any]], prefix: str) -> Table:
    return Table.from_arrays({key.split(".")[1]: each for key, each in arrays.items() if key.startswith(f"{prefix}.")})


@dataclass(frozen=True)
class ModuleTables:
    by_match_rank: list[Table]
    """Picking the best of many keyframes biases its estimate, so each match rank is calibrated alone."""
    reference: str
    """The fingerprint of the reference encoder, the head and the shortlist."""
    deployment: str
    """For upstream tables, the fingerprint of those with the deployed encoder and its device."""
    probes: NDArray[Any]
    rule: str
    """How the pairs were picked."""
    source: str
    signals: NDArray[Any]
    """For drift, in upstream tables alone: each frame's epistemic score, and its change from its keyframe."""
    user_data: bool
    """Whether they were measured on a user's recordings, so that no command could make them again."""
    definition: str = WHOLE_PICTURE
    """What the overlaps in a downstream table are a share of."""
    recordings: dict[str, list[int]] = field(default_factory=dict)
    """The recordings that the rows came from, in their order, each with its count of rows for each match rank."""
    shift: Table | None = None
    """The best match's shift, if the head gives one."""
    has_shift: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, bool))
    """Which of the best match's rows have a row there."""
    digest: str = ""
    """Of the file that they were loaded from."""

    @property
    def stretches(self) -> int:
        best = self.by_match_rank[0]
        return len(best) if best.stretches is None else int(best.stretches.max()) + 1

    def without(self, *names: str) -> "ModuleTables":
        """Give the tables that the other recordings make, to judge these recordings by."""
        kept = np.isin(list(self.recordings), names, invert=True)
        counts = np.array(list(self.recordings.values()))
        best = kept.repeat(counts[:, 0])
        return replace(
            self,
            shift=self.shift.rows(best[self.has_shift]) if self.shift else None,
            has_shift=self.has_shift[best] if self.shift else self.has_shift,
            by_match_rank=[
                table.rows(kept.repeat(rows)) for table, rows in zip(self.by_match_rank, counts.T, strict=True)
            ],
            recordings={name: rows for name, rows in self.recordings.items() if name not in names},
            digest=f"{self.digest} without {names}",
        )

    def save(self, path: Path) -> None:
        about = {key: getattr(self, name) for key, name in _ABOUT.items()}
        tables = [*enumerate(self.by_match_rank), *([("shift", self.shift)] if self.shift else [])]
        arrays: dict[str, Any] = {
            f"{prefix}.{name}": array.astype(np.float32 if array.dtype.kind == "f" else np.int32)
            for prefix, table in tables
            for name, array in table.to_arrays().items()
        }
        arrays["has_shift"] = self.has_shift
        extras = {"user_data": self.user_data, "definition": self.definition, "recordings": self.recordings}
        manifest = json.dumps({"format": FORMAT, "ranks": len(self.by_match_rank), "about": about, **extras})
        with atomic(path) as draft, draft.open("wb") as file:
            np.savez_compressed(file, manifest=manifest, probes=self.probes, signals=self.signals, **arrays)

    @classmethod
    def load(cls, path: Path) -> "ModuleTables":
        try:
            content = path.read_bytes()
            arrays = dict(np.load(io.BytesIO(content), allow_pickle=False))
            manifest = json.loads(str(arrays["manifest"]))
            check_format(path, manifest["format"])
            by_match_rank = [_stored_table(arrays, str(match_rank)) for match_rank in range(manifest["ranks"])]
            about = {name: manifest["about"][key] for key, name in _ABOUT.items()}
            about["digest"] = hashlib.sha256(content).hexdigest()
            # Tables of 0.1.0 show it only by their source.
            about["user_data"] = manifest.get("user_data", not re.fullmatch(r"\d+ rendered rooms", about["source"]))
            about["definition"] = manifest.get("definition", READINGS_ONLY)
            about["recordings"] = manifest.get("recordings", {})
            if "shift.target" in arrays:
                about |= {"shift": _stored_table(arrays, "shift"), "has_shift": arrays["has_shift"]}
            return cls(by_match_rank, probes=arrays["probes"], signals=arrays["signals"], **about)
        except (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile, zlib.error) as error:
            raise StorageError(f"{path} is not a whole table file ({error}); restore it or calibrate again") from error


@dataclass(frozen=True)
class CascadeTables:
    """Both modules' tables, for one device."""

    upstream: ModuleTables
    downstream: ModuleTables

    @cached_property
    def fingerprint(self) -> str:
        """MODEL-TABLES. The perception node sends it with every frame, and the calibration node must have the same."""
        both = hashlib.sha256(f"{self.upstream.digest} {self.downstream.digest}".encode()).hexdigest()[:16]
        return f"{self.upstream.deployment}-{both}"
