"""What pip gives a user: the wheel outside the checkout, and the dependencies that it declares."""

import ast
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = {name: needs for name, needs in PROJECT["optional-dependencies"].items() if name != "dev"}
MODULES = {  # where it is not the package's own name
    "opencv-python-headless": "cv2",
    "pillow": "PIL",
    "pyyaml": "yaml",
    "scikit-image": "skimage",
    "ultralytics-opencv-headless": "ultralytics",
}
ONLY_FOR_A_VERSION = {"affine", "openvino_telemetry"}  # which rasterio and OpenVINO import

NEWCOMER = """
import sys
site, config, *absent = sys.argv[1:]
sys.modules.update(dict.fromkeys(absent))
from damageseg.cli.main import COMMANDS, main

for command in COMMANDS:
    try:
        main([command, "--help"])
    except SystemExit as stop:
        assert not stop.code, command
assert main(["sample", "caf\\xe9", "--photos", "4", "--width", "96"]) == 0
assert main(["tiles", "a.tif", "--footprints", "a.gpkg", "--out", "tiles"]) == 2
assert "torch" not in sys.modules
assert main(["fit", "--config", config, "--data.root", "caf\\xe9", "--trainer.max_steps", "1"]) == 0
assert main(["predict", "caf\\xe9"]) == 0
ours = [module for name, module in sys.modules.items() if name.startswith("damageseg")]
assert all(module.__file__.startswith(site) for module in ours)
"""


def modules(requirements):
    names = (re.match(r"[\w-]+", requirement)[0] for requirement in requirements)
    return {MODULES.get(name, name.replace("-", "_")) for name in names}


OPTIONAL = modules(requirement for needs in EXTRAS.values() for requirement in needs)


def files_in(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix() for path in found}


def test_what_is_imported_is_declared_and_the_reverse():
    imported = set()
    for path in (ROOT / "damageseg").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module)
    libraries = {name.partition(".")[0] for name in imported} - sys.stdlib_module_names - {"damageseg"}
    assert libraries == (modules(PROJECT["dependencies"]) | OPTIONAL) - ONLY_FOR_A_VERSION


def test_the_wheel_works_with_no_extras_from_an_empty_folder_on_an_ascii_terminal(tiny_configs, tmp_path):
    source, site, empty = tmp_path / "source", tmp_path / "site", tmp_path / "empty"
    for name in ("damageseg", "configs"):  # a copy, so that no earlier build's files get in
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    expected = files_in(source / "damageseg") | {f"configs/{name}" for name in files_in(source / "configs")}
    quickly = ("--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "--quiet")
    # pip builds a wheel, and installs that.
    subprocess.run([sys.executable, "-m", "pip", "install", *quickly, "--target", site, source], check=True)
    assert files_in(site / "damageseg") == expected

    empty.mkdir()
    terminal = {"PYTHONIOENCODING": "ascii", "FORCE_COLOR": "1", "TERM": "xterm"}
    done = subprocess.run(
        [sys.executable, "-c", NEWCOMER, site, tiny_configs / "tiny.yaml", *OPTIONAL],
        cwd=empty,
        env=os.environ | terminal | {"PYTHONPATH": str(site), "WANDB_MODE": "disabled"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert (empty / "predictions" / "report.html").is_file()
    assert "Training ---" in re.sub(r"\x1b\[[\d;]*m", "", done.stdout) and "\\u" not in done.stdout
    refusal, command = done.stderr.splitlines()  # and no library's warning
    assert "`geo` extra" in refusal
    assert shlex.split(command) == [sys.executable, "-m", "pip", "install", *EXTRAS["geo"]]
