"""A new machine: no renderer, no torch, an empty cache, and nothing sent anywhere."""

import os
import runpy
import shutil
import socket
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from cascade_cp_ros.model.shipped import INT8_UPSTREAM, SHIPPED
from cascade_cp_ros.model.tables import ModuleTables
from cascade_cp_ros.offline import export
from cascade_cp_ros.offline.samples import shipped_samples
from cascade_cp_ros.perception.images import decode
from support.commands import cascade_cp_without

WORKSHOP = ["embreex", "torch", "trimesh"]
CPU = ("--device", "cpu")


@pytest.fixture
def machine(tmp_path):
    """Its environment. Its Hub is a socket on this host, at which nothing must arrive."""
    (tmp_path / "home").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as hub:
        kept = {name: os.environ[name] for name in ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH") if name in os.environ}
        endpoint = f"http://127.0.0.1:{hub.getsockname()[1]}"
        environment = {"HOME": str(tmp_path / "home"), "HF_ENDPOINT": endpoint, "_ROS_WHEELS_BOOTSTRAP_COMPLETE": "1"}
        yield {"env": kept | environment, "cwd": tmp_path, "timeout": 600}
        hub.setblocking(False)
        with pytest.raises(BlockingIOError):
            hub.accept()


def test_first_use_and_calibration_need_no_renderer_and_no_download_and_leave_only_the_model(machine, tum, tmp_path):
    assert "coverage 0.99: served" in cascade_cp_without(WORKSHOP, "inspect", *CPU, **machine)
    for module in ("upstream", "downstream"):
        assert "Read 60 frames" in cascade_cp_without(WORKSHOP, "calibrate", module, tum, "-o", module, **machine)
    # ONNX Runtime's telemetry would have written its device id and its queue here.
    assert {str(path.relative_to(tmp_path)) for path in tmp_path.glob("home/*/*")} == {"home/.cache/cascade_cp_ros"}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_users_own_model_is_exported_with_no_download(machine, tmp_path):
    pytest.importorskip("torch")
    runpy.run_path(Path(__file__).parents[2] / "examples/own_model.py")["write"](tmp_path / "own", True)
    for arguments in (
        "-o first --reference own/encoder.onnx --head own/head.onnx",
        "-o second --model first --encoder own/encoder.onnx",
        "-o third --model first",
    ):
        cascade_cp_without(WORKSHOP, "export", *arguments.split(), *CPU, **machine)
        assert ModuleTables.load(tmp_path / arguments.split()[1] / "upstream-cpu.npz").source == "24 rendered rooms"
    assert not list((tmp_path / "home").iterdir())


@pytest.mark.parametrize("difference", ["arithmetic", "no INT8 encoder"])
def test_the_upstream_table_is_measured_where_the_shipped_one_does_not_serve(difference, tmp_path, monkeypatch):
    samples, weights = shipped_samples(), shutil.copytree(SHIPPED, tmp_path / "weights")
    monkeypatch.setattr(export, "shipped_samples", lambda: samples._replace(upstream=samples.upstream[:2]))
    tables = ModuleTables.load(weights / INT8_UPSTREAM)
    replace(tables, probes=tables.probes + 0.03).save(weights / INT8_UPSTREAM)
    for path in weights.glob("*-cpu.*") if difference == "no INT8 encoder" else []:
        path.unlink()
    model = export.export(tmp_path / "model", weights, device="cpu")
    assert (model.precisions, model.deploy().checked_tables().upstream.source) == ({"cpu": "int8"}, "2 rendered rooms")


def test_the_shipped_samples_are_what_the_renderer_gives():
    pytest.importorskip("embreex")
    from cascade_cp_ros.simulation.samples import render_samples

    for shipped, rendered in zip(shipped_samples(), render_samples(), strict=True):
        assert list(map(len, shipped)) == list(map(len, rendered))
        stored, fresh = (decode(next(iter(drives[-1])).image).astype(float) for drives in (shipped, rendered))
        assert np.abs(stored - fresh).mean() < 5
