import numpy as np
import pytest
from command_line import cli
from sam_makers import save_sam

from damageseg.models.sam import Answers, Sam


@pytest.fixture(scope="session")
def tiny_sam(tmp_path_factory):
    return save_sam(tmp_path_factory.mktemp("sam"))


@pytest.fixture
def autolabel(tiny_sam, tmp_path, monkeypatch):
    monkeypatch.setenv("DAMAGESEG_CACHE", str(tmp_path / "cache"))  # so that every encoding is counted

    def run(*args, status=0, out=tmp_path / "out"):
        return cli("autolabel", *args, "--sam", tiny_sam, "--out", out, status=status).output

    return run


@pytest.fixture
def passes(monkeypatch):
    """A SAM that cuts out what is red, whatever the prompt. Returns the photos that it encodes."""
    encoded = []

    def encode(self, pixels, side):
        encoded.append(pixels)
        return np.where(pixels[..., 0] > 200, 9.0, -9.0)

    def answer(self, logits, size, prompts):
        return Answers(np.stack([logits] * len(prompts)), size, np.full(len(prompts), 0.75))

    monkeypatch.setattr(Sam, "encode", encode)
    monkeypatch.setattr(Sam, "answer", answer)
    return encoded
