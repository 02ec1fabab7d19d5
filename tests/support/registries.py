"""Schema registries on loopback: the part of Confluent's REST API that serializers use, and moto."""

import base64
import json
import uuid
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from io import BytesIO
from urllib.parse import unquote, urlsplit

import fastavro
from support.servers import aws_server, serving


def avro_payload(schema, record):
    fastavro.schemaless_writer(out := BytesIO(), schema, record)
    return out.getvalue()


class ConfluentRegistry:
    """Set `status` to make it fail, and `login` to make it ask for `user:password`."""

    def __init__(self):
        self.url, self.status, self.login = "", 200, None
        self.schemas, self.subjects = [], {}

    @property
    def setting(self):
        return {"confluent": self.url, "properties": {"max.retries": 0}}

    def client(self):
        from confluent_kafka.schema_registry import SchemaRegistryClient

        return SchemaRegistryClient({"url": self.url})

    def add(self, schema, kind="AVRO", subject="other", **more):
        text = schema if isinstance(schema, str) else json.dumps(schema)
        return self._register(subject, {"schema": text, "schemaType": kind, **more})["id"]

    def frame(self, schema, kind="AVRO", **more):
        return b"\0" + self.add(schema, kind, **more).to_bytes(4)

    def avro(self, schema):
        frame, parsed = self.frame(schema), fastavro.parse_schema(schema)
        return lambda record: frame + avro_payload(parsed, record)

    def answer(self, path, body):
        match path:
            case ["subjects", subject, *_] if body:
                return 200, self._register(subject, body)
            case ["subjects", subject, "versions", version] if subject in self.subjects:
                return 200, self.subjects[subject][-1 if version == "latest" else int(version) - 1]
            case ["schemas", kind, wanted]:
                found = [self._entry(n) for n in range(1, len(self.schemas) + 1)]
                found = [entry for entry in found if str(entry[kind[:-1]]) == wanted]
                return (200, found[0]) if found else (404, {"error_code": 40403})
        return 404, {"error_code": 404}

    def _entry(self, number):
        entry = self.schemas[number - 1] | {"id": number, "guid": str(uuid.UUID(int=number))}
        return {k: v for k, v in entry.items() if (k, v) != ("schemaType", "AVRO")}

    def _register(self, subject, body):
        if body not in self.schemas:
            self.schemas.append(body)
        entry = self._entry(self.schemas.index(body) + 1) | {"subject": subject}
        versions = self.subjects.setdefault(subject, [])
        if all(known["id"] != entry["id"] for known in versions):
            versions.append(entry | {"version": len(versions) + 1})
        return next(known for known in versions if known["id"] == entry["id"])


@contextmanager
def confluent_registry():
    registry = ConfluentRegistry()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            given = base64.b64decode(self.headers.get("Authorization", "")[6:]).decode()
            path = [unquote(part) for part in urlsplit(self.path).path.split("/")[1:]]
            status, answer = registry.answer(path, body and json.loads(body))
            if registry.login not in (None, given):
                status, answer = 401, {"error_code": 401, "message": f"{given} may not"}
            elif registry.status != 200:
                status, answer = registry.status, {"error_code": registry.status}
            self.send_response(status)
            self.send_header("Content-Length", len(content := json.dumps(answer).encode()))
            self.end_headers()
            self.wfile.write(content)

        do_POST = do_GET

    with serving(Handler) as registry.url:
        yield registry


class GlueRegistry:
    def __init__(self, endpoint):
        import boto3

        self.name, self._client = uuid.uuid4().hex, boto3.client("glue", endpoint_url=endpoint)
        self._client.create_registry(RegistryName=self.name)
        self.setting = {"glue": self.name}

    def frame(self, schema, kind="AVRO", compressed=False):
        made = self._client.create_schema(
            RegistryId={"RegistryName": self.name},
            SchemaName=uuid.uuid4().hex,
            DataFormat=kind,
            Compatibility="NONE",
            SchemaDefinition=schema if isinstance(schema, str) else json.dumps(schema),
        )
        return bytes([3, 5 * compressed]) + uuid.UUID(made["SchemaVersionId"]).bytes

    def avro(self, schema, compressed=False):
        frame, parsed = self.frame(schema, "AVRO", compressed), fastavro.parse_schema(schema)
        pack = zlib.compress if compressed else bytes
        return lambda record: frame + pack(avro_payload(parsed, record))


@contextmanager
def glue_registry():
    with aws_server() as endpoint:
        yield GlueRegistry(endpoint)
