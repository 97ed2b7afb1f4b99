"""A command made from a function: parameters before `*` are positional, and the docstring is the help."""

import inspect
from collections.abc import Callable
from importlib import import_module
from typing import Any

import docstring_parser

from damageseg.cli.parsing import Parser, typed


def run_job(name: str, args: list[str]) -> int:
    job = getattr(import_module(f"damageseg.jobs.{name}"), name)
    parser = job_parser(name, job)
    return job(**parser.instantiate(parser.parse_args(args)).as_dict()) or 0


def job_parser(name: str, job: Callable[..., Any]) -> Parser:
    doc = inspect.getdoc(job) or ""
    parser = Parser(prog=f"damageseg {name}", description=doc.partition("\nArgs:")[0])
    helps = {each.arg_name: each.description or "" for each in docstring_parser.parse(doc).params}
    usage, has_more = [parser.prog], False
    for key, parameter in inspect.signature(job, eval_str=True).parameters.items():
        required = parameter.default is parameter.empty
        described = parameter.annotation, helps.get(key, ""), None if required else parameter.default
        if parameter.kind is parameter.KEYWORD_ONLY:
            action = parser.add_option(key, *described, required=required)
            usage += [f"--{key} {action.metavar}{'...' * (action.nargs == '+')}"] * required
            has_more |= not required
        else:
            settings = typed(*described)
            shown = key.upper() + "..." * ("nargs" in settings)
            if required:
                del settings["default"]
            else:
                settings["nargs"] = "*" if "nargs" in settings else "?"
            parser.add_argument(key, metavar=key.upper(), **settings)
            usage.append(shown if required else f"[{shown}]")
    parser.usage = " ".join(usage + ["[options]"] * has_more)
    return parser
