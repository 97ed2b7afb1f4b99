"""The 24 configs build at full size, with the parameter counts that the paper reports."""

import pytest
import torch
import transformers

from damageseg.models.architectures import build_network
from damageseg.runs.configs import resolve

MILLIONS = {"resnet": 70.6, "swin": 220, "convnext": 220, "yolo": 30.9, "dinov2": 315.3, "segformer": 87.7}
SEGFORMER_B5 = {"depths": [3, 6, 40, 3], "hidden_sizes": [64, 128, 320, 512], "decoder_hidden_size": 768}


@pytest.mark.parametrize("classes", [3, 6])
@pytest.mark.parametrize("embeddings", ["", "_emb"])
@pytest.mark.parametrize("family", MILLIONS)
def test_config_builds(family, embeddings, classes, tmp_path):
    config = resolve(f"{family}{embeddings}_{classes}cls.yaml")
    model, data = config["model"], config["data"]
    assert data["classes"] == f"war{classes}"
    assert bool(data.get("embedder")) == model.get("position", False) == bool(embeddings)
    assert isinstance(model["lr"], float) and isinstance(model["weight_decay"], float)
    assert data["batch_size"] % data["device_batch"] == 0

    encoder = model["encoder"]
    if family == "segformer":  # its sizes live on the hub, so the published ones stand in
        transformers.SegformerConfig(**SEGFORMER_B5).save_pretrained(tmp_path)
        encoder = str(tmp_path)
    with torch.device("meta"):
        network = build_network(
            model["architecture"],
            classes=classes,
            context_width=1536 if embeddings else 0,
            window=data["window"],
            encoder=encoder,
            pretrained=False,
            position=bool(embeddings),
            **model.get("options", {}),
        )
    counts = network.parameter_counts()
    if embeddings:
        assert sum(counts.values()) / 1e6 == pytest.approx(MILLIONS[family], rel=0.02)
    if family == "swin":
        frozen = {name.split(".")[2] for name, each in network.named_parameters() if not each.requires_grad}
        assert frozen == {"patch_embed", "layers_0"}
