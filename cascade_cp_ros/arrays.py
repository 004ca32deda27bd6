"""Names for the arrays that every layer passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]
"""A picture as rows x columns x RGB, 8 bits each."""
Size = tuple[int, int]
"""A picture's width and height."""
Pose = NDArray[np.float64]
"""A 4 x 4 transform from the camera's optical frame (x right, y down, z forward) to the world."""
