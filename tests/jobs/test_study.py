import shutil

import yaml
from command_line import cli


def test_a_study_fits_what_is_missing_and_compares(tiny_configs, tiny_run, sample_data, tmp_path):
    tiny, out = tiny_configs / "tiny.yaml", tmp_path / "study"
    plain = {"base": str(tiny), "data": {"embedder": None}, "model": {"position": False}}
    (tmp_path / "plain.yaml").write_text(yaml.safe_dump(plain))
    options = ("--out", out, "--embedder", tiny_configs / "dinov2", "--flags=--trainer.max_epochs 1")
    cli("study", sample_data, *options, "--configs", tmp_path / "plain.yaml")
    assert yaml.safe_load((out / "plain" / "config.yaml").read_text())["data"]["embedder"] is None

    shutil.copytree(tiny_run, out / "tiny")
    before = (out / "plain" / "metrics.json").stat().st_mtime_ns
    output = cli("study", sample_data, *options, "--configs", tmp_path / "plain.yaml", tiny).output
    assert (out / "plain" / "metrics.json").stat().st_mtime_ns == before
    assert output.count("is finished") == 2
    assert "tiny" in (out / "comparison-2" / "comparison.html").read_text(encoding="utf-8")
    assert (
        "other data or options" in cli("study", sample_data, *options[:2], "--configs", tiny, status=2).output
    )
