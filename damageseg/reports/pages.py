"""HTML pages, from the templates beside this file."""

from pathlib import Path

import jinja2

from damageseg.files import atomic

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("damageseg.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_page(path: Path, template: str, /, **values: object) -> None:
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        file.writelines(TEMPLATES.get_template(template).generate(**values))
