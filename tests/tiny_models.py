"""Untrained models, small enough to fit in a second, saved as the local folders that users can name."""

import json

import yaml


def save_backbone(folder, kind, seed=0):
    import torch
    import transformers

    torch.manual_seed(seed)
    if kind == "resnet":
        config = transformers.ResNetConfig(
            embedding_size=8, hidden_sizes=[32, 32, 32, 32], depths=[1, 1, 1, 1], layer_type="bottleneck"
        )
    else:
        config = transformers.Dinov2Config(
            hidden_size=16, num_hidden_layers=4, num_attention_heads=2, image_size=56, patch_size=14
        )
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps({"size": 56}))
    return folder


def write_configs(folder):
    """tiny.yaml is the paper's recipe in miniature, and tiny_fast.yaml is fast.yaml."""
    encoder, embedder = (str(save_backbone(folder / kind, kind)) for kind in ("resnet", "dinov2"))
    trainer = {"max_epochs": 2, "accelerator": "cpu", "precision": "32-true"}
    tiny = {
        "base": "resnet_emb_3cls.yaml",
        "trainer": trainer,
        "model": {"encoder": encoder, "lr": 0.01, "options": {"dropout": 0.1}},
        "data": {"embedder": embedder, "window": 64, "stride": 48},
    }
    fast = {
        "base": "fast.yaml",
        "trainer": trainer,
        "data": {
            "embedder": embedder,
            "classes": "war3",
            "min_side": 70,
            "window": 56,
            "stride": 56,
            "views": 2,
        },
    }
    for name, config in {"tiny.yaml": tiny, "tiny_fast.yaml": fast}.items():
        (folder / name).write_text(yaml.safe_dump(config))
    return folder
