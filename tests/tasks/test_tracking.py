import getpass
import os
import signal
import socket
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from PIL import Image
from wandb_records import read_segments
from wandb_server import WandbServer

from damageseg.errors import UserError
from damageseg.tasks.tracking import start_tracking

KEY = "0" * 40


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """A user who is not logged in, and whose every request, to any host, would arrive here."""
    server = WandbServer()
    environment = {k: v for k, v in os.environ.items() if "WANDB_" not in k and "proxy" not in k.lower()}
    environment |= {name: str(tmp_path / name) for name in ("NETRC", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR")}
    environment |= dict.fromkeys(("WANDB_BASE_URL", "HTTP_PROXY", "HTTPS_PROXY"), server.url)
    monkeypatch.setattr(os, "environ", environment)
    monkeypatch.chdir(tmp_path)  # `wandb sync` leaves logs where it runs
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "Izium's $school" / "run"


def start(folder, resume=False):
    config = {"model": {"lr": 0.5}}
    return start_tracking(
        folder, run_id="abc", name="resnet-1", config=config, group="study", tags=["emb"], resume=resume
    )


def track(folder, steps=(0, 1), resume=False):
    tracker = start(folder, resume)
    for step in steps:
        tracker.log_metrics({"train/loss": 1 / (step + 1)}, step)
    return tracker.close()


def upload(sentence):
    """Paste the command into a shell, as a user who has since logged in."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    environment = os.environ | {"WANDB_API_KEY": KEY, "PATH": path}
    subprocess.run(sentence.partition(": ")[2], shell=True, env=environment, check=True, timeout=60)


def losses(rows):
    return [row["train/loss"] for row in rows if "train/loss" in row]


def track_everything(folder, picture):
    Image.new("RGB", (8, 8)).save(picture)
    tracker = start(folder)
    print("reading Izium/photo.jpg")
    tracker.log_metrics({"train/loss": 0.25}, 7)
    tracker.log_confusion([[5, 1], [0, 2]], ["wall", "crack"])
    tracker.log_picture("sheet", picture)
    tracker.log_summary({"miou": 0.5})
    return tracker.close()


def assert_private(text, tmp_path):
    assert "train/loss" in text
    words = set(text.replace('"', " ").replace("\\", " ").split())
    assert not words & {socket.gethostname(), getpass.getuser()}
    for secret in (
        "Izium",
        tmp_path.name,
        str(Path(__file__).parents[2]),
        sys.prefix,
        "pytest",
        "remote_url",
        "requirements",
    ):
        assert secret not in text


def test_logged_out_it_writes_into_the_run_quietly_and_connects_nowhere(folder, tmp_path, server, capfd):
    sentence = track_everything(folder, tmp_path / "Izium.png")
    (segment,) = read_segments(folder)
    run = segment.run
    assert (run.run_id, run.project, run.display_name) == ("abc", "damageseg", "resnet-1")
    assert (run.run_group, list(run.tags), segment.config["model"]) == ("study", ["emb"], {"lr": 0.5})
    assert segment.history[0].items() >= {"train/loss": 0.25, "trainer/global_step": 7}.items()
    assert segment.summary["miou"] == 0.5
    assert segment.summary["confusion"] == {"classes": ["wall", "crack"], "counts": [[5, 1], [0, 2]]}
    assert len(segment.files) == 2
    assert_private(segment.text, tmp_path)
    assert "wandb sync" in sentence
    assert capfd.readouterr() == ("reading Izium/photo.jpg\n", "")
    assert server.received == []


def test_logged_in_it_is_online_and_sends_nothing_private(folder, tmp_path, server, capfd):
    (tmp_path / "NETRC").write_text(f"machine 127.0.0.1:{server.server_port} login user password {KEY}\n")
    sentence = track_everything(folder, tmp_path / "Izium.png")
    assert sentence == f"W&B run: {server.url}/team/damageseg/runs/abc"
    assert losses(server.history["abc"]) == [0.25]
    assert_private("\n".join(server.received), tmp_path)
    assert capfd.readouterr().err == ""


def test_the_printed_command_uploads_every_segment_of_a_moved_run(folder, tmp_path, server):
    track(folder, [0, 1])
    sentence = track(folder.rename(folder.with_name("moved")), [3], resume=True)
    upload(sentence)
    assert list(server.runs) == ["abc"]
    assert losses(server.history["abc"]) == [1, 0.5, 0.25]
    assert_private("\n".join(server.received), tmp_path)


def test_resuming_online_continues_the_run_and_names_what_is_still_offline(folder, server):
    track(folder, [0])
    os.environ["WANDB_API_KEY"] = KEY
    track(folder, [1], resume=True)
    sentence = track(folder, [3], resume=True)
    assert losses(server.history["abc"]) == [0.5, 0.25]
    upload(sentence)
    assert sorted(losses(server.history["abc"])) == [0.25, 0.5, 1]


def test_variables_hold_and_a_sweeps_run_resumes_without_them(folder, tmp_path):
    sweep = {"WANDB_SWEEP_ID": "grid", "WANDB_RUN_ID": "agent", "WANDB_PROJECT": "war", "WANDB_ENTITY": "lab"}
    chosen = {"WANDB_NAME": "mine", "WANDB_RUN_GROUP": "g", "WANDB_TAGS": "a,b"}
    os.environ.update(sweep | chosen)
    track(folder)
    for name in sweep:
        del os.environ[name]
    os.environ["WANDB_DIR"] = str(tmp_path / "elsewhere")
    sentence = track(folder, resume=True)
    first, second = (segment.run for segment in read_segments(tmp_path))
    assert (first.sweep_id, first.display_name, first.run_group) == ("grid", "mine", "g")
    assert list(first.tags) == ["emb", "a", "b"]
    assert {(run.run_id, run.project, run.entity) for run in (first, second)} == {("agent", "war", "lab")}
    assert "elsewhere" in sentence
    assert "school" in sentence


@pytest.mark.parametrize("mode", ["disabled", "offline"])
def test_the_mode_holds_for_a_user_who_is_logged_in(folder, tmp_path, server, mode):
    os.environ.update(WANDB_MODE=mode, WANDB_API_KEY=KEY)
    sentence = track_everything(folder, tmp_path / "sheet.png")
    assert (sentence is None) == (mode == "disabled") == (not read_segments(folder))
    assert server.received == []


@pytest.mark.parametrize(("name", "value"), [("WANDB_MODE", "of"), ("WANDB_PROJECT", "a/b")])
def test_a_mistyped_variable_is_a_message(folder, name, value):
    os.environ[name] = value
    with pytest.raises(UserError, match="WANDB_"):
        start(folder)
    del os.environ[name]
    assert "wandb sync" in track(folder)


@pytest.mark.parametrize("trouble", ["closed port", "no answer", "refused key", "malformed key"])
def test_an_unreachable_server_leaves_an_offline_run(folder, server, trouble, caplog, capfd):
    os.environ.update(WANDB_API_KEY="short" if trouble == "malformed key" else KEY, WANDB_INIT_TIMEOUT="0.5")
    server.status = 401
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if trouble == "no answer":
            port.listen()
        if "key" not in trouble:
            os.environ["WANDB_BASE_URL"] = f"http://127.0.0.1:{port.getsockname()[1]}"
        sentence = track(folder)
    assert "logs offline" in caplog.text
    assert "wandb sync" in sentence
    assert losses(read_segments(folder)[-1].history) == [1, 0.5]
    assert capfd.readouterr().err == ""


def test_what_a_server_missed_by_going_down_can_be_uploaded(folder, server):
    os.environ.update(WANDB_API_KEY=KEY, WANDB_FINISH_TIMEOUT="0.5")
    tracker = start(folder)
    server.status = 503
    tracker.log_metrics({"train/loss": 0.25}, 0)
    sentence = tracker.close()
    assert not server.history
    server.status = 200
    upload(sentence)
    assert losses(server.history["abc"]) == [0.25]


TRAINING = """
import signal, sys, time
from pathlib import Path
from damageseg.tasks.tracking import start_tracking

signal.signal(signal.SIGTERM, signal.default_int_handler)
signal.signal(signal.SIGINT, signal.default_int_handler)
for folder in sys.argv[1:]:
    tracker = start_tracking(Path(folder), run_id="abc", name="run", config={})
    try:
        tracker.log_metrics({"train/loss": 1}, 0)
        print("training", flush=True)
        time.sleep(60)
    except KeyboardInterrupt:
        tracker.log_metrics({"train/loss": 0.5}, 1)
        tracker.log_summary({"miou": 0.5})
        tracker.finalize("failed")
    print(tracker.close(), flush=True)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="finds the service through /proc")
def test_signals_and_a_killed_service_do_not_hang(tmp_path):
    folders = [tmp_path / name for name in ("interrupted", "terminated", "service killed")]
    command = [sys.executable, "-c", TRAINING, *folders]
    with subprocess.Popen(command, env=os.environ, stdout=subprocess.PIPE, start_new_session=True) as process:
        try:
            for folder, number in zip(folders, (signal.SIGINT, signal.SIGTERM, signal.SIGTERM), strict=True):
                assert process.stdout.readline() == b"training\n"
                if folder.name == "service killed":
                    service = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
                    os.kill(int(service), signal.SIGKILL)
                os.killpg(process.pid, number)
                assert b"wandb sync" in process.stdout.readline()
            assert process.wait(30) == 0
        finally:
            process.kill()
    for folder in folders[:2]:
        (segment,) = read_segments(folder)
        assert (losses(segment.history), segment.exit_code) == ([1, 0.5], 1)
