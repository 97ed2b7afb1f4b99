from pathlib import Path

import pytest
import yaml
from command_line import cli

from damageseg.errors import UserError
from damageseg.runs.configs import packaged_names, resolve


def test_own_configs_build_on_packaged_ones_and_on_each_other(tmp_path, monkeypatch):
    (tmp_path / "team").mkdir()
    (tmp_path / "team" / "resnet_3cls.yaml").write_text("base: resnet_3cls.yaml\ndata: {stride: 7}")
    (tmp_path / "team" / "mine.yaml").write_text("base: [resnet_3cls.yaml]\nmodel: {lr: 0.5}")
    monkeypatch.chdir(tmp_path)
    config = resolve("team/mine.yaml")
    assert (config["data"]["stride"], config["data"]["window"], config["model"]["lr"]) == (7, 224, 0.5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *(("base: b.yaml", "loop"), ("- 1", "not a config"), ("a: [", "YAML"), ("base: c", "neither")),
        *(("a: &a {b: *a}", "aliases"), (f"base: {'c' * 300}", "neither")),
    ],
    ids=range(6),
)
def test_a_bad_config_is_named(tmp_path, text, cause):
    (tmp_path / "a.yaml").write_text(text)
    (tmp_path / "b.yaml").write_text("base: a.yaml")
    with pytest.raises(UserError, match=cause):
        resolve(str(tmp_path / "a.yaml"))


def test_a_plus_appends_and_an_empty_section_changes_nothing(tmp_path):
    (tmp_path / "a.yaml").write_text("base: resnet_3cls.yaml\ndata: {root: first}")
    (tmp_path / "b.yaml").write_text("base: a.yaml\ndata: {root+: second}\nmodel:\n  # lr: 1")
    config = resolve(str(tmp_path / "b.yaml"))
    assert (config["data"]["root"], config["model"]["lr"]) == (["first", "second"], 3e-4)


def test_configs_lists_and_prints():
    names = cli("configs").output.split()
    assert {"swin_emb_6cls.yaml", "voters/xception.yaml"} <= set(names) and "shared/paper.yaml" not in names
    assert yaml.safe_load(cli("configs", "swin_emb_6cls.yaml").output)["data"]["classes"] == "war6"


def test_the_sweep_is_the_papers_grid():
    sweep = yaml.safe_load((Path(__file__).parents[2] / "sweeps" / "study.yaml").read_text())
    names = [f"{name}.yaml" for name in sweep["parameters"]["config"]["values"]]
    assert sorted(names) == [name for name in packaged_names() if name.endswith("cls.yaml")]
    assert len(names) == 24
