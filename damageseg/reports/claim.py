"""Taking a folder for predictions, so that they mix with neither a user's files nor another model's."""

import json
from pathlib import Path
from typing import Any

from damageseg.classes import Scheme
from damageseg.errors import UserError, bullets
from damageseg.files import read_versioned, write_json
from damageseg.formats.photo_search import PREDICTIONS_MARKER, is_clutter
from damageseg.reports.records import FORMAT


def folder_settings(scheme: Scheme, identity: dict[str, Any]) -> dict[str, Any]:
    """All that decides a result, as it reads back from JSON."""
    return json.loads(json.dumps(identity | {"classes": scheme.to_dict()}))


def check_folder(out: Path, settings: dict[str, Any], has_results: bool) -> None:
    # Listed before the marker is looked for: another process may claim the folder and write meanwhile.
    taken = out.exists() and (not out.is_dir() or any(not is_clutter(path.name) for path in out.iterdir()))
    if not (out / PREDICTIONS_MARKER).exists():
        if taken:
            raise UserError(f"{out} holds files that are not damageseg's predictions. Choose another --out.")
        return
    earlier = read_versioned(out / PREDICTIONS_MARKER, FORMAT).get("settings", {})
    if has_results and earlier != settings:
        keys = [key for key in earlier | settings if earlier.get(key) != settings.get(key)]
        differences = bullets(_difference(key, earlier.get(key), settings.get(key)) for key in keys)
        raise UserError(
            f"{out} holds predictions that were made another way:{differences}\n"
            "Choose another --out, or use the same model and settings to add to them."
        )


def claim_folder(out: Path, settings: dict[str, Any]) -> None:
    marker, content = out / PREDICTIONS_MARKER, {"format": FORMAT, "settings": settings}
    if not marker.exists() or read_versioned(marker, FORMAT) != content:
        write_json(marker, content)


def _difference(key: str, earlier: object, now: object) -> str:
    if key in ("model", "classes"):
        return "with another model" if key == "model" else "with other classes"
    return f"with {key} {json.dumps(earlier)}, not {json.dumps(now)}"
