"""Schemas are written as `name email phone?:int`: required strings unless marked."""

import json
import sys

import pytest

from dq.cli import main
from dq.core.errors import ConfigError
from dq.schema.definitions import read_definition


def parsed(text):
    words = [[*word.split(":"), "string"][:2] for word in text.split()]
    return [(name.rstrip("?"), type_, not name.endswith("?")) for name, type_ in words]


def record(*fields, name="Person"):
    return {"type": "record", "name": name, "fields": list(fields)}


def avro(text):
    fields = [
        {"name": name, "type": type_ if required else ["null", type_]}
        | ({} if required else {"default": None})
        for name, type_, required in parsed(text)
    ]
    return json.dumps(record(*fields))


def json_schema(text):
    types = {"string": "string", "long": "integer", "double": "number"}
    properties = {name: {"type": types[type_]} for name, type_, _ in parsed(text)}
    required = [name for name, _, required in parsed(text) if required]
    return json.dumps({"type": "object", "properties": properties, "required": required})


def protobuf(text):
    numbers = {"name": 1, "email": 2, "phone": 3, "zip": 4}
    fields = [
        f"{'required' if required else 'optional'} {type_.replace('long', 'int64')} "
        f"{name} = {numbers[name]};"
        for name, type_, required in parsed(text)
    ]
    return f'syntax = "proto2"; message Person {{ {" ".join(fields)} }}'


FORMATS = {".avsc": avro, ".json": json_schema, ".proto": protobuf}
PERSON = "name email phone?"
# A history, the modes that accept its last version, and those that refuse it.
HISTORIES = {
    "delete a required field": ([PERSON, "name phone?"],       "BACKWARD NONE", "FORWARD FULL"),
    "add a required field":    ([PERSON, PERSON + " zip"],     "FORWARD", "BACKWARD FULL"),
    "add an optional field":   ([PERSON, PERSON + " zip?"],    "BACKWARD FORWARD FULL", "DISABLED"),
    "delete an optional one":  ([PERSON, "name email"],        "FULL", ""),
    "require an optional one": ([PERSON, "name email phone"],  "FORWARD", "BACKWARD"),
    "a number becomes text":   (["zip:long", "zip"],           "", "BACKWARD FORWARD"),
    "no change":               ([PERSON, "phone? email name"], "DISABLED", ""),
    "back with another type":  ([PERSON, "name email", "name email phone?:long"],
                                "BACKWARD FORWARD FULL", "BACKWARD_ALL FORWARD_ALL FULL_ALL"),
}  # fmt: skip


def written(folder, suffix, texts):
    paths = [folder / f"v{number}{suffix}" for number in range(1, len(texts) + 1)]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text if isinstance(text, str) else json.dumps(text))
    return list(map(str, paths))


def read(folder, suffix, text, fragment=""):
    fields = read_definition(written(folder, suffix, [text])[0] + fragment).fields
    return {field.name + ("" if field.required else "?"): field.type for field in fields}


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("history, accepting, refusing", HISTORIES.values(), ids=list(HISTORIES))
def test_modes_with_no_project(tmp_path, monkeypatch, suffix, history, accepting, refusing):
    monkeypatch.chdir(tmp_path)
    paths = written(tmp_path, suffix, list(map(FORMATS[suffix], history)))
    expected = dict.fromkeys(accepting.split(), 0) | dict.fromkeys(refusing.split(), 1)
    assert {m: main(["schema", "check", *paths, "--mode", m]) for m in expected} == expected


@pytest.mark.parametrize(
    "suffix, narrow, wide, backward",
    [
        (".avsc", "long", "double", 0),
        (".json", "long", "double", 0),
        (".proto", "int32", "long", 0),
        (".proto", "long", "double", 1),  # A varint is not read as a double.
    ],
)
def test_a_wider_number_reads_a_narrower_one(tmp_path, suffix, narrow, wide, backward):
    paths = written(tmp_path, suffix, [FORMATS[suffix](f"zip:{type_}") for type_ in (narrow, wide)])
    assert main(["schema", "check", *paths, "--mode", "BACKWARD"]) == backward
    assert main(["schema", "check", *paths, "--mode", "FORWARD"]) == 1


def test_an_avro_default_can_go_once_every_version_writes_the_field(tmp_path, capsys):
    name, email = {"name": "name", "type": "string"}, {"name": "email", "type": "string"}
    history = [record(name), record(name, email | {"default": ""}), record(name, email)]
    paths = written(tmp_path, ".avsc", history)
    assert main(["schema", "check", *paths, "--mode", "backward"]) == 0
    capsys.readouterr()
    assert main(["schema", "check", *paths, "--mode", "BACKWARD_ALL", "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["problems"] == [
        f'added "email" (string, required), against version 1 ({paths[0]})'
    ]


def test_nested_fields_are_compared_too(tmp_path, capsys):
    city, zip_ = {"name": "city", "type": "string"}, {"name": "zip", "type": "string"}
    homes = [record(city, name="Home"), record(city, zip_, name="Home")]
    history = [record({"name": "homes", "type": {"type": "array", "items": h}}) for h in homes]
    paths = written(tmp_path, ".avsc", history)
    assert main(["schema", "check", *paths, "--mode", "FORWARD"]) == 0
    assert main(["schema", "check", *paths, "--mode", "BACKWARD"]) == 1
    assert 'added "homes.zip" (string, required)' in capsys.readouterr().out


def test_avro_types(tmp_path):
    types = {
        "a": {"type": "bytes", "logicalType": "decimal", "precision": 8, "scale": 2},
        "b": {"type": "long", "logicalType": "timestamp-micros"},
        "c": {"type": "enum", "name": "Colour", "symbols": ["RED"]},
        "d": ["null", "Colour"],
        "e": ["int", "long"],
        "f": ["long", "string"],
        "g": {"type": "map", "values": {"type": "int", "logicalType": "date"}},
    }
    schema = record(*({"name": n, "type": t} for n, t in types.items())) | {"namespace": "shop"}
    assert read(tmp_path, ".json", schema) == {
        "a": "decimal(8,2)",
        "b": "timestamp",
        "c": "string",
        "d?": "string",
        "e": "long",
        "f": "struct<long:long,string:string>",
        "g": "list<struct<key:string,value:date>>",
    }


def test_json_schema_types(tmp_path):
    schema = {
        "$defs": {"base": {"properties": {"id": {"type": "integer"}}, "required": ["id"]}},
        "allOf": [{"$ref": "#/$defs/base"}],
        "properties": {
            "at": {"type": ["string", "null"], "format": "date-time"},
            "size": {"anyOf": [{"type": "number"}, {"type": "null"}]},
            "kind": {"enum": ["a", "b"]},
            "名前": {"type": "array", "items": {"$ref": "#/$defs/base"}},
            "any": True,
        },
        "required": ["at"],
    }
    assert read(tmp_path, ".json", schema) == {
        "id": "long",
        "at": "timestamp",
        "size?": "double",
        "kind?": "string",
        "名前?": "list<struct<id:long>>",
        "any?": "null",
    }


def test_protobuf_types(tmp_path):
    (tmp_path / "money.proto").write_text('syntax = "proto3"; message Money { sint64 cents = 1; }')
    text = """syntax = "proto3"; package shop;
        import "money.proto";
        import "google/protobuf/timestamp.proto";
        import "google/protobuf/wrappers.proto";
        message Line { Money price = 1; }
        message Order {
          repeated Line lines = 1; google.protobuf.Timestamp at = 2;
          map<string, bool> flags = 3; google.protobuf.Int32Value size = 4;
        }"""
    assert read(tmp_path, ".proto", text) == {
        "lines?": "list<struct<price:struct<cents:long>>>",
        "at?": "timestamp",
        "flags?": "list<struct<key:string,value:boolean>>",
        "size?": "int",
    }
    assert read(tmp_path, ".proto", text, "#Line") == {"price?": "struct<cents:long>"}


def doubling(levels):
    pair = lambda n: {"properties": dict.fromkeys("ab", {"$ref": f"#/$defs/{n}"})}  # noqa: E731
    return pair(0) | {"$defs": {str(n): pair(n + 1) for n in range(levels)} | {str(levels): {}}}


MISTAKES = {
    "not JSON":       (".avsc", "{\n oops", "v1.avsc:2:2: not JSON"),
    "unknown type":   (".avsc", record({"name": "a", "type": "strng"}), "strng"),
    "no field type":  (".avsc", record({"name": "a"}), "not valid Avro"),
    "not a record":   (".avsc", '"string"', "must describe one record"),
    "recursive":      (".avsc", record({"name": "a", "type": ["null", "Person"]}), "to itself"),
    "invalid":        (".json", {"properties": {"a": {"type": "text"}}}, "$.properties.a.type"),
    "another file":   (".json", {"properties": {"a": {"$ref": "a.json"}}}, "not in this file"),
    "a loop":         (".json", {"$ref": "#"}, "to itself"),
    "doubling":       (".json", doubling(15), "more than 20,000 fields"),
    "deep":           (".json", "[" * 100_000, "nested too deeply"),
    "syntax":         (".proto", 'syntax = "proto3";\nmessage A { int32 a }', "v1.proto:2:"),
    "two messages":   (".proto", "message A {} message B {}", "v1.proto#A"),
}  # fmt: skip


@pytest.mark.parametrize("suffix, text, message", MISTAKES.values(), ids=list(MISTAKES))
def test_mistakes_are_explained(tmp_path, suffix, text, message):
    with pytest.raises(ConfigError) as raised:
        read(tmp_path, suffix, text)
    assert message in str(raised.value)


def test_a_missing_library_names_its_extra(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "dq.schema.definitions.protobuf", raising=False)
    monkeypatch.setitem(sys.modules, "grpc_tools", None)
    with pytest.raises(ConfigError, match=r"pip install 'dq-gate\[protobuf\]'"):
        read(tmp_path, ".proto", protobuf(PERSON))
