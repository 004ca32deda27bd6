"""The model that is used when none is named: built from the shipped weights on first use."""

from pathlib import Path

from filelock import FileLock

from cascade_cp_ros.errors import ModelError
from cascade_cp_ros.model.devices import check_device, on_best_device
from cascade_cp_ros.model.folder import Deployment, Model
from cascade_cp_ros.model.shipped import INT8_UPSTREAM, SHIPPED, default_folder, is_shipped
from cascade_cp_ros.model.tables import CascadeTables, ModuleTables


def default_model(device: str) -> Model:
    """Build it, or add a device to it, unless that was done before."""
    folder = default_folder()
    if folder.exists() and device in (model := Model.open(folder)).precisions:
        return model
    check_device(device, SHIPPED / "head.onnx")
    try:
        from cascade_cp_ros.offline.export import export
    except ImportError as error:
        raise ModelError(
            f"building the default model needs {error.name}; install cascade_cp_ros[export], "
            "or name a model folder that was exported elsewhere"
        ) from error
    with FileLock(folder.with_suffix(".lock")):
        base = Model.open(folder) if folder.exists() else None
        if base is not None and device in base.precisions:
            return base
        return export(folder, SHIPPED, device=device, base=base, overwrite=True)


def default_tables(model: Model, device: str) -> CascadeTables | None:
    """Give the shipped tables that a site's have replaced in this model, or None if there are none to compare."""
    own = model.cascade_tables(device)
    upstream, downstream = own.upstream, own.downstream
    if downstream.user_data and is_shipped(model.head_path):
        downstream = ModuleTables.load(SHIPPED / model.downstream_path.name)
    if upstream.user_data and is_shipped(model.head_path) and is_shipped(model.encoder_path(device)):
        upstream = ModuleTables.load(SHIPPED / INT8_UPSTREAM)
    return None if upstream is own.upstream and downstream is own.downstream else CascadeTables(upstream, downstream)


def deploy(folder: Path | None, device: str = "auto", threads: int = 0) -> Deployment:
    """Start the model in this folder, or the default model."""
    if folder is not None:
        return Model.open(folder).deploy(device, threads)
    return on_best_device(device, lambda name: default_model(name).deploy(name, threads))
