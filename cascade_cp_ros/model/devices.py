"""ONNX Runtime sessions that run on the device that was asked for, or not at all."""

import hashlib
import io
import os
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import onnxruntime

from cascade_cp_ros.errors import DeviceError, ModelError
from cascade_cp_ros.files import cache_folder

PROVIDERS = {
    "tensorrt": "TensorrtExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "cpu": "CPUExecutionProvider",
}
"""Best first."""
SUITED_PRECISION = {"tensorrt": "fp16", "cuda": "fp16", "cpu": "int8"}
MAX_THREADS = 4

Session: TypeAlias = onnxruntime.InferenceSession
T = TypeVar("T")


def on_best_device(device: str, start: Callable[[str], T], among: Iterable[str] = PROVIDERS) -> T:
    """Call `start` with the named device or, for `auto`, with each in turn until one works."""
    if device != "auto" and device not in PROVIDERS:
        raise ModelError(f"device must be auto or one of {', '.join(PROVIDERS)}, not {device!r}")
    *better, last = [name for name in PROVIDERS if name in among] if device == "auto" else [device]
    for name in better:
        try:
            return start(name)
        except DeviceError:
            continue
    return start(last)


def engine_folder(graph: Path) -> Path:
    """Give the folder of a graph's TensorRT engines. TensorRT's own cache key leaves out the weights."""
    digest = hashlib.sha256(graph.read_bytes() + f"{onnxruntime.__version__}, no TF32".encode())
    for gpu in (*Path("/proc/driver/nvidia/gpus").glob("*/information"), *Path("/proc/device-tree").glob("model")):
        digest.update(gpu.read_bytes().splitlines()[0])
    return cache_folder() / "engines" / digest.hexdigest()[:16]


def usable_cores() -> int:
    """Left to choose, ONNX Runtime pins threads to cores, where the robot's other processes hold them up."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, MAX_THREADS)


@cache
def _load_gpu_libraries() -> None:
    """CUDA and cuDNN from pip are not on the loader's path. Jetson's older builds need no help."""
    if hasattr(onnxruntime, "preload_dlls"):
        with redirect_stdout(io.StringIO()):
            onnxruntime.preload_dlls()


def _load_tensorrt() -> None:
    """Its wheel loads its libraries on import. A system's own, as on a Jetson, need no help."""
    os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0")  # TensorRT does not heed the CUDA provider's `use_tf32`.
    with suppress(ImportError):
        import tensorrt_libs  # noqa: F401


def open_session(graph: Path, device: str, *, threads: int = 0, half: bool = False) -> Session:
    if PROVIDERS[device] not in onnxruntime.get_available_providers():
        raise DeviceError(
            f"cannot use {device}: this ONNX Runtime build lacks it; install onnxruntime-gpu in its place"
        )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or usable_cores()
    options.log_severity_level = 4
    # Spinning gains 3% on an idle machine. It takes those cores from the robot, and stalls when one is busy.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Small shares of work, so that one thread can make up for another that is interrupted.
    options.add_session_config_entry("session.dynamic_block_base", "4")
    providers: list[tuple[str, dict[str, Any]]] = [(PROVIDERS["cpu"], {})]
    if device != "cpu":
        _load_gpu_libraries()
        providers.insert(0, (PROVIDERS["cuda"], {"use_tf32": 0}))
    if device == "tensorrt":
        _load_tensorrt()
        folder = engine_folder(graph)
        folder.mkdir(parents=True, exist_ok=True)
        engine = {"trt_engine_cache_enable": True, "trt_engine_cache_path": str(folder), "trt_fp16_enable": half}
        engine["trt_layer_norm_fp32_fallback"] = half  # A norm's squares overflow 16 bits.
        providers.insert(0, (PROVIDERS[device], engine))
    try:
        session = onnxruntime.InferenceSession(graph, options, providers=providers, enable_fallback=0)
    except Exception as error:  # ONNX Runtime's errors share no base class.
        kind = ModelError if device == "cpu" else DeviceError
        raise kind(f"cannot load {graph} on {device}: {error}") from error
    if session.get_providers()[0] != PROVIDERS[device]:
        raise DeviceError(
            f"cannot use {device}: ONNX Runtime could not start it; check the GPU, its driver, and the "
            "CUDA, cuDNN and TensorRT libraries that your onnxruntime-gpu release needs"
        )
    session.disable_fallback()
    return session


def check_device(device: str, graph: Path) -> None:
    """Raise DeviceError unless a small graph starts on the device, before any time is spent on a large one."""
    open_session(graph, device)
