"""The DataModule for buildings with damage grades."""

import logging
from collections import Counter
from dataclasses import asdict, replace

import numpy as np

from damageseg.classes import IGNORE, label_key
from damageseg.data.base import SPLITS, check_range
from damageseg.data.cache import cache_need
from damageseg.data.classification import Balance, ClassificationData
from damageseg.data.items import Group
from damageseg.data.sites import Site, SiteGroup
from damageseg.errors import UserError, quoted, require
from damageseg.formats import schemes
from damageseg.formats.grade_schemes import grade_scheme
from damageseg.inference.crops import MAX_EXTENT, Framing
from damageseg.runs.folder import Run

log = logging.getLogger(__name__)


class GradesData(ClassificationData):
    task, item, unit, subset = "grades", "building", "tiles", "disaster"

    def __init__(
        self,
        root: str | list[str] = "data",
        after: str | None = None,
        before: str | None = None,
        grade_column: str = "grade",
        classes: str = "grades4",
        hold_out: str | list[str] | None = None,
        val_share: float = 0.2,
        place_size: float = 200.0,
        resolution: float | None = None,
        side: int = 224,
        span: int = 224,
        context: float = 0.0,
        jitter: int = 0,
        turns: bool = False,
        use_before: bool = False,
        embedder: str | None = None,
        token_depths: list[float] | None = None,
        views: int = 1,
        balance: Balance = "none",
        batch_size: int = 24,
        device_batch: int = 24,
        workers: int | None = None,
    ) -> None:
        """Graded buildings.

        Args:
            root: An xBD folder, or a vector layer with a grade column. `--data.root+ MORE` adds one.
            after: For a layer, the imagery from after the event: a file, or a folder of them.
            before: For a layer, the imagery from before the event.
            grade_column: The layer's column that holds the grades.
            classes: grades4, grades3 or a classes.yaml file.
            hold_out: Disasters that are never trained on. They become the test split.
            val_share: Share of the training buildings that validate, in whole tiles.
            place_size: A layer is divided into tiles of this many metres.
            resolution: Metres a pixel at which imagery is seen; by default that of the data.
            side: Side of the crops that the backbone sees.
            span: Pixels of imagery that a crop covers; with a context, the least.
            context: Above 0, a crop spans this many times its building's length.
            jitter: Pixels that a crop may move: at random in training, and away from empty pixels.
            turns: Turn and mirror the training crops.
            use_before: Also look at the imagery from before the event, if all of the data has it.
            embedder: The frozen backbone, whose features are cached: a timm or transformers id, or a folder.
            token_depths: Pool its tokens in and around the outline, at these shares of its depth.
            views: With an embedder, the jittered or turned views of each building; fewer on a large dataset.
            balance: Even out the grades by leaving buildings out (undersample), or in the loss (weights).
            batch_size: The effective batch, over all devices. It shrinks to give 15 steps an epoch.
            device_batch: Most buildings on a device at once. Lower it when memory runs out.
            workers: Loader processes; by default the cores that training leaves free.
        """
        super().__init__(
            root, embedder, token_depths, views, balance, val_share, batch_size, device_batch, workers
        )
        check_range("data.side", side, 16, MAX_EXTENT)
        check_range("data.span", span, 1, MAX_EXTENT)
        check_range("data.context", context, 0)
        check_range("data.jitter", jitter, 0, MAX_EXTENT)
        check_range("data.place_size", place_size, 10, 1000)
        check_range("data.resolution", 1 if resolution is None else resolution, 0.01, 100)
        self.after, self.before, self.grade_column, self.place_size = after, before, grade_column, place_size
        self.classes, self.turns = classes, turns
        self.hold_out = [hold_out] if isinstance(hold_out, str) else hold_out or []
        self.wanted = Framing(side, span, context, jitter, use_before, resolution or 0.0)

    def find(self, stage: str) -> dict[Group, str | None]:
        require("geo")
        from damageseg.data.grade_sources import Sources
        from damageseg.data.layer_sites import check_place_size

        check_place_size(self.place_size, self.earlier_split)
        self.scheme = grade_scheme(self.classes)
        sources = Sources.open(self.roots, self.after, self.before, self.grade_column)
        if stage == "test":
            sources = sources.for_testing(set(map(label_key, self.hold_out)))
        self.framing = framing = self._framing(sources.resolution(), sources.lacking_before())
        if self.before and not framing.before:
            log.warning("--data.before only aligns the imagery: this run grades from the later alone.")
        self.inputs, self.shape = asdict(framing), (1 + framing.before, framing.side)
        sites = sources.sites(framing, self.place_size)
        groups = self._groups(sites, sources.skipped)
        if skipped := +sources.skipped:
            log.info("Skipped buildings: %s.", ", ".join(f"{n} {why}" for why, n in skipped.most_common()))
        return self._declared(groups)

    def setup(self, stage: str) -> None:
        if stage in SPLITS and not self.entries:
            self.read(stage)
            if not self.embedder:  # a frozen backbone's features are small
                groups = (group for split in SPLITS[stage] for group in self.splits[split])
                size = sum(group.site.nbytes for group in groups if isinstance(group, SiteGroup))
                cache_need(size, "Use fewer tiles or a frozen backbone, as grades_fast.yaml has")
        super().setup(stage)

    def _framing(self, resolution: float, lacking: str | None) -> Framing:
        if model := self.trained or self.earlier:
            framing = Framing(**model.inputs)
            if framing.before and lacking:
                raise UserError(f"The run compares with the imagery from before the event, but {lacking}.")
            return framing if self.trained else replace(framing, jitter=self.wanted.jitter)
        if self.wanted.before and lacking:
            log.warning("Training on the later imagery alone, because %s.", lacking)
        before = self.wanted.before and not lacking
        return replace(self.wanted, before=before, resolution=self.wanted.resolution or resolution)

    def _groups(self, sites: list[Site], skipped: Counter[str]) -> list[SiteGroup]:
        ids = self.scheme.label_ids | {"": IGNORE}
        grades = {building.grade for site in sites for building in site.buildings if building.grade}
        if unknown := schemes.unknown_labels(self.scheme, grades):
            raise UserError(
                f"{', '.join(map(str, self.roots))} has grades that are in no class: "
                f"{schemes.listed(unknown[:20])}. Use {schemes.listed(self.scheme.names)}, "
                "or map yours in a file for --data.classes."
            )
        groups = []
        for site in sites:
            labels = np.array([ids[label_key(building.grade or "")] for building in site.buildings], int)
            kept = np.flatnonzero(labels != IGNORE)
            skipped["unclassified"] += len(labels) - len(kept)
            if len(kept):
                site = replace(site, buildings=[site.buildings[index] for index in kept])
                groups.append(SiteGroup.of(site, labels[kept], self.framing, self.turns))
        return groups

    def _declared(self, groups: list[SiteGroup]) -> dict[Group, str | None]:
        held, found = {label_key(name) for name in self.hold_out}, sorted({g.site.disaster for g in groups})
        if absent := [name for name in self.hold_out if label_key(name) not in map(label_key, found)]:
            message = f"--data.hold_out {absent[0]} is not in the data, which has {', '.join(found)}."
            if not (self.trained or self.earlier):  # a run's own setting also meets other data
                raise UserError(message)
            log.warning(message)
        tested = [group for group in groups if label_key(group.site.disaster) in held]
        for split in ("test", "hold"):
            tested = tested or [group for group in groups if group.site.split == split]
        reserved = {group.digest for group in groups if group.site.split}
        # Of tiles with one content the later wins, and a copy of a test tile never trains.
        declared: dict[str, tuple[Group, str | None]] = {
            group.digest: (group, None) for group in groups if group.digest not in reserved
        }
        return dict((declared | {group.digest: (group, "test") for group in tested}).values())

    def remedy(self, empty: str) -> str:
        if empty == "test":
            return "Name data that the run has not seen with --data.root."
        return "Grade buildings in more places, or in a first fit on a layer lower --data.place_size."

    def describe(self) -> str:
        images = "after and before" if self.framing.before else "after"
        seen = f"Imagery from {images} the event, at {self.framing.resolution:.2f} m a pixel."
        return f"{super().describe()}\n{seen}"

    def next_command(self, run: Run) -> str:
        before = " --before BEFORE" if self.framing.before else ""
        return f"damageseg grade AFTER{before} --footprints OUTLINES --ckpt_path {quoted(run.folder)}"
