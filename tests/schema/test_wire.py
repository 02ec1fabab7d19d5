"""What `dq schema check` finds beyond columns. Each case gives the directions that stay readable."""

import io
import json

import fastavro
import pytest
from support.kafka import avro

from dq.cli import main
from dq.schema.contracts import Candidate, appended, propose
from dq.schema.definitions import read_definition
from dq.schema.model import Registry

BOTH = "BACKWARD FORWARD"


def readable(folder, suffix, *versions):
    candidates = []
    for number, content in enumerate(versions):
        path = folder / f"v{number}{suffix}"
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        candidates.append(Candidate(read_definition(str(path)), path.name, for_curated=False))
    registry = appended(Registry(), candidates[0])
    return " ".join(m for m in BOTH.split() if not propose(registry, candidates[1], m).violation)


def enum(symbols, name="E", **more):
    return avro(a={"type": "enum", "name": name, "symbols": list(symbols), **more})


def aliased(record, *aliases):
    record["fields"][0]["aliases"] = list(aliases)
    return record


def stamp(unit):
    return avro(a={"type": "long", "logicalType": f"timestamp-{unit}"})


def decimal(precision, scale):
    return avro(
        a={"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale}
    )


def fixed(size):
    return avro(a={"type": "fixed", "name": "F", "size": size})


# With an old and a new record, if fastavro can be asked to read each under the other's schema.
AVRO = {
    "a symbol is added":     (enum("AB"), enum("ABC"), "BACKWARD", {"a": "B"}, {"a": "C"}),
    "a symbol goes":         (enum("AB"), enum("A"), "FORWARD", {"a": "B"}, {"a": "A"}),
    "symbols are reordered": (enum("AB"), enum("BA"), BOTH, {"a": "B"}, {"a": "A"}),
    "an enum's default":     (enum("AB", default="A"), enum("ABC"), BOTH, {"a": "B"}, {"a": "C"}),
    "an enum is renamed":    (enum("A"), enum("A", "G"), "", {"a": "A"}, {"a": "A"}),
    "an enum becomes text":  (enum("A"), avro(a="string"), "", {"a": "A"}, {"a": "A"}),
    "null is no default":    (avro(a="int"), avro(a="int", b=["null", "int"]), "FORWARD", {"a": 1}, {"a": 1, "b": 1}),
    "null goes":             (avro(a=["null", "int"]), avro(a=("int", 0)), "FORWARD", {"a": None}, {"a": 1}),
    "the record is renamed": (avro(a="int"), avro("Person", a="int"), "", {"a": 1}, {"a": 1}),
    "a record's alias":      (avro(a="int"), avro("Person", a="int") | {"aliases": ["User"]}, "BACKWARD", {"a": 1}, {"a": 1}),
    "a field's alias":       (avro(a="int"), aliased(avro(b="int"), "a"), "BACKWARD", {"a": 1}, {"b": 1}),
    "a nested alias":        (avro(r=avro("R", a="int")), avro(r=aliased(avro("R", b="int"), "a")), "BACKWARD", {"r": {"a": 1}}, {"r": {"b": 1}}),
    "a union grows":         (avro(a=["int", "string"]), avro(a=["int", "string", "bytes", "boolean"]), "BACKWARD", {"a": 1}, {"a": True}),
    "fixed is resized":      (fixed(1), fixed(2), "", {"a": b"1"}, {"a": b"12"}),
    "another unit":          (stamp("millis"), stamp("micros"), "", None, None),
    "another scale":         (decimal(6, 2), decimal(9, 3), "", None, None),
    "more digits":           (decimal(6, 2), decimal(9, 2), "BACKWARD", None, None),
}  # fmt: skip


def fastavro_reads(reader, writer, record):
    fastavro.schemaless_writer(data := io.BytesIO(), writer, record)
    try:
        return bool(fastavro.schemaless_reader(io.BytesIO(data.getvalue()), writer, reader))
    except fastavro.read.SchemaResolutionError:
        return False


@pytest.mark.parametrize("old, new, modes, was, now", AVRO.values(), ids=list(AVRO))
def test_avro(tmp_path, old, new, modes, was, now):
    assert readable(tmp_path, ".avsc", old, new) == modes
    if was:
        found = fastavro_reads(new, old, was), fastavro_reads(old, new, now)
        assert found == ("BACKWARD" in modes, "FORWARD" in modes)


E3, E2 = "enum E { X = 0; %s } E a = 1;", "enum E { X = 0; %s } optional E a = 1;"
PROTOBUF = {
    "renumbered":           (3, "int32 a = 1;", "int32 a = 2;", ""),
    "renamed":              (3, "int32 a = 1;", "int32 b = 1;", BOTH),
    "a number is reused":   (3, "int32 a = 1;", "string b = 1;", ""),
    "a reserved number":    (3, "int32 a = 1; reserved 2;", "int32 a = 1; int32 b = 2;", "FORWARD"),
    "a number is reserved": (3, "int32 a = 1; int32 b = 2;", "int32 a = 1; reserved 2;", BOTH),
    "another encoding":     (3, "int32 a = 1;", "sint32 a = 1;", ""),
    "a nested number":      (3, "message N { int32 x = 1; } N a = 1;", "message N { int32 x = 2; } N a = 1;", ""),
    "into one oneof":       (3, "int32 a = 1; int32 b = 2;", "oneof o { int32 a = 1; int32 b = 2; }", "FORWARD"),
    "an enum becomes text": (3, E3 % "", "string a = 1;", ""),
    "an open enum grows":   (3, E3 % "", E3 % "Y = 1;", BOTH),
    "an open enum shrinks": (3, E3 % "Y = 1;", E3 % "", "FORWARD"),
    "a symbol is reserved": (3, E3 % "Y = 1;", E3 % "reserved 1;", BOTH),
    "a symbol moves":       (3, E3 % "Y = 1;", E3 % "Y = 2;", ""),
    "a closed enum grows":  (2, E2 % "", E2 % "Y = 1;", "BACKWARD"),
}  # fmt: skip


@pytest.mark.parametrize("syntax, old, new, modes", PROTOBUF.values(), ids=list(PROTOBUF))
def test_protobuf(tmp_path, syntax, old, new, modes):
    files = (f'syntax = "proto{syntax}"; message M {{ {body} }}' for body in (old, new))
    assert readable(tmp_path, ".proto", *files) == modes


TEXT, CLOSED = {"type": "string"}, {"additionalProperties": False}
JSON = {
    "a value is added": ({"enum": ["x"]}, {"enum": ["x", "y"]}, "BACKWARD"),
    "an enum is added": (TEXT, {"enum": ["x"]}, "FORWARD"),
    "null is allowed":  (TEXT, {"type": ["string", "null"]}, "BACKWARD"),
    "a tighter limit":  (TEXT | {"maxLength": 9}, TEXT | {"maxLength": 5}, "FORWARD"),
    "a limit of zero":  ({"type": "integer"}, {"type": "integer", "minimum": 0}, "FORWARD"),
    "a closed object":  ({"properties": {"x": TEXT}} | CLOSED, {"properties": {"x": TEXT, "y": TEXT}} | CLOSED, "BACKWARD"),
    "a description":    (TEXT, TEXT | {"description": "a"}, BOTH),
}  # fmt: skip


@pytest.mark.parametrize("old, new, modes", JSON.values(), ids=list(JSON))
def test_json_schema(tmp_path, old, new, modes):
    assert readable(tmp_path, ".json", *({"properties": {"a": a}} for a in (old, new))) == modes


def test_check_and_diff_say_what_breaks(tmp_path, capsys):
    paths = [tmp_path / "old.avsc", tmp_path / "new.avsc"]
    for path, symbols in zip(paths, ("AB", "ABC"), strict=True):
        path.write_text(json.dumps(enum(symbols)))
    change = (
        'old readers cannot read "a" from new producers: '
        "the reader's enum lacks C, and has no default"
    )
    assert main(["schema", "check", *map(str, paths)]) == 1
    assert change in capsys.readouterr().out
    assert main(["schema", "diff", *map(str, paths), "--json"]) == 0
    told = json.loads(capsys.readouterr().out)["changes"]
    assert told == [{"change": change, "backward": True, "forward": False}]
