"""Finds new work in a database from aggregates, without fetching its rows."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from monitoring.errors import InputError, suggest
from monitoring.periods import Span
from monitoring.sources.arrays import as_text
from monitoring.sources.conventions import Column
from monitoring.sources.convert import Converter
from monitoring.sources.formats.sql import Clock, SqlScan
from monitoring.sources.headers import Names
from monitoring.sources.parts import Part
from monitoring.sources.request import UNREADABLE_TIME, Want
from monitoring.sources.times import EPOCH, to_micros

_SPANS_A_QUERY = 200


class _Timeline:
    """Where the database cannot order the times, as with text, it lists the distinct ones."""

    def __init__(self, part: Part, want: Want, zone: ZoneInfo) -> None:
        self.scan = SqlScan(part)
        index = _position(self.scan, want.column)
        self.clock: Clock = self.scan.clock(index, want, zone)
        self.convert = Converter(Column(self.scan, index), want, zone)

    def micros(self, values: pa.Array) -> np.ndarray:
        return np.asarray(self.convert(values).cast(pa.int64()).fill_null(UNREADABLE_TIME))

    def grouped(self, condition: Any, *aggregates: Any) -> Iterator[list[pa.Array]]:
        column = self.clock.column
        statement = self.scan.select(column, *aggregates).where(condition).group_by(column)
        return self.scan.stream(statement, 1 + len(aggregates))


def time_range(part: Part, want: Want, zone: ZoneInfo) -> Span | None:
    """From the first readable time to just after the last, or None if there is none."""
    timeline = _Timeline(part, want, zone)
    clock = timeline.clock
    if clock.is_ordered:
        ends = timeline.scan.select(sa.func.min(clock.column), sa.func.max(clock.column))
        blocks: Any = list(timeline.scan.stream(ends.where(clock.plausible()), 2))
        if clock.unit:  # a later writer may count in another unit
            blocks += timeline.grouped(~clock.plausible())
    else:
        blocks = timeline.grouped(sa.true())
    extremes = []
    for columns in blocks:
        for micros in map(timeline.micros, columns):
            if len(micros := micros[micros != UNREADABLE_TIME]):
                extremes += [int(micros.min()), int(micros.max())]
    return Span(_moment(min(extremes)), _moment(max(extremes) + 1)) if extremes else None


def span_stamps(part: Part, want: Want, zone: ZoneInfo, spans: Sequence[Span]) -> list[str | None]:
    """For spans that do not overlap: the row count and latest `updated_at`, or None if empty."""
    if not spans:
        return []
    timeline = _Timeline(part, want, zone)
    edges = [(span.start or _moment(-(2**51)), span.end or _moment(2**53)) for span in spans]
    aggregates = _aggregates(timeline.scan)
    counts, updates = [0] * len(spans), [""] * len(spans)
    for places, rows, *updated in _tallies(timeline, edges, aggregates):
        latest = as_text(updated[0]).fill_null("").to_pylist() if updated else [""] * len(rows)
        for place, count, update in zip(places.to_pylist(), rows.to_pylist(), latest, strict=True):
            if place is not None:
                counts[place] += int(count)
                updates[place] = max(updates[place], update, key=lambda text: (len(text), text))
    return [f"{n}:{update}" if n else None for n, update in zip(counts, updates, strict=True)]


def table_stamp(part: Part) -> str:
    """The same for a whole table, such as one of labels."""
    scan = SqlScan(part)
    aggregates = _aggregates(scan)
    [columns] = scan.stream(scan.select(*aggregates), len(aggregates))
    return ":".join(as_text(column)[0].as_py() or "" for column in columns)


def _aggregates(scan: SqlScan) -> list[Any]:
    updated = scan.part.source.updated_at
    latest = [sa.func.max(scan.column(_position(scan, updated)))] if updated else []
    return [sa.func.count(), *latest]


def _tallies(
    timeline: _Timeline, edges: list[tuple[datetime, datetime]], aggregates: list[Any]
) -> Iterator[list[pa.Array]]:
    """Blocks of a span's position, or null, and the aggregates of some of its rows."""
    clock, scan = timeline.clock, timeline.scan
    order = np.array(sorted(range(len(edges)), key=lambda place: edges[place]))
    starts, ends = (np.array([to_micros(edges[p][side]) for p in order]) for side in (0, 1))
    unordered = clock.near(Span(edges[order[0]][0], edges[order[-1]][1]))
    if clock.is_ordered:
        for first in range(0, len(order), _SPANS_A_QUERY):
            some = order[first : first + _SPANS_A_QUERY].tolist()
            cases: list[Any] = [(clock.between(*edges[p]), sa.literal_column(str(p))) for p in some]
            updated = scan.part.source.updated_at
            carried = [scan.column(_position(scan, updated))] if updated else []
            placed = (
                scan.select(sa.case(*cases).label("span_place"), *carried)
                .where(clock.between(edges[some[0]][0], edges[some[-1]][1]), clock.plausible())
                .subquery("placed")
            )
            place = placed.c.span_place
            yield from scan.stream(sa.select(place, *aggregates).group_by(place), 3)
        if not clock.unit:
            return
        unordered = ~clock.plausible()
    for times, *rest in timeline.grouped(unordered, *aggregates):
        micros = timeline.micros(times)
        nearest = np.searchsorted(starts, micros, "right") - 1
        yield [pa.array(order[nearest], mask=(nearest < 0) | (micros >= ends[nearest])), *rest]


def _position(scan: SqlScan, column: str) -> int:
    index = Names(scan.names, scan.part.name).find(column)
    if index is None:
        fix = suggest(column, scan.names)
        raise InputError(f"has no column `{column}`", scan.part.name, fix=fix)
    return index


def _moment(micros: int) -> datetime:
    return EPOCH + timedelta(microseconds=micros)
