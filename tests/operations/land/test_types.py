"""Values of each format, from a producer through the topic and the gate into curated."""

import json
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import pandas as pd
import polars as pl
import pytest
from support.kafka import avro, serializer
from support.project import OPEN_GATE

from dq import serde

AT = datetime(2026, 3, 1, 12, 30, 1, 123456, UTC)


def gated(project):
    assert project.dq("land", "d") == 0
    attempts = project.run()
    assert [(a.outcome, a.causes) for a in attempts] == [("published", [])] * len(attempts)
    rows = project.curated().sort("kafka_offset")
    return rows.select(pl.exclude("dt", "^kafka_(partition|offset|key|timestamp)$")).to_dicts()


def logical(kind, name, **more):
    return {"type": kind, "logicalType": name, **more}


def test_avro(project, kafka):
    colour = {"type": "enum", "name": "Colour", "symbols": ["RED", "BLUE"]}
    size = {"type": "enum", "name": "Size", "symbols": ["S"]}
    money = logical("bytes", "decimal", precision=38, scale=2)
    line = avro("Line", price=money, at=logical("long", "timestamp-micros"), raw="bytes", note=["null", "string"], x="double")  # fmt: skip
    most, uuid = Decimal("9" * 36 + ".99"), UUID(int=5)
    inner = {"price": most, "at": AT, "raw": b"\xff\0", "note": "NA", "x": float("inf")}
    cases = {  # Its type, what is sent, and what curated has if that differs.
        "id": ("long", 2**63 - 1),
        "zip": ("string", "00123"),
        "empty": ("string", ""),
        "ratio": ("float", 0.5),
        "flag": ("boolean", False),
        "price": (money, most),
        "raw": ("bytes", b"\xff\0"),
        "day": (logical("int", "date"), date(1, 1, 1)),
        "at": (logical("long", "timestamp-micros"), AT),
        "nanos": (logical("long", "timestamp-nanos"), 1_000, datetime(1970, 1, 1, 0, 0, 0, 1, UTC)),
        "local": (logical("long", "local-timestamp-millis"), datetime(2026, 1, 1), datetime(2026, 1, 1, tzinfo=UTC)),
        "clock": (logical("int", "time-millis"), time(1, 2, 3), "01:02:03"),
        "uuid": (logical("string", "uuid"), uuid, str(uuid)),
        "colour": (colour, "BLUE"),
        "size": (size, "S"),
        "label": (["null", "Colour", "Size"], "RED"),
        "tags": ({"type": "map", "values": ["null", "int"]}, {"a": 1, "A": None}, [{"key": "a", "value": 1}, {"key": "A", "value": None}]),
        "lines": ({"type": "array", "items": line}, [inner], [inner | {"more": None}]),
        "mixed": (["double", "long", "string"], 7, {"double": None, "long": 7, "string": None}),
        "event": ([avro("On", id="int"), avro("Off", id="int")], ("Off", {"id": 1}), {"On": None, "Off": {"id": 1}}),
    }  # fmt: skip
    types, sent, kept = ({n: case[i] for n, case in cases.items()} for i in (0, 1, -1))
    old = serializer(project, avro(**types))
    line["fields"].append({"name": "more", "type": ["null", "int"], "default": None})
    new = serializer(project, avro(**types), compression="zlib")
    kafka.send(old(sent), new(sent))
    assert gated(project) == [kept, kept]


def test_avro_durations_keep_their_months(project, kafka):
    span = logical("fixed", "duration", size=12) | {"name": "Span"}
    encode = serializer(project, avro(span=span))
    kafka.send(encode({"span": b"\1" + bytes(11)}))
    assert gated(project) == [{"span": b"\1" + bytes(11)}]


PROTO = """syntax = "proto3"; package shop;
    import "google/protobuf/duration.proto"; import "google/protobuf/struct.proto";
    import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";
    message Order {
      enum State { NEW = 0; PAID = 1; }
      message Line { sint64 cents = 1; google.protobuf.Int32Value size = 2; }
      uint64 id = 1; int32 count = 2; optional string note = 3; bytes raw = 4; State state = 5;
      repeated Line lines = 6; map<int32, State> states = 7; google.protobuf.Timestamp at = 8;
      google.protobuf.Struct more = 9; oneof paid { string card = 10; bool cash = 11; }
      google.protobuf.Duration took = 12;
    }"""


def test_protobuf(project, kafka):
    project.configure(columns={"took": "string"})
    encode = serializer(project, PROTO, ".proto")
    order = {
        "id": 2**64 - 1, "count": 0, "raw": b"\xff", "state": "PAID", "cash": False, "at": AT,
        "lines": [{"cents": -1, "size": 0}, {"cents": 0}], "states": {3: "NEW"},
        "more": {"a": ["b", True]}, "took": timedelta(seconds=1.5),
    }  # fmt: skip
    assert serde.Deserializer("d", config=project.path)(encode(order)) == order
    kafka.send(encode(order), encode({"state": 7, "at": datetime.min.replace(tzinfo=UTC)}))
    first, second = gated(project)
    assert first == order | {
        "note": None, "card": None, "more": '{"a": ["b", true]}', "took": "PT1.5S",
        "lines": [{"cents": -1, "size": 0}, {"cents": 0, "size": None}],
        "states": [{"key": 3, "value": "NEW"}],
    }  # fmt: skip
    assert (second["state"], second["at"].year, second["id"], second["lines"]) == ("7", 1, 0, [])


def test_json(project, kafka):
    point, name = ({"properties": {n: {"type": t}}} for n, t in (("x", "number"), ("n", "string")))
    properties = {
        "id": {"type": "integer"},
        "zip": {"type": ["string", "null"]},
        "at": {"type": "string", "format": "date-time"},
        "day": {"type": "string", "format": "date"},
        "any": {},
        "place": {"anyOf": [point, name, {"type": "string"}]},
        "home": point,
    }
    project.configure(timezone="Europe/Berlin")
    encode = serializer(project, {"properties": properties, "required": ["id"]}, ".json")
    odd = {"id": 2.0, "at": "2026-03-01T13:30:01.123456", "home": {"x": 1, "floor": 3}}
    kafka.send(
        encode({"id": 1, "zip": "007", "at": AT.isoformat(), "day": "2026-03-01", "any": "1", "place": {"n": "a"}}),
        encode(odd),
    )  # fmt: skip
    first, second = gated(project)
    assert list(first.pop("place").values()) == [None, {"n": "a"}, None]
    assert first == {
        "id": 1, "zip": "007", "at": AT, "day": date(2026, 3, 1), "any": '"1"', "home": None,
        "kafka_json": None,
    }  # fmt: skip
    assert (second["id"], second["at"], second["home"]) == (2, AT, {"x": 1.0})
    assert json.loads(second["kafka_json"]) == odd


def test_a_value_that_its_column_would_change_is_quarantined_alone(project, kafka):
    project.configure(gate=OPEN_GATE, timezone="Europe/Berlin")
    types = {"n": {"type": "integer"}, "x": {"type": "number"}, "s": {"type": "string"}}
    at = {"at": {"type": "string", "format": "date-time"}}
    header = serializer(project, {"properties": types | at}, ".json")({})[:18]
    unfit = ['"n":9223372036854775808', '"x":9007199254740993', '"x":1e999', '"s":"\\ud800"',
             '"at":"soon"', '"at":"2026-10-25T02:30:00"', '"at":"2026-01-01T00:00:00.0000000001Z"']  # fmt: skip
    kafka.send(*(header + b"{%s}" % text.encode() for text in ['"n":1', *unfit, '"n":2']))
    assert [row["n"] for row in gated(project)] == [1, 2]
    reasons = project.open_rows().sort("kafka_offset")["_dq_reasons"].list.first()
    assert [reason.rpartition(" ")[2] for reason in reasons] == [t.split(":")[0] for t in unfit]


@pytest.mark.parametrize(
    "content, suffix, value",
    [
        (avro(at=logical("long", "timestamp-nanos")), ".avsc", 1_000_000_001),
        ({"properties": {"at": {"type": "string", "format": "date-time"}}}, ".json", "1970-01-01T01:00:01.000000001+01:00"),
        ('syntax = "proto3"; import "google/protobuf/timestamp.proto"; message A { google.protobuf.Timestamp at = 1; }', ".proto", pd.Timestamp(1_000_000_001, tz="UTC")),
    ],
)  # fmt: skip
def test_nanoseconds_reach_raw_and_are_not_cut_in_silence(project, kafka, content, suffix, value):
    kafka.send(serializer(project, content, suffix)({"at": value}))
    assert project.dq("land", "d") == 0
    [file] = project.folder.glob("raw/*/*")
    assert pl.read_parquet(file)["at"].cast(pl.Int64).to_list() == [1_000_000_001]
    [attempt] = project.run()
    assert attempt.outcome == "blocked" and 'column "at"' in attempt.causes[0].message
