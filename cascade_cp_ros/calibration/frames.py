"""Turns each frame's estimates into intervals, with the tables that belong to them."""

from pathlib import Path

from cascade_cp_ros.calibration.feedback import Feedback
from cascade_cp_ros.calibration.intervals import IntervalMaker, withheld, withheld_shift
from cascade_cp_ros.errors import CascadeError
from cascade_cp_ros.model.folder import Model
from cascade_cp_ros.model.shipped import default_folder
from cascade_cp_ros.model.tables import CascadeTables
from cascade_cp_ros.model.watch import TableWatch
from cascade_cp_ros.perception.results import Intervals, Overlaps, Position, Status
from cascade_cp_ros.settings import CalibrationSettings


def _new_feedback(settings: CalibrationSettings) -> Feedback:
    return Feedback(settings.coverage, narrows=settings.feedback_narrows)


class FrameCalibrator:
    """Does the calibration node's work, with no ROS. It uses only the very tables that the perception node names."""

    def __init__(self, settings: CalibrationSettings) -> None:
        self.settings = settings
        self.feedback = _new_feedback(settings)
        self._folder = Path(settings.model).expanduser() if settings.model else default_folder()
        self._watch = TableWatch(self._folder)
        self._tables: dict[str, CascadeTables] = {}
        self._makers: dict[str, IntervalMaker] = {}
        """Both by fingerprint. There is one for each device."""
        self._unreadable = ""
        # On first use, the perception node is still building the default model.
        if settings.model or self._folder.exists():
            self._load()

    def configure(self, settings: CalibrationSettings) -> None:
        """Take new settings. Feedback starts again with a new method or coverage."""
        if (settings.method, settings.coverage) != (self.settings.method, self.settings.coverage):
            self.feedback = _new_feedback(settings)
        self.settings = settings
        self._makers = {
            name: IntervalMaker(tables, settings.method, settings.coverage) for name, tables in self._tables.items()
        }

    def calibrate(self, overlaps: Overlaps, *, fingerprint: str, stamp: int, age: float) -> Intervals:
        """Give the intervals of a frame whose stamp is `age` seconds old."""
        if refusal := self._refusal(overlaps, fingerprint, age):
            return withheld(overlaps, *refusal)
        return self.feedback.bound(self._makers[fingerprint], stamp, overlaps)

    def calibrate_shift(self, position: Position, *, fingerprint: str, age: float) -> Position:
        if refusal := self._refusal(position, fingerprint, age):
            return withheld_shift(position, *refusal)
        return self._makers[fingerprint].bound_shift(position)

    def _refusal(self, estimate: Overlaps | Position, fingerprint: str, age: float) -> tuple[Status, str] | None:
        if self._watch.changed():
            try:
                self._load()
            except CascadeError as error:
                self._tables, self._makers, self._unreadable = {}, {}, str(error)
        if abs(age) > self.settings.max_age:
            side = "older" if age > 0 else "newer"
            cause = f"frames are {side} than ROS time by over max_age; check the camera's clock and use_sim_time"
            return Status.STALE, cause
        if estimate.status != Status.UNCALIBRATED and fingerprint not in self._makers:
            return Status.UNCALIBRATED, self._unreadable or self._disagreement(fingerprint)
        return None if estimate.status == Status.OK else (estimate.status, estimate.cause)

    def _load(self) -> None:
        model = Model.open(self._folder)
        loaded = {tables.fingerprint: tables for tables in map(model.cascade_tables, model.precisions)}
        # What feedback has learnt is a correction to the tables that it was learnt on.
        if self._tables.keys() - loaded.keys() or self._unreadable:
            self.feedback = _new_feedback(self.settings)
        self._tables, self._unreadable = loaded, ""
        self.configure(self.settings)

    def _disagreement(self, fingerprint: str) -> str:
        same_model = any(fingerprint.startswith(each.upstream.deployment) for each in self._tables.values())
        difference = "are not the perception node's" if same_model else "belong to another model"
        owner = self._folder if self.settings.model else "the default model"
        return f"the tables in {owner} {difference}; give both nodes the same `model`"
