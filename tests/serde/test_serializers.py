import json
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from aws_schema_registry import KafkaDeserializer, KafkaSerializer, SchemaRegistryClient, codec
from aws_schema_registry.avro import AvroSchema
from aws_schema_registry.jsonschema import JsonSchema
from confluent_kafka import DeserializingConsumer, SerializingProducer, TopicPartition
from google.protobuf import message_factory
from support.kafka import QUIET, MockKafka, avro, definition, serializer
from support.project import Project

from dq import DqError, serde
from dq.lake import Lake
from dq.schema.definitions import read_definition

USER = {"name": "Zoë", "age": 7}
PROPERTIES = {"name": {"type": "string"}, "age": {"type": "integer"}}
DEFINITIONS = {
    ".avsc": avro(name="string", age="int"),
    ".json": {"type": "object", "properties": PROPERTIES, "required": ["name"], "additionalProperties": False},
    ".proto": 'syntax = "proto2"; message User { required string name = 1; optional int32 age = 2; }',
}  # fmt: skip


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def deserializer(project):
    return serde.Deserializer("d", config=project.path)


def versions(project):
    return Lake(project.dataset).registry().versions


class Glue:
    """Stands for boto3's client, and answers from the lake."""

    def __init__(self, project):
        [version] = versions(project)
        self._answer = {
            "SchemaVersionId": str(version.definition.id),
            "SchemaDefinition": version.definition.text,
            "DataFormat": {"avro": "AVRO", "json_schema": "JSON"}[version.definition.format],
            "SchemaArn": "arn:aws:glue:us-east-1:0:schema/r/d",
            "VersionNumber": version.number,
            "Status": "AVAILABLE",
        }

    def get_schema_version(self, SchemaVersionId):
        assert SchemaVersionId == self._answer["SchemaVersionId"]
        return self._answer

    def get_schema_by_definition(self, SchemaId, SchemaDefinition):
        assert json.loads(SchemaDefinition) == json.loads(self._answer["SchemaDefinition"])
        return self._answer


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("suffix, theirs", [(".avsc", AvroSchema), (".json", JsonSchema)])
def test_another_glue_library_reads_our_bytes_and_we_read_its(project, suffix, theirs, compression):
    encode = serializer(project, DEFINITIONS[suffix], suffix, compression=compression)
    client, schema = SchemaRegistryClient(Glue(project)), theirs(DEFINITIONS[suffix])
    assert encode(USER)[:2] == bytes([3, 5 if compression else 0])
    assert KafkaDeserializer(client).deserialize("d", encode(USER)).data == USER
    written = KafkaSerializer(client).serialize("d", (USER, schema))
    written = codec.encode(*codec.decode(written), compression=compression)
    assert deserializer(project)(written) == USER


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("others, index", [(0, b"\x03"), (200, b"\xcb\x01")])
def test_protobuf_has_glues_message_index(project, others, index, compression):
    """Before User come A, A.B and A.TagsEntry. That library knows the frame but no Protobuf."""
    text = 'syntax = "proto3"; message Z {} message User { string name = 1; int32 age = 2; }'
    text += "message A { map<string, int32> tags = 1; message B {} }"
    text += "".join(f"message M{number} {{}}" for number in range(others))
    path = f"{definition(project, text, '.proto')}#User"
    encode = serde.Serializer(
        "d", path, config=project.path, register=True, compression=compression
    )
    payload = index + b"\x0a\x04Zo\xc3\xab\x10\x07"
    assert codec.decode(encode(USER)) == (payload, encode.id)
    assert deserializer(project)(codec.encode(payload, encode.id, compression)) == USER
    generated = message_factory.GetMessageClass(read_definition(path).native)
    assert encode(generated(**USER)) == encode(USER)
    newer = definition(project, text.replace("age = 2;", "age = 2; bool b = 3;"), ".proto")
    with pytest.raises(serde.BadRecord, match="another definition"):
        encode(message_factory.GetMessageClass(read_definition(f"{newer}#User").native)(**USER))
    for wrong, reason in ((b"\0" + payload[1:], "message index"), (payload + b"\x18\1", "lacks")):
        with pytest.raises(serde.BadRecord, match=reason):
            deserializer(project)(codec.encode(wrong, encode.id))


def test_they_serve_as_confluent_kafkas_serializers(project):
    kafka = MockKafka()
    settings = {"bootstrap.servers": kafka.address, **QUIET}
    encode = serializer(project, DEFINITIONS[".avsc"])
    producer = SerializingProducer(settings | {"value.serializer": encode})
    for value in (USER, None):
        producer.produce(kafka.topic, key="k", value=value, partition=0)
    assert producer.flush(30) == 0
    settings |= {"group.id": "g", "value.deserializer": deserializer(project)}
    consumer = DeserializingConsumer(settings)
    consumer.assign([TopicPartition(kafka.topic, 0, 0)])
    assert [consumer.poll(30).value() for _ in range(2)] == [USER, None]
    consumer.close()


def test_a_record_costs_no_io_and_a_later_version_is_found(project):
    old, decode = serializer(project, avro(id="int")), deserializer(project)
    new = serializer(project, avro(id="int", mail=("string", "none")))
    assert decode(new({"id": 1})) == {"id": 1, "mail": "none"}
    (project.folder / "lake").rename(project.folder / "gone")
    assert [decode(old({"id": 2})), decode(bytearray(new({"id": 3})))["id"]] == [{"id": 2}, 3]


def test_a_definition_is_registered_once_whatever_its_layout_or_name(project):
    first = serializer(project, avro(id="int"))
    serializer(project, avro(id="int", mail=("string", "")))
    again = serializer(project, "\ufeff" + json.dumps(avro(id="int"), indent=2, sort_keys=True))
    assert (again.id, again.version, len(versions(project))) == (first.id, 1, 2)
    assert versions(project)[0].definition.text == json.dumps(avro(id="int"))


def test_racing_producers_register_each_definition_once(project):
    contents = [avro(id="int", **{f"c{n % 2}": ("int", 0)}) for n in range(6)]
    paths, start = [definition(project, content) for content in contents], threading.Barrier(6)

    def produce(path):
        start.wait()
        return serde.Serializer("d", path, config=project.path, register=True)

    with ThreadPoolExecutor(6) as pool:
        found = {(made.version, made.id) for made in pool.map(produce, paths)}
    assert found == {(v.number, v.definition.id) for v in versions(project)} and len(found) == 2


def test_what_the_mode_forbids_is_refused_and_not_registered(project):
    serializer(project, avro(id="int"))
    with pytest.raises(serde.IncompatibleSchema, match='added "mail"'):
        serializer(project, avro(id="int", mail="string"))
    with pytest.raises(serde.IncompatibleSchema, match="format goes from avro to json_schema"):
        serializer(project, {"properties": {"id": {"type": "integer"}}}, ".json")
    project.configure(schema="DISABLED")
    with pytest.raises(serde.IncompatibleSchema, match="DISABLED"):
        serializer(project, avro(id="int") | {"doc": "new"})
    assert (serializer(project, avro(id="int")).version, len(versions(project))) == (1, 1)


def test_without_register_the_definition_must_be_a_version(project):
    path = definition(project, avro(id="int"))
    with pytest.raises(DqError, match="dq schema register d"):
        serde.Serializer("d", path, config=project.path)
    assert project.dq("schema", "register", "d", path) == 0
    assert serde.Serializer("d", path, config=project.path).version == 1


@pytest.mark.parametrize("name", ["dt", "kafka_offset", "ID"])
def test_a_name_that_the_lake_cannot_take_is_refused_before_any_record(project, name):
    with pytest.raises(DqError, match=f'"{name}".*rename it'):
        serializer(project, avro(id="int", **{name: "int"}))


@pytest.mark.parametrize("suffix", DEFINITIONS)
def test_a_record_that_does_not_fit_is_refused_without_its_values(project, suffix):
    encode = serializer(project, DEFINITIONS[suffix], suffix, compression="zlib")
    for record, named in [
        (USER | {"age": "s3cret"}, "age"),
        (USER | {"age": 1.9}, "age"),
        (USER | {"s3cret": 1}, ""),
        ({"age": 1}, "" if suffix != ".avsc" else "name"),
        (["s3cret"], ""),
        (USER | {"name": "x" * 2**24}, "16 MiB"),
    ]:
        with pytest.raises(serde.BadRecord, match=named or None) as raised:
            encode(record)
        assert "s3cret" not in str(raised.value) and raised.value.__cause__ is None


def test_avro_does_not_bend_a_value_to_its_type(project):
    types = {"flag": "boolean", "x": "double", "list": {"type": "array", "items": "long"}}
    encode = serializer(project, avro(r=avro("R", **types), m={"type": "map", "values": "int"}))
    good = {"flag": True, "x": 1, "list": (np.int64(1),)}
    assert deserializer(project)(encode({"r": good, "m": {}}))["r"] == good | {"list": [1]}
    for bad in ({"flag": "no"}, {"flag": None}, {"x": "1.5"}, {"list": [1.9]}):
        with pytest.raises(serde.BadRecord, match='"r"'):
            encode({"r": good | {"list": [1]} | bad, "m": {}})
    with pytest.raises(serde.BadRecord, match='"m"'):
        encode({"r": good, "m": {"a": 0.5}})


@pytest.mark.parametrize("suffix", DEFINITIONS)
def test_bytes_that_are_no_record_are_refused_without_their_values(project, suffix):
    good, decode = serializer(project, DEFINITIONS[suffix], suffix)(USER), deserializer(project)
    packed = b"\x03\x05" + good[2:18]
    for data, reason in [
        (b"", "header"),
        (b"\0\0\0\0\1s3cret" * 3, "header"),
        (b"\x03\x01" + good[2:], "header"),
        (b"\x03\0s3crets3crets3cret", "no version of d"),
        (good[:-4], "payload"),
        (good + b"s3cret", "payload"),
        (packed + b"s3cret", "zlib"),
        (packed + zlib.compress(good[18:])[:-2], "zlib"),
        (packed + zlib.compress(good[18:]) + b"s3cret", "zlib"),
        (packed + zlib.compress(bytes(2**24 + 1)), "16 MiB"),
    ]:
        with pytest.raises(serde.BadRecord, match=reason) as raised:
            decode(data)
        assert "s3cret" not in str(raised.value)
