"""HTML pages, from the templates beside this file."""

import base64
from pathlib import Path

import jinja2

from damageseg.errors import counted
from damageseg.files import atomic

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("damageseg.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals.update(count="{:,}".format, percent="{:.1%}".format, counted=counted)


def data_url(kind: str, content: bytes | memoryview) -> str:
    """A picture to embed in a page. `kind` is jpeg, png or svg+xml."""
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def write_page(path: Path, template: str, /, **values: object) -> None:
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        file.writelines(TEMPLATES.get_template(template).generate(**values))
