"""Counts, the loss, tile windows and attribute tables, each against a plain formulation."""

from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage
from segmentation_models_pytorch.losses import DiceLoss

from damageseg.classes import IGNORE
from damageseg.data.overhead import GAP, mark_gaps
from damageseg.errors import UserError
from damageseg.formats.attribute_table import read_attributes
from damageseg.formats.sample import Sample
from damageseg.inference.counts import count_buildings, summarise_counts
from damageseg.inference.settings import Settings
from damageseg.tasks.loss import building_loss

masks = arrays(np.uint8, (7, 7), elements=st.integers(0, 1), fill=st.nothing())


def parts(mask):
    ids, count = ndimage.label(mask)
    return [part for index in range(1, count + 1) if (part := ids == index).sum() >= 2]


@given(masks, masks)
def test_counts_equal_a_search_of_all_pairs(truth, changes):
    predicted = truth ^ (changes & changes.T)
    true, called = parts(truth), parts(predicted)
    matched = sum((a & b).sum() / (a | b).sum() > 0.5 for a in true for b in called)
    counts = summarise_counts(count_buildings(truth, predicted, resolution=1.0))
    assert (counts["true"], counts["predicted"], counts["matched"]) == (len(true), len(called), matched)


def test_nothing_is_counted_in_nodata():
    truth = np.full((9, 9), IGNORE, np.uint8)
    assert not count_buildings(truth, np.ones_like(truth), 1.0).any()


def test_dice_is_smps_and_ignores_nodata():
    torch.manual_seed(0)
    logits, target = torch.randn(2, 2, 64, 64), torch.randint(2, (2, 64, 64))
    target[0, :30] = IGNORE
    expected = DiceLoss("multiclass", classes=[1], ignore_index=IGNORE)(logits, target)
    assert building_loss(logits, target, 1, 1)["loss"].item() == pytest.approx(expected.item(), abs=1e-3)
    entropy = torch.nn.functional.cross_entropy(logits, target, ignore_index=IGNORE)
    assert building_loss(logits, target, 0, 1)["loss"].item() == pytest.approx(entropy.item(), abs=1e-5)


def test_only_a_narrow_gap_weighs_more():
    mask = np.ones((30, 120), np.uint8)
    mask[:, 20:23] = mask[:, 50:90] = 0
    marked = mark_gaps(mask)
    assert np.flatnonzero((marked == GAP).any(0)).tolist() == [20, 21, 22]
    logits = torch.zeros(1, 2, 30, 120, requires_grad=True)
    building_loss(logits, torch.tensor(marked)[None], 0.5, 4)["loss"].backward()
    assert (logits.grad[0, 1, 0, 21] / logits.grad[0, 1, 0, 70]).item() == pytest.approx(4)


def test_tiles_keep_their_ground_scale():
    settings = Settings(256, 224, 256, 0, resolution=0.2, zoom=0.5)
    assert settings.working_size((6000, 100), 0.2) == (6000, 100)
    assert settings.working_size((1024, 1024), 0.5) == (2560, 2560)
    assert settings.working_size((400, 200)) == (200, 100)
    with pytest.raises(UserError, match="with a coarser"):
        Settings(256, 224, 256, 0, zoom=50).read(np.zeros((1000, 1000, 3), np.uint8))


SAMPLES = [Sample(f"{name}.tif", Path(), digest=name) for name in "abcd"]
CLEAN = "Tile,Altimetric zone\na,hill\nb,plain\nc,hill\nelsewhere,coast\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace(",", ";").replace("\n", "\r\n\r\n"),
        "Tiles of the survey\n\n" + CLEAN.replace(",", "\t"),
        'ALTIMETRIC_ZONE,File name\nhill,images\\A.TIF\n"plain", b.tif\n Hill ,c\nhill,c\n',
    ],
)
def test_a_table_reads_alike_however_it_is_saved(text, tmp_path):
    (table := tmp_path / "tiles.csv").write_text(text, encoding="utf-8", newline="")
    (values,) = read_attributes(table, ["altimetric zone"], SAMPLES).values()
    assert values == {"(not listed)": ["d"], "hill": ["a", "c"], "plain": ["b"]}


def test_a_value_is_one_however_its_accents_are_encoded(tmp_path):
    (table := tmp_path / "tiles.csv").write_text("tile,town\na,Citt\u00e0\nb,CITTA\u0300\n", encoding="utf-8")
    assert read_attributes(table, [], SAMPLES[:2]) == {"town": {"Citt\u00e0": ["a", "b"]}}


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        (CLEAN, ["slope"], "It has: Tile, Altimetric zone"),
        (CLEAN + "a,plain\n", [], "line 6: a.tif is linked to both hill and plain"),
        ("Tile,zone\nx,hill\n", [], "should hold names such as a.tif"),
        ("where,zone\na,hill\n", [], "no header row with a `tile`"),
    ],
)
def test_a_bad_table_names_its_fault(text, columns, message, tmp_path):
    (table := tmp_path / "tiles.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        read_attributes(table, columns, SAMPLES)
