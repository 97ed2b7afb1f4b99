"""Mistakes that a user can mend, which the CLI shows with no traceback, and the wording of messages."""

import re
import shlex
import sys
from collections.abc import Iterable
from importlib.util import find_spec

EXTRAS = {
    "bundle": ("openvino",),
    "export": ("onnx", "onnx_ir", "onnxscript", "openvino"),
    "geo": ("rasterio", "shapely", "pyogrio"),
    "yolo": ("ultralytics",),
}


class UserError(Exception):
    """Its message names the file or option, the cause and the remedy."""


def bullets(lines: Iterable[object]) -> str:
    return "".join(f"\n  - {line}" for line in lines)


def counted(number: int, noun: str, plural: str = "") -> str:
    """`1 photo`, `1,200 photos`, `2 boxes`. With a verb: `counted(n, "photo has", "photos have")`."""
    plural = plural or noun + ("es" if noun.endswith(("s", "x", "ch", "sh")) else "s")
    return f"{number:,} {noun if number == 1 else plural}"


def quoted(*words: object) -> str:
    """Words of a command to paste into this system's shell. Windows' cmd knows no single quotes."""
    if sys.platform != "win32":
        return shlex.join(map(str, words))
    return " ".join(word if re.fullmatch(r"[\w+:./\\-]+", word) else f'"{word}"' for word in map(str, words))


def require(extra: str, *more: str) -> None:
    """Stop with the install command unless an extra's main modules, and any `more` of it, are there."""
    if missing := [module for module in dict.fromkeys(EXTRAS[extra] + more) if find_spec(module) is None]:
        raise UserError(
            f"This needs {', '.join(missing)}, from the `{extra}` extra. To install it:\n"
            f"  {quoted(sys.executable, '-m', 'pip', 'install', *_requirements(extra))}"
        )


def _requirements(extra: str) -> list[str]:
    """Named one by one: damageseg is not on PyPI, and the folder that it was installed from may be gone."""
    from importlib.metadata import requires

    declared = (line.partition("; ") for line in requires("damageseg") or ())
    return [requirement for requirement, _, marker in declared if marker == f'extra == "{extra}"']
