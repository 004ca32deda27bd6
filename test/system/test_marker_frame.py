import pytest

from cascade_cp_ros.nodes.launching import marker_frame
from cascade_cp_ros.perception.keyframes import KeyframeMap


@pytest.mark.parametrize(
    ("parameter", "world", "frame"),
    [("", None, "odom"), ("", "", "map"), ("", "r2/odom", "r2/odom"), ("site", "odom", "site")],
)
def test_rviz_takes_the_frame_that_the_markers_are_in(tmp_path, map_file, parameter, world, frame):
    parameters, path = tmp_path / "parameters.yaml", tmp_path / "route #1.map"
    parameters.write_text(f"/**/perception:\n  ros__parameters:\n    marker_frame: '{parameter}'")
    if world is not None:
        keyframes = KeyframeMap.open(map_file)
        keyframes.world = world
        keyframes.save(path, overwrite=False)
    assert marker_frame(parameters, "" if world is None else str(path)) == frame
