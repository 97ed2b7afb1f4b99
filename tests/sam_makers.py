"""An untrained SAM that runs in milliseconds, saved as a local folder that users can name."""


def save_sam(folder):
    import torch
    import transformers

    torch.manual_seed(0)
    vision = {"hidden_size": 16, "output_channels": 32, "num_pos_feats": 16, "mlp_dim": 32, "image_size": 128}
    vision |= {"num_hidden_layers": 2, "num_attention_heads": 2, "window_size": 2, "global_attn_indexes": [1]}
    config = transformers.SamConfig(
        vision_config=vision,
        prompt_encoder_config={"hidden_size": 32, "image_size": 128},
        mask_decoder_config={"hidden_size": 32, "mlp_dim": 32, "num_attention_heads": 2},
    )
    model = transformers.SamModel(config)
    for name, weights in model.named_parameters():
        if weights.ndim > 1:  # its own start is nearly zero, and gives the same mask for any prompt
            torch.nn.init.normal_(weights, std=1 if "embed" in name else weights[0].numel() ** -0.5)
    model.save_pretrained(folder)
    return folder
