import io
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cascade_cp_ros.errors import ImageError
from cascade_cp_ros.perception.images import BitDepth, CompressedImage, RawImage, decode, from_message
from support.images import LOSSLESS, LOSSY, encoded, raw

SCENE = cv2.resize(np.random.default_rng(0).integers(30, 226, (6, 8, 3), np.uint8), (640, 480))
SIZE = (196, 140)


@pytest.mark.parametrize("encoding", LOSSLESS + LOSSY)
def test_every_encoding_gives_the_scene(encoding):
    difference = np.abs(decode(encoded(SCENE, encoding), SIZE).astype(int) - decode(encoded(SCENE, "rgb8"), SIZE))
    assert difference.mean() <= (0 if encoding in LOSSLESS else 1.5)


@pytest.mark.parametrize("big_endian", [False, True])
def test_mono16_agrees_with_mono8(big_endian):
    grey = SCENE[..., 0]
    wide = raw(grey.astype(np.uint16) * 256 + 7, "mono16", big_endian=big_endian)
    assert np.array_equal(decode(wide, SIZE), decode(raw(grey, "mono8"), SIZE))


def test_padded_rows():
    image = raw(SCENE[:4, :5], "rgb8", padding=1)
    assert image.step == 16
    assert np.array_equal(decode(image), SCENE[:4, :5])


def test_the_bytes_decide_the_format():
    message = SimpleNamespace(format="bgr8; jpeg compressed bgr8", data=encoded(SCENE, "png").data)
    assert np.array_equal(decode(from_message(message)), SCENE)


def huge_png():
    file = io.BytesIO()
    PIL.Image.new("1", (9000, 9000)).save(file, "png")
    return CompressedImage(file.getvalue())


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (raw(np.ones((4, 4), np.uint16), "16UC1"), "depth image"),
        (raw(np.ones((4, 4), np.float32), "32FC1"), "depth image"),
        (replace(raw(SCENE, "rgb8"), step=0), "step is 0"),
        (replace(raw(SCENE, "rgb8"), data=b"123"), "too short"),
        (replace(raw(SCENE, "rgb8"), encoding="hsv"), "unknown encoding"),
        (RawImage(b"", 0, 0, 0, "rgb8"), "0 x 0"),
        (RawImage(b"", 50_000, 50_000, 150_000, "rgb8"), "67,108,864 pixels"),
        (huge_png(), "67,108,864 pixels"),
        (CompressedImage(encoded(SCENE, "jpeg").data[:9000]), "truncated"),
        (CompressedImage(encoded(SCENE, "png").data[:9000]), "truncated"),
        (CompressedImage(b""), "not a JPEG"),
    ],
)
def test_bad_frames_name_their_cause(image, cause):
    with pytest.raises(ImageError, match=cause):
        decode(image, SIZE)


@given(
    st.sampled_from([*LOSSY[:-1], *LOSSLESS[:-1], "mono8", "mono16"]),
    st.integers(0, 9),
    st.integers(0, 9),
    st.integers(0, 60),
    st.integers(0, 500),
)
def test_any_header_gives_pixels_or_an_image_error(encoding, width, height, step, length):
    try:
        pixels = decode(RawImage(bytes(length), width, height, step, encoding), SIZE)
    except ImageError:
        return
    assert (pixels.shape, pixels.dtype) == ((140, 196, 3), np.uint8)


@pytest.mark.parametrize("bits", [10, 12])
def test_a_camera_that_leaves_the_top_bits_empty(bits):
    samples = SCENE[..., 0].astype(np.uint16) << (bits - 8)
    for image in (raw(samples, "mono16"), CompressedImage(cv2.imencode(".png", samples)[1].tobytes())):
        assert np.array_equal(decode(image)[..., 0], SCENE[..., 0])


def test_a_twelve_bit_camera_that_dims_gets_darker():
    camera, bright = BitDepth(), SCENE[..., 0].astype(np.uint16) << 4
    for samples in (bright, bright // 5, bright):
        assert np.array_equal(decode(replace(raw(samples, "mono16"), bit_depth=camera))[..., 0], samples >> 4)


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
@pytest.mark.parametrize(("kind", "bits"), [("jpeg", 8), ("png", 8), ("png", 16)])
def test_a_compressed_mosaic_is_debayered(pattern, kind, bits):
    mosaic = np.frombuffer(encoded(SCENE, f"bayer_{pattern}8").data, np.uint8).reshape(SCENE.shape[:2])
    data = cv2.imencode(f".{kind}", mosaic if bits == 8 else mosaic.astype(np.uint16) << 8)[1].tobytes()
    message = SimpleNamespace(format=f"bayer_{pattern}{bits}; {kind} compressed ", data=data)
    assert np.abs(decode(from_message(message), SIZE).astype(int) - decode(raw(SCENE, "rgb8"), SIZE)).mean() < 1.5


def test_a_mosaic_that_was_debayered_before_compression_is_left_alone():
    assert np.array_equal(decode(replace(encoded(SCENE, "png"), format="bayer_rggb8; png compressed bgr8")), SCENE)


def test_planes_with_padded_rows_or_a_step_that_counts_both():
    image = encoded(SCENE, "nv21")
    padded = raw(np.frombuffer(image.data, np.uint8).reshape(-1, 640), "nv21", padding=64)
    for other in (replace(padded, height=480), replace(image, step=960)):
        assert np.array_equal(decode(other), decode(image))


@pytest.mark.parametrize("kind", ["JPEG", "MPO"])
def test_a_phones_photograph(kind):
    file, photograph = io.BytesIO(), PIL.Image.fromarray(cv2.resize(SCENE, (9600, 7200)))
    more = {"save_all": True, "append_images": [PIL.Image.fromarray(SCENE)]} if kind == "MPO" else {}
    photograph.save(file, kind, **more)
    difference = decode(CompressedImage(file.getvalue()), SIZE).astype(int) - decode(raw(SCENE, "rgb8"), SIZE)
    assert np.abs(difference).mean() < 1.5
