"""A command made from a function: parameters before `*` are positional, and the docstring is the help."""

import inspect
from collections.abc import Callable
from importlib import import_module
from types import UnionType
from typing import Any, get_args, get_origin

import docstring_parser

from damageseg.cli.parsing import Parser


def run_job(name: str, args: list[str]) -> int:
    job = getattr(import_module(f"damageseg.jobs.{name}"), name)
    parser = job_parser(name, job)
    return job(**parser.instantiate(parser.parse_args(args)).as_dict()) or 0


def job_parser(name: str, job: Callable[..., Any]) -> Parser:
    doc = inspect.getdoc(job) or ""
    parser = Parser(prog=f"damageseg {name}", description=doc.partition("\nArgs:")[0])
    helps = {
        each.arg_name: (each.description or "").replace("%", "%%")
        for each in docstring_parser.parse(doc).params
    }
    for parameter in inspect.signature(job, eval_str=True).parameters.values():
        required = parameter.default is parameter.empty
        settings: dict[str, Any] = {"type": parameter.annotation, "help": helps.get(parameter.name, "")}
        if not required:
            settings["default"] = (
                list(parameter.default) if isinstance(parameter.default, tuple) else parameter.default
            )
        if item := _item_type(parameter.annotation):
            settings |= {"type": item, "nargs": "+"}
        if parameter.kind is parameter.KEYWORD_ONLY:
            parser.add_argument(f"--{parameter.name}", required=required, **settings)
        else:
            parser.add_argument(
                parameter.name, **(settings if required else settings | {"nargs": "*" if item else "?"})
            )
    return parser


def _item_type(annotation: Any) -> Any:
    """X for a list or Sequence of X, optional or not."""
    if isinstance(annotation, UnionType):
        annotation = get_args(annotation)[0]
    origin = get_origin(annotation)
    return get_args(annotation)[0] if isinstance(origin, type) and issubclass(list, origin) else None
