"""Read back what W&B wrote to disk: protobuf records in LevelDB's log format."""

import json
import struct
from dataclasses import dataclass, field

from wandb.proto.wandb_internal_pb2 import Record

BLOCK, FILE_HEADER, CHUNK_HEADER = 32768, 7, 7
FULL, LAST = 1, 4


def read_records(path):
    content = path.read_bytes()
    assert content.startswith(b":W&B")
    position, pending = FILE_HEADER, b""
    while position + CHUNK_HEADER <= len(content):
        if (left := BLOCK - position % BLOCK) < CHUNK_HEADER:
            position += left
            continue
        _, length, kind = struct.unpack_from("<IHB", content, position)
        position += CHUNK_HEADER + length
        pending += content[position - length : position]
        if kind in (FULL, LAST) and position <= len(content):
            yield Record.FromString(pending)
            pending = b""


def _values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


@dataclass
class Segment:
    """What one process logged. Keys inside a nested value are joined with dots."""

    run: object = None  # run_id, project, display_name, run_group, tags, host, ...
    config: dict = field(default_factory=dict)
    history: list = field(default_factory=list)
    summary: dict = field(default_factory=dict)
    files: list = field(default_factory=list)
    exit_code: int | None = None
    text: str = ""  # every record and every file that a sync would upload, to search for leaks


def read_segments(folder):
    """Every W&B record file under `folder`, oldest first."""
    segments = []
    for path in sorted(folder.rglob("*.wandb"), key=lambda path: path.stat().st_mtime_ns):
        segments.append(segment := Segment())
        for record in read_records(path):
            segment.text += str(record)
            match record.WhichOneof("record_type"):
                case "run":
                    segment.run = record.run
                    segment.config |= _values(record.run.config.update)
                case "config":
                    segment.config |= _values(record.config.update)
                case "history":
                    segment.history.append(_values(record.history.item))
                case "summary":
                    segment.summary |= _values(record.summary.update)
                case "files":
                    segment.files += [file.path for file in record.files.files]
                case "exit":
                    segment.exit_code = record.exit.exit_code
        for file in (path.parent / "files").rglob("*.*"):
            segment.text += file.read_bytes().decode("latin-1") if file.suffix != ".png" else ""
    return segments
