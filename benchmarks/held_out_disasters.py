"""grades_fast.yaml on each disaster of xBD, after training on the other disasters alone."""

from collections.abc import Iterator

import numpy as np

from benchmarks.grades import fit_and_test
from benchmarks.harness import Bench, Row
from damageseg.inference.classifier_scores import HEADLINE_SCORES


def rows(bench: Bench) -> Iterator[Row]:
    def row(name: str, confusion: np.ndarray) -> Row:
        scores = {score: f"{measure(confusion):.2f}" for score, measure in HEADLINE_SCORES.items()}
        return {"Held out": name, "Buildings by grade": ", ".join(map(str, confusion.sum(1))), **scores}

    confusions = []
    for disaster in sorted(
        {file.name.split("_")[0] for file in (bench.data / "xbd").glob("*/labels/*.json")}
    ):
        *_, metrics = fit_and_test(
            bench, f"without-{disaster}", "grades_fast.yaml", "--data.hold_out", disaster
        )
        confusions.append(np.array(metrics["confusion"]))
        yield row(disaster, confusions[-1])
    yield row("All, pooled", np.sum(confusions, 0))
