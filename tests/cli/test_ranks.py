"""Two CPU ranks, started by Lightning or as two nodes on loopback, over an odd number of photos."""

import json
import socket

import pytest
import torch
from command_line import cli, finish, start
from lightning.pytorch.utilities import rank_zero_only
from wandb_records import read_segments

CPU = ("--trainer.accelerator", "cpu", "--trainer.precision", "32-true")


@pytest.fixture
def loopback():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return {
            "MASTER_ADDR": "127.0.0.1",
            "MASTER_PORT": str(probe.getsockname()[1]),
            "OMP_NUM_THREADS": "1",
        }


def confusions(folder):
    return json.loads((folder / "metrics.json").read_text())["photos"]


def test_two_nodes_make_one_run_with_the_single_process_scores(tiny_configs, sample_data, tmp_path, loopback):
    command = (
        "fit",
        "--config",
        tiny_configs / "tiny.yaml",
        "--data.root",
        sample_data,
        "--trainer.num_nodes",
        2,
    )
    torchrun = loopback | {
        "TORCHELASTIC_RUN_ID": "test",
        "WORLD_SIZE": "2",
        "LOCAL_WORLD_SIZE": "1",
        "LOCAL_RANK": "0",
    }
    shared = torchrun | {"DAMAGESEG_CACHE": str(tmp_path / "cache")}
    nodes = [start(*command, cwd=tmp_path, env=shared | {"RANK": rank, "GROUP_RANK": rank}) for rank in "01"]
    assert ["Finished" in finish(node) for node in nodes] == [True, False]
    (run,) = (tmp_path / "runs").iterdir()
    assert len(read_segments(run)) == 1
    cli("validate", "--ckpt_path", run, *CPU, "--out", tmp_path / "single")
    assert len(confusions(run)) == 3 and confusions(run) == confusions(tmp_path / "single")


def test_two_devices_predict_each_photo_once(tiny_run, sample_data, tmp_path, loopback):
    command = ("predict", *sorted(sample_data.rglob("*.jpg"))[:5], "--ckpt_path", tiny_run, *CPU, "--out")
    cli(*command, single := tmp_path / "single")
    assert (
        finish(start(*command, tmp_path / "two", "--trainer.devices", 2, env=loopback)).count("Predicted 5")
        == 1
    )
    for path in [single / "summary.csv", single / "annotations.xml", *single.glob("masks/*")]:
        assert (tmp_path / "two" / path.relative_to(single)).read_bytes() == path.read_bytes()


def test_two_slurm_tasks_validate_as_one(tiny_run, tmp_path, loopback):
    command = ("validate", "--ckpt_path", tiny_run, *CPU, "--trainer.devices", 2, "--out", tmp_path / "two")
    job = loopback | {
        "SLURM_NTASKS": "2",
        "SLURM_NTASKS_PER_NODE": "2",
        "SLURM_NODEID": "0",
        "SLURM_JOB_ID": "1",
    }
    tasks = [start(*command, env=job | {"SLURM_PROCID": rank, "SLURM_LOCALID": rank}) for rank in "01"]
    assert ["miou" in finish(task) for task in tasks] == [True, False]
    assert confusions(tmp_path / "two") == confusions(tiny_run)


def test_slurm_does_not_swap_in_a_checkpoint_from_the_working_folder(tiny_run, tmp_path, monkeypatch):
    checkpoint = torch.load(tiny_run / "checkpoints/best.ckpt", weights_only=True)
    checkpoint["state_dict"]["network.head.bias"][-1] += 100
    torch.save(checkpoint, tmp_path / "hpc_ckpt_1.ckpt")  # as a requeued job leaves it
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SLURM_NTASKS", "1")
    cli("validate", "--ckpt_path", tiny_run, "--out", "scores")
    assert confusions(tmp_path / "scores") == confusions(tiny_run)


def test_a_second_task_for_one_device_is_refused(fit, tmp_path, monkeypatch):
    monkeypatch.setattr(rank_zero_only, "rank", 1)  # Lightning reads it from the launcher's variables
    assert "--trainer.devices" in fit(tmp_path / "run", *CPU, status=2).output
    assert not (tmp_path / "run").exists()
