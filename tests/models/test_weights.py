"""Pretrained weights: the right ones arrive, stay usable offline, and are never replaced by random ones."""

import json
import os
import socket
import subprocess
import sys
from dataclasses import replace

import pytest
import timm
import torch
import transformers
from safetensors.torch import load_file, save_file

from damageseg.errors import UserError
from damageseg.files import cache_folder
from damageseg.models import hub, yolo
from damageseg.models.backbones import find_backbone
from damageseg.models.embedder import SceneEmbedder, load_embedder, restore_embedder
from damageseg.models.families import build_encoder, find_encoder

RESNET, DINOV2 = "resnet18.a1_in1k", "facebook/dinov2-small"
PAPER_EMBEDDER = "convnext_large_mlp.clip_laion2b_augreg_ft_in12k_384"


def normalised(pixels):
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    return (pixels - mean) / std


def run_python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env={**os.environ, **environment}, capture_output=True, text=True)


@pytest.fixture
def folder(tmp_path):
    config = transformers.Dinov2Config(hidden_size=16, num_hidden_layers=4, num_attention_heads=2)
    transformers.Dinov2Model(config).save_pretrained(tmp_path / "kharkiv")
    return tmp_path / "kharkiv"


@pytest.mark.parametrize("name", [RESNET, DINOV2])
def test_real_weights_match_the_library_and_need_no_connection(name, tmp_path, monkeypatch, capfd):
    load_embedder(name)  # downloads, the first time
    capfd.readouterr()
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("opened a connection"))
    embedder = load_embedder(name)
    encoder = build_encoder(find_backbone(name, "--model.encoder"), 224).eval()
    assert capfd.readouterr() == ("", "")

    pixels = torch.rand(1, 3, 224, 224)
    if name == RESNET:
        model = timm.create_model(name).eval()
        model.load_state_dict(load_file(hub.find_weights(f"timm/{name}")))
        deepest = model.forward_features(normalised(pixels))
        vector = deepest.mean((2, 3))
    else:
        model = transformers.AutoModel.from_pretrained(hub.find_weights(name).parent)
        output = model(normalised(pixels), output_hidden_states=True)
        vector, deepest = output.pooler_output, output.hidden_states[10][:, 1:].mT.reshape(1, 384, 16, 16)
    torch.testing.assert_close(encoder(pixels)[-1], deepest)
    torch.testing.assert_close(embedder(pixels), vector)
    assert (embedder.side, embedder.width) == (224, vector.shape[1])
    assert not any(module.training for module in embedder.train().modules())

    embedder.save(tmp_path / "embedder.safetensors")
    restored = restore_embedder(tmp_path / "embedder.safetensors")
    assert torch.equal(restored(pixels), embedder(pixels))
    assert (restored.name, restored.fingerprint) == (name, embedder.fingerprint)


def test_the_papers_embedder_gives_1536_values():
    with torch.device("meta"):
        embedder = SceneEmbedder(find_backbone(PAPER_EMBEDDER, "--data.embedder", pretrained=False))
        assert (embedder.side, embedder.width) == (384, 1536)
        assert embedder(torch.empty(1, 3, 384, 384)).shape == (1, 1536)


def test_fingerprint_follows_weights_and_settings_and_no_path_is_kept(folder, tmp_path):
    first = load_embedder(str(folder))
    first.save(tmp_path / "embedder")
    assert b"kharkiv" not in (tmp_path / "embedder").read_bytes()
    assert load_embedder(str(folder)).fingerprint == first.fingerprint

    weights = {name: tensor.clone() for name, tensor in load_file(folder / "model.safetensors").items()}
    weights["layernorm.bias"] += 1
    save_file(weights, folder / "model.safetensors")
    edited = load_embedder(str(folder)).fingerprint
    (folder / "preprocessor_config.json").write_text(json.dumps({"image_mean": [0.5] * 3}))
    assert len({first.fingerprint, edited, load_embedder(str(folder)).fingerprint}) == 3


@pytest.mark.parametrize("damage", ["absent", "truncated", "partial"])
def test_bad_weights_are_an_error(folder, damage):
    path = folder / "model.safetensors"
    path.unlink()
    if damage != "absent":
        save_file({"layernorm.bias": torch.zeros(16)}, path)
    if damage == "truncated":
        path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(UserError, match=r"--data\.embedder"):
        load_embedder(str(folder))
    with pytest.raises(UserError, match=r"model\.safetensors"):
        restore_embedder(path)


def test_an_unreachable_hub_is_an_error(tmp_path):
    code = "from damageseg.models.embedder import load_embedder; load_embedder('facebook/dinov2-small')"
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{refusing.getsockname()[1]}"
        result = run_python(code, HF_HOME=str(tmp_path), HF_HUB_CACHE=str(tmp_path), HF_ENDPOINT=endpoint)
    assert "UserError: --data.embedder facebook/dinov2-small cannot be loaded" in result.stderr
    assert "Retrying" not in result.stderr


def test_yolo_loads_an_ultralytics_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setenv("DAMAGESEG_CACHE", str(tmp_path))
    monkeypatch.setattr(yolo, "RELEASE", (tmp_path / "release").as_uri())
    backbone = find_encoder("yolo11n-seg")
    with pytest.raises(UserError, match=r"--model\.encoder yolo11n-seg .*yolo11n-seg\.pt is missing"):
        build_encoder(backbone, 64)

    whole = yolo.ultralytics_tasks().SegmentationModel("yolo11n-seg.yaml", verbose=False).half()
    (tmp_path / "release").mkdir()
    torch.save({"model": whole}, tmp_path / "release" / "yolo11n-seg.pt")
    pixels = torch.rand(2, 3, 64, 64)
    expected = whole.float().model[:8](pixels)
    torch.testing.assert_close(build_encoder(backbone, 64)(pixels)[-1], expected)
    assert (cache_folder() / "yolo" / "yolo11n-seg.pt").is_file()
    assert not torch.allclose(build_encoder(replace(backbone, origin=None), 64)(pixels)[-1], expected)


def test_importing_ultralytics_leaves_the_process_as_it_was():
    code = """
import os, sys, warnings, cv2, numpy, torch, torchvision, PIL.Image
from damageseg.models.yolo import yolo_settings

def state():
    return (dict(os.environ), torch.save, torch.load, PIL.Image.open, cv2.imread, cv2.getNumThreads(),
            torch.get_num_threads(), numpy.get_printoptions(), repr(torch.ones(30) / 3), warnings.filters[:])

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        sys.exit(event)

sys.addaudithook(refuse)
os.environ.pop("OMP_NUM_THREADS", None)
before = state()
yolo_settings("yolo11n-seg")
assert "ultralytics" in sys.modules
assert state() == before, [pair for pair in zip(before[1:], state()[1:]) if pair[0] != pair[1]]
"""
    result = run_python(code)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


VIT = {"hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 2, "intermediate_size": 16}
STAGES = {"hidden_sizes": [8, 16, 24, 32], "depths": [1] * 4}
OTHER_FAMILIES = {
    "clip_vision_model": VIT | {"patch_size": 16},
    "data2vec-vision": VIT,
    "dinov3_vit": VIT,
    "pvt_v2": STAGES | {"num_attention_heads": [1] * 4},
    "swin": {"embed_dim": 8, "depths": [1] * 4, "num_heads": [1] * 4, "window_size": 2},
}


@pytest.mark.parametrize("kind", OTHER_FAMILIES)
def test_other_families_give_the_maps_that_they_declare_and_leave_no_parameter_idle(kind, tmp_path):
    transformers.AutoConfig.for_model(kind, **OTHER_FAMILIES[kind]).save_pretrained(tmp_path)
    encoder = build_encoder(find_encoder(str(tmp_path), pretrained=False), 64)
    maps = encoder(torch.rand(1, 3, 64, 64))
    assert len(maps) == 4 and [found.shape[1] for found in maps] == encoder.channels
    assert [64 // found.shape[2] for found in maps] == encoder.strides
    sum(found.sum() for found in maps).backward()
    assert [
        name for name, each in encoder.named_parameters() if each.requires_grad != (each.grad is not None)
    ] == []


@pytest.mark.parametrize("kind", ["vit_mae", "mobilenet_v2"])
def test_a_model_that_cannot_embed_is_named(kind, tmp_path):
    transformers.AutoConfig.for_model(kind).save_pretrained(tmp_path)
    with pytest.raises(UserError, match=r"--data\.embedder.*timm"):
        load_embedder(str(tmp_path))


def test_steps_that_the_preprocessor_turns_off_are_not_taken(folder):
    off = {"do_normalize": False, "image_mean": [0.5] * 3, "do_center_crop": False, "crop_size": 224}
    (folder / "preprocessor_config.json").write_text(json.dumps(off | {"size": 384}))
    backbone = find_encoder(str(folder))
    assert (backbone.mean, backbone.std, backbone.side) == ([0] * 3, [1] * 3, 384)


def test_a_users_config_may_be_named_after_its_yolo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "yolo11n.yaml").write_text("base: yolo_3cls.yaml")
    assert len(find_encoder("yolo11n").config["backbone"]) == 8
