"""Which photos of a folder are done, and making room for those that are done again."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from damageseg.errors import UserError
from damageseg.files import digest, file_digest
from damageseg.formats.names import name_key
from damageseg.formats.photo_search import PhotoFile
from damageseg.reports.claim import check_folder, check_photos
from damageseg.reports.naming import choose_stems, superseded
from damageseg.reports.outputs import keep_if_edited
from damageseg.reports.records import (
    Origin,
    PhotoFiles,
    Record,
    photo_key,
    read_record,
    read_records,
    record_path,
)

log = logging.getLogger(__name__)


class RecordedFolder:
    def __init__(self, out: Path, settings: dict[str, Any], photos: Sequence[PhotoFile]) -> None:
        """It only reads, and refuses a folder that these photos and settings cannot add to."""
        self.out, self.photos, self._settings = out, photos, digest(settings)
        self._origins = {photo.name: Origin.of(photo.path) for photo in photos}
        records = read_records(out)
        check_folder(out, settings, has_results=bool(records))
        check_photos(out, photos, self._origins, records)
        self._contents = {record.origin: record.content for record in records.values() if record.content}
        self.earlier = [record for name, record in records.items() if name not in self._origins]
        self.stems = choose_stems(list(self._origins), self.earlier)
        self._taken = set(map(name_key, self.stems.values()))

    def is_done(self, photo: PhotoFile, context: Sequence[str] | None = None) -> bool:
        """A georeferenced input is done only if each digest in its `context` went into its mask."""
        record = self._finished_record(photo)
        if record is None or (record.ground is None) != (context is None):
            return False
        return record.ground is None or set(record.ground.context).issuperset(context or ())

    def content(self, path: Path) -> str:
        """A file's digest, which reads it only if it is new or was touched."""
        if (origin := Origin.of(path)) not in self._contents:
            self._contents[origin] = file_digest(path)
        return self._contents[origin]

    def make_room(self, photo: PhotoFile, georeferenced: bool = False) -> PhotoFiles:
        """Remove an outdated result, and name the files of the new one. `record` it once they are written."""
        if outdated := self._record(photo):
            self._remove(outdated)
        return PhotoFiles.of(photo_key(photo.name), self.stems[photo.name], georeferenced)

    def record(self, photo: PhotoFile, files: PhotoFiles, **figures: Any) -> None:
        origin = self._origins[photo.name]
        Record(
            name=photo.name,
            stem=self.stems[photo.name],
            origin=origin,
            # A photo that changed meanwhile, as one being copied does, will match nothing next time.
            content=self.content(photo.path) if origin.state and Origin.of(photo.path) == origin else "",
            settings=self._settings,
            mask=file_digest(self.out / files.mask),
            **figures,
        ).save(self.out)

    def paths(self, record: Record) -> list[Path]:
        return record.files.paths(self.out)

    def is_whole(self, record: Record) -> bool:
        return all(path.exists() for path in self.paths(record))

    def is_listable(self, record: Record) -> bool:
        """Whether the outputs that cover every photo can be built with it."""
        return (self.out / record.files.shapes).exists()

    def outdated(self, current: list[Record]) -> list[Record]:
        """Those of earlier calls' photos that this call has under a new name."""
        return superseded(self.earlier, current, self.photos)

    def keep_edits(self, record: Record) -> None:
        keep_if_edited(self.out / record.files.mask, [record.mask])

    def _record(self, photo: PhotoFile) -> Record | None:
        record = read_record(record_path(self.out, photo.name))
        if record and record.settings != self._settings:
            raise UserError(
                f"Another model or other settings are writing to {self.out}. Choose another --out."
            )
        return record

    def _finished_record(self, photo: PhotoFile) -> Record | None:
        record = self._record(photo)
        finished = (
            record is not None
            and record.stem == self.stems[photo.name]
            and self.is_whole(record)
            and record.describes(photo.path, self._origins[photo.name])
        )
        return record if finished else None

    def _kept_records(self, current: list[Record]) -> list[Record]:
        """Those of earlier calls' photos, less the outdated ones."""
        outdated = {record.name: record for record in self.outdated(current)}
        for record in outdated.values():
            self._remove(record)
        if outdated:
            log.info("Photos of earlier calls that now have a new name, or are left out: %d.", len(outdated))
        kept = [record for record in self.earlier if record.name not in outdated and self.is_listable(record)]
        if kept:
            log.info(
                "Photos of earlier calls that stay in the results: %d, such as %s.", len(kept), kept[0].name
            )
        return kept

    def _remove(self, record: Record) -> None:
        """The record goes first, so that it never describes files that are newer than itself."""
        # Files that are named by its stem stay, where that has passed to another photo.
        is_reused = name_key(record.stem) in self._taken and record.stem != self.stems.get(record.name)
        if not is_reused:
            self.keep_edits(record)
        record_path(self.out, record.name).unlink(missing_ok=True)
        for path in self.paths(record):
            if not is_reused or photo_key(record.name) in path.name:
                path.unlink(missing_ok=True)
