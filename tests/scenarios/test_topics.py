"""Topics that people already have: Confluent's and Glue's formats, and tombstones."""

import json
import logging
import zlib
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pytest
from confluent_kafka import KafkaError
from confluent_kafka.schema_registry import Schema, SchemaReference, header_schema_id_serializer
from confluent_kafka.serialization import SerializationContext
from support.command import LOOSE
from support.connect import Connector
from support.kafka import MockKafka, RefusingKafka, avro
from support.registries import avro_payload, confluent_registry, glue_registry
from support.servers import free_port

slow = pytest.mark.slow
VALUE, KEY = (SerializationContext("users", field) for field in ("value", "key"))
USER = avro(id="long", name="string")


@pytest.fixture
def kafka():
    return MockKafka()


@pytest.fixture
def confluent(p, kafka):
    with confluent_registry() as registry:
        p.configure(stream=kafka.stream(registry=registry.setting))
        yield registry


@pytest.fixture
def glue(p, kafka):
    with glue_registry() as registry:
        p.configure(stream=kafka.stream(registry=registry.setting))
        yield registry


def stream(p, **settings):
    p.configure(stream=p.datasets["d"]["stream"] | settings)


def publish(p):
    assert p.dq("land", "d").code == 0 and p.dq("run", "d").code == 0


def raw_files(p):
    return sorted(p.folder.glob("raw/**/*.parquet"))


def stops(p, kafka, *words):
    done = p.dq("land", "d")
    assert done.code == 2 and done.says(*words) and not done.says("s3cret")
    assert not raw_files(p) and not any(kafka.committed())


def test_confluents_avro_keeps_its_references_and_logical_types(p, kafka, confluent):
    from confluent_kafka.schema_registry.avro import AvroSerializer

    money = {"type": "bytes", "logicalType": "decimal", "precision": 64, "scale": 2}
    confluent.add(avro("shop.Money", amount=money), subject="money")
    uses_money = [{"name": "shop.Money", "subject": "money", "version": 1}]
    confluent.add(avro("Line", net="Money") | {"namespace": "shop"}, subject="line", references=uses_money)  # fmt: skip
    at = {"type": "long", "logicalType": "timestamp-millis"}
    order = avro("Order", line="shop.Line", tax=["null", "shop.Money"], at=at)
    schema = Schema(json.dumps(order), "AVRO", [SchemaReference("shop.Line", "line", 1)])
    price, moment = {"amount": Decimal("1.50")}, datetime(2026, 1, 2, tzinfo=UTC)
    record = {"line": {"net": price}, "tax": price, "at": moment}
    kafka.send(AvroSerializer(confluent.client(), schema)(record, VALUE))
    publish(p)
    assert p.rows("line", "tax", "at") == [tuple(record.values())]


def test_confluents_json_schema_follows_its_references(p, kafka, confluent):
    from confluent_kafka.schema_registry.json_schema import JSONSerializer

    day = {"type": "string", "format": "date"}
    address = {"properties": {"since": {"$ref": "#/definitions/day"}}, "definitions": {"day": day}}
    confluent.add(address, "JSON", "address")
    user = {"title": "U", "properties": {"id": {"type": "integer"}, "home": {"$ref": "a.json"}}}
    schema = Schema(json.dumps(user), "JSON", [SchemaReference("a.json", "address", 1)])
    encode = JSONSerializer(schema, confluent.client())
    kafka.send(encode({"id": 1, "home": {"since": "2020-02-29"}, "more": 1}, VALUE))
    publish(p)
    [(home, whole)] = p.rows("home", "kafka_json")
    assert home == {"since": date(2020, 2, 29)} and json.loads(whole)["more"] == 1


def test_confluents_protobuf_is_read_as_its_serializer_writes_it(p, kafka, confluent):
    from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
    from google.protobuf.api_pb2 import Method  # The second of its file, which imports others.
    from google.type.datetime_pb2 import TimeZone

    for message in (TimeZone(id="UTC"), Method(name="get", request_streaming=True)):
        kafka.send(ProtobufSerializer(type(message), confluent.client())(message, VALUE))
    assert p.dq("land", "d").code == 0
    zones, methods = map(pl.read_parquet, raw_files(p))
    assert zones["id"].to_list() == ["UTC"]
    assert methods.select("name", "request_streaming").rows() == [("get", True)]


PROTO = """syntax = "proto3"; package shop;
import "google/protobuf/timestamp.proto"; import "google/type/date.proto"; %s
message Zebra { string stripe = 1; message Foal { int64 id = 1; google.type.Date born = 2; } }
message Ant { google.protobuf.Timestamp at = 1; %s }"""
FOAL = b"\x08\x07\x12\x07\x08\xea\x0f\x10\x01\x18\x02"


@slow
def test_protobuf_source_with_a_reference_and_a_nested_message(p, kafka, confluent):
    confluent.add('syntax = "proto3"; message Leg { int32 n = 1; }', "PROTOBUF", "leg")
    uses = [{"name": "parts/leg.proto", "subject": "leg", "version": 1}]
    text = PROTO % ('import "parts/leg.proto"; import "confluent/meta.proto";', "Leg leg = 2;")
    frame = confluent.frame(text, "PROTOBUF", references=uses)
    kafka.send(frame + b"\x04\x00\x00" + FOAL, frame + b"\x02\x12", frame)
    p.configure(gate=LOOSE)
    publish(p)
    assert p.rows("id", "born") == [(7, date(2026, 1, 2))]
    assert ["message index" in row["_dq_reasons"][0] for row in p.open_rows()] == [True, True]


def test_an_id_may_stand_in_a_kafka_header(p, kafka, confluent):
    from confluent_kafka.schema_registry.avro import AvroSerializer

    settings = {"schema.id.serializer": header_schema_id_serializer}
    encode = AvroSerializer(confluent.client(), json.dumps(USER), conf=settings)
    context = SerializationContext("users", "value", [])
    kafka.send(encode({"id": 0, "name": "abcde"}, context), headers=context.headers)
    publish(p)
    assert p.rows("id", "name") == [(0, "abcde")]


def test_a_topic_of_several_kinds_of_event_has_a_column_for_each(p, kafka, confluent):
    encode = confluent.avro([avro("Paid", sum="int"), avro("Sent", to="string")])
    kafka.send(encode({"sum": 1}), encode({"to": "a"}))
    publish(p)
    rows = p.rows("kafka_offset", "Paid", "Sent")
    assert rows == [(0, {"sum": 1}, None), (1, None, {"to": "a"})]


@slow
def test_glues_ids_are_read_in_each_format_and_compressed(p, kafka, glue):
    born = {"type": "int", "logicalType": "date"}
    as_json = {"properties": {"id": {"type": "integer"}, "born": {"type": "string", "format": "date"}}}  # fmt: skip
    for number, compressed in enumerate([False, True]):
        kafka.send(glue.avro(avro(id="long", born=born), compressed)({"id": number, "born": 1}))
    kafka.send(glue.frame(as_json, "JSON") + b'{"id": 2, "born": "1970-01-02"}')
    frame = glue.frame(PROTO % ("", ""), "PROTOBUF", compressed=True)
    kafka.send(frame + zlib.compress(b"\x02" + FOAL))
    publish(p)
    assert p.rows("id", "born") == [*((n, date(1970, 1, 2)) for n in range(3)), (7, date(2026, 1, 2))]  # fmt: skip


@slow
def test_an_optional_field_may_come_and_go_but_a_required_one_blocks(p, kafka, confluent):
    with_mail = confluent.avro(avro(id="long", name="string", mail=(["null", "string"], None)))
    kafka.send(with_mail({"id": 1, "name": "a", "mail": "m"}))
    publish(p)
    kafka.send(confluent.avro(USER)({"id": 2, "name": "b"}), day=2)
    publish(p)
    kafka.send(confluent.avro(avro(id="long"))({"id": 3}), day=3)
    assert p.dq("land", "d").code == 0
    assert (done := p.dq("run", "d")).code == 1 and done.says('"name"')
    assert p.rows("id", "mail") == [(1, "m"), (2, None)]


NO_REGISTRY = {
    "confluent": (b"\0\0\0\0\x07\x02", "registry: {confluent: URL}"),
    "glue":      (b"\x03\x00" + bytes(17), "registry: {glue: NAME}"),
    "json":      (b'{"id": "s3cret"}', "plain JSON"),
}  # fmt: skip


@pytest.mark.parametrize("value, cure", NO_REGISTRY.values(), ids=list(NO_REGISTRY))
def test_with_no_registry_records_stay_in_the_topic(p, kafka, value, cure):
    p.configure(stream=kafka.stream())
    kafka.send(value)
    stops(p, kafka, "partition 0, offset 0", cure)


def test_an_unknown_id_stops_until_it_is_called_garbage(p, kafka, confluent):
    kafka.send(confluent.avro(USER)({"id": 1, "name": "a"}), b"\0\0\0\0\x63\x02")
    stops(p, kafka, "offset 1", "schema id 99 is not in the registry", "unknown_ids: quarantine")
    stream(p, unknown_ids="quarantine")
    assert p.dq("land", "d").says("landed 2 records", "1 could not be decoded")


def test_another_registrys_schema_of_the_same_id_lands_nothing(p, kafka, confluent):
    kafka.send(confluent.avro(USER)({"id": 1, "name": "a"})[:-1])
    kafka.send(confluent.avro(USER)({"id": 2, "name": "b"}))
    with confluent_registry() as other:
        other.add(avro(price="double"))
        stream(p, registry=other.setting)
        stops(p, kafka, "offset 0", "the registry which the producers use")
    stream(p, registry=confluent.setting)
    p.configure(gate=LOOSE)
    publish(p)
    assert p.rows("id") == [(2,)] and len(p.open_rows()) == 1


def test_a_registry_that_fails_loses_nothing_and_shows_no_secret(p, kafka, confluent, caplog):
    caplog.set_level(logging.DEBUG)
    kafka.send(confluent.avro(USER)({"id": 1, "name": "a"}))
    confluent.login, once = "me:s3cret/", {"max.retries": 0}
    at = confluent.url.replace("//", "//me:s3cret%2F@")
    for url, properties, status, told in [
        (confluent.url, {"basic.auth.user.info": "me:s3cret"}, 200, "HTTP 401"),
        (confluent.url, {"basic.auth.user.info": "s3cret"}, 200, "refuses basic.auth.user.info"),
        (confluent.url, {"basic.auth.user.info": "${DQ_NOT_SET}"}, 200, "DQ_NOT_SET is not set"),
        ("me:s3cret@nowhere", {}, 200, "https://"),
        (f"http://me:s3cret@127.0.0.1:{free_port()}", {}, 200, "ConnectError"),
        (at + "/wrong", {}, 200, "HTTP 404"),
        (at, {}, 503, "HTTP 503"),
    ]:
        confluent.status, registry = status, {"confluent": url, "properties": once | properties}
        stream(p, registry=registry, unknown_ids="quarantine")
        assert p.dq("schema", "show", "d").says("no schema yet")  # Only landing needs them.
        stops(p, kafka, told)
    confluent.status = 200
    assert p.dq("land", "d").says("landed 1 record") and "s3cret" not in caplog.text


@slow
def test_glues_failures_stop_the_landing(p, kafka, glue, monkeypatch):
    kafka.send(glue.avro(USER)({"id": 1, "name": "a"}), b"\x03\x00" + bytes(17))
    stops(p, kafka, "offset 1", "not in the registry")
    stream(p, registry={"glue": "another"})
    stops(p, kafka, glue.name, '"another"')
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    stops(p, kafka, "EndpointConnectionError")


UNSUPPORTED = {
    "no record":   ('"string"', {}, "one record"),
    "recursive":   (avro("Node", next=["null", "Node"]), {}, "refers to itself"),
    "dq's column": (avro(kafka_key="string"), {}, '"kafka_key"'),
    "encrypted":   (USER, {"ruleSet": {"encodingRules": [{"type": "ENCRYPT_PAYLOAD"}]}}, "encrypted"),
}  # fmt: skip


@pytest.mark.parametrize("schema, more, told", UNSUPPORTED.values(), ids=list(UNSUPPORTED))
def test_a_schema_that_no_table_can_hold_is_refused(p, kafka, confluent, schema, more, told):
    kafka.send(confluent.frame(schema, **more) + b"\0")
    stops(p, kafka, told)


KEYS = {
    "text":           lambda _: str,
    "a record":       lambda registry: lambda n: registry.avro(avro("Key", id="int"))({"id": n}),
    "a bare number":  lambda registry: lambda n: registry.frame('"long"') + avro_payload("long", n),
    "json":           lambda _: lambda n: json.dumps({"schema": {}, "payload": {"ID": n}}),
    "json schema":    lambda registry: lambda n: registry.frame({"type": "integer"}, "JSON") + b"%d" % n,
    "protobuf":       lambda registry: lambda n: registry.frame(KEY_PROTO, "PROTOBUF") + bytes([0, 8, n]),
}  # fmt: skip
KEY_PROTO = 'syntax = "proto3"; message Key { int32 id = 1; }'


@pytest.mark.parametrize("kind", [k if k == "text" else pytest.param(k, marks=slow) for k in KEYS])
def test_a_tombstone_deletes_its_key_in_order(p, kafka, confluent, kind):
    p.configure(key="id", gate=LOOSE)
    stream(p, tombstones="delete")
    encode, key = confluent.avro(USER), KEYS[kind](confluent)

    def send(*changes, day=1):
        for number, name in changes:
            kafka.send(name and encode({"id": number, "name": name}), key=key(number), day=day)

    send((9, None), (1, "a"), (2, "a"), (3, "a"), (4, "a"), (1, None), (2, None), (2, "b"), day=2)
    publish(p)
    assert p.rows("id", "name") == [(2, "b"), (3, "a"), (4, "a")]
    send((3, None), day=1)  # Its producer's clock is behind.
    publish(p)
    assert p.rows("id") == [(2,), (4,)] and not p.open_rows()
    assert p.dq("retract", "d", "2026-03-01", "--reason", "a mistake").code == 0
    assert p.rows("id") == [(2,), (3,), (4,)]


SETTINGS = {
    "kafka's key": {"key": "kafka_key", "columns": {"kafka_key": "string"}},
    "select":      {"key": "n", "select": "id as n, name, kafka_offset, kafka_tombstone"},
    "delete_when": {"key": "id", "delete_when": "name = 'gone'"},
    "an alias":    {"key": "n", "columns": {"n": {"aliases": ["id"]}}},
}  # fmt: skip


@slow
@pytest.mark.parametrize("settings", SETTINGS.values(), ids=list(SETTINGS))
def test_tombstones_delete_beside_other_settings(p, kafka, confluent, settings):
    p.configure(gate=LOOSE, **settings)
    stream(p, tombstones="delete")
    for number, name in enumerate(["a", "b", "gone"]):
        kafka.send(confluent.avro(USER)({"id": number, "name": name}), key=str(number))
    assert p.dq("land", "d").code == 0
    kafka.send(None, key="0", day=2)
    publish(p)
    assert p.rows("name") == [("b",), ("gone",)][: 1 if "delete_when" in settings else 2]
    assert not p.open_rows()


@slow
def test_tombstones_can_begin_to_delete_in_a_lake_that_has_rows(p, kafka, confluent):
    p.configure(key="id", order_by="kafka_offset", gate=LOOSE)
    encode = confluent.avro(USER)
    kafka.send(*(encode({"id": n, "name": "a"}) for n in (1, 2)))
    publish(p)
    kafka.send(encode({"id": 3, "name": "a"}), day=2)
    assert p.dq("land", "d").code == 0
    stream(p, tombstones="delete")
    kafka.send(None, key="1", day=3)
    publish(p)
    assert p.rows("id") == [(2,), (3,)]
    assert p.dq("rebuild", "d").code == 0 and p.rows("id") == [(2,), (3,)]


@slow
def test_a_key_that_only_the_kafka_key_has_becomes_a_column(p, kafka, confluent):
    p.configure(key=["shop", "id"], gate=LOOSE)
    stream(p, tombstones="delete")
    key, encode = confluent.avro(avro("Key", shop="string", id="long")), confluent.avro(USER)
    for shop in "ab":
        kafka.send(encode({"id": 1, "name": "x"}), key=key({"shop": shop, "id": 1}))
    kafka.send(None, key=key({"shop": "a", "id": 1}))
    publish(p)
    assert p.rows("shop", "id") == [("b", 1)]


@slow
def test_a_tombstone_that_names_no_row_for_sure_is_quarantined(p, kafka, confluent):
    p.configure(key="id", gate=LOOSE)
    stream(p, tombstones="delete")
    encode = confluent.avro(USER)
    kafka.send(encode({"id": 1, "name": "a"}), key="1")
    for key in (None, "one", '{"id": 1.5}', '{"other": 1}', b"\xff"):
        kafka.send(None, key=key)
    kafka.send(encode({"id": 2, "name": "b"}), None, key="1")
    publish(p)
    assert p.rows("id") == [(1,), (2,)] and len(p.open_rows()) == 6


MISTAKES = {
    "no key":        ({}, "add key"),
    "a row's order": ({"key": "id", "order_by": "at"}, "remove order_by"),
    "select":        ({"key": "id", "select": "id, kafka_offset"}, "add kafka_tombstone to select"),
}  # fmt: skip


@pytest.mark.parametrize("settings, cure", MISTAKES.values(), ids=list(MISTAKES))
def test_settings_under_which_no_tombstone_could_delete_are_refused(p, kafka, settings, cure):
    p.configure(stream=kafka.stream(tombstones="delete"), **settings)
    stops(p, kafka, cure)


def test_a_new_topic_may_not_be_ordered_by_the_old_ones_offsets(p, kafka, confluent):
    p.configure(key="id", order_by="kafka_offset")
    kafka.send(confluent.avro(USER)({"id": 1, "name": "a"}))
    assert p.dq("land", "d").code == 0
    stream(p, **(other := MockKafka("other")).stream())
    assert p.dq("land", "d", "--new-topic").says("kafka_timestamp") and not any(other.committed())


@pytest.mark.parametrize(
    "request_", ["OFFSET_COMMIT", pytest.param("FIND_COORDINATOR", marks=slow)]
)
def test_a_group_that_is_refused_does_not_stop_the_landing(p, confluent, request_):
    with closing(RefusingKafka()) as kafka:
        settings = kafka.stream(batch=1)
        settings["kafka"]["session.timeout.ms"] = 1000  # How long a commit waits for its group.
        stream(p, **settings)
        kafka.send(*(confluent.avro(USER)({"id": n, "name": "a"}) for n in range(3)))
        kafka.refuse(getattr(kafka, request_), KafkaError.GROUP_AUTHORIZATION_FAILED)
        done = p.dq("land", "d")
        assert done.code == 0 and done.says("landed 3 records", "group's offsets")
        assert p.dq("land", "d").says("no new records") and len(raw_files(p)) == 3


def test_file_names_sort_as_each_keys_records_do(p, kafka, confluent):
    p.configure(key="id")
    stream(p, batch=13)
    versions = [confluent.avro(avro(id="long", **more)) for more in ({}, {"a": ("int", 0)})]
    kafka.send(*(versions[n % 2]({"id": n}) for n in range(15)), key="k")
    assert p.dq("land", "d").says("unit: file")
    assert [n for file in raw_files(p) for n in pl.read_parquet(file)["id"]] == list(range(15))


def column(name, kind, logical=None, **more):
    return {"field": name, "type": kind, "optional": True, **more} | (
        {"name": logical} if logical else {}
    )


COLUMNS = [
    {"field": "id", "type": "int32"},
    column("total", "bytes", "org.apache.kafka.connect.data.Decimal", parameters={"scale": "2"}),
    column("rate", "struct", "io.debezium.data.VariableScaleDecimal", fields=[column("scale", "int32"), column("value", "bytes")]),
    column("born", "int32", "io.debezium.time.Date"),
    column("seen", "int64", "io.debezium.time.MicroTimestamp"),
    column("notes", "string"),
]  # fmt: skip


def change(op, lsn, key, notes="long", **more):
    columns = [*COLUMNS, *(column(name, "string") for name in more)]
    source = [column("connector", "string"), column("ts_ms", "int64"), column("lsn", "int64")]
    fields = [column(half, "struct", "shop.Value", fields=columns) for half in ("before", "after")]
    fields += [column("source", "struct", "shop.Source", fields=source), column("op", "string")]
    row = {
        "id": key,
        "total": "BNI=",
        "rate": {"scale": 1, "value": "Dw=="},
        "born": 1,
        "seen": lsn,
    }
    payload = {"before": {"id": key}} if op == "d" else {"after": row | {"notes": notes, **more}}
    payload |= {"op": op, "source": {"connector": "postgresql", "ts_ms": 1, "lsn": lsn}}
    return {
        "schema": {"type": "struct", "name": "shop.Envelope", "fields": fields},
        "payload": payload,
    }


@slow
@pytest.mark.parametrize("kind, tombstones", [("confluent", None), ("glue", "delete")])
def test_debeziums_topic_gives_the_source_table(p, kafka, request, kind, tombstones):
    connector = Connector(kafka, request.getfixturevalue(kind).avro)
    p.configure(changes="debezium", key="id", gate=LOOSE)
    stream(p, tombstones=tombstones)
    connector.send([change("r", n, n) for n in (1, 2, 3)], day=1)
    publish(p)
    unchanged = change("u", 6, 1, "__debezium_unavailable_value", channel="web")
    connector.send([change("d", 4, 2), None, change("u", 5, 1, "longer"), unchanged], day=2)
    publish(p)
    assert p.rows("id", "notes", "channel") == [(1, "longer", "web"), (3, "long", None)]
    seen = datetime(1970, 1, 1, microsecond=3, tzinfo=UTC)
    decoded = Decimal("12.34"), Decimal("1.5"), date(1970, 1, 2), seen
    assert p.rows("total", "rate", "born", "seen")[0] == decoded and not p.open_rows()


DAY = {"type": "integer", "title": "io.debezium.time.Date"}
UNFAITHFUL = {
    "types are lost":  ({"properties": {"born": DAY}}, "JSON", "an Avro converter"),
    "no deletes come": (avro(id="int", __op="string"), "AVRO", "mode=rewrite"),
}  # fmt: skip


@pytest.mark.parametrize("schema, kind, cure", UNFAITHFUL.values(), ids=list(UNFAITHFUL))
def test_changes_that_would_be_misread_stay_in_the_topic(p, kafka, confluent, schema, kind, cure):
    p.configure(changes="debezium", key="id")
    stream(p, tombstones="delete")
    kafka.send(confluent.frame(schema, kind) + b"{}")
    stops(p, kafka, cure)
