import json
import zipfile

import openpyxl
import pyarrow as pa
import pytest

from monitoring.errors import InputError
from monitoring.sources.formats import workbook
from tests.sources.reading import as_csv, columns, write

ID = {"id": "key"}


def nested(depth, opening='{"a":', closing="}"):
    return '{"id": 1, "a":' + opening * (depth - 1) + "1" + closing * (depth - 1) + "}\n"


def wide(count):
    return ["id", *(f"c{n}" for n in range(count - 1))]


PAST = {
    "CSV columns": (lambda: as_csv([wide(10_001)] * 2), "10,000 columns"),
    "JSON keys": (lambda: json.dumps(dict.fromkeys(wide(10_001), 1)), "10,000 columns"),
    "CSV field": (lambda: f"id,note\n1,a\n2,{'x' * 1_100_000}\n", "line 3.*1 MB"),
    "open quote": (lambda: 'id,note\n1,"' + "some text\n" * 300_000, "line 2.*1 MB"),
    "JSON field": (lambda: json.dumps({"id": 1, "note": "x" * 1_100_000}), "1 MB"),
    "JSON records": (lambda: nested(65), "64 levels"),
    "JSON lists": (lambda: nested(100_000, "[", "]"), "64 levels"),
    "JSON brackets": (lambda: "[" * 100_000, "64 levels"),
}


@pytest.mark.parametrize(("content", "limit"), PAST.values(), ids=PAST)
def test_past_a_limit_the_limit_is_named(content, limit, tmp_path):
    with pytest.raises(InputError, match=limit):
        columns(write(tmp_path / "log", content()), ID)


def test_up_to_the_limits_files_are_read(tmp_path):
    for content in (as_csv([wide(10_000), [1] * 10_000]), f"id,a\n1,{'x' * 10**6}", nested(64)):
        assert columns(write(tmp_path / "log", content), ID) == {"id": ["1"]}


def test_a_long_field_in_a_typed_source():
    with pytest.raises(InputError, match=r"column `id`.*1 MB"):
        columns(pa.table({"id": ["x" * 1_100_000]}), ID)


def test_a_workbook_is_measured_before_it_is_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 100_000)
    with zipfile.ZipFile(tmp_path / "log.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", " " * 200_000)
    with pytest.raises(InputError, match="limit of 1 GB"):
        columns(tmp_path / "log.xlsx", ID)


def test_a_stray_cell_far_away_does_not_take_all_memory(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["ZZ1000000"] = "id", "x"
    book.save(tmp_path / "log.xlsx")
    with pytest.raises(InputError, match="stray cells"):
        columns(tmp_path / "log.xlsx", ID)
