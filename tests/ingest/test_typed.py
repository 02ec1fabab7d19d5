"""Frames, folders, tables, and the formats that bring their own types."""

import io
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import fastavro
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from polars.testing import assert_frame_equal
from support.reading import options, read, read_files, write

from dq.core.errors import ConfigError, DataFault, NotFound, UnreadableFile
from dq.ingest import open_data
from dq.ingest.types import type_name

NOON = datetime(2026, 6, 26, 12, tzinfo=UTC)


def parquet(values, **settings):
    pq.write_table(pa.table({"x": values}), saved := io.BytesIO(), **settings)
    return {"a.parquet": saved.getvalue()}


FOR_THE_LAKE = {
    "uint8": (pa.array([200], pa.uint8()), "short", 200),
    "uint64": (pa.array([2**64 - 1], pa.uint64()), "decimal(20,0)", 2**64 - 1),
    "float16": (pa.array([1.5], pa.float16()), "float", 1.5),
    "whole nanoseconds": (pa.array([NOON], pa.timestamp("ns", "Asia/Seoul")), "timestamp", NOON),
    "bare timestamp": (pa.array([datetime(2026, 6, 26, 21)]), "timestamp", NOON),
    "time": (pa.array([time(1, 2, 3, 4)]), "string", "01:02:03.000004"),
    "dictionary": (pa.array(["a"]).dictionary_encode(), "string", "a"),
    "all NULL": (pa.nulls(1), "null", None),
    "nested": (pa.array([[{"u": 200}]], pa.list_(pa.struct({"u": pa.uint8()}))), "list<struct<u:short>>", [{"u": 200}]),
    "fixed list": (pa.array([[1, 2]], pa.list_(pa.int64(), 2)), "list<long>", [1, 2]),
    "map": (pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int64())), "list<struct<key:string,value:long>>", [{"key": "k", "value": 1}]),
    "uuid": (pa.array([b"0123456789abcdef"], pa.uuid()), "binary", b"0123456789abcdef"),
}  # fmt: skip


@pytest.mark.parametrize("values, name, value", FOR_THE_LAKE.values(), ids=list(FOR_THE_LAKE))
def test_types_that_delta_lacks(values, name, value, tmp_path):
    column = read_files(tmp_path, parquet(values), for_lake=True, timezone="Asia/Seoul").rows["x"]
    assert (type_name(column.dtype), column.to_list()) == (name, [value])


@pytest.mark.parametrize(
    "values, text",
    [
        (pa.array([1], pa.timestamp("ns", "UTC")), "1970-01-01T00:00:00.000000001Z"),
        (pa.array([timedelta(seconds=90)]), "PT1M30S"),
    ],
)
def test_refused_by_name_or_kept_as_text(values, text, tmp_path):
    with pytest.raises(DataFault, match="x: string"):
        read_files(tmp_path, parquet(values), for_lake=True)
    kept = read_files(tmp_path, parquet(values), for_lake=True, columns={"x": "string"})
    assert kept.rows["x"].to_list() == [text]


@pytest.mark.parametrize(
    "values, name, fitting",
    [
        ([2.0, 1.9], "long", 2),
        ([1.23, 1.239], "decimal(8,2)", Decimal("1.23")),
        ([1, 2**31], "int", 1),
        ([1, 2**53 + 1], "double", 1),
        (["7", "x"], "long", 7),
        ([b"a", b"\xff"], "string", "a"),
        ([datetime(2026, 1, 2), datetime(2026, 1, 2, 3)], "date", date(2026, 1, 2)),
    ],
)
def test_a_declared_type_never_rounds(values, name, fitting, tmp_path):
    found = read_files(tmp_path, parquet(pa.array(values)), columns={"x": name})
    assert (found.rows["x"].to_list(), found.misfits) == ([fitting, None], [(2, "x")])
    assert found.text["x"][1] is not None
    assert "x" in found.source.converted


def test_int96_keeps_distant_dates(tmp_path):
    def spark(values):
        return parquet(values, use_deprecated_int96_timestamps=True, store_schema=False)

    moments = [datetime(9999, 12, 31, tzinfo=UTC), datetime(1, 1, 2, tzinfo=UTC), NOON, None]
    found = read_files(tmp_path, spark(pa.array(moments)), for_lake=True, timezone="Asia/Seoul")
    assert found.rows["x"].to_list() == moments
    with pytest.raises(DataFault, match="x: string"):
        read_files(tmp_path, spark(pa.array([1], pa.timestamp("ns"))), for_lake=True)
    kept = read_files(tmp_path, spark(pa.array([1], pa.timestamp("ns"))), columns={"x": "string"})
    assert kept.rows["x"].to_list() == ["1970-01-01T00:00:00.000000001Z"]


def test_files_of_different_types(tmp_path):
    files = {"a.parquet": pl.DataFrame({"x": [1]}), "b.parquet": pl.DataFrame({"X": [1.5]})}
    assert read_files(tmp_path, files).rows["x"].to_list() == [1, 1.5]
    with pytest.raises(DataFault, match="long in one file and boolean"):
        read_files(tmp_path, files | {"b.parquet": pl.DataFrame({"x": [True]})})


def test_text_reads_back_to_the_same_values(tmp_path):
    leaves = {
        "f": pl.Series([0.1 + 0.2, 1e300, float("nan"), -0.0, 5e-324, None]),
        "g": pl.Series([0.1, 1e30, 16777216.0, 1 / 3, 123456789.0, None], dtype=pl.Float32),
        "s": pl.Series(["", "NA", ' "a"\n\\', "null", "\x01é", None]),
        "b": pl.Series([b"", b"\xff\x00", b"NA", b"5B\xcb", b"a", None]),
        "d": pl.Series(
            [*map(Decimal, ["12345678901234567890.12", 0, -1, 1, 2]), None], dtype=pl.Decimal(30, 2)
        ),
        "t": pl.Series([NOON + timedelta(microseconds=10**n) for n in range(5)] + [None]),
        "day": pl.Series([date(1, 1, 1), date(9999, 12, 31), *[date(2026, 1, 2)] * 3, None]),
    }
    frame = pl.DataFrame(leaves).with_columns(struct=pl.struct(list(leaves)))
    frame = frame.with_columns(
        list=pl.concat_list("struct", "struct"),
        lists=pl.Series([[[1], []], [], None, [None], [[None]], [[2, 3]]]),
    )
    text = read_files(tmp_path, {"a.parquet": frame}).text
    assert set(text.dtypes) == {pl.String}
    again = read_files(tmp_path, {"a.parquet": frame}, dict(enumerate(text.to_dicts(), 1)))
    assert again.misfits == []
    assert_frame_equal(again.rows, frame, check_exact=True)


def test_avro_unions_maps_and_damage(tmp_path):
    inner = {"type": "record", "name": "inner", "fields": [{"name": "n", "type": "int"}]}
    types = {"u": ["long", "string"], "m": {"type": "map", "values": inner}, "again": "inner"}
    types["d"] = {"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2}
    schema = {
        "type": "record",
        "name": "r",
        "namespace": "shop",
        "fields": [{"name": n, "type": t} for n, t in types.items()],
    }
    rest = {"m": {"k": {"n": 1}}, "again": {"n": 2}, "d": Decimal("1.50")}
    fastavro.writer(saved := io.BytesIO(), schema, [{"u": u} | rest for u in (1, "x", 3)])
    found = read_files(tmp_path, {"a.avro": saved.getvalue()})
    assert found.rows.row(0) == (1, [{"key": "k", "value": {"n": 1}}], {"n": 2}, Decimal("1.50"))
    assert found.misfits == [(2, "u")]
    with pytest.raises(DataFault, match="cut off"):
        read_files(tmp_path, {"a.avro": saved.getvalue()[:-20]})


def test_sheets_and_error_cells(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Exported on Friday"])
    sheet = book.create_sheet("Data")
    for row in [["a", "b"], [1.234, 1], ["#DIV/0!", 2], [0.1234567890123, 3], [4, 4, "stray"]]:
        sheet.append(row)
    book.save(saved := io.BytesIO())
    files = {"a.xlsx": saved.getvalue()}
    found = read_files(tmp_path, files, sheet="Data")
    assert found.rows["a"].to_list() == [1.234, None, 0.1234567890123]
    assert (found.misfits, [at for at, _, _ in found.rejects]) == ([(2, "a")], [4])
    with pytest.raises(DataFault, match="set sheet"):
        read_files(tmp_path, files)
    with pytest.raises(ConfigError, match='did you mean "Data"'):
        read_files(tmp_path, files, sheet="Dat")


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table])
def test_frames_are_taken_as_they_are(kind):
    columns = {"a": ["1", ""], "A": [1.5, None], " *": ["2026-01-02", "NA"], "": [1, 2]}
    assert read(open_data(kind(columns))).rows.to_dict(as_series=False) == columns


def test_pandas_objects_of_mixed_types():
    assert read(open_data(pd.DataFrame({0: [1, "a", None]}))).rows["0"].to_list() == [
        "1",
        "a",
        None,
    ]


@pytest.mark.parametrize(
    "path, values",
    [
        ("", [1, 2, 3]),
        ("x[1].csv", [3]),
        ("h=*/*.csv", [1, 2]),
        ("**/b.csv", [2]),
        ("h=0?", [1, 2]),
    ],
)
def test_folders_and_globs(path, values, tmp_path):
    hidden = dict.fromkeys(
        ["_SUCCESS", ".a.csv", "a.csv.tmp", "_temporary/a.csv", "~$a.xlsx"], "a\n9"
    )
    write(tmp_path, {"h=00/a.csv": "a\n1", "h=01/b.csv": "a\n2", "x[1].csv": "a\n3"} | hidden)
    assert read(open_data(tmp_path / path)).rows["a"].to_list() == values
    with pytest.raises(NotFound):
        open_data(tmp_path / "absent")


@pytest.mark.parametrize("layout", ["folders", "delta", "deletion vectors"])
def test_partitions(layout, tmp_path):
    frame = pl.DataFrame(
        {"n": [1, 2, 3], "dt": [date(2026, 1, d) for d in (1, 2, 2)], "k": ["a b", "c/%", None]}
    )
    if layout == "folders":
        pq.write_to_dataset(frame.to_arrow(), tmp_path, ["dt", "k"])
    else:
        vectors = {"delta.enableDeletionVectors": "true"} if layout != "delta" else None
        write_deltalake(
            tmp_path,
            pl.concat([frame, frame.with_columns(n=pl.lit(9, pl.Int64))]),
            partition_by=["dt", "k"],
            configuration=vectors,
        )
        DeltaTable(tmp_path).delete("n = 9")

    def rows(**partitions):
        return read(open_data(tmp_path, options(), partitions)).rows.sort("n")

    assert_frame_equal(rows(), frame)
    assert_frame_equal(rows(dt=["2026-01-02"]), frame.tail(2))
    assert_frame_equal(rows(k="c/%"), frame.slice(1, 1))
    assert_frame_equal(rows(dt="2030-01-01"), frame.clear())
    with pytest.raises(ConfigError, match="not partitioned"):
        rows(n="1")


def test_many_small_parquet_files_keep_their_rows_and_places(tmp_path):
    sizes = [3, 0, 1, 2, 4] * 45
    for number, size in enumerate(sizes):
        folder = tmp_path / f"shop={number % 2}"
        folder.mkdir(exist_ok=True)
        rows = pl.DataFrame(
            {"n": [number] * size, "*": range(size)}, {"n": pl.Int64, "*": pl.Int64}
        )
        (rows[::, ::-1] if number == 50 else rows).write_parquet(folder / f"{number}.parquet")
    batches = [batch for shard in open_data(tmp_path).shards for batch in shard.read()]
    assert {b.file: (b.positions, b.rows.rows()) for b in batches} == {
        f"{tmp_path}/shop={n % 2}/{n}.parquet": (1, [(n, row, n % 2) for row in range(size)])
        for n, size in enumerate(sizes)
        if size
    }


@pytest.mark.parametrize("damage", [lambda b: b[:-9], lambda b: b[:4] + b"\xff" * 40 + b[44:]])
def test_the_damaged_one_of_many_parquet_files_is_named(damage, tmp_path):
    for name in "abc":
        pl.DataFrame({"n": range(100)}).write_parquet(tmp_path / f"{name}.parquet")
    (tmp_path / "b.parquet").write_bytes(damage((tmp_path / "b.parquet").read_bytes()))
    with pytest.raises(UnreadableFile, match=r"b\.parquet: it cannot be read"):
        [list(shard.read()) for shard in open_data(tmp_path).shards]


NESTINGS = {
    "struct": lambda time: pa.array([{"at": time}], pa.struct({"at": pa.timestamp("us")})),
    "list": lambda time: pa.array([[time, None]], pa.list_(pa.timestamp("us"))),
    "map": lambda time: pa.array([[("k", time)]], pa.map_(pa.string(), pa.timestamp("us"))),
}


@pytest.mark.parametrize("nested", NESTINGS.values(), ids=list(NESTINGS))
def test_nested_int96_keeps_distant_dates(nested, tmp_path):
    values = nested(datetime(9999, 12, 31, 1, 2, 3, 4))
    file = parquet(values, use_deprecated_int96_timestamps=True, store_schema=False)
    found = read_files(tmp_path, file, for_lake=True, timezone="Asia/Seoul")
    assert "9999-12-31T01:02:03.000004Z" in found.text["x"][0]
    assert not found.misfits


def test_nested_int96_loses_no_nanosecond(tmp_path):
    values = pa.array([[1]], pa.list_(pa.timestamp("ns")))
    file = parquet(values, use_deprecated_int96_timestamps=True, store_schema=False)
    assert read_files(tmp_path, file).text["x"][0] == '["1970-01-01T00:00:00.000000001Z"]'
