"""What dq takes from libraries that they do not promise. Raise a version cap only if these pass."""

import inspect
import io
from datetime import date, timedelta

import openpyxl
import polars as pl
import pyarrow as pa
import pytest
from pyiceberg import catalog
from pyiceberg.io import pyarrow as iceberg_arrow
from pyiceberg.table import Table
from pyiceberg.utils.config import Config

from dq.ingest.csv import regular

TEXTS = ["", "a", None, "é名", "longer than the twelve bytes that a view holds"] * 50


@pytest.mark.parametrize("start", [0, 3])
def test_polars_estimated_size_of_text_is_exactly_its_bytes(start):
    lines = "".join(f"{text or ''},{text or ''}\n" for text in TEXTS).encode()
    fields = regular.scan(lines, ",", "", 2).collect().slice(start)
    stripped = fields.select(pl.first().str.strip_prefix("longer").str.strip_suffix("名"))
    for frame in (fields, stripped, pl.concat([fields, fields], rechunk=False)):
        sizes = [sum(len((text or "").encode()) for text in values) for values in frame]
        assert regular.text_bytes(frame) == frame.estimated_size() == sum(sizes)
        assert [regular.text_bytes(values) for values in frame] == sizes


def test_openpyxl_lists_the_styles_of_dates():
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active.append([date(2026, 1, 2), timedelta(1)])
    book.save(content)
    read = openpyxl.load_workbook(content, read_only=True)
    assert (len(read._cell_styles), read._date_formats, read._timedelta_formats) == (3, {1, 2}, {2})
    assert read.active._worksheet_path in read._archive.namelist()


def test_openpyxl_get_source_opens_a_sheets_xml():
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active.merge_cells("A1:A2")
    book.save(content)
    with openpyxl.load_workbook(content, read_only=True).active._get_source() as source:
        assert b'mergeCell ref="A1:A2"' in source.read()


@pytest.mark.parametrize(
    "function, parameters",
    [
        (Table._do_commit, "self updates requirements"),
        (iceberg_arrow._read_all_delete_files, "io tasks"),
        (iceberg_arrow.ArrowScan._record_batches_from_scan_tasks_and_deletes, "self tasks deletes_per_file"),
    ],
)  # fmt: skip
def test_pyiceberg_private_functions_take_what_dq_gives(function, parameters):
    assert list(inspect.signature(function).parameters) == parameters.split()


def test_pyiceberg_convert_schema_if_needed_takes_arrow_without_field_ids():
    schema = catalog.Catalog._convert_schema_if_needed(pa.schema({"a": pa.int64()}))
    assert [(field.name, str(field.field_type)) for field in schema.fields] == [("a", "long")]


def test_pyiceberg_env_config_is_its_configuration():
    assert isinstance(catalog._ENV_CONFIG, Config)
