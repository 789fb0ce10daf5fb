"""Picks the scan that suits a part."""

from collections.abc import Collection

from monitoring.sources.formats.delimited import DelimitedScan
from monitoring.sources.formats.frame import ArrowScan, PandasScan
from monitoring.sources.formats.jsonl import JsonScan
from monitoring.sources.formats.parquet import ParquetScan
from monitoring.sources.formats.partitioned import PartitionedScan
from monitoring.sources.formats.scan import MAX_COLUMNS, Scan, too_many_columns
from monitoring.sources.formats.workbook import WorkbookScan
from monitoring.sources.parts import Part
from monitoring.sources.request import CHUNK_ROWS
from monitoring.sources.streams import detect


def open_scan(part: Part, expected: Collection[str] = (), rows: int = CHUNK_ROWS) -> Scan:
    """`expected` are the columns that will be asked for, which help to find a header."""
    scan = _scan(part, expected, rows)
    if len(scan.names) > MAX_COLUMNS:
        raise too_many_columns(part)
    return PartitionedScan(scan) if part.partition and scan.names else scan


def _scan(part: Part, expected: Collection[str], rows: int) -> Scan:
    if part.frame is not None:
        return (PandasScan if hasattr(part.frame, "iloc") else ArrowScan)(part, rows)
    if part.is_database:
        from monitoring.sources.formats.sql import SqlScan

        return SqlScan(part)
    kind = detect(part)
    if kind == "xlsx":
        return WorkbookScan(part, expected)
    if kind == "jsonl":
        return JsonScan(part, expected)
    if kind == "parquet":
        return ParquetScan(part, rows)
    return DelimitedScan(part, expected)
