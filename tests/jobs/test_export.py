import getpass
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import yaml
from command_line import cli
from PIL import Image

import damageseg
from damageseg.errors import UserError

onnx = pytest.importorskip("onnx")
pytest.importorskip("openvino")

# Runs a command or Python line, stops any connection before it starts, and lists what was tried and imported.
WATCHED = """
import json, sys
tried = []
def watch(event, args):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        tried.append(event)
        raise OSError("offline")
sys.addaudithook(watch)
import damageseg
from damageseg.cli.main import main
exec(sys.argv[1])
print(json.dumps({"tried": tried, "torch": "torch" in sys.modules}))
"""


def watched(code, home):
    """In a new process, with none of the variables that would switch telemetry off for it."""
    home.mkdir()
    kept = {
        name: value for name, value in os.environ.items() if not re.search("TELEMETRY|^CI$|NNCF|XDG", name)
    }
    env = kept | dict.fromkeys(("HOME", "USERPROFILE", "LOCALAPPDATA"), str(home))
    done = subprocess.run([sys.executable, "-c", WATCHED, code], env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    *lines, facts = done.stdout.splitlines()
    return lines, json.loads(facts)


def command(*args):
    return f"assert main({[str(arg) for arg in args]}) == 0"


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def masks(folder):
    return {path.name: np.array(Image.open(path)) for path in sorted((folder / "masks").rglob("*.png"))}


def repacked(bundle, path, changes, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(bundle) as old, zipfile.ZipFile(path, "w", compression) as new:
        for name in old.namelist():
            if (content := changes.get(name, old.read(name))) is not None:
                new.writestr(name, content)
    return path


@pytest.fixture(scope="module")
def bundle(tiny_run, tmp_path_factory):
    """From the newest run under runs/."""
    folder = tmp_path_factory.mktemp("export")
    shutil.copytree(tiny_run, folder / "runs" / "newest")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert str(Path("runs/newest")) in cli("export", "--out", "tiny.bundle").output
    shutil.rmtree(folder / "runs")
    return folder / "tiny.bundle"


@pytest.fixture
def moved_run(tiny_run, tmp_path):
    """A run whose dataset is no longer where it was."""
    run = shutil.copytree(tiny_run, tmp_path / "run")
    config = yaml.safe_load((run / "config.yaml").read_text())
    config["data"]["root"] = [str(tmp_path / "gone")]
    (run / "config.yaml").write_text(yaml.safe_dump(config))
    return run


@pytest.mark.parametrize("flags", [(), ("--superpixels", "true", "--max_side", 96, "--stride", 20)])
def test_a_bundle_predicts_as_its_run(bundle, tiny_run, sample_data, tmp_path, flags):
    for name, model in {"bundle": bundle, "run": tiny_run}.items():
        cli("predict", sample_data / "images", "--ckpt_path", model, "--out", tmp_path / name, *flags)
    found, expected = masks(tmp_path / "bundle"), masks(tmp_path / "run")
    assert list(found) == list(expected) and len(found) == 20
    assert all(len(np.unique(mask)) > 1 for mask in list(expected.values())[:3])
    agreement = [np.mean(found[name] == expected[name]) for name in expected]
    assert np.median(agreement) > 0.98 and np.mean(agreement) > 0.97  # a close vote flips a whole superpixel
    assert (tmp_path / "bundle" / "report.html").is_file()


def test_a_bundle_needs_no_torch_and_no_network(bundle, sample_data, tmp_path):
    photo = min(sample_data.rglob("*.jpg"))
    predict = command("predict", photo, "--ckpt_path", bundle, "--out", tmp_path / "out")
    load = f"print(damageseg.load({str(bundle)!r}).predict({str(photo)!r}).mask.shape[::-1])"
    lines, facts = watched(f"{predict}\n{load}", tmp_path / "home")
    assert facts == {"tried": [], "torch": False}
    assert lines[-1] == str(Image.open(photo).size)
    assert not files_in(tmp_path / "home")


def check_anonymous(bundle, sample_data):
    with zipfile.ZipFile(bundle) as archive:
        assert {member.date_time[0] for member in archive.infolist()} == {1980}
        texts = [archive.read("damageseg.json").decode()]
        for name in ("windows.onnx", "scene.onnx"):
            texts.append(str(onnx.load_from_string(archive.read(name))))
    text = re.sub(r"raw_data: .*", "", "".join(texts))
    private = [
        getpass.getuser(),
        socket.gethostname(),
        *(path.stem for path in sample_data.glob("images/**/*")),
    ]
    for word in private:
        assert not re.search(rf"\b{re.escape(word)}\b", text)
    for word in ("site-packages", ".py", "pytest-", "stack_trace", "doc_string", sys.prefix):
        assert word not in text


def test_a_bundle_names_no_path_photo_user_or_host(bundle, sample_data):
    check_anonymous(bundle, sample_data)


def test_int8_is_scored_quietly_and_offline(moved_run, sample_data, tmp_path):
    pytest.importorskip("nncf")
    out = moved_run / "int8.ckpt"  # a bundle is known by its content, wherever it lies
    export = command(
        "export", "--ckpt_path", moved_run, "--out", out, "--int8", "true", "--data.root", sample_data
    )
    lines, facts = watched(export, tmp_path / "home")
    assert facts["tried"] == [] and len(lines) == 5
    assert not files_in(tmp_path / "home")  # such as a consent file or a device id
    before, after = map(float, re.search(r"3 val photos: run (\S+), int8 bundle (\S+),", lines[2]).groups())
    assert before == pytest.approx(json.loads((moved_run / "metrics.json").read_text())["miou"], abs=0.01)
    assert after == pytest.approx(before, abs=0.03)
    with zipfile.ZipFile(out) as archive:
        graph = onnx.load_from_string(archive.read("windows.onnx")).graph
    assert sum(tensor.data_type == onnx.TensorProto.INT8 for tensor in graph.initializer) > 10
    check_anonymous(out, sample_data)
    assert damageseg.load(out).predict(np.zeros((30, 200, 3), np.uint8)).mask.shape == (30, 200)


def test_int8_says_how_to_find_photos_that_moved(moved_run, tmp_path):
    pytest.importorskip("nncf")
    export = ("export", "--ckpt_path", moved_run, "--out", tmp_path / "out" / "a", "--int8", "true")
    assert "--data.root DATA" in cli(*export, status=2).output
    cli("sample", tmp_path / "other", "--photos", 4, "--width", 96)
    assert "none is in" in cli(*export, "--data.root", tmp_path / "other", status=2).output
    assert not files_in(tmp_path / "out")


def test_a_graph_that_differs_from_the_run_gets_no_name(bundle, tiny_run, tmp_path, monkeypatch):
    def write_stale_graphs(model, folder):
        with zipfile.ZipFile(bundle) as archive:
            archive.extractall(folder)
        model.network.head.bias.data[0] += 1

    monkeypatch.setattr("damageseg.models.onnx_graphs.write_graphs", write_stale_graphs)
    assert "differs" in cli("export", "--ckpt_path", tiny_run, "--out", tmp_path / "a", status=2).output
    assert not files_in(tmp_path)


def test_export_overwrites_nothing(tiny_run, tmp_path):
    (out := tmp_path / "mine").write_text("mine")
    for taken in (out, tmp_path):
        assert "already exists" in cli("export", "--ckpt_path", tiny_run, "--out", taken, status=2).output
    assert out.read_text() == "mine"


def test_results_of_a_bundle_resume_and_never_mix(bundle, tiny_run, sample_data, tmp_path):
    predict = ("predict", min(sample_data.rglob("*.jpg")), "--out", tmp_path / "out", "--ckpt_path")
    cli(*predict, bundle)
    assert "already done" in cli(*predict, shutil.copy(bundle, tmp_path / "renamed")).output
    with zipfile.ZipFile(bundle) as archive:
        weights = archive.read("windows.onnx.data")
    other = repacked(bundle, tmp_path / "other", {"windows.onnx.data": bytes(4) + weights[4:]})
    assert "model" in cli(*predict, other, status=2).output


def test_options_come_from_configs_and_flags_win(bundle, sample_data, tmp_path):
    config = tmp_path / "mine.yaml"
    config.write_text(yaml.safe_dump({"base": "resnet_3cls.yaml", "max_side": 80, "superpixels": False}))
    predict = ("predict", min(sample_data.rglob("*.jpg")), "--ckpt_path", bundle, "--config", config)
    assert "at most 80 px" in cli(*predict, "--out", tmp_path / "a").output
    assert "at most 90 px" in cli(*predict, "--out", tmp_path / "b", "--max_side", 90).output
    assert "does not apply" in cli(*predict, "--trainer.devices", 2, status=2).output
    for text, cause in {"max_side: wide": "max_side", "colour: red": "colour"}.items():
        config.write_text(text)
        assert cause in cli(*predict, "--out", tmp_path / "c", status=2).output


@pytest.mark.parametrize(
    "args", ["validate --ckpt_path", "fit --ckpt_path", "fit --init_from", "export --out new --ckpt_path"]
)
def test_commands_that_need_the_run_say_so(bundle, args):
    assert "name the run folder" in cli(*args.split(), bundle, status=2).output


def test_damaged_foreign_and_newer_files_are_refused(bundle, tmp_path):
    whole = bundle.read_bytes()
    flipped = bytearray(whole)
    flipped[len(whole) // 2] ^= 1
    cases = [(whole[:-100], "damaged"), (flipped, "damaged"), (b"", "not a damageseg"), (whole[9:], "not a")]
    for changes, cause in [
        ({"damageseg.json": '{"format": 2}'}, "format 2, from a newer"),
        ({"damageseg.json": '{"format": 1}'}, "damaged"),
        ({"damageseg.json": "{"}, "damaged"),
        ({"damageseg.json": " " * 1_000_001}, "over 1,000,000 bytes"),
        ({"windows.onnx": "text"}, "damaged"),
        ({"scene.onnx": None}, "damaged"),
    ]:
        cases.append((repacked(bundle, tmp_path / "changed", changes).read_bytes(), cause))
    cases.append((repacked(bundle, tmp_path / "changed", {}, zipfile.ZIP_DEFLATED).read_bytes(), "repacked"))
    for content, cause in cases:
        (tmp_path / "bad.bundle").write_bytes(content)
        with pytest.raises(UserError, match=f"bad.bundle.*{cause}"):
            damageseg.load(tmp_path / "bad.bundle")


def test_a_fast_bundle_takes_photos_of_any_shape(tiny_fast_run, sample_data, tmp_path):
    pytest.importorskip("nncf")
    cli("export", "--ckpt_path", tiny_fast_run, "--out", tmp_path / "fast", "--int8", "true")
    photo = Image.open(min(sample_data.rglob("*.jpg")))
    for max_side in (None, 0):  # at native size, the largest takes several windows
        run, bundle = (damageseg.load(each, max_side=max_side) for each in (tiny_fast_run, tmp_path / "fast"))
        for size in [(128, 96), (56, 56), (45, 131), (400, 30), (500, 375)]:
            found, expected = (each.predict(np.array(photo.resize(size))).mask for each in (bundle, run))
            assert len(np.unique(expected)) > 1
            assert np.mean(found == expected) > 0.93
