"""The bundle file: an uncompressed zip of a manifest and ONNX graphs."""

import errno
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from damageseg.errors import UserError, quoted
from damageseg.files import check_format, digest
from damageseg.runs.folder import Run

BUNDLE_FORMAT = 1
MANIFEST, WINDOWS, SCENE = "damageseg.json", "windows.onnx", "scene.onnx"
WEIGHTS = ".data"  # after a graph's name. Weights lie beside it, as an ONNX file cannot pass 2 GB.
GRAPH_FILES = (WINDOWS, WINDOWS + WEIGHTS, SCENE, SCENE + WEIGHTS)
FIRST_NAME_OFFSET = 30  # in any zip
MAX_MANIFEST_BYTES = 1_000_000


def is_bundle(path: Path) -> bool:
    """Known by its first bytes, so under any name, and also when cut short."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        file.seek(FIRST_NAME_OFFSET)
        return file.read(len(MANIFEST)) == MANIFEST.encode()


def write_bundle(path: Path, manifest: dict[str, Any], graphs: Path) -> None:
    """A bare ZipInfo has no time or owner in it."""
    with ZipFile(path, "w") as archive:
        archive.writestr(ZipInfo(MANIFEST), json.dumps({"format": BUNDLE_FORMAT} | manifest, indent=1))
        for name in (name for name in GRAPH_FILES if (graphs / name).exists()):
            with (graphs / name).open("rb") as file, archive.open(ZipInfo(name), "w", force_zip64=True) as to:
                shutil.copyfileobj(file, to)


@dataclass(frozen=True)
class Bundle:
    path: Path
    manifest: dict[str, Any]
    digest: str

    @classmethod
    def open(cls, path: Path) -> "Bundle":
        with reading(path), ZipFile(path) as archive:
            members = archive.infolist()
            # So that unpacking never takes more room than the file does.
            if any(member.compress_type != ZIP_STORED for member in members):
                raise BadZipFile("it was repacked")
            if archive.getinfo(MANIFEST).file_size > MAX_MANIFEST_BYTES:
                raise BadZipFile(f"{MANIFEST} is over {MAX_MANIFEST_BYTES:,} bytes")
            manifest = check_format(json.loads(archive.read(MANIFEST)), BUNDLE_FORMAT, path)
            return cls(path, manifest, digest([(member.CRC, member.file_size) for member in members]))

    @contextmanager
    def unpacked(self) -> Iterator[Path]:
        """A private folder that holds the graphs, each checked against its checksum."""
        with TemporaryDirectory(prefix="damageseg-") as folder:
            with reading(self.path), ZipFile(self.path) as archive:
                archive.extractall(folder, set(GRAPH_FILES) & set(archive.namelist()))
            yield Path(folder)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Whatever is wrong with a bundle's content, the remedy is the same."""
    try:
        yield
    except (BadZipFile, EOFError, KeyError, OSError, RuntimeError, TypeError, ValueError) as error:
        if isinstance(error, OSError) and error.errno != errno.EINVAL:  # which a seek to a bad offset gives
            raise
        cause = (str(error).strip() or type(error).__name__).splitlines()[-1].rstrip(".")
        raise UserError(
            f"{path} is a damaged bundle ({cause}). Copy it again, or write it anew with `damageseg export`."
        ) from error


def open_model(path: Path) -> Run | Bundle:
    """For predicting masks, which either can do."""
    if is_bundle(path):
        return Bundle.open(path)
    if path.is_file() and path.suffix != ".ckpt":
        raise UserError(
            f"{path} is not a damageseg bundle or checkpoint. "
            "Name a file that `damageseg export` wrote, or a run folder that `damageseg fit` made."
        )
    run = Run.open(path)
    if run.record["task"] == "grades":
        raise UserError(
            f"{run.folder} grades buildings, and makes no masks. Use it with: "
            f"damageseg grade AFTER --footprints OUTLINES_OR_RUN --ckpt_path {quoted(path)}"
        )
    return run


def open_run(path: Path) -> Run:
    """For the commands that need the run itself."""
    if is_bundle(path):
        raise UserError(
            f"{path} is a bundle, which can only predict: "
            f"damageseg predict PHOTOS --ckpt_path {quoted(path)}\n"
            "To score, train or export, name the run folder that it was exported from."
        )
    return Run.open(path)
