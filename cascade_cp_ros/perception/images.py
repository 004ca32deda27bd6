"""The one image decoder: any camera's message or file becomes RGB pixels at the encoder's size."""

import io
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import PIL.Image
from numpy.typing import NDArray

from cascade_cp_ros.arrays import Pixels, Size
from cascade_cp_ros.errors import ImageError

MAX_PIXELS = 4096 * 4096


@dataclass(frozen=True)
class RawImage:
    """The fields of `sensor_msgs/Image` that describe its pixels."""

    data: Any
    width: int
    height: int
    step: int
    encoding: str
    is_bigendian: bool = False

    @classmethod
    def from_pixels(cls, rgb: Pixels) -> "RawImage":
        height, width, _ = rgb.shape
        return cls(rgb.tobytes(), width, height, 3 * width, "rgb8")


@dataclass(frozen=True)
class CompressedImage:
    """The bytes of a JPEG, PNG or similar file. They alone decide the format."""

    data: Any


Image = RawImage | CompressedImage

# Encoding: bytes a sample, samples a pixel, conversion to RGB.
_LAYOUTS: dict[str, tuple[int, int, int | None]] = {
    "yuv422": (1, 2, cv2.COLOR_YUV2RGB_UYVY),
    "uyvy": (1, 2, cv2.COLOR_YUV2RGB_UYVY),
    "yuv422_yuy2": (1, 2, cv2.COLOR_YUV2RGB_YUY2),
    "yuyv": (1, 2, cv2.COLOR_YUV2RGB_YUY2),
    "8uc1": (1, 1, cv2.COLOR_GRAY2RGB),
    "8uc3": (1, 3, cv2.COLOR_BGR2RGB),
} | {
    f"{name}{8 * depth}": (depth, channels, conversion)
    for depth in (1, 2)
    for name, channels, conversion in [
        ("rgb", 3, None),
        ("bgr", 3, cv2.COLOR_BGR2RGB),
        ("rgba", 4, cv2.COLOR_RGBA2RGB),
        ("bgra", 4, cv2.COLOR_BGRA2RGB),
        ("mono", 1, cv2.COLOR_GRAY2RGB),
        ("bayer_rggb", 1, cv2.COLOR_BayerRGGB2RGB),
        ("bayer_bggr", 1, cv2.COLOR_BayerBGGR2RGB),
        ("bayer_gbrg", 1, cv2.COLOR_BayerGBRG2RGB),
        ("bayer_grbg", 1, cv2.COLOR_BayerGRBG2RGB),
    ]
}
_DEPTH_SAMPLES = {"16uc1": ("u2", 0.001), "mono16": ("u2", 0.001), "32fc1": ("f4", 1.0)}
_REDUCED_READS = {
    8: cv2.IMREAD_REDUCED_COLOR_8,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    2: cv2.IMREAD_REDUCED_COLOR_2,
}


def from_message(message: Any) -> Image:
    """Wrap an Image or CompressedImage message, from rclpy or from a bag, without copying it."""
    if hasattr(message, "format"):
        return CompressedImage(message.data)
    return RawImage(
        message.data,
        message.width,
        message.height,
        message.step,
        message.encoding,
        bool(message.is_bigendian),
    )


def decode(image: Image, size: Size | None = None) -> Pixels:
    """Give the whole picture as RGB, squeezed to `size` if there is one. Nothing is cropped."""
    if isinstance(image, RawImage):
        pixels, conversion = _unpack(image)
    else:
        pixels, conversion = _decompress(image, size), cv2.COLOR_BGR2RGB
    if size is not None:
        pixels = _resize(pixels, size)
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


def decode_depth(image: RawImage) -> NDArray[np.float32]:
    """Give metres, with 0 for no reading."""
    if image.encoding.lower() not in _DEPTH_SAMPLES:
        raise ImageError(f"depth must be 16UC1 (millimetres) or 32FC1 (metres), not {image.encoding!r}")
    sample, unit = _DEPTH_SAMPLES[image.encoding.lower()]
    metres = _samples(image, sample, 1)[..., 0].astype(np.float32) * np.float32(unit)
    return np.where(np.isfinite(metres) & (metres > 0), metres, np.float32(0))


def _check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise ImageError(f"the image is {width} x {height}; it must have 1 to {MAX_PIXELS:,} pixels")


def _samples(image: RawImage, sample: str, channels: int) -> NDArray[Any]:
    _check_size(image.width, image.height)
    dtype = np.dtype((">" if image.is_bigendian else "<") + sample)
    pixel = channels * dtype.itemsize
    if image.step < image.width * pixel:
        raise ImageError(f"step is {image.step}, but a row takes {image.width * pixel} bytes")
    if len(image.data) < image.height * image.step:
        raise ImageError(f"the data is too short for {image.height} rows of {image.step} bytes")
    shape, strides = (image.height, image.width, channels), (image.step, pixel, dtype.itemsize)
    return np.ndarray(shape, dtype, image.data, strides=strides)


def _to_eight_bits(samples: NDArray[Any]) -> NDArray[Any]:
    """Cameras of 10 and 12 bits often leave the top bits empty. As 16 bits, such a frame would be black."""
    brightest = int(samples.max())
    bits = next((bits for bits in (8, 10, 12) if brightest < 2**bits), 16)
    return (samples >> (bits - 8)).astype(np.uint8)


def _unpack(image: RawImage) -> tuple[NDArray[Any], int | None]:
    """Give pixels that can be resized, and the conversion to RGB, which is cheaper afterwards."""
    encoding = image.encoding.lower()
    if encoding not in _LAYOUTS:
        if encoding in _DEPTH_SAMPLES:
            raise ImageError(f"this is a depth image ({image.encoding}); use the camera's colour topic")
        raise ImageError(f"unknown encoding {image.encoding!r}; use one of {', '.join(_LAYOUTS)}")
    depth, channels, conversion = _LAYOUTS[encoding]
    pixels = _samples(image, f"u{depth}", channels)
    if depth == 2:
        pixels = _to_eight_bits(pixels)
    if conversion is not None and (channels == 2 or encoding.startswith("bayer")):
        if image.width % 2:
            raise ImageError(f"a {image.encoding} image must have an even width, not {image.width}")
        return cv2.cvtColor(pixels, conversion), None
    return pixels, conversion


def _decompress(image: CompressedImage, size: Size | None) -> NDArray[Any]:
    # Pillow reads the header alone, so that an oversized image is refused before it is unpacked.
    try:
        header = PIL.Image.open(io.BytesIO(image.data), formats=["JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP"])
    except PIL.Image.DecompressionBombError as error:
        raise ImageError(f"the image has more than {MAX_PIXELS:,} pixels") from error
    except (OSError, ValueError) as error:
        raise ImageError("the bytes are not a JPEG, PNG, BMP, PPM, TIFF or WebP image") from error
    _check_size(*header.size)
    mode = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
    if size is not None and header.format == "JPEG":
        spare = min(header.width / size[0], header.height / size[1])
        mode = next((read for factor, read in _REDUCED_READS.items() if factor <= spare), mode)
    pixels = cv2.imdecode(np.frombuffer(image.data, np.uint8), mode)
    if pixels is None:
        raise ImageError(f"the {header.format} data is truncated or corrupt")
    if pixels.dtype not in (np.uint8, np.uint16):
        raise ImageError(f"the {header.format} data has {pixels.dtype} samples; a camera's have 8 or 16 bits")
    return pixels if pixels.dtype == np.uint8 else _to_eight_bits(pixels)


def _resize(pixels: NDArray[Any], size: Size) -> NDArray[Any]:
    """Average down by halves, which OpenCV does many times faster than by any other ratio."""
    width, height = size
    while pixels.shape[1] >= 2 * width or pixels.shape[0] >= 2 * height:
        rows, columns = pixels.shape[:2]
        half = (
            columns // 2 if columns >= 2 * width else columns,
            rows // 2 if rows >= 2 * height else rows,
        )
        pixels = cv2.resize(pixels, half, interpolation=cv2.INTER_LINEAR)
    return cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR)
