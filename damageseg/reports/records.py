"""What is kept of each predicted photo, and where. Every table and page is built from these records."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from damageseg.files import check_format, digest, file_digest, write_json
from damageseg.formats.cvat_writer import BoxShape
from damageseg.formats.regions import MaskShape

FORMAT = 1
RECORDS = "records"
SCRATCH = f"{RECORDS}/scratch"


def photo_key(name: str) -> str:
    """Stands for the name in file names that must survive any zip tool and any browser."""
    return digest(name)[:16]


@dataclass(frozen=True)
class Origin:
    """A photo's file, in digests, because its path and its time say where and when it was taken."""

    place: str
    state: str  # changes whenever the file may have

    @classmethod
    def of(cls, path: Path) -> "Origin":
        place = digest(str(path.parent.resolve() / path.name))
        try:
            stat = path.stat()
        except OSError:
            return cls(place, "")
        return cls(place, digest(place, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))


@dataclass(frozen=True)
class PhotoFiles:
    """A photo's own outputs, relative to the folder."""

    mask: str
    overlay: str
    picture: str
    layer: str
    thumbnail: str
    shapes: str

    @classmethod
    def of(cls, key: str, stem: str, georeferenced: bool = False) -> "PhotoFiles":
        return cls(
            mask=f"masks/{stem}.{'tif' if georeferenced else 'png'}",
            overlay=f"overlays/{stem}.jpg",
            picture=f"report/{key}.jpg",
            layer=f"report/{key}.png",
            thumbnail=f"report/{key}-small.jpg",
            shapes=f"{RECORDS}/shapes/{key}.json",
        )

    def paths(self, folder: Path) -> list[Path]:
        return [folder / name for name in vars(self).values()]


@dataclass(frozen=True)
class Ground:
    """Where a georeferenced input lies, and how the network saw it."""

    crs: str
    transform: list[float]
    resolution: float  # metres a pixel: of the file,
    seen_at: float  # and as the network was given it
    context: list[str]  # digests of the other files that went into its mask


@dataclass(frozen=True)
class Record:
    name: str
    stem: str
    origin: Origin
    content: str  # digests: of the photo,
    settings: str  # of the model and settings,
    mask: str  # and of the mask file as it was written
    width: int
    height: int
    pixels: list[float]  # by class; to a classifier, a photo is one pixel that is shared by probability
    regions: list[int]  # by class
    uncertainty: float
    ground: Ground | None = None

    @property
    def files(self) -> PhotoFiles:
        return PhotoFiles.of(photo_key(self.name), self.stem, self.ground is not None)

    @property
    def is_blank(self) -> bool:
        """Whether it is all nodata."""
        return not any(self.pixels)

    @property
    def shares(self) -> list[float]:
        return [count / max(sum(self.pixels), 1) for count in self.pixels]

    def describes(self, path: Path, origin: Origin) -> bool:
        """Whether the file holds the photo that was predicted. It is read only if it was touched or moved."""
        try:
            return origin == self.origin or file_digest(path) == self.content
        except OSError:
            return False

    def shapes(self, folder: Path) -> list[MaskShape | BoxShape]:
        stored = json.loads((folder / self.files.shapes).read_bytes())
        return [BoxShape(**each) if isinstance(each, dict) else MaskShape(*each) for each in stored]

    def save(self, folder: Path) -> None:
        write_json(record_path(folder, self.name), {"format": FORMAT} | asdict(self))


def record_path(folder: Path, name: str) -> Path:
    return folder / RECORDS / "photos" / f"{photo_key(name)}.json"


def read_record(path: Path) -> Record | None:
    """None where it is missing or damaged, so that its photo is predicted again."""
    try:
        stored = json.loads(path.read_bytes())
        fields = {key: value for key, value in stored.items() if key != "format"}
        check_format({"format": int(stored["format"])}, FORMAT, path)
        ground = fields.pop("ground", None)
        return Record(origin=Origin(**fields.pop("origin")), ground=ground and Ground(**ground), **fields)
    except (OSError, ValueError, TypeError, KeyError, AttributeError):
        return None


def read_records(folder: Path) -> dict[str, Record]:
    records = map(read_record, (folder / RECORDS / "photos").glob("[!.]*.json"))
    return {record.name: record for record in records if record}
