"""What the parsers of all commands share: how an option is spelled, and how its help reads."""

import re
from argparse import Action, RawDescriptionHelpFormatter
from collections.abc import Sequence
from pathlib import Path
from textwrap import fill
from types import UnionType
from typing import Any, ClassVar, Literal, NoReturn, Union, get_args, get_origin

from jsonargparse import ArgumentParser, DefaultHelpFormatter

from damageseg.errors import UserError

# Wherever one of these applies, `--data.NAME` and `--NAME` are the same option.
DATA_OPTIONS = ("root", "classes", "damage", "empty", "group_by", "embedder")
VALUES_BY_NAME = {
    **dict.fromkeys(("ckpt_path", "init_from", "runs", "classifier", "detector"), "RUN"),
    **dict.fromkeys(("root", "gold", "labelled"), "DATA"),
    **{"classes": "SCHEME", "damage": "LABEL", "embedder": "MODEL", "by": "COLUMN", "configs": "CONFIG"},
    **{"group_by": "folder|CSV", "footprints": "OUTLINES", "sam": "MODEL", "text": "PHRASE"},
}
VALUES_BY_TYPE = {bool: "true|false", int: "N", float: "X", Path: "PATH"}
# jsonargparse's words for a plain value of the wrong kind, which name Python's classes.
WRONG_VALUE = re.compile(
    r"""Parser key "([\w.]+)":\s+(?:Does not validate.*\s+Subtypes: \[|Expected a )"""
    r"<class '(bool|int|float)'>(?:, <class 'NoneType'>\](?s:.*)Given|\. Got) value: (.*)"
)
KINDS = {"bool": "true or false", "int": "a whole number", "float": "a number"}


class FullHelp(DefaultHelpFormatter, RawDescriptionHelpFormatter):
    def _fill_text(self, text: str, width: int, indent: str) -> str:
        """Wraps prose, and leaves each example whole, to be copied."""
        paragraphs = text.strip().split("\n\n")
        return "\n\n".join(
            each if each.startswith(("Example", " ")) else fill(each, width, break_on_hyphens=False)
            for each in paragraphs
        )


class PlainHelp(FullHelp):
    def _format_action_invocation(self, action: Action) -> str:
        """`--classes, --data.classes SCHEME`, with the value once."""
        if not (action.option_strings and action.metavar):
            return super()._format_action_invocation(action)
        return f"{', '.join(action.option_strings)} {action.metavar}{'...' * (action.nargs == '+')}"

    def _get_help_string(self, action: Action) -> str:
        """With no Python types, and no default where it is to do without."""
        if not action.default or action.dest == "help":
            return action.help or ""
        values = action.default if isinstance(action.default, list) else [action.default]
        default = " ".join("true" if value is True else str(value) for value in values)
        return f"{action.help} By default {default}."


class Parser(ArgumentParser):
    formatter: ClassVar[type[FullHelp]] = PlainHelp
    help_flag: ClassVar[str] = "--help"

    def __init__(self, **kwargs: Any) -> None:
        kwargs |= {"formatter_class": self.formatter, "allow_abbrev": False}
        super().__init__(**kwargs)

    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        command = " ".join(self.prog.split()[:2])  # a subcommand's parser has more after it
        if wrong := WRONG_VALUE.search(message):
            message = f"--{wrong[1]} is {wrong[3]}, but must be {KINDS[wrong[2]]}."
        raise UserError(f"{message}\n`{command} {self.help_flag}` lists the options.") from ex

    def add_option(self, name: str, kind: Any, text: str, default: Any = None, **settings: Any) -> Action:
        short = name.removeprefix("data.")
        names = [f"--{short}", f"--data.{short}"] if short in DATA_OPTIONS else [f"--{name}"]
        settings = typed(kind, text, default) | {"metavar": _value_name(short, kind)} | settings
        return self.add_argument(*names, **settings)


def typed(kind: Any, text: str, default: Any) -> dict[str, Any]:
    """For `add_argument`. A list takes its values one after another."""
    default = list(default) if isinstance(default, tuple) else default
    settings = {"type": kind, "help": text.replace("%", "%%"), "default": default}
    return settings | ({"type": item, "nargs": "+"} if (item := _item_type(kind)) else {})


def _item_type(kind: Any) -> Any:
    kind = _not_optional(kind)
    return get_args(kind)[0] if get_origin(kind) in (list, Sequence) else None


def _not_optional(kind: Any) -> Any:
    return get_args(kind)[0] if get_origin(kind) in (Union, UnionType) else kind


def _value_name(name: str, kind: Any) -> str:
    kind = _item_type(kind) or _not_optional(kind)
    if get_origin(kind) is Literal:
        return "|".join(map(str, get_args(kind)))
    return VALUES_BY_NAME.get(name) or VALUES_BY_TYPE.get(kind) or name.upper()
