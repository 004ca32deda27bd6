"""Depth images, as drivers and image_transport send them."""

import struct
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cascade_cp_ros.errors import ImageError
from cascade_cp_ros.perception.images import Image, RawImage, header_of, samples_of

MILLIMETRES = 1000
_SAMPLES = {"16uc1": "u2", "mono16": "u2", "32fc1": "f4", "64fc1": "f8"}
_TRANSPORT_HEADER = struct.Struct("<4x2f")
"""Before a compressedDepth file: the two numbers by which real depths were made whole ones."""


def depth_readings(image: Image) -> NDArray[Any]:
    """Give the readings in their own unit, as whole or real numbers."""
    if isinstance(image, RawImage):
        if image.encoding.lower() not in _SAMPLES:
            raise ImageError(f"depth must be 16UC1 (millimetres) or 32FC1 (metres), not {image.encoding!r}")
        return samples_of(image, _SAMPLES[image.encoding.lower()], 1)[..., 0]
    if "compressedDepth" not in image.format:
        return _decompress(image.data)
    if image.format.strip().endswith("rvl"):
        raise ImageError("the depth is packed with RVL; record it raw, or set compressedDepth's format to png")
    whole = _decompress(image.data[_TRANSPORT_HEADER.size :])
    if image.encoding.upper() != "32FC1":
        return whole
    a, b = _TRANSPORT_HEADER.unpack_from(image.data)
    return np.divide(a, whole - b, out=np.zeros(whole.shape), where=(whole > 0) & (whole != b))


def to_metres(readings: NDArray[Any], scale: float) -> NDArray[np.float32]:
    """Divide by the readings a metre. No reading becomes 0."""
    metres = readings.astype(np.float32) / np.float32(scale)
    return np.where(np.isfinite(metres) & (metres > 0), metres, np.float32(0))


def _decompress(data: Any) -> NDArray[Any]:
    header = header_of(data)
    readings = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if readings is None:
        raise ImageError(f"the {header.format} data is truncated or corrupt")
    if readings.dtype == np.uint8 or readings.ndim != 2:
        raise ImageError(f"the {header.format} data is a picture; depth has one channel, of 16 bits or more")
    return readings
