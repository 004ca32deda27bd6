import json
import shutil
from dataclasses import replace

import onnx
import onnxruntime
import pytest

from cascade_cp_ros.errors import DeviceError, ModelError, StorageError
from cascade_cp_ros.model.devices import engine_folder
from cascade_cp_ros.model.folder import Model
from cascade_cp_ros.model.shipped import SHIPPED
from cascade_cp_ros.model.tables import ModuleTables
from cascade_cp_ros.model.writing import ModelDraft
from cascade_cp_ros.offline import export
from cascade_cp_ros.offline.default_model import deploy
from cascade_cp_ros.perception.keyframes import KeyframeMap


def alter(graph):
    model = onnx.load(graph)
    model.doc_string = "another model"
    onnx.save(model, graph)


def test_corrupt_and_newer_model_folders_are_refused(model_copy):
    manifest = model_copy / "manifest.json"
    (model_copy / "head.onnx").write_bytes(b"nonsense")
    with pytest.raises(ModelError, match=r"cannot load .*head\.onnx"):
        deploy(model_copy, "cpu")
    for content, message in ((json.dumps({"format": 2}), "version 2"), ("{", "corrupt"), ("[]", "corrupt")):
        manifest.write_text(content)
        with pytest.raises(StorageError, match=message):
            Model.open(model_copy)


@pytest.mark.parametrize(
    ("name", "module"), [("encoder-cpu", "upstream"), ("head", "downstream"), ("reference", "downstream")]
)
def test_a_graph_replaced_under_its_name_is_refused_with_the_remedy(model_copy, map_file, name, module):
    graph = model_copy / f"{name}.onnx"
    engines = engine_folder(graph)
    alter(graph)
    changed = deploy(model_copy, "cpu")
    with pytest.raises(ModelError, match=f"cascade-cp calibrate {module}"):
        changed.checked_tables()
    assert engine_folder(graph) != engines
    if module == "upstream":
        with pytest.raises(ModelError, match="another encoder"):
            KeyframeMap.open(map_file).check_encoder(changed.encoder_fingerprint)


def test_other_arithmetic_is_caught_by_the_probes(model_copy):
    path = model_copy / "upstream-cpu.npz"
    tables = ModuleTables.load(path)
    replace(tables, probes=tables.probes + 0.03).save(path)
    with pytest.raises(ModelError, match=r"differ by 0\.03.*calibrate upstream"):
        deploy(model_copy, "cpu").checked_tables()


@pytest.mark.skipif(
    shutil.which("nvidia-smi") is not None and "CUDAExecutionProvider" in onnxruntime.get_available_providers(),
    reason="a GPU may work here",
)
@pytest.mark.parametrize("device", ["cuda", "tensorrt"])
def test_a_named_gpu_is_refused_and_auto_falls_back(model_copy, device):
    with pytest.raises(DeviceError, match=f"cannot (use|load .* on) {device}"):
        deploy(None, device)
    draft = ModelDraft(model_copy.with_name("both"), Model.open(model_copy))
    draft.set_encoder(device, "fp32", (model_copy / "reference.onnx").read_bytes())
    assert deploy(draft.model.folder, "auto").networks.device == deploy(None, "auto").networks.device == "cpu"


def test_export_goes_on_to_the_next_device_if_one_fails_only_on_the_encoder(deployment, tmp_path, monkeypatch):
    """With the first check gone, each GPU here fails as late as an engine that cannot be built."""
    monkeypatch.setattr(export, "check_device", lambda *_: None)
    made = export.export(tmp_path / "new", SHIPPED, base=deployment.model)
    assert made.deploy().checked_tables()
    assert [path.name for path in tmp_path.iterdir()] == ["new"]
