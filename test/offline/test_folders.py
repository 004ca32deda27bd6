import re
import shutil

import cv2
import numpy as np
import pytest

from cascade_cp_ros.errors import DataError
from cascade_cp_ros.offline.recordings.frames import ReadOptions
from cascade_cp_ros.offline.recordings.sources import open_recording
from cascade_cp_ros.perception.images import decode
from support.recordings import pixel_intrinsics, write_tum

LABELLED = ReadOptions(labelled=True)


def contents(folder, options=LABELLED):
    return [(f.stamp, f.image.data, f.pose.tolist(), f.depth.metres.tobytes()) for f in open_recording(folder, options)]


@pytest.fixture
def small(frames, tmp_path):
    return write_tum(tmp_path / "clean", frames[:3])


def test_images_come_in_natural_order_without_strays(tmp_path):
    for name in ["10.jpg", "2.JPG", "1.jpeg", "3 é.png", "notes.txt", "._1.jpg", "ground_truth.bmp"]:
        (tmp_path / name).write_text(name, encoding="utf-8")
    read = [(frame.stamp, frame.image.data.decode()) for frame in open_recording(tmp_path, ReadOptions(rate=2))]
    assert read == [(0, "1.jpeg"), (5 * 10**8, "2.JPG"), (10**9, "3 é.png"), (15 * 10**8, "10.jpg")]


@pytest.mark.parametrize(
    "retype",
    [
        lambda text: text.replace("\n", "\r\n\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace(" ", ", "),
        lambda text: text.replace("/", "\\"),
    ],
)
def test_lists_as_people_save_them(small, retype):
    clean = contents(small)
    for path in small.glob("*.txt"):
        path.write_bytes(retype(path.read_text()).encode())
    assert contents(small) == clean


def test_a_download_with_unaligned_stamps_and_no_camera_file(small, frames, tmp_path):
    download = write_tum(tmp_path / "download", frames[:3], depth_lag=0.012)
    (download / "camera.txt").unlink()
    with pytest.raises(DataError, match="--intrinsics"):
        open_recording(download, LABELLED)
    options = ReadOptions(labelled=True, intrinsics=pixel_intrinsics(frames[0])[:4])
    assert contents(download, options) == contents(small)
    assert np.isclose(next(iter(open_recording(download, options))).depth.intrinsics.cx, frames[0].depth.intrinsics.cx)


def test_faults_name_the_line_or_the_file(small):
    (small / "groundtruth.txt").write_text("# poses\n1,5 0 0 0 0 0 0 1\n")
    with pytest.raises(DataError, match=r"groundtruth\.txt, line 2"):
        open_recording(small, LABELLED)
    shutil.rmtree(small / "rgb")
    with pytest.raises(DataError, match="3 files that are not there"):
        open_recording(small)


def test_a_list_is_read_in_the_order_of_its_stamps_and_each_line_once(small):
    clean, lines = contents(small), (small / "rgb.txt").read_text().splitlines()
    (small / "rgb.txt").write_text("\n".join(lines[::-1] + lines))
    assert contents(small) == clean


@pytest.mark.parametrize("name", ["rgb.txt", "depth.txt", "groundtruth.txt"])
def test_stamps_that_have_lost_their_decimals_are_refused(small, name):
    (small / name).write_text(re.sub(r"(?m)^(\d+)\.\d+", r"\1", (small / name).read_text()))
    with pytest.raises(DataError, match=f"{name}.*decimals"):
        open_recording(small, LABELLED)


@pytest.mark.parametrize(
    "names",
    [
        ["1750000000.0015354", "1750000000.069518", "1750000000.2676022", "1750000000.27", "1750000001.0"],
        ["1750000000.133766", "1750000000.2676022", "1750000000.33"],
        ["t_0.25_rgb", "t_0.5_rgb", "t_0.75_rgb", "t_1.0_rgb", "t_1.25_rgb"],
        ["1750000000.5000123", "1750000000.71000123", "1750000000.138000123", "1750000001.4000123"],
        ["1750000000_5000123", "1750000000_71000123", "1750000000_138000123"],
        ["cam1.5", "cam1.9", "cam1.10", "cam1.11", "cam2.1"],
        ["cam1.5", "cam1.15", "cam1.25"],
        ["a_1", "a_2", "b_1", "b_2"],
    ],
)
def test_names_are_read_in_the_order_of_their_times(tmp_path, names):
    for name in names:
        (tmp_path / f"{name}.jpg").write_text(name)
    assert [frame.image.data.decode() for frame in open_recording(tmp_path)] == names


def write_series(folder, frames, pattern, make):
    folder.mkdir(exist_ok=True)
    for index, frame in enumerate(frames):
        cv2.imwrite(str(folder / pattern.format(index)), make(frame))
    return folder


def colour(frame):
    return decode(frame.image)[..., ::-1]


def depth(frame):
    return (1000 * frame.depth.metres).astype(np.uint16)


@pytest.mark.parametrize(
    ("pattern", "make"), [("{}.depth.png", depth), ("{}.png", depth), ("d{}.tif", depth), ("depth_{}.jpg", colour)]
)
def test_depth_beside_colour_is_left_out(tmp_path, frames, pattern, make):
    clean = [frame.image for frame in open_recording(write_series(tmp_path, frames[:3], "{}.jpg", colour))]
    (tmp_path / "metadata.yaml").write_text("camera: front")
    assert [frame.image for frame in open_recording(write_series(tmp_path, frames[:3], pattern, make))] == clean


def test_depth_alone_and_two_cameras_are_refused(tmp_path, frames):
    with pytest.raises(DataError, match="only depth"):
        open_recording(write_series(tmp_path / "depth", frames[:3], "{}.png", depth))
    for side in ("left", "right"):
        write_series(tmp_path / "stereo", frames[:3], f"{{}}_{side}.png", colour)
    with pytest.raises(DataError, match=r"#_left\.png and #_right\.png"):
        open_recording(tmp_path / "stereo")


def test_a_twelve_bit_recording_is_read_alike_from_its_dim_start(tmp_path, frames):
    grey = colour(frames[0])[..., 1].astype(np.uint16) << 4
    levels = [grey // 20, grey, grey // 5]
    read = open_recording(write_series(tmp_path, levels, "{}.png", np.asarray))
    assert all(np.array_equal(decode(f.image)[..., 0], each >> 4) for f, each in zip(read, levels, strict=True))


@pytest.mark.parametrize(("name", "codec"), [("run: 100%d.mp4", "mp4v"), ("RUN.AVI", "MJPG")])
def test_a_video(tmp_path, frames, name, codec):
    draft = tmp_path / f"draft{name[-4:].lower()}"
    video = cv2.VideoWriter(str(draft), cv2.VideoWriter_fourcc(*codec), 5, (160, 120))
    for frame in frames[:6]:
        video.write(decode(frame.image, (160, 120))[..., ::-1].copy())
    video.release()
    read = list(open_recording(draft.rename(tmp_path / name)))
    assert [frame.stamp for frame in read] == [index * 2 * 10**8 for index in range(6)]
    assert np.abs(decode(read[5].image).astype(int) - decode(frames[5].image, (160, 120))).mean() < 6

    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:40])
    with pytest.raises(DataError, match="cut off"):
        open_recording(tmp_path / name)
