"""The footprint configs at full size, and our wrapping against segmentation-models-pytorch itself."""

import json

import pytest
import segmentation_models_pytorch as smp
import timm
import torch
from safetensors.torch import save_file

from damageseg.errors import UserError
from damageseg.models.architectures import build_network
from damageseg.runs.configs import resolve

# The SegFVG paper's, but for PSPNet, whose unused stages it counts, and DeepLabV3 (see docs/footprints.md).
# The last two are summed by hand from the localisation paper's text.
MILLIONS = {"unet": 51.5, "fpn": 45.1, "pan": 43.2, "segformer": 44.6, "pspnet": 2.2, "deeplabv3": 58.6}
MILLIONS |= {"fcn": 0.33, "plain_unet": 31.0}


def build(architecture, encoder, window=64, pretrained=False):
    plain = {"classes": 2, "context_width": 0, "position": False}
    return build_network(architecture, window=window, encoder=encoder, pretrained=pretrained, **plain)


@pytest.mark.parametrize("name", MILLIONS)
def test_config_builds_at_full_size(name):
    config = resolve(f"footprints_{name}.yaml")
    model, data = config["model"], config["data"]
    assert (config["trainer"]["max_steps"], data["batch_size"], data["window"]) == (8400, 32, 256)
    with torch.device("cpu" if name == "segformer" else "meta"):  # MiT reads values as it is built
        network = build(model["architecture"], model["encoder"], data["window"])
    assert sum(network.parameter_counts().values()) / 1e6 == pytest.approx(MILLIONS[name], rel=0.03)


@pytest.fixture
def published(tmp_path):
    model = timm.create_model("test_resnet")
    save_file(model.state_dict(), tmp_path / "model.safetensors")
    colours = {"mean": [0.5] * 3, "std": [0.25] * 3, "input_size": [3, 64, 64]}
    config = {"architecture": "test_resnet", "pretrained_cfg": colours}
    (tmp_path / "config.json").write_text(json.dumps(config))
    return model


def test_weights_that_are_cut_short_are_a_users_error(published, tmp_path):
    (file := tmp_path / "model.safetensors").write_bytes(file.read_bytes()[:-100])
    with pytest.raises(UserError, match="cannot be loaded"):
        build("fpn", str(tmp_path), pretrained=True)


def test_a_folder_of_weights_gives_what_smp_gives(published, tmp_path):
    ours = build("deeplabv3", str(tmp_path), pretrained=True).eval()

    theirs = smp.DeepLabV3("tu-test_resnet", encoder_weights=None, classes=2).eval()
    assert not theirs.encoder.model.load_state_dict(published.state_dict(), strict=False).missing_keys
    theirs.decoder.load_state_dict(ours.decoder.state_dict())
    theirs.segmentation_head.load_state_dict(ours.head.state_dict())
    pixels = torch.rand(1, 3, 64, 64)
    torch.testing.assert_close(ours.for_inference()(pixels, None, None), theirs((pixels - 0.5) / 0.25))
