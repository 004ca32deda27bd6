"""One scene in each of the encodings that cameras send."""

import cv2
import numpy as np

from cascade_cp_ros.perception.images import CompressedImage, RawImage

LOSSLESS = ["rgb8", "bgr8", "rgba8", "bgra8", "8UC4", "rgb16", "png"]
LOSSY = ["yuv422", "yuv422_yuy2", "nv12", "nv21", "nv24"]
LOSSY += ["bayer_rggb8", "bayer_bggr8", "bayer_gbrg8", "bayer_grbg8", "jpeg"]


def raw(samples, encoding, *, big_endian=False, padding=0):
    height, width = samples.shape[:2]
    rows = (
        samples.astype(samples.dtype.newbyteorder(">" if big_endian else "<"), order="C")
        .reshape(height, -1)
        .view(np.uint8)
    )
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=255)
    return RawImage(rows.tobytes(), width, height, rows.shape[1], encoding, big_endian)


def encoded(rgb, encoding):
    if encoding in ("png", "jpeg"):
        return CompressedImage(cv2.imencode(f".{encoding}", rgb[..., ::-1])[1].tobytes())
    if encoding.startswith("bayer"):
        mosaic = np.zeros(rgb.shape[:2], np.uint8)
        for cell, letter in enumerate(encoding[6:10]):
            place = np.s_[cell // 2 :: 2, cell % 2 :: 2]
            mosaic[place] = rgb[place][..., "rgb".index(letter)]
        return raw(mosaic, encoding)
    if encoding.startswith(("nv", "yuv")):
        height, width, _ = rgb.shape
        light, colour = np.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420), [height])
        colour = colour.reshape(2, height // 2, -1).transpose(1, 2, 0)[..., :: -1 if encoding == "nv21" else 1]
        if encoding.startswith("yuv"):
            pairs = np.dstack([colour.repeat(2, 0).reshape(height, width), light])
            return raw(pairs if encoding == "yuv422" else pairs[..., ::-1], encoding)
        colour = colour.repeat(2, 0).repeat(2, 1) if encoding == "nv24" else colour
        return RawImage(light.tobytes() + colour.tobytes(), width, height, width, encoding)
    if encoding == "rgb16":
        return raw(rgb.astype(np.uint16) * 257, encoding)
    conversion = {
        "bgr8": cv2.COLOR_RGB2BGR,
        "rgba8": cv2.COLOR_RGB2RGBA,
        "bgra8": cv2.COLOR_RGB2BGRA,
        "8UC4": cv2.COLOR_RGB2BGRA,
        "mono8": cv2.COLOR_RGB2GRAY,
    }
    return raw(rgb if encoding == "rgb8" else cv2.cvtColor(rgb, conversion[encoding]), encoding)
