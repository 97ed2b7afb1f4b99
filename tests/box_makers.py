"""Untrained detectors, small enough to fit in seconds, saved as the local folders that users can name."""

import string

import yaml

WORDS = ("building", "roof", "damage", "##d", "broken", "window", "crack", "debris", "no")
SIZE = {"shortest_edge": 48, "longest_edge": 80}


def bert_tokenizer():
    """BERT's own ids for the special tokens and stops, with a few words, and letters for the rest."""
    from transformers import BertTokenizer

    fixed = {0: "[PAD]", 100: "[UNK]", 101: "[CLS]", 102: "[SEP]", 103: "[MASK]", 1012: ".", 1029: "?"}
    letters = string.ascii_lowercase + string.digits
    pieces = dict.fromkeys([*WORDS, *letters, *(f"##{letter}" for letter in letters)])
    tokens = [*(fixed.get(index, f"[unused{index}]") for index in range(1030)), *pieces]
    return BertTokenizer(vocab={token: index for index, token in enumerate(tokens)})


def save_detector(folder, kind="grounding-dino", seed=0):
    """`kind` is grounding-dino or detr."""
    import torch
    import transformers

    torch.manual_seed(seed)
    sizes = {"d_model": 32, "num_queries": 16, "encoder_layers": 1, "decoder_layers": 2}
    for part in ("encoder", "decoder"):
        sizes |= {f"{part}_ffn_dim": 32, f"{part}_attention_heads": 2}
    if kind == "detr":
        resnet = transformers.ResNetConfig(
            embedding_size=8, hidden_sizes=[16, 32], depths=[1, 1], layer_type="basic"
        )
        config = transformers.DetrConfig(backbone_config=resnet, num_labels=7, **sizes)
        model, processor = (
            transformers.DetrForObjectDetection(config),
            transformers.DetrImageProcessor(size=SIZE),
        )
    else:
        tokenizer = bert_tokenizer()
        swin = transformers.SwinConfig(
            embed_dim=8, depths=[1, 1, 1], num_heads=[1, 1, 1], window_size=2, out_indices=[2, 3]
        )
        bert = transformers.BertConfig(
            vocab_size=len(tokenizer),
            hidden_size=16,
            num_hidden_layers=1,
            num_attention_heads=2,
            intermediate_size=16,
        )
        config = transformers.GroundingDinoConfig(
            backbone_config=swin, text_config=bert, num_feature_levels=3, **sizes
        )
        model = transformers.GroundingDinoForObjectDetection(config)
        for norm in (model.model.enc_output_norm, model.model.decoder.layer_norm):
            torch.nn.init.constant_(norm.weight, 0.2)  # or the scores would start at 0 and 1
        tokenizer.save_pretrained(folder)
        processor = transformers.GroundingDinoImageProcessor(size=SIZE)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def write_box_config(folder, kind="grounding-dino"):
    """boxes.yaml in miniature. Its detector is in `folder / kind`."""
    config = {
        "base": "boxes.yaml",
        "trainer": {"max_epochs": 1, "accelerator": "cpu", "precision": "32-true"},
        "model": {"detector": str(save_detector(folder / kind, kind)), "lr": 0.003},
        "data": {"max_side": 64},
    }
    (path := folder / f"tiny_{kind}.yaml").write_text(yaml.safe_dump(config))
    return path
