"""Turns each frame's estimates into intervals, with the tables that belong to them."""

from collections.abc import Callable
from pathlib import Path

from cascade_cp_ros.calibration.feedback import Feedback
from cascade_cp_ros.calibration.intervals import CascadeTables, IntervalMaker, withheld
from cascade_cp_ros.errors import CascadeError
from cascade_cp_ros.model.folder import Model
from cascade_cp_ros.model.shipped import default_folder
from cascade_cp_ros.perception.results import Intervals, Overlaps, Status
from cascade_cp_ros.settings import CalibrationSettings


class FrameCalibrator:
    """Does the calibration node's work, with no ROS."""

    def __init__(self, settings: CalibrationSettings, warn: Callable[[str], None]) -> None:
        self.settings, self._warn = settings, warn
        self.feedback = Feedback(settings.coverage, narrows=settings.feedback_narrows)
        self._folder = Path(settings.model).expanduser() if settings.model else default_folder()
        self._tables: dict[str, CascadeTables] = {}
        self._makers: dict[str, IntervalMaker] = {}
        self._sought = ""
        # On first use, the perception node is still building the default model.
        if settings.model or self._folder.exists():
            self._load()

    def configure(self, settings: CalibrationSettings) -> None:
        """Take new settings. Feedback starts again with a new method or coverage."""
        if (settings.method, settings.coverage) != (self.settings.method, self.settings.coverage):
            self.feedback = Feedback(settings.coverage, narrows=settings.feedback_narrows)
        self.settings = settings
        self._makers = {
            name: IntervalMaker(tables, settings.method, settings.coverage) for name, tables in self._tables.items()
        }

    def calibrate(self, overlaps: Overlaps, *, fingerprint: str, stamp: int, age: float) -> Intervals:
        """Give the intervals of a frame whose stamp is `age` seconds old."""
        if fingerprint not in self._makers and fingerprint != self._sought:
            self._sought = fingerprint
            try:
                self._load()
            except CascadeError as error:
                self._warn(str(error))
        if abs(age) > self.settings.max_age:
            side = "older" if age > 0 else "newer"
            cause = f"frames are {side} than ROS time by over max_age; check the camera's clock and use_sim_time"
            return withheld(overlaps, Status.STALE, cause)
        if fingerprint not in self._makers:
            cause = f"the tables in {self._folder} belong to another model; give both nodes the same one"
            return withheld(overlaps, Status.UNCALIBRATED, cause)
        return self.feedback.bound(self._makers[fingerprint], stamp, overlaps)

    def _load(self) -> None:
        model = Model.open(self._folder)
        loaded = [CascadeTables.load(model, device) for device in model.precisions]
        self._tables |= {tables.upstream.deployment: tables for tables in loaded}
        self.configure(self.settings)
