"""The kinds of file that `replay` writes, and its CSV file."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from cascade_cp_ros.outputs import FileKind, FolderKind, output_file, starts_with
from cascade_cp_ros.perception.results import NO_KEYFRAME, Intervals, Overlaps, Position
from cascade_cp_ros.stamps import seconds

BAG_TOPICS = ("/overlap", "/overlap_intervals", "/route_position", "/overlap_markers", "/overlap_image/compressed")


class Result(NamedTuple):
    stamp: int
    overlaps: Overlaps
    intervals: Intervals
    position: Position


@dataclass(frozen=True)
class CsvFormat:
    """One of our CSV files, which is known by its header."""

    name: str
    header: str
    later: str = ""
    """The columns after those, which an older file of this kind lacks."""

    @property
    def kind(self) -> FileKind:
        return FileKind(
            self.name, lambda path: any(starts_with(path, f"{self.header}{end}\n") for end in ("", self.later))
        )

    @contextmanager
    def writer(self, path: Path, *, overwrite: bool) -> Iterator[Any]:
        with output_file(path, self.kind, overwrite=overwrite) as draft, draft.open("w", newline="") as file:
            print(self.header + self.later, file=file)
            yield csv.writer(file, lineterminator="\n")


def _bag_files(folder: Path) -> set[str]:
    """A bag that ROS recorded names a distribution of ROS, even if it holds just the same topics."""
    try:
        about = yaml.safe_load((folder / "metadata.yaml").read_bytes())["rosbag2_bagfile_information"]
        topics = {each["topic_metadata"]["name"] for each in about["topics_with_message_count"]}
        ours = about["ros_distro"] == "rosbags" and set(BAG_TOPICS[:2]) <= topics <= set(BAG_TOPICS)
        return {"metadata.yaml", *(Path(name).name for name in about["relative_file_paths"])} if ours else set()
    except (OSError, yaml.YAMLError, KeyError, TypeError):
        return set()


RESULTS_CSV = CsvFormat(
    "a replay's CSV file",
    "stamp,keyframe_stamp,rank,overlap,lower,upper,status",
    ",shift,shift_lower,shift_upper,distance",
)
PICKS_CSV = CsvFormat("a list of frames", "stamp,frame,epistemic")
RESULTS_BAG = FolderKind("a replay's bag", "metadata.yaml", _bag_files)


def _position_cells(position: Position) -> list[str]:
    """A frame with no keyframe has no shift, and a map without poses gives no distance."""
    place = position.place
    shift = [f"{value:.6f}" if place.keyframe != NO_KEYFRAME else "" for value in position.shift]
    return [*shift, "" if place.distance is None else f"{place.distance:.3f}"]


def write_csv(path: Path, results: Iterable[Result], *, overwrite: bool) -> None:
    with RESULTS_CSV.writer(path, overwrite=overwrite) as writer:
        for stamp, overlaps, intervals, position in results:
            for match_rank, keyframe in enumerate(overlaps.keyframes):
                taught = "" if keyframe == NO_KEYFRAME else seconds(overlaps.keyframe_stamps[match_rank])
                values = (
                    f"{column[match_rank]:.6f}"
                    for column in (overlaps.prediction.point, intervals.lower, intervals.upper)
                )
                where = 4 * [""] if match_rank else _position_cells(position)
                writer.writerow([seconds(stamp), taught, match_rank, *values, intervals.status.name, *where])
