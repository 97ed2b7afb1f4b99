"""A training step and a prediction of each full-size architecture, untrained, each in a new process."""

import json
import sys
import tempfile
import time
from collections.abc import Iterator

from benchmarks.harness import Bench, Row

ENCODERS = ("resnet", "swin", "convnext", "yolo", "dinov2", "segformer")
SCENE_WIDTH = 1536
SEGFORMER_B5 = {"depths": [3, 6, 40, 3], "hidden_sizes": [64, 128, 320, 512], "decoder_hidden_size": 768}


def rows(bench: Bench) -> Iterator[Row]:
    for encoder in ENCODERS:
        measured = bench.python("-m", "benchmarks.architectures", f"{encoder}_emb_3cls.yaml")
        yield {"Config": f"`{encoder}_emb_3cls`", "Peak GB": f"{measured.gigabytes:.1f}"} | json.loads(
            measured.output.splitlines()[-1]
        )


def measure(name: str) -> Row:
    import numpy as np
    import torch

    from damageseg.models.architectures import build_network
    from damageseg.models.engine import TorchEngine
    from damageseg.models.runtime import Runtime
    from damageseg.runs.configs import resolve
    from damageseg.tasks.loss import segmentation_loss

    config, runtime = resolve(name), Runtime.best()
    model, side, batch = config["model"], config["data"]["window"], config["data"]["device_batch"]
    if model["architecture"] == "segformer":  # its sizes, so that nothing needs downloading
        from transformers import SegformerConfig

        folder = tempfile.TemporaryDirectory()
        SegformerConfig(**SEGFORMER_B5).save_pretrained(folder.name)
        model["encoder"] = folder.name
    sizes = {"classes": 3, "context_width": SCENE_WIDTH, "window": side, "position": True}
    network = build_network(
        model["architecture"],
        encoder=model["encoder"],
        pretrained=False,
        **sizes,
        **model.get("options", {}),
    ).to(runtime.device, memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW([each for each in network.parameters() if each.requires_grad], fused=True)
    with runtime.device:
        pixels = torch.rand(batch, 3, side, side).to(memory_format=torch.channels_last)
        context, position = torch.rand(batch, SCENE_WIDTH), torch.rand(batch, 2)
        target, weights = torch.randint(3, (batch, side, side)), torch.ones(3)
    for _ in range(2):  # the second step also holds the optimiser's state
        start = time.perf_counter()
        with torch.autocast(runtime.device.type, torch.bfloat16, enabled=runtime.dtype == torch.bfloat16):
            loss = segmentation_loss(network(pixels, context, position), target, weights)["loss"]
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        assert loss.isfinite()
        step = time.perf_counter() - start
    engine = TorchEngine(network, None, runtime, side, batch)
    inputs = np.zeros((engine.batch, side, side, 3), np.uint8), np.zeros((engine.batch, 2), np.float32)
    for _ in range(2):
        start = time.perf_counter()
        engine(*inputs, np.zeros(SCENE_WIDTH, np.float16))
        window = (time.perf_counter() - start) / engine.batch
    row = {
        "Windows a step": batch,
        "Seconds a step": f"{step:.3g}",
        "Seconds a predicted window": f"{window:.2g}",
    }
    if runtime.device.type == "cuda":
        row["Peak GB"] = f"{torch.cuda.max_memory_allocated() / 1e9:.1f}"
    return row


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1])))
