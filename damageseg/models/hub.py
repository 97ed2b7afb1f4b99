"""A model's files, from a local folder or the Hugging Face hub, whose cache is always asked first."""

from contextlib import suppress
from pathlib import Path

from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import RemoteEntryNotFoundError

ANSWER_SECONDS = 10
WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")


def find_file(source: str | Path, filename: str) -> Path | None:
    """The file in a folder (a Path) or hub repository (a str), or None if that has no such file."""
    if isinstance(source, Path):
        return source / filename if (source / filename).is_file() else None
    cached = try_to_load_from_cache(source, filename)
    if cached is not None:  # a path, or the hub's marker for a file that is known to be absent
        return Path(cached) if isinstance(cached, str) else None
    # A download retries an unreachable hub for a long time, while this request fails at once.
    with suppress(RemoteEntryNotFoundError):
        get_hf_file_metadata(hf_hub_url(source, filename), timeout=ANSWER_SECONDS)
    with suppress(RemoteEntryNotFoundError):
        return Path(hf_hub_download(source, filename))
    return None


def find_weights(source: str | Path) -> Path:
    for filename in WEIGHT_FILES:
        if path := find_file(source, filename):
            return path
    raise FileNotFoundError(f"it has no {' or '.join(WEIGHT_FILES)}")
