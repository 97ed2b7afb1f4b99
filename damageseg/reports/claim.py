"""Taking a folder for predictions, so that they mix with neither a user's files nor another model's."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from damageseg.classes import Scheme
from damageseg.errors import UserError, bullets
from damageseg.files import read_versioned, write_json
from damageseg.formats.photo_search import PREDICTIONS_MARKER, PhotoFile, is_clutter
from damageseg.reports.records import FORMAT, Origin, Record

FINGERPRINTS = ("model", "classifier", "detector", "sam")  # settings whose values say nothing to people


def folder_settings(scheme: Scheme, identity: dict[str, Any]) -> dict[str, Any]:
    """All that decides a result, as it reads back from JSON."""
    return json.loads(json.dumps(identity | {"classes": scheme.to_dict()}))


def check_folder(out: Path, settings: dict[str, Any], has_results: bool) -> None:
    # Listed before the marker is looked for: another process may claim the folder and write meanwhile.
    taken = out.exists() and (not out.is_dir() or any(not is_clutter(path.name) for path in out.iterdir()))
    if not (out / PREDICTIONS_MARKER).exists():
        if taken:
            raise UserError(f"{out} holds files that are not damageseg's results. Choose another --out.")
        return
    earlier = read_versioned(out / PREDICTIONS_MARKER, FORMAT).get("settings", {})
    if has_results and earlier != settings:
        keys = [key for key in earlier | settings if earlier.get(key) != settings.get(key)]
        differences = bullets(_difference(key, earlier.get(key), settings.get(key)) for key in keys)
        raise UserError(
            f"{out} holds results that were made another way:{differences}\n"
            "Choose another --out, or use the same model and settings to add to them."
        )


def check_photos(
    out: Path, photos: Sequence[PhotoFile], origins: dict[str, Origin], records: dict[str, Record]
) -> None:
    inside = out.resolve()
    if any(folder.resolve().is_relative_to(inside) for folder in {photo.path.parent for photo in photos}):
        raise UserError(f"{out} holds photos of the input. Choose another --out.")
    for photo in photos:
        record, origin = records.get(photo.name), origins[photo.name]
        if record and record.origin.place != origin.place and not record.describes(photo.path, origin):
            raise UserError(
                f"{out} holds the result of another {photo.name}, from another folder than "
                f"{photo.path.parent}. Choose another --out, or give both folders in one call."
            )


def claim_folder(out: Path, settings: dict[str, Any]) -> None:
    marker, content = out / PREDICTIONS_MARKER, {"format": FORMAT, "settings": settings}
    if not marker.exists() or read_versioned(marker, FORMAT) != content:
        write_json(marker, content)


@contextmanager
def writing(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(
            f"{out} cannot be written: {error}. Free some space, close its files in other "
            "programs or choose another --out, and run the command again."
        ) from error


def _difference(key: str, earlier: object, now: object) -> str:
    if key == "classes":
        return "with other classes"
    if earlier is None:
        return f"with no {key}"
    if key in FINGERPRINTS:
        return f"with {'another' if now else 'a'} {key}"
    return f"with {key} {json.dumps(earlier)}" + (f", not {json.dumps(now)}" if now is not None else "")
