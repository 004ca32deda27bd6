from pathlib import Path

import yaml

from cascade_cp_ros.settings import NODES, parameter_file


def test_the_parameter_file_holds_every_default():
    text = (Path(__file__).parents[1] / "config/cascade_cp.yaml").read_text()
    assert text == parameter_file() + "\n"
    assert yaml.safe_load(text) == {f"/**/{node}": {"ros__parameters": vars(kind())} for node, kind in NODES.items()}
