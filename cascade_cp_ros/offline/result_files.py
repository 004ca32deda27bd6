"""Writes a replay's results, as a CSV file or as a bag."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from cascade_cp_ros.calibration.messages import intervals_message
from cascade_cp_ros.outputs import FileKind, FolderKind, output_file, output_folder, starts_with
from cascade_cp_ros.perception.messages import overlaps_message
from cascade_cp_ros.perception.results import NO_KEYFRAME, Intervals, Overlaps
from cascade_cp_ros.stamps import seconds, time_message

Result = tuple[int, Overlaps, Intervals]
"""With the frame's stamp."""
_TOPICS = {"/overlap": "OverlapArray", "/overlap_intervals": "OverlapIntervalArray"}


@dataclass(frozen=True)
class CsvFormat:
    """One of our CSV files, which is known by its header."""

    name: str
    header: str

    @property
    def kind(self) -> FileKind:
        return FileKind(self.name, lambda path: starts_with(path, f"{self.header}\n"))

    @contextmanager
    def writer(self, path: Path, *, overwrite: bool) -> Iterator[Any]:
        with output_file(path, self.kind, overwrite=overwrite) as draft, draft.open("w", newline="") as file:
            print(self.header, file=file)
            yield csv.writer(file, lineterminator="\n")


def _bag_files(folder: Path) -> set[str]:
    """A bag that ROS recorded names a distribution of ROS, even if it holds just the same topics."""
    try:
        about = yaml.safe_load((folder / "metadata.yaml").read_bytes())["rosbag2_bagfile_information"]
        topics = {each["topic_metadata"]["name"] for each in about["topics_with_message_count"]}
        ours = about["ros_distro"] == "rosbags" and topics == set(_TOPICS)
        return {"metadata.yaml", *(Path(name).name for name in about["relative_file_paths"])} if ours else set()
    except (OSError, yaml.YAMLError, KeyError, TypeError):
        return set()


RESULTS_CSV = CsvFormat("a replay's CSV file", "stamp,keyframe_stamp,rank,overlap,lower,upper,status")
PICKS_CSV = CsvFormat("a list of frames", "stamp,frame,epistemic")
RESULTS_BAG = FolderKind("a replay's bag", "metadata.yaml", _bag_files)


def write_csv(path: Path, results: Iterable[Result], *, overwrite: bool) -> None:
    with RESULTS_CSV.writer(path, overwrite=overwrite) as writer:
        for stamp, overlaps, intervals in results:
            for match_rank, keyframe in enumerate(overlaps.keyframes):
                taught = "" if keyframe == NO_KEYFRAME else seconds(overlaps.keyframe_stamps[match_rank])
                values = (
                    f"{column[match_rank]:.6f}"
                    for column in (overlaps.prediction.point, intervals.lower, intervals.upper)
                )
                writer.writerow([seconds(stamp), taught, match_rank, *values, intervals.status.name])


def write_bag(
    path: Path,
    results: Iterable[Result],
    *,
    camera: str,
    fingerprint: str,
    method: str,
    coverage: float,
    overwrite: bool,
) -> None:
    """Write an MCAP bag that carries its message definitions."""
    from rosbags.rosbag2 import StoragePlugin, Writer  # Slow to import, and a CSV file does without it.
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    store = get_typestore(Stores.ROS2_JAZZY)
    for definition in sorted(Path(__file__).with_name("msg").glob("*.msg")):
        store.register(get_types_from_msg(definition.read_text(), f"cascade_cp_ros/msg/{definition.stem}"))
    types = store.types.__getitem__
    with (
        output_folder(path, RESULTS_BAG, overwrite=overwrite) as draft,
        Writer(draft, version=8, storage_plugin=StoragePlugin.MCAP) as writer,
    ):
        connections = [
            writer.add_connection(topic, f"cascade_cp_ros/msg/{kind}", typestore=store)
            for topic, kind in _TOPICS.items()
        ]
        for stamp, overlaps, intervals in results:
            header = types("std_msgs/msg/Header")(stamp=time_message(types, stamp), frame_id=camera)
            messages = (
                overlaps_message(types, header, overlaps, fingerprint, np.asarray),
                intervals_message(types, header, overlaps, intervals, method=method, coverage=coverage),
            )
            for connection, message in zip(connections, messages, strict=True):
                writer.write(connection, stamp, store.serialize_cdr(message, connection.msgtype))
