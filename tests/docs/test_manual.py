"""The manual's examples work, and all that it names exists. docs/testing.md says what is run."""

import re
import shutil
from functools import cache
from urllib.parse import unquote, urlsplit

import pytest
import yaml
from command_line import cli
from pages import PAGES, ROOT, anchors, commands, fences, inline

from damageseg.cli.main import COMMANDS, TRAINER_COMMANDS
from damageseg.errors import UserError

pytest.importorskip("rasterio")
from reader import Reader, parser_of
from stand_ins import CONFIGS, Store

OPTION = re.compile(r"(?<![\w-])--[a-z][\w.]*\w(?![\w.]*\*)")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return Store(tmp_path_factory.mktemp("stand-ins"))


@pytest.fixture
def reader(store, tmp_path, monkeypatch):
    if not shutil.which("bash"):
        pytest.skip("the examples are written for bash")
    monkeypatch.setenv("WANDB_MODE", "disabled")
    monkeypatch.setenv("DAMAGESEG_CACHE", str(store.folder / "cache"))  # an example clears it
    monkeypatch.chdir(store.furnish(tmp_path))
    return Reader(store)


@each_page
def test_examples(page, reader):
    outcomes = []
    for fence in fences(page):
        if fence.info in ("", "sh", "bash"):
            for args in commands(fence.content):
                print("damageseg", *args)
                outcomes.append(reader.type(*args))
                print("    was run" if outcomes[-1] else "    was only parsed")
        elif fence.info == "python" and not re.match(r"# .*damageseg/", fence.content):
            reader.execute(fence.content)  # those that are source files have a test of their own
        elif fence.info == "yaml" and "base" in yaml.safe_load(fence.content):
            (config := reader.store.folder / "example.yaml").write_text(fence.content)
            reader.parse("fit", "--config", str(config))
    assert all(outcomes) or page.name != "README.md"


def test_wrong_examples_would_fail(reader):
    assert commands("for n in a b; do\n  srun damageseg compare runs/{x,y}-$n  # both\ndone") == [
        ["compare", "runs/x-a", "runs/y-a"],
        ["compare", "runs/x-b", "runs/y-b"],
    ]
    for wrong in (
        "export --out a --int9 true",
        "fit --config swin_3cls.yaml --data.widow 3",
        "fit --config gone.yaml",
        "inspect DATA --classes war7",
    ):
        with pytest.raises((AssertionError, UserError), match=r"int9|widow|gone|war7"):
            reader.type(*wrong.split())


@cache
def options_of(command):
    if command not in TRAINER_COMMANDS:
        return set(OPTION.findall(parser_of(command).format_help()))
    configs = CONFIGS if command == "fit" else ["fast"]
    helps = [cli(command, "--config", f"{name}.yaml", "--help", "all").output for name in configs]
    listed = re.findall(r"(?m)^  (-.*?)(?:  |$)", "\n".join([*helps, cli(command, "--help").output]))
    return set(OPTION.findall(" ".join(listed)))


@each_page
def test_options_in_the_text_exist(page):
    unknown = []
    for code in inline(page, "code_inline"):
        first = code.content.removeprefix("damageseg ").split()[0]
        if first in COMMANDS or first.startswith("--") or first.endswith(".yaml"):
            owners = [first] if first in COMMANDS else COMMANDS
            named = OPTION.findall(code.content)
            unknown += [name for name in named if not any(name in options_of(each) for each in owners)]
    assert unknown == []


@each_page
def test_links_and_source_files_exist(page):
    links = [token.attrs["href"] for token in inline(page, "link_open")]
    links += [token.attrs["src"] for token in inline(page, "image")]
    broken = []
    for link in map(urlsplit, links):
        target = page.parent / unquote(link.path) if link.path else page
        if not link.scheme and not (
            target.exists() and (not link.fragment or link.fragment in anchors(target))
        ):
            broken.append(link.geturl())
    for code in inline(page, "code_inline"):
        is_source = re.fullmatch(r"[a-z_/]+/[a-z_0-9]+\.py", code.content)
        if is_source and not any((top / code.content).is_file() for top in (ROOT, ROOT / "damageseg")):
            broken.append(code.content)
    assert broken == []


def test_the_readme_leads_to_every_page():
    linked = {urlsplit(token.attrs["href"]).path for token in inline(PAGES[0], "link_open")}
    assert {f"docs/{page.name}" for page in PAGES[1:]} - linked == set()
