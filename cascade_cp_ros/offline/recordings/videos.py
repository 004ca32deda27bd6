"""Video files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2

from cascade_cp_ros.errors import DataError
from cascade_cp_ros.offline.recordings.frames import Frame, ReadOptions, Recording
from cascade_cp_ros.perception.images import MAX_PIXELS, RawImage

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".avi", ".webm")


@contextmanager
def _capture(path: Path) -> Iterator[cv2.VideoCapture]:
    # FFmpeg would take a relative name with a colon for an address.
    capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    try:
        yield capture
    finally:
        capture.release()


def open_video(path: Path, options: ReadOptions) -> Recording:
    if options.labelled:
        raise DataError(f"{path} is only a video; true overlaps need depth and poses, in a TUM folder or a bag")
    with _capture(path) as capture:
        if capture.get(cv2.CAP_PROP_FRAME_WIDTH) * capture.get(cv2.CAP_PROP_FRAME_HEIGHT) > MAX_PIXELS:
            raise DataError(f"the frames of {path} have more than {MAX_PIXELS:,} pixels")
        if not capture.grab():
            raise DataError(
                f"cannot read {path} as a video: it was cut off, or OpenCV lacks its codec. "
                "If it plays, convert it with `ffmpeg -i FILE -c:v libx264 NEW.mp4`"
            )
        promised, rate = int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), capture.get(cv2.CAP_PROP_FPS)
    period = round(1e9 / (rate if rate > 0 else options.rate))

    def read() -> Iterator[Frame]:
        with _capture(path) as capture:
            stamp = -period
            while (pixels := capture.read()[1]) is not None:
                own = round(capture.get(cv2.CAP_PROP_POS_MSEC) * 1e6)
                stamp, (height, width, _) = own if own > stamp else stamp + period, pixels.shape
                yield Frame(stamp, RawImage(pixels.tobytes(), width, height, 3 * width, "bgr8"))

    return Recording(str(path), max(1, promised), read)
