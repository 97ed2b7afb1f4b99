"""All commands speak alike: in their help, the names of their options and the commands that they print."""

import io
import logging
import re
import shlex
import shutil
import sys
from types import SimpleNamespace

import pytest
import yaml
from command_line import cli

from damageseg.cli.console import show_log
from damageseg.cli.main import COMMANDS
from damageseg.errors import counted, quoted
from damageseg.tasks.pace import Pace


def options_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][\w.]*\w(?![\w.]*\*)", text))


@pytest.mark.parametrize("command", COMMANDS)
def test_help_leads_with_an_example_and_explains_every_option(command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    text = cli(command, "--help").output
    opening, _, options = text.partition("\noptions:\n")
    assert re.search(rf"Examples?:\s+damageseg {command}\b", opening)
    assert len(text.splitlines()) < 45 and "type:" not in text
    entries = re.split(r"\n(?=  -)", options.partition("\n\n")[0])
    assert [entry for entry in entries if not re.search(r"\S\s{2,}\S", entry)] == []


def test_the_brief_help_is_part_of_the_full_one():
    brief = options_in(cli("fit", "--help").output)
    full = options_in(cli("fit", "--config", "fast.yaml", "--help", "all").output)
    assert {"--trainer.gradient_clip_val", "--model.lr"} <= full - brief
    assert {name for name in brief if name not in full and name.replace("--", "--data.") not in full} == set()


def test_a_data_option_has_the_same_spellings_everywhere(sample_data, tiny_run, tmp_path):
    flags = ("--root", "a", "--root+=b", "--classes=war6", "--damage", "x", "y", "--print_config")
    data = yaml.safe_load(cli("fit", "--config", "fast.yaml", *flags).output)["data"]
    assert (data["root"], data["classes"], data["damage"]) == (["a", "b"], "war6", ["x", "y"])
    photo = next(sample_data.rglob("*.jpg"))
    cli("predict", photo, "--ckpt_path", tiny_run, "--data.group_by", "folder", "--out", tmp_path / "out")
    assert (tmp_path / "out" / "buildings.csv").is_file()


def test_inspect_names_the_fit_for_what_it_checked(sample_data, tmp_path):
    output = cli("inspect", sample_data, "--data.classes", "war3", "--out", tmp_path / "out").output
    flags = ["--config", "fast.yaml", "--data.root", str(sample_data), "--data.classes", "war3"]
    assert shlex.split(output.splitlines()[-1]) == ["Next:", "damageseg", "fit", *flags]


def test_predict_gives_the_same_with_and_without_a_trainer(tiny_run, sample_data, tmp_path, monkeypatch):
    predict = ("predict", *sorted(sample_data.rglob("*.jpg"))[:2], "--ckpt_path", tiny_run, "--out")
    cli(*predict, tmp_path / "a", "--trainer.devices", 1)
    assert "already done" in cli(*predict, tmp_path / "a").output
    monkeypatch.delattr("damageseg.cli.lightning.run_lightning")
    cli(*predict, tmp_path / "b")
    a, b = ({path.name: path.read_bytes() for path in (tmp_path / out).glob("masks/*")} for out in "ab")
    assert a == b and len(a) == 2


def test_predict_takes_lightnings_options_and_names_those_it_cannot_use(tiny_run, sample_data, tmp_path):
    (tmp_path / "a.yaml").write_text("stride: 40\nmax_side: 64")
    (tmp_path / "b.yaml").write_text("stride: 50\ntrainer: {devices: 1}")
    predict = ("predict", next(sample_data.rglob("*.jpg")), "--ckpt_path", tiny_run, "--max_side", 96)
    predict += ("--config", tmp_path / "a.yaml", "--config", tmp_path / "b.yaml", "--out", tmp_path / "out")
    shown = yaml.safe_load(cli(*predict, "--print_config").output)
    assert (shown["stride"], shown["max_side"], shown["trainer"]["devices"]) == (50, 96, 1)
    output = cli(*predict, "--classes", "war6").output
    assert "at most 96 px" in output and "--data.classes is not used" in output


def test_a_configs_task_chooses_the_run_to_predict_with(tiny_run, sample_data, tmp_path, monkeypatch):
    shutil.copytree(tiny_run, tmp_path / "runs" / "tiny")
    monkeypatch.chdir(tmp_path)
    assert "no finished run" in cli("predict", sample_data, "--config", "boxes.yaml", status=2).output


def test_a_printed_config_is_whole(tiny_run, tmp_path, monkeypatch):
    shutil.copytree(tiny_run, tmp_path / "runs" / "tiny")
    monkeypatch.chdir(tmp_path)
    printed = cli("fit", "--config", "scenes.yaml", "--print_config").output
    (tmp_path / "own.yaml").write_text(printed)
    assert cli("fit", "--config", "own.yaml", "--print_config").output == printed
    newest = cli("validate", "--print_config").output
    assert newest == cli("validate", "--ckpt_path", "runs/tiny", "--print_config").output


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("validate --superpixels maybe --print_config", "--superpixels is maybe, but must be true or false."),
        ("fit --config fast.yaml --model.lr 0,01", "--model.lr is 0,01, but must be a number."),
        ("sample out --photos ten", "--photos is ten, but must be a whole number."),
    ],
)
def test_a_value_of_the_wrong_kind_is_named_plainly(flags, message):
    assert cli(*flags.split(), status=2).output.startswith(f"Error: {message}\n")


def test_an_option_without_its_value_is_named():
    assert "Error: argument --ckpt_path" in cli("predict", ".", "--ckpt_path", status=2).output


def test_printed_commands_are_quoted_for_the_shell(monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    assert quoted("my run", "a>=1", "runs/a-1") == "'my run' 'a>=1' runs/a-1"
    monkeypatch.setattr(sys, "platform", "win32")
    assert quoted(r"C:\my run", "a>=1", "R&D", r"runs\a-1") == r'"C:\my run" "a>=1" "R&D" runs\a-1'


def test_nouns_agree_with_their_number():
    assert [counted(n, "box") for n in (0, 1, 1200)] == ["0 boxes", "1 box", "1,200 boxes"]


@pytest.mark.parametrize(("scoring", "correction"), [(0, []), (300, ["the rest will take about 48 minutes"])])
def test_the_estimate_counts_checkpoints_and_is_corrected(scoring, correction, monkeypatch, caplog):
    """Ten epochs of twenty 1-second steps, each with four 10-second writes of the weights."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr("damageseg.tasks.pace.time", SimpleNamespace(perf_counter=lambda: clock.now))
    caplog.set_level("INFO", "damageseg")
    sizes = {"estimated_stepping_batches": 200, "num_training_batches": 20, "accumulate_grad_batches": 1}
    trainer = SimpleNamespace(**sizes, global_step=0, world_size=1, check_val_every_n_epoch=1)
    trainer.datamodule, trainer.is_last_batch = SimpleNamespace(scoring_cost=lambda: 0), False
    (pace := Pace()).on_train_start(trainer, None)
    clock.now += 10
    for trainer.current_epoch in range(10):
        pace.on_train_epoch_start(trainer, None)
        for step in range(20):
            clock.now, trainer.global_step = clock.now + 1, trainer.global_step + 1
            pace.on_train_batch_end(trainer, None, None, [[0]], step)
        clock.now += 40 + scoring
    expected = ["Training will take about 10 minutes.", *(f"At this pace, {text}." for text in correction)]
    assert caplog.messages == expected


def test_a_console_that_is_not_utf8_gets_plain_signs_and_escaped_names(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "ascii", newline=""))
    log = logging.getLogger("damageseg")
    monkeypatch.setattr(log, "handlers", [])
    show_log()
    log.info("−0.1 on 20 m² of café")
    log.setLevel(logging.NOTSET)
    assert written.getvalue() == rb"-0.1 on 20 m2 of caf\xe9" + b"\n"
