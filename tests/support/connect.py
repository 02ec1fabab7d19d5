"""Kafka Connect's JSON messages, written again as Confluent's and AWS's Avro converters would."""

import base64
import json
from functools import cache

from support.kafka import noon

PRIMITIVES = {"int8": "int", "int16": "int", "int32": "int", "int64": "long"}
PRIMITIVES |= {"float32": "float", "float64": "double"}
LOGICAL = {"Date": "date", "Time": "time-millis", "Timestamp": "timestamp-millis"}
KAFKAS = "org.apache.kafka.connect.data."


def avro_schema(schema, named=None):
    named = set() if named is None else named
    own = _required(schema, named)
    if not schema.get("optional"):
        return own
    return [own, "null"] if "default" in schema else ["null", own]


def _required(schema, named):
    kind, name = schema["type"], schema.get("name", "")
    notes = ("name", "version", "doc", "parameters", "default")
    own = {f"connect.{note}": schema[note] for note in notes if note in schema}
    if kind == "struct":
        if name in named:
            return name
        named.add(name)
        space, _, short = name.rpartition(".")
        fields = [_field(field, named) for field in schema["fields"]]
        return {"type": "record", "name": short, "namespace": space, "fields": fields, **own}
    if kind == "array":
        own["items"] = avro_schema(schema["items"], named)
    if kind in ("int8", "int16"):
        own["connect.type"] = kind
    if name == KAFKAS + "Decimal":
        given = schema["parameters"]
        digits = int(given.get("connect.decimal.precision", 64))
        own |= {"logicalType": "decimal", "scale": int(given["scale"]), "precision": digits}
    elif name.startswith(KAFKAS):
        own["logicalType"] = LOGICAL[name.removeprefix(KAFKAS)]
    kind = PRIMITIVES.get(kind, kind)
    return {"type": kind, **own} if own else kind


def _field(schema, named):
    field = {"name": schema["field"], "type": avro_schema(schema, named)}
    has_default = "default" in schema or schema.get("optional")
    return field | {"default": schema.get("default")} if has_default else field


def avro_value(schema, value):
    if value is None:
        return None
    if schema["type"] == "struct":
        return {f["field"]: avro_value(f, value.get(f["field"])) for f in schema["fields"]}
    if schema["type"] == "array":
        return [avro_value(schema["items"], item) for item in value]
    return base64.b64decode(value) if schema["type"] == "bytes" else value


class Connector:
    """Sends the changes of a table whose key is `id`. `writer` gives a schema's encoder."""

    KEY = {"type": "struct", "name": "shop.Key", "fields": [{"field": "id", "type": "int32"}]}

    def __init__(self, kafka, writer):
        self._kafka, self._id = kafka, None
        self._encoder = cache(lambda text: writer(avro_schema(json.loads(text))))

    def send(self, messages, day):
        """None is a tombstone, which has the key of the message before it."""
        for message in messages:
            if message:
                payload = message["payload"]
                self._id = (payload.get("after") or payload.get("before") or payload)["id"]
            value = message and self._encoded(message["schema"], message["payload"])
            key = self._encoded(self.KEY, {"id": self._id})
            place = {"partition": self._id % 4, "timestamp": noon(day)}
            self._kafka.producer.produce(self._kafka.topic, value, key, **place)
        assert self._kafka.producer.flush(30) == 0

    def _encoded(self, schema, payload):
        return self._encoder(json.dumps(schema))(avro_value(schema, payload))
