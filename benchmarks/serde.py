"""What dq.serde costs beside each format's own library, in processor time.

    python benchmarks/serde.py

The two take turns, and each ratio is the median of the turns' ratios.
"""

import json
import statistics
import tempfile
import time
from io import BytesIO
from pathlib import Path

import fastavro
import jsonschema
from google.protobuf import json_format, message_factory

from dq import serde
from dq.schema.definitions import read_definition

TURNS, SECONDS_A_TURN = 41, 0.01
ORDER = {
    "id": 1_234_567,
    "customer": "Ada Lovelace",
    "email": "ada@example.org",
    "amount": 129.5,
    "paid": True,
    "status": "shipped",
    "tags": ["gift", "express"],
    "address": {"street": "12 St James's Square", "city": "London", "floor": 2},
}
RECORDS = {"3 fields": dict(list(ORDER.items())[:3]), "8 fields, nested": ORDER}


def avro_type(value, name):
    if isinstance(value, dict):
        fields = [{"name": n, "type": avro_type(v, n)} for n, v in value.items()]
        return {"type": "record", "name": name.title(), "fields": fields}
    if isinstance(value, list):
        return {"type": "array", "items": "string"}
    return {int: "long", str: "string", float: "double", bool: "boolean"}[type(value)]


def json_type(value):
    if isinstance(value, dict):
        properties = {name: json_type(inner) for name, inner in value.items()}
        return {"type": "object", "properties": properties, "required": list(value)}
    if isinstance(value, list):
        return {"type": "array", "items": {"type": "string"}}
    return {"type": {int: "integer", str: "string", float: "number", bool: "boolean"}[type(value)]}


def proto_message(record, name):
    types = {int: "int64", str: "string", float: "double", bool: "bool", list: "repeated string"}
    nested = (proto_message(v, n.title()) for n, v in record.items() if isinstance(v, dict))
    fields = (
        f"{types.get(type(value), name.title())} {name} = {number};"
        for number, (name, value) in enumerate(record.items(), 1)
    )
    return f"message {name} {{ {' '.join([*nested, *fields])} }}"


def with_fastavro(path):
    schema = fastavro.parse_schema(json.loads(path.read_text()))

    def encode(record):
        out = BytesIO()
        fastavro.schemaless_writer(out, schema, record)
        return out.getvalue()

    return encode, lambda data: fastavro.schemaless_reader(BytesIO(data), schema)


def with_jsonschema(path):
    validator = jsonschema.Draft202012Validator(json.loads(path.read_text()))

    def encode(record):
        validator.validate(record)
        return json.dumps(record).encode()

    def decode(data):
        validator.validate(record := json.loads(data))
        return record

    return encode, decode


def with_protobuf(path):
    """From a dict by the constructor, the library's fastest way, and to one by its only way."""
    kind = message_factory.GetMessageClass(read_definition(str(path)).native)
    return (
        lambda record: kind(**record).SerializeToString(),
        lambda data: json_format.MessageToDict(kind.FromString(data)),
    )


FORMATS = {
    "avsc": (lambda record: json.dumps(avro_type(record, "order")), with_fastavro),
    "json": (lambda record: json.dumps(json_type(record)), with_jsonschema),
    "proto": (lambda r: f'syntax = "proto3"; {proto_message(r, "Order")}', with_protobuf),
}


def seconds(work, value, times):
    start = time.thread_time()
    for _ in range(times):
        work(value)
    return (time.thread_time() - start) / times


def compared(*contenders):
    """Each one's microseconds a record, and the ratio of the second to the first."""
    times = int(SECONDS_A_TURN / seconds(*contenders[0], 200)) + 1
    turns = [[seconds(*each, times) for each in contenders] for _ in range(TURNS)]
    bare, ours = (statistics.median(own) * 1e6 for own in zip(*turns, strict=True))
    return bare, ours, statistics.median(second / first for first, second in turns)


def measure(folder, suffix, record):
    text, bare = FORMATS[suffix]
    (path := folder / f"order.{suffix}").write_text(text(record))
    (folder / "dq.yaml").write_text("datasets: {d: {raw: 'raw/{date}/*', rules: d.dqdl}}")
    encode = serde.Serializer("d", path, config=folder, register=True)
    decode = serde.Deserializer("d", config=folder)
    bare_encode, bare_decode = bare(path)
    assert decode(encode(record)) == record
    yield "encode", *compared((bare_encode, record), (encode, record))
    yield "decode", *compared((bare_decode, bare_encode(record)), (decode, encode(record)))
    if suffix == "proto":  # With no dict to convert, there is little besides the header to do.
        built = message_factory.GetMessageClass(read_definition(str(path)).native)(**record)
        yield "message", *compared((lambda m: m.SerializeToString(), built), (encode, built))


def main():
    print(f"{'format':7}{'record':18}{'':8}{'bare µs':>9}{'dq µs':>9}{'ratio':>7}")
    for suffix in FORMATS:
        for name, record in RECORDS.items():
            with tempfile.TemporaryDirectory() as folder:
                for way, bare, ours, ratio in measure(Path(folder), suffix, record):
                    print(f"{suffix:7}{name:18}{way:8}{bare:9.2f}{ours:9.2f}{ratio:7.2f}")


if __name__ == "__main__":
    main()
