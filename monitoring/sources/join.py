"""A left join that keeps one row per decision, in memory or through spilled partitions."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitoring.canonical import fold
from monitoring.sources.arrays import contiguous, flags, rechunk
from monitoring.sources.request import UNREADABLE_TIME
from monitoring.sources.spill import Partitions, spill_folder

# Columns of the joined side that are not values.
KEY, RECORDED, MATCH = "\0key", "\0recorded", "\0match"
UNMATCHED, MATCHED, CONFLICTING = 0, 1, 2

IN_MEMORY_ROWS = 400_000
_PARTITIONS = 128


@dataclass(frozen=True)
class Join:
    on: str
    """The chunks' key column, which the join removes."""
    match: str
    """The column to add that says how each row matched."""
    settle: Callable[[pa.Table], pa.Table]
    """Reduces the other side to one row a key, with MATCH."""

    def apply(
        self, chunks: Iterable[pa.Table], side: Iterator[pa.Table], spill: Path | None
    ) -> Iterator[pa.Table]:
        """`side` gives at least one table, and all with one schema."""
        held: list[pa.Table] = []
        for table in side:
            held.append(table)
            if sum(map(len, held)) > IN_MEMORY_ROWS:
                del table
                yield from self._spilled(chunks, held, side, spill)
                return
        settled = self._settled(held)
        held.clear()
        for chunk in chunks:
            yield self._look_up(chunk, settled)

    def _spilled(
        self,
        chunks: Iterable[pa.Table],
        held: list[pa.Table],
        side: Iterator[pa.Table],
        spill: Path | None,
    ) -> Iterator[pa.Table]:
        nothing = pa.Table.from_pylist([], held[0].schema)
        with spill_folder(spill) as folder:
            left, right = Partitions(folder), Partitions(folder)
            for table in chain((held.pop(0) for _ in range(len(held))), side):
                _scatter(table, KEY, right)
            rows = 1
            for chunk in chunks:
                rows = max(rows, len(chunk))
                if len(chunk):
                    _scatter(chunk, self.on, left)
                else:
                    yield self._look_up(chunk, self._settled([nothing]))

            def joined() -> Iterator[pa.Table]:
                for key in left.keys():  # noqa: SIM118
                    settled = self._settled([nothing, *right.read(key)])
                    yield from (self._look_up(chunk, settled) for chunk in left.read(key))

            yield from rechunk(joined(), rows)

    def _settled(self, tables: list[pa.Table]) -> pa.Table:
        return self.settle(pa.concat_tables(tables).combine_chunks())

    def _look_up(self, chunk: pa.Table, settled: pa.Table) -> pa.Table:
        keys = contiguous(chunk[self.on])
        if len(keys) * 8 < len(settled):  # hashing the few is cheaper than hashing the many
            settled = settled.filter(pc.is_in(settled[KEY], keys))
        places = pc.index_in(keys, contiguous(settled[KEY]), skip_nulls=True)
        found = settled.drop_columns(KEY).take(places)
        chunk = chunk.drop_columns(self.on)
        for name in found.column_names:
            if name != MATCH:
                chunk = chunk.append_column(name, contiguous(found[name]))
        return chunk.append_column(self.match, contiguous(found[MATCH].fill_null(UNMATCHED)))


def latest(side: pa.Table) -> pa.Table:
    """The row recorded last for each key; among equals, the one read last."""
    if RECORDED in side.column_names:
        recorded = side[RECORDED].cast(pa.int64()).fill_null(UNREADABLE_TIME).to_numpy()
        side = side.drop_columns(RECORDED).take(np.argsort(recorded, kind="stable"))
    keys = contiguous(side[KEY]).dictionary_encode()
    count = len(keys.dictionary)
    if count < len(side):
        side = side.take(_last_rows(keys.indices.to_numpy(), np.arange(len(side)), count))
    return side.append_column(MATCH, pa.array(np.full(count, MATCHED, np.int8)))


def agreed(side: pa.Table) -> pa.Table:
    """For each key and column, the value that its rows agree on. An empty cell does not dissent."""
    keys = contiguous(side[KEY]).dictionary_encode()
    owners, count = keys.indices.to_numpy(), len(keys.dictionary)
    match = np.full(count, MATCHED, np.int8)
    if count == len(side):
        return side.append_column(MATCH, pa.array(match))
    columns = {KEY: keys.dictionary}
    for name in side.drop_columns(KEY).column_names:
        values = contiguous(side[name])
        rows = np.flatnonzero(flags(values.is_valid()))
        chosen = _last_rows(owners[rows], rows, count)
        meanings = _meanings(values)
        disputed = owners[rows][meanings[rows] != meanings[chosen[owners[rows]]]]
        match[disputed], chosen[disputed] = CONFLICTING, -1
        columns[name] = values.take(pa.array(chosen, mask=chosen < 0))
    return pa.table({**columns, MATCH: match})


def _last_rows(owners: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    last = np.full(count, -1)
    np.maximum.at(last, owners, rows)
    return last


def _meanings(values: pa.Array) -> np.ndarray:
    """A code per row, the same for spellings of one value."""
    coded = values if pa.types.is_dictionary(values.type) else values.dictionary_encode()
    folded = pa.array([fold(str(value)) for value in coded.dictionary.to_pylist()], pa.string())
    return np.asarray(folded.dictionary_encode().indices.take(coded.indices).fill_null(-1))


def _scatter(table: pa.Table, key: str, partitions: Partitions) -> None:
    buckets = _buckets(contiguous(table[key]))
    table = table.take(np.argsort(buckets, kind="stable"))
    start = 0
    for bucket, size in enumerate(np.bincount(buckets).tolist()):
        if size:
            partitions.add(bucket, table.slice(start, size))
        start += size


def _buckets(keys: pa.Array) -> np.ndarray:
    """A hash of each key's bytes, eight at a time. Rows without a key are dealt out evenly."""
    text = keys.fill_null("")
    _, offsets, data = text.buffers()
    ends = np.frombuffer(offsets, np.int32)[text.offset : text.offset + len(text) + 1]
    padded = np.concatenate([np.frombuffer(data or b"", np.uint8), np.zeros(8, np.uint8)])
    words: np.ndarray = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    masks = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)
    lengths = np.diff(ends)
    hashes = np.where(lengths == 0, np.arange(len(text)) << 56, 0).astype(np.uint64)
    for skip in range(0, min(lengths.max(initial=0), 256), 8):
        rows = np.flatnonzero(lengths > skip)
        word = words[ends[rows] + skip] & masks[np.minimum(lengths[rows] - skip, 8)]
        mixed = (hashes[rows] ^ word) * np.uint64(0x9E3779B97F4A7C15)
        hashes[rows] = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    return ((hashes >> np.uint64(56)) % np.uint64(_PARTITIONS)).astype(np.uint8)
