"""One test that every architecture passes, and the decoder against its plain formulation."""

import json
import socket

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F

from damageseg.errors import UserError
from damageseg.models.architectures import ARCHITECTURES, build_network, restore_network
from damageseg.models.encoders import pick_blocks
from damageseg.models.fused import FusedNetwork
from damageseg.models.layers import Block
from damageseg.runs.configs import resolve

VIT = {"hidden_size": 32, "num_hidden_layers": 6, "num_attention_heads": 2, "intermediate_size": 32}
STAGES = {"hidden_sizes": [32, 32, 32, 64], "depths": [1, 1, 1, 1]}
PIXELS_ONLY = {"context_width": 0, "position": False}
FAMILIES = {  # architecture, a name or a config, window, options
    "resnet": ("unet", "resnet18", 64, {}),
    "pre-activation": ("unet", "resnetv2_18", 64, {}),
    "convnext": ("unet", "test_convnext", 64, {}),
    "swin": ("unet", {"architecture": "swinv2_tiny_window8_256"}, 64, {"frozen_stages": 1}),
    "timm-vit": ("unet", "test_vit", 80, {"input_side": 64, "convolutions": 2, "recompute": True}),
    "yolo": ("unet", "yolo11n-seg", 64, {"activation": "silu", "convolutions": 2}),
    "dinov2": ("unet", {"model_type": "dinov2", "patch_size": 14, **VIT}, 56, {}),
    "vit": ("unet", {"model_type": "vit", **VIT}, 64, {}),
    "tokens": ("tokens", None, 56, {}),
    "staged": ("unet", {"model_type": "convnext", **STAGES}, 64, {}),
    "segformer": (
        "segformer",
        {"model_type": "segformer", "decoder_hidden_size": 32, "num_attention_heads": [1] * 4, **STAGES},
        64,
        {},
    ),
}
FOOTPRINTS = {  # a small encoder, window, options
    "unet": ("test_resnet", 64, {}),
    "pspnet": ("test_resnet", 64, {}),
    "fpn": ("test_resnet", 64, {}),
    "deeplabv3": ("test_resnet", 64, {}),
    "pan": ("test_resnet", 128, {}),
    "segformer": ("mit_b0", 64, {}),
    "fcn": (None, 32, {"width": 8}),
    "plain_unet": (None, 32, {"width": 8}),
}
FAMILIES |= {
    f"footprints_{name}": (resolve(f"footprints_{name}")["model"]["architecture"], *small)
    for name, small in FOOTPRINTS.items()
}


def build(architecture="unet", encoder="resnet10t", window=64, **changes):
    settings = {"classes": 3, "context_width": 8, "pretrained": False, "position": True, **changes}
    return build_network(architecture, window=window, encoder=encoder, **settings)


def small_network(family, folder):
    architecture, encoder, window, options = FAMILIES[family]
    if family == "swin":
        training = {
            "mean": [0.5] * 3,
            "std": [0.5] * 3,
            "input_size": [3, 256, 256],
            "fixed_input_size": True,
        }
        encoder = {**encoder, "pretrained_cfg": training, "model_args": {"embed_dim": 24, "depths": [2] * 4}}
        (folder / "config.json").write_text(json.dumps(encoder))
    elif isinstance(encoder, dict):
        transformers.AutoConfig.for_model(**encoder).save_pretrained(folder)
    torch.manual_seed(0)
    if family.startswith("footprints"):
        return build(architecture, encoder, window, **PIXELS_ONLY, **options), window
    name = str(folder) if isinstance(encoder, dict) else encoder
    return build(architecture, name, window, dropout=0.1, position=bool(encoder), **options), window


def inputs(window, count=2):
    return torch.rand(count, 3, window, window), torch.randn(count, 8), torch.rand(count, 2)


def test_every_architecture_has_a_family():
    assert {architecture for architecture, *_ in FAMILIES.values()} == set(ARCHITECTURES)


@pytest.mark.parametrize("family", FAMILIES)
def test_learns_restores_and_folds(family, tmp_path, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("opened a connection"))
    network, window = small_network(family, tmp_path)
    batch = inputs(window)
    if network.takes_tokens:
        batch = (batch[0], torch.randn(2, 4, 4, 8), batch[2])
    truth = torch.zeros(2, window, window, dtype=torch.long)
    truth[0, : window // 2], truth[1, :, window // 2 :] = 1, 2
    batch[0].mul_(0.3).add_(0.7 * F.one_hot(truth, 3).permute(0, 3, 1, 2))

    optimiser = torch.optim.Adam(network.parameters(), 1e-2)
    for _ in range(60):
        optimiser.zero_grad()
        logits = network(*batch)
        F.cross_entropy(logits, truth).backward()
        optimiser.step()
        if (accuracy := (logits.argmax(1) == truth).float().mean()) > 0.9:
            break
    assert accuracy > 0.9
    assert [
        name for name, each in network.named_parameters() if each.requires_grad and each.grad is None
    ] == []

    alone = network(*(part[:1] for part in batch))  # the last device may get a single window
    assert alone.shape == (1, 3, window, window) and alone.isfinite().all()

    if isinstance(network, FusedNetwork):
        side = network.input_side or window
        shapes = [found.shape[1:] for found in network.encoder(inputs(side)[0])]
        promised = zip(network.encoder.channels, network.encoder.strides, strict=True)
        assert shapes == [(channels, side // stride, side // stride) for channels, stride in promised]

    stored = json.dumps(network.describe())
    assert tmp_path.name not in stored
    (tmp_path / "config.json").unlink(missing_ok=True)
    restored = restore_network(json.loads(stored))
    restored.load_state_dict(network.state_dict())
    folded = restored.for_inference()
    assert restored.training
    expected = network.eval()(*batch)
    assert torch.equal(restored.eval()(*batch), expected)
    torch.testing.assert_close(folded(*batch), expected, atol=1e-4 * expected.abs().max().item(), rtol=0)
    assert not any(isinstance(module, nn.Dropout) for module in folded.modules())
    if family in ("resnet", "yolo"):
        assert not any(isinstance(module, nn.BatchNorm2d) for module in folded.encoder.modules())
    if family.startswith("footprints"):
        left = {name for name, module in folded.named_modules() if isinstance(module, nn.BatchNorm2d)}
        assert left <= {"encoder.model.bn1"}  # it follows a whole stem, and not one convolution
    assert folded.to(torch.bfloat16)(*batch).shape == expected.shape


def plain_weight(block):
    """The one kernel over concatenated channels that a block's two parts stand for."""
    k = block.small.kernel
    small = block.small.taps.weight.view(k, k, block.small.outputs, -1).permute(2, 3, 1, 0)
    return torch.cat([small, block.same.weight], 1)


def plain_block(block, small, same):
    joined = torch.cat([F.interpolate(small, same.shape[2:], mode="bilinear"), same], 1)
    return F.gelu(block.norm(F.conv2d(joined, plain_weight(block), padding="same")))


@given(st.tuples(*[st.integers(1, 6)] * 2), st.tuples(*[st.integers(2, 13)] * 2), st.sampled_from([1, 3]))
def test_block_equals_resize_concatenate_convolve(source, target, kernel):
    block = Block(3, 2, 4, nn.GELU(), kernel).eval()
    small, same = torch.randn(2, 3, *source), torch.randn(2, 2, *target)
    torch.testing.assert_close(block(small, same, target), plain_block(block, small, same), atol=1e-5, rtol=0)


def test_unet_equals_the_plain_formulation():
    network = build().eval()
    pixels, scene, position = inputs(64)
    *skips, x = network.encoder(pixels)
    context = torch.cat([network.fusion.context.scene(scene), network.fusion.context.position(position)], 1)
    x = plain_block(network.fusion.bottleneck.first, context[..., None, None], x)
    for stage, skip in zip(network.stages, reversed(skips), strict=True):
        x = plain_block(stage.first, x, skip)
    expected = network.head(F.interpolate(x, (64, 64), mode="bilinear"))
    torch.testing.assert_close(network.for_inference()(pixels, scene, position), expected)


@pytest.mark.parametrize("scene", [False, True])
@pytest.mark.parametrize("position", [False, True])
def test_scene_and_position_switch_separately(scene, position):
    network = build(context_width=8 * scene, position=position).eval()
    pixels, context, corner = inputs(64)
    answer = network(pixels, context if scene else None, corner)
    assert torch.equal(network(pixels, context + 1, corner), answer) != scene
    assert torch.equal(network(pixels, context, 1 - corner), answer) != position


def test_vit_blocks_are_in_proportion():
    assert pick_blocks(24) == [1, 7, 12, 20]
    assert all(len(set(pick_blocks(n))) == 4 and pick_blocks(n)[-1] < n for n in range(4, 50))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"architecture": "vnet"}, "Choose from: unet"),
        ({"drop": 0.1}, "no option drop"),
        ({"dropout": "half"}, "dropout is 'half'"),
        ({"window": 230}, "Try --data.window 224"),
        ({"window": 32}, "Try --data.window 64"),
        ({"encoder": "test_vit", "window": 100}, "Try --data.window 96"),
        ({"architecture": "fpn"}, "takes no --data.embedder"),
        ({"architecture": "pan", **PIXELS_ONLY}, "Try --data.window 128"),
        ({"architecture": "fpn", "window": 250, **PIXELS_ONLY}, "Try --data.window 256"),
        ({"architecture": "fpn", "encoder": "test_vit", **PIXELS_ONLY}, "test_vit does not suit FPN"),
        ({"architecture": "fcn", **PIXELS_ONLY}, "--model.encoder null"),
        ({"encoder": "mit_b0"}, "is for footprints"),
        ({"encoder": "resnet7"}, "--model.encoder resnet7"),
        ({"encoder": "resnet18.nothing"}, "--model.encoder resnet18.nothing"),
    ],
)
def test_mistakes_name_their_remedy(changes, message):
    with pytest.raises(UserError, match=message):
        build(**changes)


def test_onnx_export_takes_any_batch(tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    network = build().for_inference()
    batch = {0: torch.export.Dim("batch")}
    torch.onnx.export(network, inputs(64), tmp_path / "net.onnx", dynamic_shapes=[batch] * 3, verbose=False)
    session, larger = runtime.InferenceSession(tmp_path / "net.onnx"), inputs(64, 3)
    feed = {slot.name: value.numpy() for slot, value in zip(session.get_inputs(), larger, strict=True)}
    torch.testing.assert_close(torch.from_numpy(session.run(None, feed)[0]), network(*larger))
