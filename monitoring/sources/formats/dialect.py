"""Works out a delimited file's separator and header from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Collection
from contextlib import closing
from dataclasses import dataclass
from io import StringIO
from typing import Any

from monitoring.sources.formats.scan import MAX_COLUMNS, too_many_columns
from monitoring.sources.formats.text import line_blocks
from monitoring.sources.headers import extent, header_position, loosely
from monitoring.sources.parts import Part
from monitoring.sources.streams import damaged

_SAMPLE_BYTES = 1 << 16
_SAMPLE_ROWS = 200
_DELIMITERS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*$', re.I)

# The readers hold fields to their own limit, and name it.
csv.field_size_limit(2**31 - 1)


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    names: list[str]
    head_lines: int
    """How many lines come before the first row."""
    drops_trailing: bool
    """Whether the writer leaves out the empty cells at the end of a row."""


def lines_of(text: str) -> list[str]:
    return StringIO(text, newline="").readlines()


def records(lines: Any, delimiter: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ", strict=strict)


def sniff(part: Part, expected: Collection[str]) -> Dialect:
    lines = _first_lines(part)
    declared = _SEPARATOR_LINE.match(lines[0]) if lines else None
    if declared:
        lines[0] = "\n"
    given = part.source.delimiter or (declared and declared[1])
    present = [mark for mark in _DELIMITERS if any(mark in line for line in lines[:_SAMPLE_ROWS])]
    samples = {mark: _sample(lines, mark) for mark in given or present or ","}
    delimiter = max(samples, key=lambda mark: _fit(samples[mark][0], expected))
    rows, ends = samples[delimiter]
    if part.source.header:
        names = list(part.source.header)
        return Dialect(delimiter, names, 1 if declared else 0, _drops_trailing(rows, len(names)))
    position = header_position(rows, expected)
    if position is None:
        raise damaged(part, "is empty")
    names = [name.strip() for name in rows[position]]
    if len(names) > MAX_COLUMNS:
        raise too_many_columns(part)
    body = rows[position + 1 :]
    return Dialect(delimiter, names, ends[position], _drops_trailing(body, len(names)))


def _first_lines(part: Part) -> list[str]:
    lines: list[str] = []
    with closing(line_blocks(part, _SAMPLE_BYTES)) as blocks:
        for count, block in enumerate(blocks):
            lines += lines_of(block.decode())
            if len(lines) > 20 or count > 20:
                break
    return lines


def _sample(lines: list[str], delimiter: str) -> tuple[list[list[str]], list[int]]:
    """The first rows that are not blank, and the line on which each ends."""
    rows, ends = [], []
    reader = records(lines, delimiter)
    for row in reader:
        if extent(row):
            rows.append(row)
            ends.append(reader.line_num)
        if len(rows) == _SAMPLE_ROWS:
            break
    return rows, ends


def _fit(rows: list[list[str]], expected: Collection[str]) -> tuple[int, float, int]:
    """Higher for the separator that finds the expected names and gives rows of one width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0, 0.0, 0
    width, count = widths.most_common(1)[0]
    header = rows[header_position(rows, ()) or 0]
    named = len(set(map(loosely, expected)).intersection(map(loosely, header)))
    wordy = sum(any(map(str.isalpha, cell)) for cell in header) / len(header)
    return named, round(count / len(rows) + wordy / 2, 1), width


def _drops_trailing(rows: list[list[str]], width: int) -> bool:
    short = [row for row in rows if width / 2 <= len(row) < width and len(row) > 1]
    # A few short rows are more likely to have lost a cell from the middle.
    habitual = len(short) >= max(2, len(rows) / 20)
    return habitual and all(row[-1].strip() for row in rows if len(row) <= width)
