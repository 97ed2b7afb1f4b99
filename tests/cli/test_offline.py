import os
import socket
import subprocess
import sys

import pytest
from command_line import finish, start

from damageseg.models.embedder import load_embedder

# Python's own sockets are watched from inside. W&B's service is a separate program, so the proxy catches it.
WATCH = """
import os, sys

def watch(event, args):
    sending, resolving = event in ("socket.connect", "socket.sendto"), event.startswith("socket.get")
    target = args[1] if sending else args[:1] if resolving else None
    if isinstance(target, tuple) and target and target[0] not in os.environ["ALLOWED"].split():
        with open(os.environ["CONNECTIONS"], "a") as file:
            print(event, target, file=file)
        raise OSError("no network")

sys.addaudithook(watch)
"""


def test_fit_and_predict_open_no_connection(sample_data, tmp_path, monkeypatch):
    for name in ("resnet18", "facebook/dinov2-small"):
        load_embedder(name)  # downloads it, the first time
    for name in list(os.environ):
        if name.upper().startswith(("WANDB_", "NO_", "HF_HUB_DISABLE_TELEMETRY")):
            monkeypatch.delenv(name)
    (tmp_path / "sitecustomize.py").write_text(WATCH)
    (connections := tmp_path / "connections").touch()
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        env = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), address)
        env |= {"PYTHONPATH": str(tmp_path), "CONNECTIONS": str(connections), "NETRC": str(tmp_path / "none")}
        env["ALLOWED"] = "127.0.0.1 ::1 localhost"
        models = ("--model.encoder", "resnet18", "--data.embedder", "facebook/dinov2-small")
        short = ("--data.root", sample_data, "--data.window", 64, "--trainer.max_steps", 1)
        output = finish(
            start(
                "fit", "--config", "resnet_emb_3cls.yaml", *models, *short, cwd=tmp_path, env=env, fresh=True
            )
        )
        output += finish(
            start("predict", next(sample_data.rglob("*.jpg")), cwd=tmp_path, env=env, fresh=True)
        )
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()
        assert connections.read_text() == ""
        assert "wandb sync" in output and "Warning" not in output

        # The watch does see a download: here from the test's own server, once that is no longer allowed.
        download = "from damageseg.models.hub import find_file; find_file('someone/model', 'config.json')"
        stricter = os.environ | env | {"ALLOWED": "", "HF_ENDPOINT": address}
        subprocess.run([sys.executable, "-c", download], env=stricter, capture_output=True, timeout=300)
        assert "127.0.0.1" in connections.read_text()
