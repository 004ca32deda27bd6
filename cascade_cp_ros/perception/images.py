"""The one image decoder: any camera's message or file becomes RGB pixels at the encoder's size."""

import io
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
import PIL.Image
from numpy.typing import NDArray

from cascade_cp_ros.arrays import Pixels, Size
from cascade_cp_ros.errors import ImageError

MAX_PIXELS, MAX_JPEG_PIXELS = 2**26, 2**28
"""Phones take up to 200 megapixels. A JPEG is unpacked at an eighth of its size, and all else whole."""
PIL.Image.MAX_IMAGE_PIXELS = MAX_JPEG_PIXELS


@dataclass
class BitDepth:
    """How many bits of 16 one camera uses. Those of 10 and 12 often leave the top ones empty, and would look black."""

    bits: int = 0
    """It never falls, so a scene that dims gets darker."""

    def to_eight(self, samples: NDArray[Any]) -> NDArray[Any]:
        brightest = int(samples.max())
        self.bits = max(self.bits, next((bits for bits in (8, 10, 12) if brightest < 2**bits), 16))
        return (samples >> (self.bits - 8)).astype(np.uint8)


@dataclass(frozen=True)
class RawImage:
    """The fields of `sensor_msgs/Image` that describe its pixels."""

    data: Any
    width: int
    height: int
    step: int
    encoding: str
    is_bigendian: bool = False
    bit_depth: BitDepth = field(default_factory=BitDepth, compare=False)

    @classmethod
    def from_pixels(cls, rgb: Pixels) -> "RawImage":
        height, width, _ = rgb.shape
        return cls(rgb.tobytes(), width, height, 3 * width, "rgb8")


@dataclass(frozen=True)
class CompressedImage:
    """The bytes of a JPEG, PNG or similar file."""

    data: Any
    format: str = ""
    """As image_transport gives it, such as `bayer_rggb8; jpeg compressed`. The bytes alone decide the file's kind."""
    bit_depth: BitDepth = field(default_factory=BitDepth, compare=False)

    @property
    def encoding(self) -> str:
        """Before it was compressed."""
        return self.format.partition(";")[0].strip()


Image = RawImage | CompressedImage

# OpenCV names a mosaic by its second row.
_MOSAICS = {
    "bayer_rggb": cv2.COLOR_BayerBG2RGB,
    "bayer_bggr": cv2.COLOR_BayerRG2RGB,
    "bayer_gbrg": cv2.COLOR_BayerGR2RGB,
    "bayer_grbg": cv2.COLOR_BayerGB2RGB,
}
# Encoding: bytes a sample, samples a pixel, conversion to RGB.
_LAYOUTS: dict[str, tuple[int, int, int | None]] = {
    "yuv422": (1, 2, cv2.COLOR_YUV2RGB_UYVY),
    "uyvy": (1, 2, cv2.COLOR_YUV2RGB_UYVY),
    "yuv422_yuy2": (1, 2, cv2.COLOR_YUV2RGB_YUY2),
    "yuyv": (1, 2, cv2.COLOR_YUV2RGB_YUY2),
    "8uc1": (1, 1, cv2.COLOR_GRAY2RGB),
    "8uc3": (1, 3, cv2.COLOR_BGR2RGB),
    "8uc4": (1, 4, cv2.COLOR_BGRA2RGB),
    "16uc3": (2, 3, cv2.COLOR_BGR2RGB),
    "16uc4": (2, 4, cv2.COLOR_BGRA2RGB),
} | {
    f"{name}{8 * depth}": (depth, channels, conversion)
    for depth in (1, 2)
    for name, channels, conversion in [
        ("rgb", 3, None),
        ("bgr", 3, cv2.COLOR_BGR2RGB),
        ("rgba", 4, cv2.COLOR_RGBA2RGB),
        ("bgra", 4, cv2.COLOR_BGRA2RGB),
        ("mono", 1, cv2.COLOR_GRAY2RGB),
        *((name, 1, conversion) for name, conversion in _MOSAICS.items()),
    ]
}
# A plane of brightness, and then one of colour. Encoding: their bytes a pixel, conversion to RGB.
_PLANES = {
    "nv12": (1.5, cv2.COLOR_YUV2RGB_NV12),
    "nv21": (1.5, cv2.COLOR_YUV2RGB_NV21),
    "nv24": (3.0, cv2.COLOR_YUV2RGB_NV12),
}
_JPEGS = ("JPEG", "MPO")
"""A phone's file often holds a second picture, and Pillow then calls it MPO."""
_REDUCED_READS = {
    8: cv2.IMREAD_REDUCED_COLOR_8,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    2: cv2.IMREAD_REDUCED_COLOR_2,
}


def from_message(message: Any, bit_depth: BitDepth | None = None) -> Image:
    """Wrap an Image or CompressedImage message, from rclpy or from a bag, without copying it."""
    bit_depth = bit_depth or BitDepth()
    if hasattr(message, "format"):
        return CompressedImage(message.data, message.format, bit_depth)
    size = message.width, message.height, message.step
    return RawImage(message.data, *size, message.encoding, bool(message.is_bigendian), bit_depth)


def is_depth(image: Image) -> bool:
    transported = isinstance(image, CompressedImage) and "compressedDepth" in image.format
    return transported or image.encoding.upper() in ("16UC1", "32FC1", "64FC1")


def decode(image: Image, size: Size | None = None) -> Pixels:
    """Give the whole picture as RGB, squeezed to `size` if there is one. Nothing is cropped."""
    if is_depth(image):
        raise ImageError(f"this is a depth image ({image.encoding}); use the camera's colour topic")
    pixels, conversion = _unpack(image) if isinstance(image, RawImage) else _decompress(image, size)
    if size is not None:
        pixels = _resize(pixels, size)
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


def samples_of(image: RawImage, sample: str, channels: int) -> NDArray[Any]:
    """Give rows x columns x channels, of a NumPy type such as `u2`."""
    _check_size(image.width, image.height, MAX_PIXELS)
    dtype = np.dtype((">" if image.is_bigendian else "<") + sample)
    pixel = channels * dtype.itemsize
    if image.step < image.width * pixel:
        raise ImageError(f"step is {image.step}, but a row takes {image.width * pixel} bytes")
    if len(image.data) < image.height * image.step:
        raise ImageError(f"the data is too short for {image.height} rows of {image.step} bytes")
    shape, strides = (image.height, image.width, channels), (image.step, pixel, dtype.itemsize)
    return np.ndarray(shape, dtype, image.data, strides=strides)


def header_of(data: Any) -> PIL.Image.Image:
    """Read a file's header alone, so that an oversized image is refused before it is unpacked."""
    try:
        header = PIL.Image.open(io.BytesIO(data), formats=["JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP"])
    except PIL.Image.DecompressionBombError as error:
        raise ImageError(f"the image has more than {MAX_JPEG_PIXELS:,} pixels") from error
    except (OSError, ValueError) as error:
        raise ImageError("the bytes are not a JPEG, PNG, BMP, PPM, TIFF or WebP image") from error
    _check_size(*header.size, MAX_JPEG_PIXELS if header.format in _JPEGS else MAX_PIXELS)
    return header


def _check_size(width: int, height: int, limit: int) -> None:
    if not 0 < width * height <= limit:
        raise ImageError(f"the image is {width} x {height}; it must have 1 to {limit:,} pixels")


def _unpack(image: RawImage) -> tuple[NDArray[Any], int | None]:
    """Give pixels that can be resized, and the conversion to RGB, which is cheaper afterwards."""
    encoding = image.encoding.lower()
    if encoding in _PLANES:
        return _unpack_planes(image, *_PLANES[encoding]), None
    if encoding not in _LAYOUTS:
        raise ImageError(f"unknown encoding {image.encoding!r}; use one of {', '.join([*_LAYOUTS, *_PLANES])}")
    depth, channels, conversion = _LAYOUTS[encoding]
    pixels = samples_of(image, f"u{depth}", channels)
    if depth == 2:
        pixels = image.bit_depth.to_eight(pixels)
    if conversion is not None and (channels == 2 or encoding.startswith("bayer")):
        if image.width % 2:
            raise ImageError(f"a {image.encoding} image must have an even width, not {image.width}")
        return cv2.cvtColor(pixels, conversion), None
    return pixels, conversion


def _unpack_planes(image: RawImage, bytes_a_pixel: float, conversion: int) -> NDArray[Any]:
    width, height, rows = image.width, image.height, int(image.height * bytes_a_pixel)
    _check_size(width, height, MAX_PIXELS)
    if width % 2 or height % 2:
        raise ImageError(f"a {image.encoding} image must have an even size, not {width} x {height}")
    # Some drivers count both planes in the step, so that it times the height is the data's length.
    step = len(image.data) // rows if len(image.data) == height * image.step else image.step
    if step < width or len(image.data) < rows * step:
        raise ImageError(f"the data is too short for two planes of {width} x {height}, at a step of {image.step}")
    planes = np.ndarray((rows, step), np.uint8, image.data)
    if rows == 3 * height:  # OpenCV takes colour only at half the resolution, which is more than the encoder needs.
        colour = planes[height:].reshape(height, step, 2)[::2, :width:2]
        planes = np.vstack([planes[:height, :width], colour.reshape(-1, width)])
    return cv2.cvtColor(planes[:, :width], conversion)


def _decompress(image: CompressedImage, size: Size | None) -> tuple[NDArray[Any], int | None]:
    header, mode = header_of(image.data), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
    mosaic = _MOSAICS.get(image.encoding.lower().rstrip("168")) if len(header.getbands()) == 1 else None
    if mosaic is not None:
        mode = cv2.IMREAD_ANYDEPTH
    elif size is not None and header.format in _JPEGS:
        spare = min(header.width / size[0], header.height / size[1])
        mode = next((read for factor, read in _REDUCED_READS.items() if factor <= spare), mode)
    pixels = cv2.imdecode(np.frombuffer(image.data, np.uint8), mode)
    if pixels is None:
        raise ImageError(f"the {header.format} data is truncated or corrupt")
    if pixels.dtype not in (np.uint8, np.uint16):
        raise ImageError(f"the {header.format} data has {pixels.dtype} samples; a camera's have 8 or 16 bits")
    if pixels.dtype == np.uint16:
        pixels = image.bit_depth.to_eight(pixels)
    return (pixels, cv2.COLOR_BGR2RGB) if mosaic is None else (cv2.cvtColor(pixels, mosaic), None)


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
