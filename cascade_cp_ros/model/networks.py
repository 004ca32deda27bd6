"""An encoder and a head on one device. Features stay on that device between the two."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from cascade_cp_ros.arrays import Pixels, Size
from cascade_cp_ros.conformal import Prediction
from cascade_cp_ros.errors import DeviceError, ImageError, ModelError
from cascade_cp_ros.model.devices import open_session, usable_cores

_NOT_FINITE = "the model's output is not finite for this frame"
_SHIFT = ["shift", "shift_lower", "shift_upper"]


@dataclass(frozen=True)
class Encoded:
    on_device: onnxruntime.OrtValue
    descriptor: NDArray[Any]

    @classmethod
    def stored(cls, features: NDArray[Any], descriptor: NDArray[Any]) -> "Encoded":
        """Make a query of a keyframe."""
        return cls(onnxruntime.OrtValue.ortvalue_from_numpy(features[None]), descriptor)

    @property
    def features(self) -> NDArray[Any]:
        return np.asarray(self.on_device.numpy()[0])


class Batch(NamedTuple):
    """Keyframes' features on the head's device, in one part for each thread."""

    parts: list[onnxruntime.OrtValue]
    size: int


class Estimates(NamedTuple):
    """What the head says of each keyframe. A head without quantiles gets a band of no width."""

    overlap: Prediction
    shift: Prediction | None
    shared: NDArray[Any] | None
    """Two coarse masks, of the frame and of the keyframe, of what the other sees too."""

    def take(self, rows: NDArray[Any]) -> "Estimates":
        overlap, shift, shared = self
        return Estimates(
            Prediction(*np.array(overlap)[:, rows]),
            None if shift is None else Prediction(*np.array(shift)[:, rows]),
            None if shared is None else shared[rows],
        )


def _check_names(graph: Path, session: onnxruntime.InferenceSession, inputs: set[str], outputs: set[str]) -> None:
    has_inputs, has_outputs = ({end.name for end in ends} for ends in (session.get_inputs(), session.get_outputs()))
    if has_inputs != inputs or not outputs <= has_outputs:
        raise ModelError(
            f"{graph} must take {sorted(inputs)} and give {sorted(outputs)}, "
            f"but takes {sorted(has_inputs)} and gives {sorted(has_outputs)}"
        )


class Networks:
    def __init__(
        self, encoder: Path, head: Path, device: str, *, shortlist: int, threads: int = 0, half: bool = False
    ) -> None:
        self.device, self.shortlist = device, shortlist
        self._memory = "cpu" if device == "cpu" else "cuda"
        self._encoder = open_session(encoder, device, threads=threads, half=half)
        # The head's operators are too small to share between threads, so each thread takes some of the keyframes.
        self._head = open_session(head, device, threads=1)
        self._head_threads = (threads or usable_cores()) if device == "cpu" else 1
        self._helpers = ThreadPoolExecutor(self._head_threads, "head")
        _check_names(encoder, self._encoder, {"image"}, {"features", "descriptor"})
        _check_names(head, self._head, {"query", "keyframes"}, {"overlap"})
        image = self._encoder.get_inputs()[0]
        if (
            image.type != "tensor(uint8)"
            or len(image.shape) != 4
            or not all(isinstance(n, int) for n in image.shape[1:])
            or image.shape[3] != 3
        ):
            raise ModelError(f"{encoder} must take uint8 [1, height, width, 3], not {image.type} {image.shape}")
        self.size: Size = (image.shape[2], image.shape[1])
        self._given = {end.name for end in self._head.get_outputs()}
        self._overlap = ["overlap", "lower", "upper"] if {"lower", "upper"} <= self._given else ["overlap"]
        self._shift = _SHIFT if self._given.issuperset(_SHIFT) else []
        self._shared = ["shared"] if "shared" in self._given else []
        self._warm_up(f"{encoder} with {head}")

    def encode(self, pixels: Pixels) -> Encoded:
        binding = self._encoder.io_binding()
        binding.bind_cpu_input("image", np.ascontiguousarray(pixels[None]))
        binding.bind_output("features", self._memory)
        binding.bind_output("descriptor", "cpu")
        self._encoder.run_with_iobinding(binding)
        features, on_host = binding.get_outputs()
        descriptor = on_host.numpy().ravel()
        length = np.linalg.norm(descriptor)
        if not np.isfinite(length):
            raise ImageError(_NOT_FINITE)
        return Encoded(features, descriptor / max(length, np.float32(1e-12)))

    def batch(self, keyframes: NDArray[Any]) -> Batch:
        """Put keyframes on the device, to compare many frames with."""
        parts = np.array_split(keyframes, min(self._head_threads, len(keyframes)))
        return Batch([onnxruntime.OrtValue.ortvalue_from_numpy(part, self._memory) for part in parts], len(keyframes))

    def compare(self, query: Encoded, keyframes: NDArray[Any]) -> Prediction:
        return self.estimate(query, self.batch(keyframes)).overlap

    def estimate(self, query: Encoded, keyframes: Batch) -> Estimates:
        first, *others = keyframes.parts
        helped = [self._helpers.submit(self._run_head, query, part) for part in others]
        runs = [self._run_head(query, first), *(each.result() for each in helped)]
        outputs = [np.concatenate(parts) for parts in zip(*runs, strict=True)]
        shared = outputs.pop() if self._shared else None
        numbers = np.array([each.reshape(keyframes.size) for each in outputs], float)
        if not np.isfinite(numbers).all():
            raise ImageError(_NOT_FINITE)
        overlap, shift = np.split(numbers, [len(self._overlap)])
        prediction = Prediction(*np.broadcast_to(overlap.clip(0, 1), (3, keyframes.size)))
        return Estimates(prediction, Prediction(*shift.clip(-1, 1)) if self._shift else None, shared)

    def probe(self) -> NDArray[Any]:
        """Give the overlaps among fixed views of a fixed pattern. Other arithmetic gives others."""
        views = [self.encode(view) for view in _probe_views(self.size)]
        keyframes = np.array([view.features for view in views])
        return np.array([self.compare(view, keyframes).point for view in views])

    def _run_head(self, query: Encoded, keyframes: onnxruntime.OrtValue) -> list[NDArray[Any]]:
        binding = self._head.io_binding()
        binding.bind_ortvalue_input("query", query.on_device)
        binding.bind_ortvalue_input("keyframes", keyframes)
        for name in self._overlap + self._shift + self._shared:
            binding.bind_output(name, "cpu")
        self._head.run_with_iobinding(binding)
        return [np.atleast_1d(each) for each in binding.copy_outputs_to_cpu()]

    def _warm_up(self, name: str) -> None:
        """Run both ends of the range of shapes now, so that no engine is built during a drive."""
        first, second, *_ = _probe_views(self.size)
        try:
            views = [self.encode(view) for view in (first, second, first)]
            for count in (1, self.shortlist):
                self.compare(views[0], np.array(count * [views[1].features]))
        except Exception as error:  # ONNX Runtime's errors share no base class.
            kind = ModelError if self.device == "cpu" else DeviceError
            raise kind(f"cannot run {name} on {self.device}: {error}") from error
        a, b, again = (view.features for view in views)
        if np.abs(a - again).max() >= np.abs(a - b).max() / 10:
            raise ModelError(f"{name} does not answer frames A, B, A with a, b, a on {self.device}")


def _probe_views(size: Size) -> list[Pixels]:
    """Three overlapping views of one patchwork, in integer arithmetic so that they never vary."""
    width, height = size
    y, x, channel = np.ogrid[:height, : 2 * width, :3]
    cells = (x // 23 * 7919 + y // 19 * 104729 + channel * 31) ** 2 % 251 + (x // 7 * 613 + y // 9 * 389) ** 2 % 127
    patchwork = (cells * 2 // 3).astype(np.uint8)
    return [patchwork[:, start : start + width] for start in (0, width // 5, width // 2)]
