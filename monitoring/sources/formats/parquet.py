"""Parquet files, a batch at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from monitoring.sources.arrays import descend, is_text, leaf_paths
from monitoring.sources.formats.scan import Scan, Selection, block_of
from monitoring.sources.parts import Part
from monitoring.sources.request import CHUNK_ROWS
from monitoring.sources.streams import is_plain_local, open_unpacked

_BLOCK_CELLS = 32 * CHUNK_ROWS


@contextmanager
def _opened(part: Part) -> Iterator[Any]:
    if is_plain_local(part):
        with pa.OSFile(part.location) as file:
            yield file
        return
    with open_unpacked(part) as file:
        yield file if file.seekable() else pa.BufferReader(file.read())


def row_group_sizes(part: Part) -> list[int]:
    with _opened(part) as file:
        metadata = pq.read_metadata(file)
    return [metadata.row_group(index).num_rows for index in range(metadata.num_row_groups)]


class ParquetScan(Scan):
    def __init__(self, part: Part, rows: int) -> None:
        self.part, self.rows = part, rows
        with _opened(part) as file:
            parquet = pq.ParquetFile(file)
            self.metadata, schema = parquet.metadata, parquet.schema_arrow
        self.paths = leaf_paths(schema)
        self.names = [".".join(path) for path in self.paths]
        self.texts = {field.name for field in schema if is_text(field.type)}

    def whole(self) -> Scan:
        return ParquetScan(replace(self.part, row_groups=None), CHUNK_ROWS)

    def blocks(self, selection: Selection) -> Iterator[pa.Table]:
        paths = [self.paths[index] for index in selection]
        coded = self.texts & {self.names[index] for index in selection if selection[index]}
        with _opened(self.part) as file:
            # A buffered stream keeps memory flat even when the file is one huge row group.
            parquet = pq.ParquetFile(
                file,
                metadata=self.metadata,
                read_dictionary=sorted(coded),
                buffer_size=1 << 18,
                pre_buffer=False,
            )
            for batch in parquet.iter_batches(
                max(1, min(self.rows, _BLOCK_CELLS // len(paths))),
                row_groups=self.part.row_groups,
                columns=list(dict.fromkeys(path[0] for path in paths)),
                use_threads=isinstance(file, pa.OSFile),
            ):
                yield block_of(selection, [descend(batch, path) for path in paths])
