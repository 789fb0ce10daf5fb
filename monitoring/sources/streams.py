"""A file's bytes, unpacked, and what format they are in. Content decides, not the file's name."""

import bz2
import codecs
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from monitoring.errors import InputError, UnreadableFile
from monitoring.sources.listing import file_system
from monitoring.sources.parts import Part

_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_PACKED = re.compile(rb"\x1f\x8b|BZh[1-9](1AY&SY|\x17rE8P)|\xfd7zXZ|\x28\xb5\x2f\xfd|PK\x03\x04")
_JSON = re.compile(r'\s*((//|#|```).*\n\s*)*(\[\s*)*\{\s*["}]|\s*\[\s*\]\s*$|\[{64}')


def damaged(part: Part, what: str, place: str | None = None) -> UnreadableFile:
    return UnreadableFile(
        what, part.name, place, "If it is still being written, try again; else replace it."
    )


@contextmanager
def reading(part: Part) -> Iterator[None]:
    """Turns a library's failure into ours, without its message, which may quote a row."""
    try:
        yield
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        reason = error.strerror or type(error).__name__
        raise UnreadableFile(f"cannot be opened ({reason})", part.name, fix="Check it.") from None
    except MemoryError:
        raise
    except (*_DAMAGE, UnicodeError):
        raise damaged(part, "is damaged or cut short") from None


def open_stored(part: Part) -> Any:
    assert part.location
    if "://" not in part.location:
        return Path(part.location).open("rb")
    system, path = file_system(part.location, part.source.storage_options)
    try:
        return system.open(path, "rb")
    except Exception as error:  # each file system has its own, and may quote credentials
        raise UnreadableFile(
            f"cannot be opened ({type(error).__name__})", part.name, fix="Check `storage_options`."
        ) from None


def is_plain_local(part: Part) -> bool:
    with open_stored(part) as file:
        return "://" not in str(part.location) and not _PACKED.match(file.read(10))


@contextmanager
def open_unpacked(part: Part) -> Iterator[Any]:
    with ExitStack() as stack:
        file = stack.enter_context(open_stored(part))
        start = file.read(10)
        file.seek(0)
        if not _PACKED.match(start):
            yield file
        elif start.startswith(b"PK"):
            yield stack.enter_context(_zipped(part, file))
        elif start.startswith(b"\x28"):
            yield stack.enter_context(pa.CompressedInputStream(file, "zstd"))
        else:
            module: Any = {0x1F: gzip, 0x42: bz2, 0xFD: lzma}[start[0]]
            yield stack.enter_context(module.open(file))


def _zipped(part: Part, file: Any) -> Any:
    try:
        archive = zipfile.ZipFile(file)
        names = archive.namelist()
        if _WORKBOOK_MEMBERS & set(names):
            file.seek(0)
            return file
        members = [name for name in names if not re.search(r"/$|(^|/)(\.|__MACOSX)", name)]
        if len(members) != 1:
            raise InputError(f"holds {len(members)} files", part.name, fix="Unpack it to a folder.")
        return archive.open(members[0])
    except (RuntimeError, ValueError):
        raise damaged(part, "is an encrypted or damaged archive") from None


def detect(part: Part) -> str:
    if part.source.format:
        return part.source.format
    with open_unpacked(part) as file:
        start = file.read(4096)
    if start.startswith(b"PAR1") and (b"\x15" in start or b"\0" in start or len(start) < 8):
        return "parquet"
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return "xlsx"
    if start.startswith(b"SQLite format 3"):
        raise InputError(
            "is a SQLite database", part.name, fix="Name it with `url: sqlite:///...` and `table`."
        )
    text = start.decode(wide_encoding(start) or "utf-8-sig", "replace")
    if _JSON.match(text):
        return "jsonl"
    if not start:
        raise damaged(part, "is empty")
    controls = len(re.findall("[\0-\x08]", text.rstrip("\0")))
    if controls > len(text) / 50 and not part.source.delimiter:
        raise damaged(part, "is not CSV, JSON Lines, Parquet or a workbook")
    return "csv"


def wide_encoding(start: bytes) -> str | None:
    """UTF-16 or UTF-32, from the byte order mark or else from where the zero bytes fall."""
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    even, odd = start[:200:2].count(0), start[1:200:2].count(0)
    if abs(even - odd) > len(start[:200]) / 4:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None
