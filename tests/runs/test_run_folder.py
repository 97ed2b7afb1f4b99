import json

import pytest

from damageseg.errors import UserError
from damageseg.runs.folder import Run


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Run.create(None, "fast", "segmentation")


@pytest.mark.parametrize("damage", [{"task": None}, {"finished": "x"}, {"superpixels": []}])
def test_a_damaged_record_is_named(run, damage):
    (run.folder / "run.json").write_text(json.dumps(run.record | damage))
    with pytest.raises(UserError, match=r"fast-1.run\.json is damaged"):
        Run.newest(["segmentation"])


@pytest.mark.parametrize("photos", [None, [1], [{"name": "a.jpg"}]])
def test_a_damaged_split_is_named(run, photos):
    run.write_split(photos)
    with pytest.raises(UserError, match=r"split\.json is damaged"):
        run.read_split()


def test_a_checkpoint_leads_to_its_run_as_the_user_named_it(run):
    run.best.touch()
    assert Run.open(run.best) == Run(run.folder, run.best)
