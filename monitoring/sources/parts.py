"""A source as a list of parts: its files, its database table, or a frame in memory."""

import hashlib
import os
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from monitoring.canonical import digest
from monitoring.config.secrets import safe_url
from monitoring.config.source import Source
from monitoring.errors import InputError
from monitoring.sources.listing import Entry, find_files, partition_values


@dataclass(frozen=True)
class Part:
    name: str
    """Safe to store and print."""
    source: Source = field(repr=False, compare=False)
    stamp: str = ""
    """Changes when the content may have. A database has `span_stamps` for that."""
    modified: datetime | None = None
    size: int | None = None
    location: str | None = field(default=None, repr=False)
    """A file's absolute path or URL."""
    found_by: str | None = field(default=None, repr=False)
    """The folder or glob that gave this file, and gives its siblings."""
    partition: tuple[tuple[str, str | None], ...] = ()
    """Columns and values from folders named like `day=2026-03-08`."""
    row_groups: tuple[int, ...] | None = None
    frame: Any = field(default=None, repr=False, compare=False)

    @property
    def is_database(self) -> bool:
        return self.location is None and self.frame is None


def list_parts(source: Source, missing_ok: bool = False) -> list[Part]:
    """The source's files in name order, or its one table."""
    if source.url:
        address = safe_url(source.address)
        what = source.table or f"query {digest(source.query)[:8]}"
        return [Part(f"{what} in {address}", source)]
    if not source.path:
        raise InputError("no data is named", fix="Pass a file, or set `source.path`.")
    return _file_parts(source.path, source.folder, source, missing_ok)


def data_parts(data: Any, like: Source) -> list[Part]:
    """A path from the current folder, or a frame, read with the options of `like`."""
    if isinstance(data, str | os.PathLike):
        parts = _file_parts(os.fspath(data), Path.cwd(), like, missing_ok=False)
        far = Path(data).is_absolute()  # then `../../..` would be harder to read than the path
        return [
            replace(p, name=str(p.location)) if far and p.name[:2] == ".." else p for p in parts
        ]
    if not (hasattr(data, "__arrow_c_stream__") or hasattr(data, "iloc")):
        raise InputError(
            f"cannot read a {type(data).__name__}", fix="Pass a path, DataFrame or Arrow table."
        )
    if not hasattr(data, "iloc"):
        import pyarrow as pa

        data = pa.table(data)
    return [Part("DataFrame", like, frame=data)]


def siblings(part: Part) -> list[Part]:
    """The other files of the folder or glob that this one came from."""
    found = _file_parts(part.found_by, Path(), part.source, True) if part.found_by else []
    return [other for other in found if other.location != part.location]


def _file_parts(path: str, folder: Path, source: Source, missing_ok: bool) -> list[Part]:
    pattern = path if "://" in path else os.path.normpath(folder.absolute() / _at_home(path))
    entries = find_files(pattern, source.storage_options)
    if not entries and not missing_ok:
        raise InputError(
            "no data file is there",
            safe_url(pattern),
            fix="Check the path. In a monitor file, a relative one starts at that file's folder.",
        )
    return [
        Part(
            _name(entry, folder),
            source,
            entry.stamp,
            entry.modified,
            entry.size,
            entry.location,
            None if entry.location == pattern else pattern,
            partition_values(entry.location),
        )
        for entry in entries
    ]


def _at_home(path: str) -> str:
    return os.path.expanduser(path)  # noqa: PTH111 (leaves an unknown `~name` as it is)


def _name(entry: Entry, folder: Path) -> str:
    if "://" in entry.location:
        return safe_url(entry.location)
    try:
        return Path(os.path.relpath(entry.location, folder)).as_posix()
    except ValueError:  # on another drive
        return entry.location


def sha256(part: Part) -> str | None:
    """Of a file's bytes as stored."""
    from monitoring.sources.streams import open_stored, reading

    if part.location is None:
        return None
    hashed = hashlib.sha256()
    with reading(part), open_stored(part) as file:
        while block := file.read(1 << 20):
            hashed.update(block)
    return hashed.hexdigest()


def split(part: Part, rows: int) -> list[Part]:
    """A Parquet file as ranges of row groups with about that many rows each."""
    from monitoring.sources.formats.parquet import row_group_sizes
    from monitoring.sources.streams import detect, reading

    if part.location is None or part.row_groups is not None:
        return [part]
    with reading(part):
        sizes = row_group_sizes(part) if detect(part) == "parquet" else []
    ranges: list[list[int]] = []
    filled = rows
    for index, size in enumerate(sizes):
        if filled >= rows:
            ranges.append([])
            filled = 0
        ranges[-1].append(index)
        filled += size
    return [replace(part, row_groups=tuple(r)) for r in ranges] if len(ranges) > 1 else [part]
