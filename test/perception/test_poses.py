import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cascade_cp_ros.perception.poses import pose_matrix, pose_numbers

ANGLES = [0, 1e-7, 0.3, np.pi / 2, np.pi - 1e-4, np.pi, 5]


@pytest.mark.parametrize("angle", ANGLES)
@pytest.mark.parametrize("axis", [(0, 0, 1), (0.6, -0.8, 0), (-0.48, 0.64, 0.6)])
def test_quaternions_agree_with_scipy_at_any_angle_sign_and_length(axis, angle):
    turn = Rotation.from_rotvec(angle * np.array(axis))
    pose = pose_matrix([1, 2, 3, *-2 * turn.as_quat()])
    assert np.allclose(pose[:3], np.column_stack([turn.as_matrix(), (1, 2, 3)]), atol=1e-12)
    numbers = pose_numbers(pose)
    assert numbers[:3] == (1, 2, 3)
    assert (Rotation.from_quat(numbers[3:]) * turn.inv()).magnitude() < 1e-5
