"""The comparison of results that share a benchmark, as tables that know nothing of their output format."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from damageseg.errors import counted
from damageseg.inference.classifier_scores import HEADLINE_SCORES
from damageseg.reports.compare_results import EFFECTS, SUPERPIXELS, Result, pairs
from damageseg.reports.compare_scores import HEADLINES, MIN_PHOTOS, Estimate, estimate, resample

Cell = str | int | float | Estimate | None
CLASS_SCORES = {"iou": "IoU", "f1": "F1", "precision": "Precision", "recall": "Recall"}


@dataclass(frozen=True)
class Table:
    name: str  # of its CSV file
    title: str
    note: str
    rows: list[dict[str, Cell]]
    printed: Sequence[str] = ()  # the columns that a terminal has room for

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.rows for column in row))


@dataclass(frozen=True)
class Effect:
    name: str
    without: str
    having: str
    change: dict[str, np.ndarray]  # by score, as `resample` gives them
    is_mean: bool = False


class Comparison:
    def __init__(self, results: Sequence[Result]) -> None:
        self.benchmark = results[0].benchmark
        self.headline = HEADLINES[self.benchmark.task]
        self.classes = self.benchmark.classes[self.benchmark.task == "boxes" :]  # no box is of the background
        self.photos = len(self.benchmark.photos)
        # A rare class's scores rest on the photos that show it.
        self.photos_by_class = results[0].confusions.any(2).sum(0).tolist()
        draws = resample([result.confusions for result in results], self.headline)
        self.draws = dict(zip(results, draws, strict=True))
        self.ranked = sorted(results, key=lambda result: (-self.main_draws(result)[0], result.name))
        self.effects = self._effects(results)

    def main_draws(self, result: Result) -> np.ndarray:
        return self.draws[result][self.headline.main]

    def score(self, result: Result) -> Estimate:
        return estimate(self.main_draws(result), self.photos)

    def difference(self, draws: np.ndarray) -> Estimate:
        return estimate(draws, self.photos, is_difference=True)

    def gap(self, result: Result) -> Estimate:
        return self.difference(self.main_draws(result) - self.main_draws(self.ranked[0]))

    @property
    def title(self) -> str:
        splits = " and ".join(sorted({result.split for result in self.ranked}))
        unit = f"{splits} {self.headline.unit.removesuffix('s')}"
        return f"{counted(len(self.classes), 'class')}, {counted(self.photos, unit)}"

    @property
    def finding(self) -> str:
        best, *others = self.ranked
        verb = "leads with" if others else "has"
        lead = f"{best.name} {verb} {self.headline.main} {self.score(best).value:.3f}."
        if self.photos < MIN_PHOTOS:
            return f"{lead} Intervals need at least {MIN_PHOTOS} {self.headline.unit}."
        if not others:
            return f"{lead} No other result has the same {self.headline.unit}, labels and classes."
        close = sum(self.gap(result).verdict != "worse" for result in others)
        return f"{lead} Within noise of it: {close} of {len(others)} other{'s' * (len(others) > 1)}."

    def tables(self) -> list[Table]:
        by_class = [self._classes(score) for score in self.headline.shown_by_class]
        effects = [self._changes(), self._class_changes()]
        tables = [self._ranking(), *effects, *by_class, self._disasters(), self._parameters()]
        return [table for table in tables if table.rows]

    def _effects(self, results: Sequence[Result]) -> list[Effect]:
        found: dict[str, list[Effect]] = {name: [] for name in (*EFFECTS, SUPERPIXELS)}
        for name, without, having in pairs(results):
            scores = (self.headline.main, self.headline.class_score)
            change = {score: self.draws[having][score] - self.draws[without][score] for score in scores}
            found[name].append(Effect(name, without.name, having.name, change))
        for name, effects in found.items():
            if len(effects) > 1:
                mean = {key: np.mean([each.change[key] for each in effects], 0) for key in effects[0].change}
                effects.insert(0, Effect(name, "", f"mean of {len(effects)} pairs", mean, is_mean=True))
        return [effect for effects in found.values() for effect in effects]

    def _named(self, rank: int, result: Result) -> dict[str, Cell]:
        refined = {SUPERPIXELS: "yes" if result.superpixels else "no"} if self.headline.has_masks else {}
        return {"rank": rank, "run": result.run, **refined}

    def _ranking(self) -> Table:
        rows: list[dict[str, Cell]] = []
        seconds = f"seconds per {self.headline.item}"
        for rank, result in enumerate(self.ranked, 1):
            row = self._named(rank, result)
            row |= {name: estimate(self.draws[result][name], self.photos) for name in self.headline.scores}
            gap = self.gap(result) if rank > 1 else Estimate()
            row |= {"gap to first": gap, "verdict": gap.verdict if rank > 1 else "first"}
            rows.append(row | {seconds: result.seconds, "device": result.device})
        note = f"By {self.headline.main}. The gap is paired: both results meet the same {self.headline.unit}."
        printed = [*self._named(1, self.ranked[0]), self.headline.main, "verdict", seconds]
        printed += ["device"] if len({result.device for result in self.ranked}) > 1 else []
        return Table("ranking", "Ranking", note, rows, printed)

    def _changes(self) -> Table:
        column = f"change in {self.headline.main}"
        rows: list[dict[str, Cell]] = []
        for effect in self.effects:
            change = self.difference(effect.change[self.headline.main])
            rows.append(_pair(effect) | {column: change, "verdict": change.verdict})
        note = "Each row holds two results whose models differ in this alone."
        return Table("effects", "Effects", note, rows, ["effect", "with", column, "verdict"])

    def _class_changes(self) -> Table:
        score = self.headline.class_score
        rows = [_pair(each) | self._by_class(each.change[score], score, True) for each in self.effects]
        return Table("class_effects", "Effects by class", f"The change in {CLASS_SCORES[score]}.", rows)

    def _classes(self, score: str) -> Table:
        rows = [
            self._named(rank, result) | self._by_class(self.draws[result][score], score)
            for rank, result in enumerate(self.ranked, 1)
        ]
        printed = list(rows[0]) if score == self.headline.class_score else []
        note = f"A dash is undefined. A class in under {MIN_PHOTOS} {self.headline.unit} gets no interval."
        return Table(f"class_{score}", f"{CLASS_SCORES[score]} by class", note, rows, printed)

    def _by_class(self, draws: np.ndarray, score: str, is_difference: bool = False) -> dict[str, Cell]:
        return {
            f"{name} {score}": estimate(column, photos, is_difference)
            for name, column, photos in zip(
                self.benchmark.classes, draws.T, self.photos_by_class, strict=True
            )
            if name in self.classes
        }

    def _disasters(self) -> Table:
        rows: list[dict[str, Cell]] = [
            {"disaster": name, **self._named(rank, result), "buildings": int(confusion.sum())}
            | {score: float(measure(confusion)) for score, measure in HEADLINE_SCORES.items()}
            for rank, result in enumerate(self.ranked, 1)
            for name, confusion in result.disasters.items()
        ]
        rows.sort(key=lambda row: str(row["disaster"]))
        note = "Each disaster's macro F1 is over the grades that are true or predicted in it."
        return Table("disasters", "Scores by disaster", note, rows, list(rows[0]) if rows else [])

    def _parameters(self) -> Table:
        rows: list[dict[str, Cell]] = [
            {"run": run, **result.parameters, "total": sum(result.parameters.values())}
            for run, result in {result.run: result for result in self.ranked}.items()
        ]
        frozen = "embedder" if "embedder" in rows[0] else "backbone"
        note = f"The {frozen} is frozen, and runs once for each {self.headline.item}."
        return Table("parameters", "Parameters", note, rows, list(rows[0]))


def _pair(effect: Effect) -> dict[str, Cell]:
    return {"effect": effect.name, "with": effect.having, "without": effect.without}
