"""Debezium's values and positions, as its reader gives them."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pytest
from support.debezium import (
    UNCHANGED,
    as_json,
    decimal_field,
    event,
    field,
    flattened,
    scaled_field,
    unscaled,
    with_schema,
)

from dq.core.errors import DqError
from dq.core.source import settled
from dq.ingest import ColumnSpec, ReadOptions, limits, open_data
from dq.ingest.changes import placeholders

MISFIT = "misfit"
AT = datetime(2026, 2, 22, 21, 54, 17, 28000, UTC)
MS = 1771797257028


def read(tmp_path, text, **options):
    (path := tmp_path / "a.jsonl").write_text(text)
    source = open_data(path, ReadOptions(changes="debezium", for_lake=True, **options))
    return settled(source, lambda found: [b for shard in found.shards for b in shard.read()])


def values(batches, name="v"):
    """In the order of their records."""
    found = {}
    for batch in batches:
        unfit = set() if batch.misfits is None else set(batch.misfits["index"])
        for index, (at, value) in enumerate(
            zip(batch.numbered(), batch.rows[name].to_list(), strict=True)
        ):
            found[at] = MISFIT if index in unfit else value
    return [found[at] for at in sorted(found)]


def timed(kind, name, maker="io.debezium.time"):
    return field("v", kind, f"{maker}.{name}")


CONNECT = "org.apache.kafka.connect.data"
BY_SCHEMA = {
    "precise": (decimal_field("v", 12, 2), [b"\x07\x57\x15", b"\xff", b"\x00\x80", None], [Decimal("4810.45"), Decimal("-0.01"), Decimal("1.28"), None]),
    "too many digits": (decimal_field("v", 3, 2), [unscaled("9.99", 2), unscaled(10, 2)], [Decimal("9.99"), MISFIT]),
    "numeric format": (decimal_field("v", 12, 2), [12.5, 1234], [Decimal("12.50"), Decimal(1234)]),
    "65 digits": (decimal_field("v", 65, 30), [(-(10**60) - 1).to_bytes(26, "big", signed=True)], ["-1" + "0" * 30 + "." + "0" * 29 + "1"]),
    "negative scale": (decimal_field("v", 3, -2), [b"\x0c"], [Decimal(1200)]),
    "variable scale": (scaled_field("v"), [{"scale": 6, "value": b"\x00\xe0\x95"}, None, {"scale": 20, "value": b"\x01"}], [Decimal("0.057493"), None, MISFIT]),
    "double": (field("v", "double"), [0.1 + 0.2, 3, 1.7e300], [0.1 + 0.2, 3.0, 1.7e300]),
    "string decimal": (field("v", "string"), ["1234", "12.50"], ["1234", "12.50"]),
    "date": (timed("int32", "Date"), [20506, -1, -2147472692], [date(2026, 2, 22), date(1969, 12, 31), MISFIT]),
    "connect date": (timed("int32", "Date", CONNECT), [20506], [date(2026, 2, 22)]),
    "iso date": (timed("string", "IsoDate"), ["2026-02-22Z"], [date(2026, 2, 22)]),
    "milliseconds": (timed("int64", "Timestamp"), [MS, 9223372036825200000], [AT, MISFIT]),
    "connect timestamp": (timed("int64", "Timestamp", CONNECT), [MS], [AT]),
    "microseconds": (timed("int64", "MicroTimestamp"), [MS * 1000], [AT]),
    "nanoseconds": (timed("int64", "NanoTimestamp"), [MS * 10**6, MS * 10**6 + 100], [AT, MISFIT]),
    "iso timestamp": (timed("string", "IsoTimestamp"), ["2026-02-22T21:54:17.028Z"], [AT]),
    "zoned": (timed("string", "ZonedTimestamp"), ["2026-02-22T22:54:17.028+01:00"], [AT]),
    "time": (timed("int32", "Time"), [3_723_500], ["01:02:03.500"]),
    "time of MySQL": (timed("int64", "MicroTime"), [-3_600_000_001, 838 * 3600 * 10**6, None], ["-01:00:00.000001", "838:00:00", None]),
    "nano time": (timed("int64", "NanoTime"), [100], ["00:00:00.000000100"]),
    "iso time": (timed("string", "IsoTime"), ["01:02:03Z"], ["01:02:03"]),
    "bytes": (field("v", "bytes"), [b"\x00\xff", b""], [b"\x00\xff", b""]),
    "list": (field("v", "array", items=timed("int32", "Date")), [[0, None], [], None], [[date(1970, 1, 1), None], [], None]),
    "list of decimals": (field("v", "array", items=decimal_field("v", 4, 1)), [[b"\x0f"]], [[Decimal("1.5")]]),
    "geometry": (field("v", "struct", fields=[field("wkb", "bytes"), field("srid", "int32")]), [{"wkb": b"\x01", "srid": 4}], [{"wkb": b"\x01", "srid": 4}]),
    "map": (field("v", "map"), [{"a": "1"}], ['{"a":"1"}']),
}  # fmt: skip


@pytest.fixture(params=["few", "many"])
def size(request, monkeypatch):
    """Many records are parsed by Polars, and few by Python."""
    if request.param == "many":
        monkeypatch.setattr(limits, "PROOF_BYTES", 0)


@pytest.mark.parametrize("schema, sent, meant", BY_SCHEMA.values(), ids=list(BY_SCHEMA))
def test_a_schema_says_how_a_value_is_coded(tmp_path, size, schema, sent, meant):
    text = as_json(*(with_schema(event("c", {"v": v}, 1), [schema]) for v in sent))
    assert values(read(tmp_path, text)) == meant


MONEY, BYTES = ColumnSpec("decimal(12,2)"), ColumnSpec("binary")
DECLARED = {
    "precise": (MONEY, ["B1cV", "1234"], [Decimal("4810.45"), Decimal("-26588.24")]),
    "string": (MONEY, ["12.50", "1234"], [Decimal("12.50"), Decimal(1234)]),
    "double": (MONEY, [12.5, 1234], [Decimal("12.50"), Decimal(1234)]),
    "said to be plain": (ColumnSpec("decimal(9,0)", format="plain"), ["1234"], [Decimal(1234)]),
    "said to be base64": (ColumnSpec("decimal(9,0)", format="base64"), ["1234"], [Decimal(-2658824)]),
    "own scale": (ColumnSpec(), [{"scale": 1, "value": b"\x0f"}], [Decimal("1.5")]),
    "own scale, last": (ColumnSpec(), [{"value": b"\x0f", "scale": 1}], [Decimal("1.5")]),
    "days": (ColumnSpec("date"), [20506, None], [date(2026, 2, 22), None]),
    "iso date": (ColumnSpec("date"), ["2026-02-22Z"], [date(2026, 2, 22)]),
    "no unit": (ColumnSpec("timestamp"), [MS], [MISFIT]),
    "time": (ColumnSpec("time", format="epoch_ms"), [1000], ["00:00:01"]),
    "base64": (BYTES, ["+/8="], [b"\xfb\xff"]),
    "url-safe": (BYTES, ["-_8="], [b"\xfb\xff"]),
    "hex": (ColumnSpec("binary", format="hex"), ["fbff", "nope"], [b"\xfb\xff", MISFIT]),
}  # fmt: skip


@pytest.mark.parametrize("spec, sent, meant", DECLARED.values(), ids=list(DECLARED))
def test_without_a_schema_the_declared_type_says(tmp_path, size, spec, sent, meant):
    text = as_json(*(event("c", {"v": v}, 1) for v in sent))
    assert values(read(tmp_path, text, columns={"v": spec})) == meant


@pytest.mark.parametrize(
    "spec, sent, cure",
    [
        (MONEY, "1234", "format: plain"),
        (BYTES, "fbff", "format: hex"),
        (ColumnSpec("time"), 9, "epoch_ms"),
    ],
)
def test_a_value_with_two_readings_is_refused(tmp_path, spec, sent, cure):
    with pytest.raises(DqError, match=cure):
        read(tmp_path, as_json(event("c", {"v": sent}, 1)), columns={"v": spec})


def test_the_schema_outranks_a_declared_unit_and_the_datasets_zone_is_the_clocks(tmp_path):
    text = as_json(with_schema(event("c", {"v": MS}, 1), [timed("int64", "Timestamp")]))
    columns = {"v": ColumnSpec("timestamp", format="epoch_us")}
    assert values(read(tmp_path, text, columns=columns)) == [AT]
    assert values(read(tmp_path, text, timezone="Europe/Berlin")) == [AT.replace(hour=20)]


def test_each_record_is_read_by_its_own_schema(tmp_path, size):
    records = [
        with_schema(event("c", {"v": b"\x0f"}, 1), [decimal_field("v", 5, s)]) for s in (1, 2, 1)
    ]
    assert values(read(tmp_path, as_json(*records))) == [Decimal(n) for n in ("1.5", ".15", "1.5")]


def mysql(file, pos, row, ts_ms):
    return {"connector": "mysql", "lsn": None, "file": file, "pos": pos, "row": row, "ts_ms": ts_ms}


def sql_server(commit, change, serial):
    lsns = {"commit_lsn": commit, "change_lsn": change, "event_serial_no": serial}
    return {"connector": "sqlserver", "lsn": None, **lsns}


LOW, HIGH = "00000027:00000758:0005", "00000027:00000ac0:0002"
IN_ORDER = {
    "mysql": [mysql("", 0, 0, 9), mysql("b.999999", 9, 0, 8), mysql("b.999999", 10, 9, 7), mysql("b.999999", 10, 10, 6), mysql("b.1000000", 4, 0, 5)],
    "postgresql": [{"ts_ms": 9, "lsn": 99}, {"ts_ms": 10, "lsn": None}, {"ts_ms": 10, "lsn": 9}, {"ts_ms": 10, "lsn": 10}],
    "sqlserver": [sql_server(None, None, None), sql_server(LOW, "NULL", None), sql_server(LOW, LOW, 2), sql_server(LOW, LOW, 10), sql_server(LOW, HIGH, 1), sql_server(HIGH, LOW, 1)],
}  # fmt: skip


@pytest.mark.parametrize("sources", IN_ORDER.values(), ids=list(IN_ORDER))
def test_positions_sort_as_the_log_does(tmp_path, sources):
    text = as_json(*(event("c", {"v": 1}, 1, **source) for source in sources))
    positions = values(read(tmp_path, text), "__position")
    assert positions == sorted(set(positions))


def test_every_spelling_of_a_record_gives_the_same_row(tmp_path, size):
    row = {"after": "x", "source": {"after": 1}, "v": 'a,"after":{}'}
    record = event("u", row, 5, before=row)
    forms = [record, {"schema": None, "payload": record}, dict(reversed(record.items()))]
    forms += [flattened(record), {"payload": flattened(record), "schema": None}]
    text = as_json(*forms, None, {"schema": None, "payload": None}) + json.dumps(record) + "\r\n"
    batches = read(tmp_path, text)
    rows = pl.concat(batch.rows for batch in batches).drop("__table")
    assert rows.height == 6 and rows.n_unique() == 1 and rows["v"][0] == row["v"]
    assert all(batch.rejects is None for batch in batches)


def test_a_damaged_line_is_rejected_whole_and_alone(tmp_path, size):
    good = as_json(event("c", {"v": 1}, 1))
    bad = [
        good[:-9] + "\n",
        good.replace('"v":1', '"v":1,"v":2'),
        '{"ts_ms":1}\n',
        good[:-1] + "x\n",
    ]
    batches = read(tmp_path, good + "".join(bad) + good)
    rejects = pl.concat(batch.rejects for batch in batches if batch.rejects is not None)
    assert values(batches) == [1, 1]
    assert sorted(rejects.select("position", "text").rows()) == list(
        enumerate((b[:-1] for b in bad), 2)
    )


@pytest.mark.parametrize(
    "record, named",
    [
        (event("c", '{"_id": {"$oid": "5f"}}', 1, connector="mongodb"), "MongoDB"),
        (event("c", {"v": 1}, 1, connector="oracle"), "Oracle"),
        ({"id": 1}, "add.fields"),
        (event("c", {"__position": 1}, 1), "__position"),
    ],
)
def test_what_is_not_read_is_refused_by_name(tmp_path, record, named):
    with pytest.raises(DqError, match=named):
        read(tmp_path, as_json(record))


CODES = list(UNCHANGED.encode())


@pytest.mark.parametrize(
    "placeholder, other",
    [
        (UNCHANGED, f"about {UNCHANGED}"),
        (UNCHANGED.encode(), b"_"),
        (UNCHANGED.encode().hex(), "5f"),
        (json.dumps({UNCHANGED: UNCHANGED}), "{}"),
        ([UNCHANGED], ["a"]),
        (["b68a35a7-17ad-35b3-af2a-ae46edb4545a"], []),
        (CODES, CODES[:-1]),
        ([Decimal(code) / 100 for code in CODES], [Decimal(0)]),
    ],
)
def test_a_placeholder_is_known_in_every_type(placeholder, other):
    assert placeholders.among(pl.Series([placeholder, other, None])).to_list() == [
        True,
        False,
        False,
    ]
