"""The per-frame work of the perception node, which replay, calibration and evaluation share."""

from concurrent.futures import Future
from typing import Any

from numpy.typing import NDArray

from cascade_cp_ros.arrays import Pixels, Pose
from cascade_cp_ros.conformal import Prediction
from cascade_cp_ros.errors import CascadeError, ImageError, ModelError, StorageError
from cascade_cp_ros.model.folder import Deployment
from cascade_cp_ros.model.networks import Encoded
from cascade_cp_ros.model.watch import TableWatch
from cascade_cp_ros.perception.appearance import appearance_of
from cascade_cp_ros.perception.flags import flag
from cascade_cp_ros.perception.images import Image, decode
from cascade_cp_ros.perception.keyframes import KeyframeMap
from cascade_cp_ros.perception.localiser import WEAK, Localiser, Matches, with_doubt
from cascade_cp_ros.perception.poses import pose_numbers
from cascade_cp_ros.perception.results import Overlaps, Place, Status
from cascade_cp_ros.perception.uncertainty import Detector
from cascade_cp_ros.settings import FALSE_ALARM_RATE, PAIRS

FROZEN_AFTER = 300_000_000
"""Nanoseconds of identical pixels. Healthy drivers repeat a single frame now and then."""


class Pipeline:
    def __init__(
        self,
        deployment: Deployment,
        keyframes: KeyframeMap,
        *,
        pairs: int = PAIRS,
        detect_frozen: bool = True,
        false_alarm_rate: float | None = FALSE_ALARM_RATE,
    ) -> None:
        """With no `false_alarm_rate`, only blank frames are UNFAMILIAR."""
        if not 1 <= pairs <= deployment.model.shortlist:
            raise ModelError(
                f"pairs must be from 1 to this model's shortlist, {deployment.model.shortlist}, not {pairs}"
            )
        self.deployment, self._watch, self._unfit = deployment, TableWatch(deployment.model.folder), ""
        self.tables = deployment.checked_tables()
        self.networks = deployment.networks
        self.use(keyframes)
        self.latest: tuple[Pixels, Encoded] | None = None
        """The last frame, if it could be encoded."""
        self.shared: NDArray[Any] | None = None
        """Its masks of the area shared with its best match, if the head gives them."""
        self._pairs, self._detect_frozen = pairs, detect_frozen
        self._detector = Detector(deployment.model.uncertainty_path)
        self._threshold = None if false_alarm_rate is None else self._detector.threshold(false_alarm_rate)
        self._unchanged: tuple[bytes, int] = (b"", 0)

    def use(self, keyframes: KeyframeMap) -> None:
        """Take up another route."""
        keyframes.check_encoder(self.deployment.encoder_fingerprint)
        self.keyframes = keyframes
        self.forget_place()

    def follow_tables(self) -> bool:
        """Take up tables that have been measured again, and say whether there are new ones.

        If they do not fit the graphs that are running, frames are UNCALIBRATED until they do.
        """
        if not self._watch.changed():
            return False
        previous, self._unfit = self.tables, ""
        try:
            self.tables = self.deployment.checked_tables()
        except CascadeError:
            folder = self.deployment.model.folder
            self._unfit = f"the tables in {folder} have changed, and do not fit the running model; restart the node"
        return self.tables.fingerprint != previous.fingerprint

    def forget_place(self) -> None:
        """Take the next frame as the first of a drive, which may be anywhere."""
        self._localiser = Localiser(self.networks, self.keyframes)
        self._last_sure: int | None = None

    def encode(self, image: Image) -> tuple[Pixels, Encoded]:
        """Do the part of `perceive` that needs no other frame, and so may run ahead on another thread."""
        pixels = decode(image, self.networks.size)
        return pixels, self.networks.encode(pixels)

    def perceive(
        self,
        stamp: int,
        image: Image,
        odometry: Pose | None = None,
        encoded: "Future[tuple[Pixels, Encoded]] | None" = None,
    ) -> Overlaps:
        """Find a frame's best keyframes, and its status. Frames must come in the order driven."""
        self.latest = self.shared = None
        try:
            self.latest = pixels, query = encoded.result() if encoded else self.encode(image)
            if not len(self.keyframes):
                return Overlaps(Status.INVALID, "the map has no keyframes; teach a route")
            matches = self._localiser.match(query, odometry)
        except (ImageError, StorageError) as error:
            return Overlaps(Status.INVALID, str(error))
        best, self.shared = matches.keyframes[: self._pairs], matches.shared
        estimates = Prediction(*(part[: self._pairs] for part in matches.estimates))
        prediction = with_doubt(estimates, matches.unsure[: self._pairs])
        # Doubt must not make a frame look strange: such frames are not accepted, so the doubt would never end.
        uncertainty = self._detector.judge(appearance_of(image, pixels), estimates)
        status, cause = Status.OK, ""
        if self._detect_frozen and self._frozen(stamp, pixels):
            status, cause = Status.STALE, "the camera is frozen on the same pixels"
        elif self._unfit:
            status, cause = Status.UNCALIBRATED, self._unfit
        elif cause := flag(pixels, uncertainty.epistemic[0], self._threshold):
            status = Status.UNFAMILIAR
        if status == Status.OK:
            self._localiser.accept(matches)
        place = self._place(matches, sure=status == Status.OK and not matches.unsure[0])
        stamps = [self.keyframes.stamps[index] for index in best]
        return Overlaps(status, cause, best, stamps, prediction, query.descriptor, uncertainty, place, matches.shift)

    def _place(self, matches: Matches, *, sure: bool) -> Place:
        keyframes, trail, best = self.keyframes, self.keyframes.trail, matches.keyframes[0]
        self._last_sure, pose = best if sure else self._last_sure, keyframes.poses[best]
        return Place(
            keyframes.fingerprint,
            best,
            keyframes.stamps[best],
            sure,
            trail.distance_at(matches.along),
            None if pose is None else pose_numbers(pose),
            keyframes.world,
            None if self._last_sure is None else trail.poor_near(self._last_sure),
            recognised=bool(matches.estimates.point[0] >= WEAK and not matches.unsure[0]),
        )

    def _frozen(self, stamp: int, pixels: Pixels) -> bool:
        content, (previous, since) = pixels.tobytes(), self._unchanged
        if content != previous or stamp < since:
            self._unchanged = content, stamp
        return stamp - self._unchanged[1] >= FROZEN_AFTER
