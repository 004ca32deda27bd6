import shutil

import numpy as np
import pytest

from cascade_cp_ros.errors import DataError
from cascade_cp_ros.offline.recordings.frames import ReadOptions
from cascade_cp_ros.offline.recordings.sources import open_recording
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
