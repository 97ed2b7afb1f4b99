import csv
import json
import logging
import re
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt

from damageseg.classes import Scheme, SchemeClass
from damageseg.errors import UserError
from damageseg.inference.scores import summarise
from damageseg.jobs.compare import compare

CLASSES = ("Other", "Building", "Damage")
PLAIN_MODEL = {
    "architecture": "unet",
    "encoder": "resnet50",
    "embedder": None,
    "position": False,
    "copy_paste": 0.0,
    "rare_windows": 0.0,
    "class_weights": "scheme",
    "parameters": {"encoder": 23_000_000, "fusion": 0, "decoder": 1_500, "embedder": 0},
}


def scores(skill, classes, photos, seed, last_class_in):
    """Photos differ far more in difficulty than runs do in skill, as real ones do."""
    world, luck = np.random.default_rng(0), np.random.default_rng(seed)
    confusions = {}
    for photo in range(photos):
        pixels = world.integers(100, 10_000, (len(classes), 1))
        pixels[-1] *= photo < last_class_in
        right = np.clip(skill + world.uniform(-0.25, 0.25) + luck.normal(0, 0.01), 0, 1)
        shares = right * np.eye(len(classes)) + (1 - right) / len(classes)
        confusions[f"photo{photo}"] = (pixels * shares).astype(int)
    return summarise(confusions, Scheme(tuple(SchemeClass(name, "#000000") for name in classes)))


def write_run(folder, plain=0.6, superpixels=None, *, classes=CLASSES, photos=12, seed=1, seconds=1, **model):
    rare = model.pop("last_class_in", photos)
    variants = {
        name: scores(skill, classes, photos, [seed, index], rare) | {"seconds_per_photo": seconds + index / 2}
        for index, (name, skill) in enumerate({"plain": plain, "superpixels": superpixels}.items())
        if skill
    }
    metrics = next(iter(variants.values())) | {"task": "segmentation", "split": "val", "device": "cpu"}
    metrics |= {"superpixels": not plain, "labels": model.pop("labels", "a"), "variants": variants}
    folder.mkdir(parents=True)
    (folder / "metrics.json").write_text(json.dumps(metrics | {"model": PLAIN_MODEL | model}))
    return metrics


def table(name):
    with Path("comparison-1", f"{name}.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.getLogger("damageseg"), "propagate", True)
    caplog.set_level(logging.INFO, "damageseg")
    return Path("runs")


def test_the_ranking_holds_each_runs_own_scores_and_tells_gaps_from_noise(runs, caplog):
    stored = {
        "best": write_run(runs / "best", 0.7, seed=1),
        "twin": write_run(runs / "more" / "twin", 0.698, seed=5),
        "weak": write_run(runs / "weak", 0.66, seed=3),
    }
    assert compare([runs / "weak", runs / "best", runs / "more", runs / "best" / "metrics.json"]) == 0
    ranking = table("ranking")
    assert {row["run"] for row in ranking[:2]} == {"best", "twin"}
    assert [row["verdict"] for row in ranking] == ["first", "within noise", "worse"]
    assert float(ranking[2]["miou high"]) > float(ranking[0]["miou"])  # only pairing can tell these apart
    for row, by_class in zip(ranking, table("class_f1"), strict=True):
        metrics = stored[row["run"]]
        for score in ("miou", "mean_f1", "pixel_accuracy", "miou_per_photo"):
            assert float(row[score]) == pytest.approx(metrics[score], abs=1e-6)
            assert float(row[f"{score} low"]) < metrics[score] < float(row[f"{score} high"])
        assert float(by_class["Damage f1"]) == pytest.approx(metrics["classes"]["Damage"]["f1"], abs=1e-6)
    assert table("parameters")[0]["total"] == "23001500"
    assert "Within noise of it: 1 of 2 others" in caplog.text
    assert "23,000,000" in caplog.text


def test_small_figures_keep_their_sign_and_are_not_shown_as_zero(runs, caplog):
    write_run(runs / "best", 0.7, seconds=0.0002)
    write_run(runs / "just behind", 0.6997, seconds=0.0002)
    compare([runs])
    assert "| -0.000 (-0.000 to -0.000) | worse |" in Path("comparison-1", "comparison.md").read_text()
    assert "0.00020" in caplog.text


def test_effects_pair_results_that_differ_in_one_respect(runs):
    base = write_run(runs / "base", 0.6, 0.55)
    both = write_run(runs / "both", 0.7, 0.65, embedder="dino", position=True, parameters={"fusion": 9})
    write_run(runs / "scene", 0.6, embedder="dino")
    write_run(runs / "paste", None, 0.5, copy_paste=0.5)
    write_run(runs / "rare", 0.6, rare_windows=0.3)
    write_run(runs / "weights", 0.6, class_weights="data")
    write_run(runs / "two changes", 0.6, encoder="swin", position=True)
    compare([runs])
    effects = table("effects")
    assert [(row["effect"], row["with"], row["without"], row["verdict"]) for row in effects] == [
        ("scene and position", "both", "base", "better"),
        ("scene embedding", "scene", "base", "within noise"),
        ("position", "both", "scene", "better"),
        ("copy-paste", "paste + superpixels", "base + superpixels", "worse"),
        ("rare windows", "rare", "base", "within noise"),
        ("weights from data", "weights", "base", "within noise"),
        ("superpixels", "mean of 2 pairs", "", "worse"),
        ("superpixels", "base + superpixels", "base", "worse"),
        ("superpixels", "both + superpixels", "both", "worse"),
    ]
    changes = [float(row["change in miou"]) for row in effects]
    assert changes[0] == pytest.approx(both["miou"] - base["miou"], abs=1e-6)
    assert changes[-3] == pytest.approx(np.mean(changes[-2:]), abs=1e-6)
    damage = both["classes"]["Damage"]["iou"] - base["classes"]["Damage"]["iou"]
    assert float(table("class_effects")[0]["Damage iou"]) == pytest.approx(damage, abs=1e-6)


def test_two_validations_give_the_effect_of_superpixels(runs):
    write_run(runs / "off" / "scores", 0.6)
    write_run(runs / "on" / "scores", None, 0.7)
    compare([runs / "off", runs / "on"])
    assert [(row["with"], row["without"]) for row in table("effects")] == [
        ("on/scores + superpixels", "off/scores")
    ]


def test_other_photos_labels_or_classes_are_never_ranked_together(runs, caplog):
    write_run(runs / "a")
    write_run(runs / "b", position=True, classes=("Other", "Building", "Roof"))
    write_run(runs / "c", position=True, labels="edited")
    write_run(runs / "d", position=True, photos=4)
    compare([runs])
    ranking = table("ranking")
    assert [(row["group"], row["rank"]) for row in ranking] == [(group, "1") for group in "1234"]
    assert not Path("comparison-1/effects.csv").exists()
    assert ranking[3]["miou low"] == ""
    assert "Intervals need at least 5 photos" in caplog.text
    assert "do not compare" in caplog.text


def test_intervals_are_explained_only_where_there_are_some(runs, caplog):
    write_run(runs / "a", photos=4)
    compare([runs])
    assert "bootstrap" not in caplog.text
    write_run(runs / "b")
    compare([runs])
    assert "bootstrap" in caplog.text


def test_a_class_in_few_photos_gets_a_score_but_no_interval(runs):
    write_run(runs / "a", last_class_in=2)
    compare([runs])
    (row,) = table("class_recall")
    assert [bool(row[key]) for key in ("Damage recall", "Damage recall low", "Other recall low")] == [1, 0, 1]


def test_names_stay_text_in_a_page_that_needs_no_other_file(runs, tmp_path):
    name = "<script>a|b</script> *c* _d_ [e](f) $g^{$"
    write_run(runs / "=1+1 & `x`", 0.6, 0.5, classes=("Other", name))
    compare([runs.resolve()])
    page = Path("comparison-1/comparison.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert str(tmp_path) not in page
    assert [link[:5] for link in re.findall(r'(?:src|href)="([^"]*)', page)] == ["data:"] * 4
    markdown = Path("comparison-1/comparison.md").read_text(encoding="utf-8")
    rendered = MarkdownIt().enable("table").render(markdown)
    assert "&lt;script&gt;a|b&lt;/script&gt; *c* _d_ [e](f) $g^{$ iou</th>" in rendered
    assert "<td>=1+1 &amp; `x`</td>" in rendered
    assert all(Path("comparison-1", plot).exists() for plot in re.findall(r'src="([^"]*)', rendered))
    assert table("ranking")[0]["run"] == "'=1+1 & `x`"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{", "cannot be read"),
        ('{"format": 99}', "newer damageseg"),
        ('{"format": 1}', "is damaged"),
        ('{"format": 1, "task": "juggling"}', "does not rank"),
        ('{"format": 1, "task": "segmentation", "classes": {"a": 1}, "photos": {"p": [1, 2]}}', "is damaged"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(content, cause):
    Path("metrics.json").write_text(content)
    with pytest.raises(UserError, match=f"metrics.json.*{cause}"):
        compare([Path()])
    assert not Path("comparison-1").exists()


def test_sorted_keys_do_not_give_a_class_anothers_scores(runs):
    write_run(runs / "a")
    path = runs / "a" / "metrics.json"
    path.write_text(json.dumps(json.loads(path.read_text()), sort_keys=True))
    with pytest.raises(UserError, match="keys are sorted"):
        compare([runs])


def test_unfinished_and_missing_runs_are_skipped_and_nothing_is_overwritten(runs, caplog):
    write_run(runs / "done")
    (runs / "killed").mkdir()
    (runs / "killed" / "run.json").write_text("{}")
    assert compare([runs, Path("typo")]) == 1
    assert "killed is not finished" in caplog.text
    assert "typo does not exist" in caplog.text
    with pytest.raises(UserError, match="already exists"):
        compare([runs], out=Path("comparison-1"))
