"""A CSV of what is known about each tile or photo, such as SegFVG's classification.csv."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from unicodedata import normalize

from damageseg.errors import UserError
from damageseg.formats.photo_tables import PHOTO_HEADS, PhotoIndex, column_at, link, read_table
from damageseg.formats.sample import Sample

TILE_HEADS = ("tile", "tilename", "tileid", "chip", *PHOTO_HEADS, "imageid", "name", "id")
BLANK, UNLISTED = "(blank)", "(not listed)"

Strata = dict[str, dict[str, list[str]]]  # photo digests by column, then by value


def read_attributes(path: Path, columns: Sequence[str], samples: Sequence[Sample]) -> Strata:
    """Sort the samples by these columns, or by every column if none is named."""
    header, rows, (tile_at,) = read_table(path, "--attributes", TILE_HEADS)
    own = [at for at, head in enumerate(header) if head and at != tile_at]
    index, strata = PhotoIndex(list({sample.name: None for sample in samples})), {}
    for at in [_place(path, header, column) for column in columns] or own:
        spelled: dict[str, str] = {}  # "Urban" and "urban" are one value
        values = (" ".join(row[at].split()) or BLANK for _, row in rows)
        links = [
            (
                f"{path}, line {line}",
                row[tile_at],
                spelled.setdefault(normalize("NFKD", value).casefold(), value),
            )
            for (line, row), value in zip(rows, values, strict=True)
        ]
        linked, digests = link(links, index), defaultdict(list)
        if samples and not linked:
            raise UserError(
                f"{path} lists none of the photos that are scored. Its {header[tile_at]} column "
                f"should hold names such as {samples[0].name}."
            )
        for sample in samples:
            digests[linked.get(sample.name, UNLISTED)].append(sample.digest)
        strata[header[at]] = {value: digests[value] for value in sorted(digests, key=str.casefold)}
    return strata


def _place(path: Path, header: Sequence[str], column: str) -> int:
    if (at := column_at(header, [column])) is None:
        raise UserError(
            f"--by {column}: {path} has no such column. It has: {', '.join(filter(None, header))}."
        )
    return at
