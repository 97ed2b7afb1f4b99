"""Finding configs, and merging each over the parents that it lists under `base:`."""

import json
import os
from difflib import get_close_matches
from functools import reduce
from importlib.resources import files
from pathlib import Path
from typing import Any

from damageseg.errors import UserError
from damageseg.files import read_yaml

Config = dict[str, Any]

PACKAGED = Path(str(files("damageseg.configs")))
TRAINING_KEYS = ("task", "seed_everything", "log_images", "model", "data", "trainer")
MAX_FILES = 100  # in one config's family tree


def packaged_names() -> list[str]:
    """Without those in shared/, which are only parts."""
    paths = [*sorted(PACKAGED.glob("*.yaml")), *sorted(PACKAGED.glob("*/*.yaml"))]
    return [path.relative_to(PACKAGED).as_posix() for path in paths if path.parent.name != "shared"]


def find(name: str, child: Path | None = None) -> Path:
    """A path (from the config that names it, if any), else a packaged config."""
    beside = child.parent if child else Path()
    for path in (beside / Path(name).expanduser(), PACKAGED / name, PACKAGED / f"{name}.yaml"):
        # A user's own fast.yaml may build on the packaged fast.yaml.
        if os.path.isfile(path) and path.resolve() != child:  # noqa: PTH113  # is_file raises on a long name
            return path.resolve()
    close = get_close_matches(Path(name).name, packaged_names(), n=1)
    raise UserError(
        f"{f'{child}: base' if child else '--config'} {name} is neither a file nor a packaged config. "
        f"{f'Did you mean {close[0]}? ' if close else ''}`damageseg configs` lists them."
    )


def resolve(name: str) -> Config:
    return merge(*_family(find(name), children=(), seen=[]))


def merge(*configs: Config) -> Config:
    """Later configs win, key by key."""
    return reduce(_merge_two, configs, {})


def _merge_two(under: Config, over: Config) -> Config:
    merged = dict(under)
    for key, value in over.items():
        if str(key).endswith("+"):  # jsonargparse's way to append, which it applies only across files
            key = key[:-1] if key[:-1] in merged else key
            value = _listed(merged.get(key)) + _listed(value)
        else:
            merged.pop(f"{key}+", None)
        both_nested = isinstance(value, dict) and isinstance(merged.get(key), dict)
        same_class = both_nested and value.get("class_path") in (None, merged[key].get("class_path"))
        merged[key] = _merge_two(merged[key], value) if same_class else value
    return merged


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def as_text(value: Any) -> str:
    """For a command line. YAML, which reads it, does not take JSON's escapes for every letter."""
    return json.dumps(value, default=str, ensure_ascii=False)


def _family(path: Path, children: tuple[Path, ...], seen: list[Path]) -> list[Config]:
    if path in children:
        raise UserError(f"{path} is its own ancestor through `base:`. Remove the loop.")
    seen.append(path)
    if len(seen) > MAX_FILES:
        raise UserError(f"{seen[0]} builds on more than {MAX_FILES} configs through `base:`.")
    config = read_yaml(path) or {}
    if not isinstance(config, dict):
        raise UserError(f"{path} is not a config: it must hold `key: value` lines.")
    config = {key: value for key, value in config.items() if value is not None}  # a section left empty
    parents = [find(str(name), path) for name in _listed(config.pop("base", None))]
    return [*(layer for parent in parents for layer in _family(parent, (*children, path), seen)), config]
