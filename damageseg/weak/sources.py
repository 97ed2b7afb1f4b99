"""The models that prompt SAM, and the classes that they bring."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from damageseg.classes import Scheme
from damageseg.formats.scheme_file import read_scheme
from damageseg.models.detector import DetectionModel
from damageseg.models.runtime import Runtime
from damageseg.models.sam import Sam
from damageseg.runs.folder import Run
from damageseg.weak.labeller import Labeller
from damageseg.weak.points import PointFinder, PointSettings
from damageseg.weak.schemes import check_damage, extended, known_to, with_known_damage, with_points


@dataclass(frozen=True)
class Sources:
    sam: str
    sam_side: int
    classifier: Run | None
    point_settings: PointSettings
    detector: Run | str | None  # a run, or the name of a model that takes `text`
    text: Sequence[str]
    threshold: float | None

    @cached_property
    def detection(self) -> DetectionModel | None:
        if isinstance(self.detector, str):
            return DetectionModel.from_text(self.detector, self.text, "--detector")
        return DetectionModel.load(self.detector) if self.detector else None

    def trained_on(self) -> set[str]:
        """Digests of photos."""
        runs = (run for run in (self.classifier, self.detector) if isinstance(run, Run))
        return {photo for run in runs for photo, split in run.read_split().items() if split == "train"}

    def labeller(self, scheme: Scheme, true_scheme: Scheme, damage: Sequence[str]) -> Labeller:
        """`scheme` has the classes of the labels that people drew. The models add theirs."""
        runtime, finder, points = Runtime.best(), None, None
        detector_names: list[str] = []
        point_names: dict[str, str] = {}
        if self.detection:
            finder = self.detection.finder(runtime, self.threshold)
            scheme, detector_names = extended(scheme, finder.scheme.classes[1:])
        scheme = with_known_damage(scheme, damage)
        sorted_by = [read_scheme(self.classifier.classes)] if self.classifier else []
        check_damage(damage, [*sorted_by, scheme, true_scheme])
        if self.classifier:
            points = PointFinder(
                self.classifier, known_to(sorted_by[0], damage), self.point_settings, runtime
            )
            scheme, point_names = with_points(scheme, points.damage_names)
        sam = Sam(self.sam, runtime)
        return Labeller(scheme, sam, self.sam_side, finder, ["", *detector_names], points, point_names)

    def identity(self, labeller: Labeller) -> dict[str, object]:
        """All that decides a mask, besides the photo, its labels and the classes."""
        identity: dict[str, object] = {"sam": labeller.sam.fingerprint, "sam_side": self.sam_side}
        if labeller.points:
            settings = self.point_settings
            identity |= {
                "points": settings.count,
                "saliency": settings.saliency,
                "min_saliency": settings.min_saliency,
            }
            identity |= {"classifier": labeller.points.fingerprint}
        if self.detection and labeller.detector:
            identity |= {"detector": self.detection.fingerprint, "threshold": labeller.detector.threshold}
        return identity
