"""Writes the ZIP file, with a manifest of every other file's hash."""

import hashlib
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from monitoring.audit.document import as_json
from monitoring.errors import InputError

MANIFEST = "manifest.json"
CHAIN = "evidence/chain.json"
KIND = "fairwatch audit package"


class Archive:
    def __init__(self, zipped: zipfile.ZipFile, now: datetime) -> None:
        self._zipped, self._now = zipped, now
        self._files: dict[str, dict[str, Any]] = {}

    def add(self, name: str, text: str) -> str:
        """Returns the file's SHA-256."""
        content, entry = text.encode(), zipfile.ZipInfo(name, self._now.timetuple()[:6])
        entry.external_attr = 0o100644 << 16
        self._zipped.writestr(entry, content, zipfile.ZIP_DEFLATED)
        hashed = hashlib.sha256(content).hexdigest()
        self._files[name] = {"sha256": hashed, "bytes": len(content)}
        return hashed

    def seal(self, about: dict[str, Any]) -> str:
        files = dict(sorted(self._files.items()))
        return self.add(MANIFEST, as_json({"format": 1, "kind": KIND, **about, "files": files}))


@contextmanager
def open_archive(path: Path, now: datetime) -> Iterator[Archive]:
    """The file appears whole or not at all."""
    if path.is_file() and path.suffix.lower() != ".zip" and path.stat().st_size:
        raise InputError("would be overwritten", path, fix="Name a `.zip` file or a folder.")
    draft = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with zipfile.ZipFile(draft, "w") as zipped:
                yield Archive(zipped, now)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot be written ({error.strerror})", path, fix="Choose another place."
        ) from None
