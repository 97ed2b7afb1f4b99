"""What the parsers of all commands share."""

from argparse import RawDescriptionHelpFormatter
from typing import Any, NoReturn

from jsonargparse import ArgumentParser, DefaultHelpFormatter

from damageseg.errors import UserError


class HelpFormatter(DefaultHelpFormatter, RawDescriptionHelpFormatter):
    """Keeps the lines of the examples."""


class Parser(ArgumentParser):
    def __init__(self, **kwargs: Any) -> None:
        kwargs |= {"formatter_class": HelpFormatter, "allow_abbrev": False}
        super().__init__(**kwargs)

    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        raise UserError(f"{message}\n`{self.prog} --help` lists the options.") from ex
