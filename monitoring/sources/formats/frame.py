"""DataFrames and Arrow tables that are already in memory."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from monitoring.sources.arrays import descend, from_values, leaf_paths
from monitoring.sources.formats.scan import Scan, Selection, block_of
from monitoring.sources.parts import Part


class ArrowScan(Scan):
    def __init__(self, part: Part, rows: int) -> None:
        self.part, self.rows = part, rows
        self.paths = leaf_paths(part.frame.schema)
        self.names = [".".join(path) for path in self.paths]

    def blocks(self, selection: Selection) -> Iterator[pa.Table]:
        for batch in self.part.frame.to_batches(self.rows):
            yield block_of(selection, [descend(batch, self.paths[index]) for index in selection])


class PandasScan(Scan):
    def __init__(self, part: Part, rows: int) -> None:
        self.part, self.rows = part, rows
        self.frame = part.frame if part.frame.ndim == 2 else part.frame.to_frame()
        self.levels = [
            name for name in self.frame.index.names if name and name not in self.frame.columns
        ]
        self.names = [str(name) for name in (*self.frame.columns, *self.levels)]

    def blocks(self, selection: Selection) -> Iterator[pa.Table]:
        width = len(self.frame.columns)
        columns = [
            self.frame.iloc[:, index]
            if index < width
            else self.frame.index.get_level_values(self.levels[index - width]).to_series()
            for index in selection
        ]
        for start in range(0, len(self.frame), self.rows):
            yield block_of(selection, [_array(c.iloc[start : start + self.rows]) for c in columns])


def _array(series: Any) -> pa.Array:
    if series.dtype != object:
        try:
            array = pa.array(series, from_pandas=True)
            if not isinstance(array.type, pa.BaseExtensionType) and not _has_intervals(series):
                return array
        except (pa.ArrowException, TypeError):
            pass
    return from_values(series.astype(object).where(series.notna(), None).tolist())


def _has_intervals(series: Any) -> bool:
    """Whether these are the bands that `pandas.cut` makes, which Arrow stores as records."""
    return series.dtype == "category" and series.cat.categories.inferred_type == "interval"
