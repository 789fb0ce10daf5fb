"""JSON Lines, and JSON arrays of records. Nested records become columns such as `applicant.sex`."""

import json
import re
from collections.abc import Collection, Generator, Iterator
from contextlib import closing
from typing import Any

import pyarrow as pa

from monitoring.errors import InputError
from monitoring.sources.arrays import from_values
from monitoring.sources.formats.scan import (
    MAX_COLUMNS,
    MAX_FIELD_BYTES,
    Scan,
    Selection,
    block_of,
    field_too_long,
    too_many_columns,
)
from monitoring.sources.formats.text import line_blocks
from monitoring.sources.headers import loosely
from monitoring.sources.parts import Part
from monitoring.sources.request import MALFORMED
from monitoring.sources.streams import damaged

MAX_DEPTH = 64
_SAMPLE_BYTES = 1 << 16
_MAX_RECORD_CHARACTERS = 16 << 20
_BETWEEN_RECORDS = re.compile(r"[\s,\[\]\ufeff\x1e]*")
_TOO_DEEP_AHEAD = re.compile(rf"(\[\s*){{{MAX_DEPTH + 1}}}")
_DECODER = json.JSONDecoder()

Record = dict[str, Any]


class JsonScan(Scan):
    def __init__(self, part: Part, expected: Collection[str]) -> None:
        self.part = part
        # A key can first appear anywhere, so the search goes on while an expected one is unseen.
        unseen = set(map(loosely, expected))
        keys: dict[str, None] = {}
        with closing(self._batches(_SAMPLE_BYTES)) as batches:
            for count, records in enumerate(batches):
                for record in records:
                    if record and not record.keys() <= keys.keys():
                        keys |= dict.fromkeys(record)
                        unseen -= set(map(loosely, record))
                if len(keys) > MAX_COLUMNS:
                    raise too_many_columns(part)
                if keys and not unseen and (expected or count >= 16):
                    break
        self.names = list(keys)

    def blocks(self, selection: Selection) -> Iterator[pa.Table]:
        for records in self._batches(1 << 20):
            columns = [self._values(records, self.names[index]) for index in selection]
            table = block_of(selection, [from_values(values) for values in columns])
            if None in records:
                table = table.append_column(MALFORMED, pa.array([r is None for r in records]))
            yield table

    def _values(self, records: list[Record | None], name: str) -> list[Any]:
        values = [record.get(name) if record else None for record in records]
        if None in values:  # some records may spell the key another way
            key = loosely(name)
            others = {k for k in set().union(*filter(None, records)) if loosely(k) == key} - {name}
            for other in sorted(others):
                values = [
                    record[other] if record and name not in record and other in record else value
                    for record, value in zip(records, values, strict=True)
                ]
        return values

    def _batches(self, size: int) -> Generator[list[Record | None], None, None]:
        """Lists of flat records, with None for each line that is not a record."""
        rest, line, in_array, closed = "", 1, None, True
        for block in line_blocks(self.part, size, whole_lines=False):
            text = rest + block.decode()
            if in_array is None and text.strip():
                in_array = text.lstrip().startswith("[")
            records, used = self._parse(text, line, last=False)
            rest, line = text[used:], line + text.count("\n", 0, used)
            if len(rest) > _MAX_RECORD_CHARACTERS:
                raise field_too_long(self.part, f"line {line}")
            closed = text.rstrip().endswith("]") if text.strip() else closed
            yield records
        if rest:
            yield self._parse(rest, line, last=True)[0]
        if in_array and not closed:
            raise damaged(self.part, "ends before its list of records does")

    def _parse(self, text: str, line: int, last: bool) -> tuple[list[Record | None], int]:
        """The records, and how much of the text they took."""
        records: list[Record | None] = []
        at = 0

        def place() -> str:
            return f"line {line + text.count(chr(10), 0, at)}"

        while True:
            gap = _BETWEEN_RECORDS.match(text, at)
            assert gap
            if len(gap[0]) > MAX_DEPTH and _TOO_DEEP_AHEAD.search(gap[0]):
                raise self._too_deep(place())
            if (at := gap.end()) == len(text):
                return records, at
            try:
                value, end = _DECODER.raw_decode(text, at)
                record = _flat(value) if isinstance(value, dict) else None
            except RecursionError:
                raise self._too_deep(place()) from None
            except ValueError as error:
                end = text.find("\n", at) + 1
                # An error on the last line may only mean that the next block has the rest.
                if not last and text.find("\n", getattr(error, "pos", at)) < 0:
                    return records, at
                if not end:
                    raise damaged(self.part, "ends in the middle of a record", place()) from None
                record = None
            if record is None and not text.startswith("\n", end - 1):  # one count for the line
                end = text.find("\n", end) + 1 or len(text)
            if record and end - at > MAX_FIELD_BYTES < max(len(str(v)) for v in record.values()):
                raise field_too_long(self.part, place())
            records.append(record)
            at = end

    def _too_deep(self, place: str) -> InputError:
        return InputError(
            f"is nested past the limit of {MAX_DEPTH} levels", self.part.name, place, "Flatten it."
        )


def _flat(record: Record, depth: int = 1) -> Record:
    if not {dict, list} & set(map(type, record.values())):
        return record
    flat = {}
    for key, value in record.items():
        if isinstance(value, dict):
            _check_depth(depth + 1)
            flat |= {f"{key}.{inner}": item for inner, item in _flat(value, depth + 1).items()}
        else:
            _walk(value, depth + 1)
            flat[key] = value
    return flat


def _walk(value: Any, depth: int) -> None:
    if isinstance(value, list | dict):
        _check_depth(depth)
        for item in value.values() if isinstance(value, dict) else value:
            _walk(item, depth + 1)


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise RecursionError
