"""A registry's schema and those that it refers to, as one definition that stands alone."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import urldefrag, urljoin

from fastavro.repository import AbstractSchemaRepository, SchemaRepositoryError
from fastavro.schema import SchemaParseException, UnknownType, load_schema

from dq.ingest.type_syntax import MAX_PRECISION
from dq.schema.definitions.shapes import Unsupported, id_of
from dq.schema.model import Definition

DRAFT_7 = "http://json-schema.org/draft-07/schema#"  # What both registries take by default.


@dataclass(frozen=True)
class Registered:
    """A schema as a registry gives it."""

    format: Literal["avro", "json_schema", "protobuf"]
    text: str
    references: Mapping[str, "Registered"] = field(default_factory=dict)

    def imports(self) -> Iterator[tuple[str, "Registered"]]:
        """By the name that each is referred to by, and after those that it needs."""
        for name, schema in self.references.items():
            yield from schema.imports()
            yield name, schema


def linked(schema: Registered) -> Definition:
    """Of Avro or JSON Schema."""
    try:
        document = _avro(schema) if schema.format == "avro" else _json_schema(schema)
    except json.JSONDecodeError:
        raise Unsupported("it is not JSON") from None
    identity = id_of(schema.format, json.dumps(document, sort_keys=True))
    return Definition(id=identity, format=schema.format, text=json.dumps(document))


def _avro(schema: Registered) -> Any:
    if not schema.references:
        return json.loads(schema.text, object_hook=_storable)
    try:
        return load_schema("", repo=_AvroTypes(schema), _write_hint=False)
    except (SchemaParseException, UnknownType) as error:
        raise Unsupported(f"not valid Avro: {error}") from None


def _storable(schema: dict[str, Any]) -> dict[str, Any]:
    """Kafka Connect gives 64 digits to a decimal of unknown precision. Few values need over 38."""
    if schema.get("logicalType") == "decimal" and isinstance(schema.get("precision"), int):
        return schema | {"precision": min(schema["precision"], MAX_PRECISION)}
    return schema


class _AvroTypes(AbstractSchemaRepository):
    def __init__(self, schema: Registered) -> None:
        self._texts = {"": schema.text}
        for name, each in schema.imports():
            self._texts[name] = each.text
            if isinstance(own := json.loads(each.text), dict) and "name" in own:
                space = "" if "." in own["name"] else own.get("namespace") or ""
                self._texts[f"{space}.{own['name']}".lstrip(".")] = each.text

    def load(self, name: str) -> Any:
        if name not in self._texts:
            raise SchemaRepositoryError(name)
        return json.loads(self._texts[name], object_hook=_storable)


def _json_schema(schema: Registered) -> Any:
    """Each referenced document moves under `$defs`, and every `$ref` to it follows."""
    texts = {"": schema.text} | {name: each.text for name, each in schema.imports()}
    documents = {name: json.loads(text) for name, text in texts.items()}
    if not all(isinstance(document, dict) for document in documents.values()):
        raise Unsupported("a JSON Schema must be an object")
    root = documents[""]
    if schema.references:
        pointers = {name: f"#/$defs/reference-{n}" if n else "#" for n, name in enumerate(texts)}
        bases = {name: document.pop("$id", name) for name, document in documents.items()}
        known = {bases[name]: pointer for name, pointer in pointers.items()} | pointers
        for name, document in documents.items():
            _repoint(document, bases[name], known | {"": pointers[name]})
        for name in list(documents)[1:]:
            documents[name].pop("$schema", None)
            root.setdefault("$defs", {})[pointers[name].rpartition("/")[2]] = documents[name]
    return {"$schema": DRAFT_7} | root


def _repoint(node: Any, base: str, pointers: Mapping[str, str]) -> None:
    if isinstance(node, dict) and isinstance(node.get("$ref"), str):
        document, fragment = urldefrag(node["$ref"])
        pointer = pointers.get(document) or pointers.get(urljoin(base, document))
        if pointer:
            node["$ref"] = pointer + fragment if fragment[:1] in ("", "/") else f"#{fragment}"
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            _repoint(child, base, pointers)
