"""The manual's pages, and the examples in them."""

import re
import subprocess
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# With no PATH, bash runs no program: it expands loops, braces and variables, and each command is printed.
LISTING = r"""PATH=/nowhere; command_not_found_handle() { printf '%s\0' "$@"; printf '\n'; }"""


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def inline(page, kind):
    return [child for token in tokens(page) for child in token.children or () if child.type == kind]


def fences(page):
    return [token for token in tokens(page) if token.type == "fence"]


def anchors(page):
    """As GitHub makes them."""
    titles = (tokens(page)[at + 1] for at, token in enumerate(tokens(page)) if token.type == "heading_open")
    texts = ("".join(child.content for child in title.children) for title in titles)
    return {re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-") for text in texts}


def commands(script):
    """The arguments of each call of damageseg, also under srun or torchrun."""
    if not re.search(r"(?m)(^|\s)damageseg [a-z-]", script):
        return []
    restricted = f"{LISTING}; set -r\n{script}"  # so that it writes no file either
    done = subprocess.run(["bash", "-c", restricted], capture_output=True, text=True)
    assert not done.stderr, done.stderr
    calls = [line.split("\0")[:-1] for line in done.stdout.splitlines()]
    return [
        call[call.index("damageseg") + 1 :]
        for call in calls
        if "damageseg" in call[:-1] and not {"install", "clone"} & set(call)
    ]
