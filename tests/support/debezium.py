"""Change records in the forms that Debezium gives them, and a source table that emits them."""

import base64
import io
import json
import random
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq

UNCHANGED = "__debezium_unavailable_value"
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def event(op, row, at, /, before=None, **source):
    """Of PostgreSQL, unless `source` says otherwise."""
    origin = {"connector": "postgresql", "db": "shop", "table": "parts", "ts_ms": at, "lsn": at}
    images = {"before": row, "after": None} if op == "d" else {"before": before, "after": row}
    return {**images, "source": origin | source, "op": op, "ts_ms": 0}


def field(name, kind, logical=None, **more):
    named = {"name": logical} if logical else {}
    return {"type": kind, "optional": True, **named, **more, "field": name}


def decimal_field(name, precision, scale):
    given = {"scale": str(scale), "connect.decimal.precision": str(precision)}
    return field(name, "bytes", "org.apache.kafka.connect.data.Decimal", parameters=given)


def scaled_field(name):
    parts = [field("scale", "int32"), field("value", "bytes")]
    return field(name, "struct", "io.debezium.data.VariableScaleDecimal", fields=parts)


def with_schema(payload, fields):
    if "op" in payload:
        images = [field(name, "struct", fields=fields) for name in ("before", "after")]
        fields = [*images, field("op", "string")]
    return {"schema": {"type": "struct", "fields": fields}, "payload": payload}


def flattened(record):
    origin = {
        f"__{n}": v for n, v in record["source"].items() if n in ("lsn", "file", "pos", "row")
    }
    marks = {"__deleted": str(record["op"] == "d").lower(), "__op": record["op"]}
    row = record["after"] or record["before"]
    return row | marks | {"__source_ts_ms": record["source"]["ts_ms"]} | origin


def unscaled(number, scale):
    whole = int(Decimal(number).scaleb(scale).to_integral_exact())
    return whole.to_bytes(whole.bit_length() // 8 + 1, "big", signed=True)


def as_json(*records):
    def encoded(value):
        return base64.b64encode(value).decode()

    return "".join(json.dumps(r, separators=(",", ":"), default=encoded) + "\n" for r in records)


def avro_schema(fields, source):
    """As Kafka Connect's converter makes it."""

    def typed(each):
        kind = {"int16": "int", "int32": "int", "int64": "long"}.get(each["type"], each["type"])
        found = {"type": kind, **({"connect.name": each["name"]} if "name" in each else {})}
        if "parameters" in each:
            scale, precision = map(int, each["parameters"].values())
            found |= {"logicalType": "decimal", "precision": precision, "scale": scale}
        return found | record(each["field"], each["fields"]) if kind == "struct" else found

    def record(name, members):
        listed = [{"name": each["field"], "type": ["null", typed(each)]} for each in members]
        return {"type": "record", "name": name, "fields": listed}

    origin = [field(n, "string" if isinstance(v, str) else "int64") for n, v in source.items()]
    envelope = {
        "before": ["null", record("Value", fields)],
        "after": ["null", "Value"],
        "source": record("Source", origin),
        "op": "string",
    }
    members = [{"name": name, "type": kind} for name, kind in envelope.items()]
    return {"type": "record", "name": "Envelope", "fields": members}


def as_avro(records, fields):
    fastavro.writer(out := io.BytesIO(), avro_schema(fields, records[0]["source"]), records)
    return out.getvalue()


def as_parquet(records, fields):
    rows = pa.Table.from_pylist(list(fastavro.reader(io.BytesIO(as_avro(records, fields)))))
    notes = {"parquet.avro.schema": json.dumps(avro_schema(fields, records[0]["source"]))}
    pq.write_table(rows.replace_schema_metadata(notes), out := io.BytesIO())
    return out.getvalue()


FIELDS = [
    field("id", "int32"),
    field("customer", "string"),
    decimal_field("total", 12, 2),
    scaled_field("rate"),
    field("ordered_on", "int32", "io.debezium.time.Date"),
    field("slot", "int64", "io.debezium.time.MicroTime"),
    field("created_at", "int64", "io.debezium.time.MicroTimestamp"),
    field("paid_at", "string", "io.debezium.time.ZonedTimestamp"),
    field("receipt", "bytes"),
    field("notes", "string"),
]
DECLARED = {
    "total": "decimal(12,2)",
    "ordered_on": "date",
    "slot": {"type": "time", "format": "epoch_us"},
    "created_at": {"type": "timestamp", "format": "epoch_us"},
    "paid_at": "timestamp",
    "receipt": "binary",
}


class Orders:
    """Five days of a table. `days` are its records, and `tables` its rows after each day."""

    def __init__(self, connector="postgresql"):
        self._connector, self._random, self._at = connector, random.Random(1), 0
        self.rows, self.days, self.tables = {}, [], []
        for number in range(5):
            self.days.append([])
            self._day(number)
            self.tables.append(dict(self.rows))

    def _day(self, number):
        for key in range(20 * number + 1, 20 * number + 21):
            self._emit("c" if number else "r", self._order(key))
        for key in (1, 2, 1, 3 + number):
            self._emit("u", self.rows[key] | {"total": self._amount(2)}, large_is_unchanged=True)
        self._emit("u", self._order(2))
        self._emit("d", self.rows[10 + number])
        if number == 1:  # A key comes back.
            self._emit("c", self._order(10))
        if number == 3:  # An incremental snapshot has keys again.
            for key in (1, 18, 19):
                self._emit("r", self.rows[key], lsn=None)

    def _amount(self, scale):
        return Decimal(self._random.randrange(-50_000, 500_000)).scaleb(-scale)

    def _order(self, key):
        at = datetime(2026, 2, 1, tzinfo=UTC) + timedelta(0, 0, self._random.randrange(10**12))
        values = [key, "Zoë", self._amount(2), self._amount(key % 5), at.date(), at.time(), at, at]
        values += [self._random.randbytes(7), f"Note {self._random.random()}"]
        return {each["field"]: value for each, value in zip(FIELDS, values, strict=True)}

    def _emit(self, op, row, large_is_unchanged=False, **source):
        self._at += 10
        sent, before = coded(row), None
        if self._connector == "mysql":  # Its clock is no guide.
            source = {"connector": "mysql", "file": "bin.000001", "pos": self._at, "row": 0}
            source |= {"ts_ms": 10**6 - self._at, "lsn": None}
            before = coded(self.rows[row["id"]]) if op == "u" else None
        elif op == "d":
            sent = dict.fromkeys(sent) | {"id": row["id"], "customer": ""}
        elif large_is_unchanged:
            sent |= {"receipt": UNCHANGED.encode(), "notes": UNCHANGED}
        self.days[-1].append(event(op, sent, self._at, before, **source))
        self.rows[row["id"]] = row
        if op == "d":
            del self.rows[row["id"]]


def coded(row):
    scale, slot = -row["rate"].as_tuple().exponent, row["slot"]
    microsecond = timedelta(microseconds=1)
    return row | {
        "total": unscaled(row["total"], 2),
        "rate": {"scale": scale, "value": unscaled(row["rate"], scale)},
        "ordered_on": (row["ordered_on"] - EPOCH.date()).days,
        "slot": (datetime.combine(date(1970, 1, 1), slot, UTC) - EPOCH) // microsecond,
        "created_at": (row["created_at"] - EPOCH) // microsecond,
        "paid_at": row["paid_at"].isoformat().replace("+00:00", "Z"),
    }


def as_in_the_source(rows):
    """Curated's rows, by key."""
    own = ({each["field"]: row[each["field"]] for each in FIELDS} for row in rows)
    return {row["id"]: row | {"slot": time.fromisoformat(row["slot"])} for row in own}
