"""Mistakes that a user can mend. The CLI shows them as one message, with no traceback."""

from collections.abc import Iterable
from importlib.util import find_spec


class UserError(Exception):
    """Its message names the file or option, the cause and the remedy."""


def bullets(lines: Iterable[object]) -> str:
    return "".join(f"\n  - {line}" for line in lines)


def counted(number: int, noun: str, plural: str = "") -> str:
    """`1 photo`, `1,200 photos`, `2 boxes`. With a verb: `counted(n, "photo has", "photos have")`."""
    plural = plural or noun + ("es" if noun.endswith(("s", "x", "ch", "sh")) else "s")
    return f"{number:,} {noun if number == 1 else plural}"


def require(extra: str, *modules: str) -> None:
    """Stop with the install command unless the modules of an optional extra are there."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise UserError(
            f"This needs {', '.join(missing)}, from the `{extra}` extra. "
            f'In the damageseg folder, run: pip install ".[{extra}]"'
        )
