"""Attention for frozen transformers. Without AMX, torch's fused bfloat16 kernel is the slow way on a CPU."""

from typing import Any

import torch
from torch import Tensor, nn

NAME = "damageseg"
FEW_TOKENS = 128  # with fewer, a loop over the heads costs more than it saves


def use_quick_attention(model: Any) -> None:
    from transformers import AttentionInterface

    AttentionInterface.register(NAME, attend)
    model.set_attn_implementation(NAME)


def attend(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    scaling: float,
    **_: Any,
) -> tuple[Tensor, None]:
    """[N,heads,tokens,C] each, to [N,tokens,heads,C]."""
    plain_cpu = query.is_cpu and not torch.cpu.get_capabilities().get("amx_bf16")
    if plain_cpu and query.dtype == torch.bfloat16 and mask is None and query.shape[2] > FEW_TOKENS:
        # One head at a time, so that its scores stay in the processor's cache.
        heads = zip((query * scaling).flatten(0, 1), key.flatten(0, 1), value.flatten(0, 1), strict=True)
        attended = torch.stack([(q @ k.mT).softmax(-1) @ v for q, k, v in heads]).view(query.shape)
    else:
        attended = nn.functional.scaled_dot_product_attention(query, key, value, mask, scale=scaling)
    return attended.transpose(1, 2).contiguous(), None
