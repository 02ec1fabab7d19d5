"""A registry's Protobuf file, compiled with its imports. Each record says which message it is."""

import base64
import importlib
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool
from google.protobuf.message import DecodeError

from dq.schema.definitions import protobuf
from dq.schema.definitions.linking import Registered
from dq.schema.definitions.shapes import Unsupported
from dq.schema.model import Definition

IMPORT = re.compile(r"""\bimport\s+(?:public\s+|weak\s+)?["']([^"']+)["']""")
# A schema may import these with no reference. Each is a module, if its prefix is put before it.
BUILT_IN = re.compile(r"(google/(?:protobuf|type)|confluent(?:/types?)?)/\w+\.proto")
CONFLUENTS = "confluent_kafka.schema_registry."


class ProtoFile:
    def __init__(self, schema: Registered) -> None:
        files: dict[str, Any] = {}
        try:
            for name, each in (*schema.imports(), ("dq-record.proto", schema)):
                if name not in files:
                    files[name] = _descriptor(name, each.text, files)
            self._files = descriptor_pb2.FileDescriptorSet(file=files.values())
            self._file = protobuf.last_of(self._files)
        except (DecodeError, TypeError) as error:
            raise Unsupported(f"not valid Protobuf: {error}") from None
        self._text = schema.text

    def at_path(self, indexes: Sequence[int]) -> Definition | None:
        """Confluent counts the file's messages, then those within that one, and so on."""
        names, messages = [], self._files.file[-1].message_type
        for index in indexes:
            if not 0 <= index < len(messages):
                return None
            names.append(messages[index].name)
            messages = messages[index].nested_type
        return protobuf.defining(self._files, self._text, ".".join(names))

    def at_index(self, index: int) -> Definition | None:
        """As Glue counts."""
        names = list(protobuf.messages_of(self._file))
        if index >= len(names):
            return None
        return protobuf.defining(self._files, self._text, names[index])


def _descriptor(name: str, text: str, files: dict[str, Any]) -> Any:
    """Adds the built-in files that it imports to `files`. `text` is source, or a descriptor."""
    if re.fullmatch(r"[\w+/]+=*", text):
        file = descriptor_pb2.FileDescriptorProto.FromString(base64.b64decode(text))
        _add_built_in(file.dependency, files)
    else:
        _add_built_in(IMPORT.findall(text), files)
        file = _compiled(text, files)
    file.name = name
    return file


def _add_built_in(names: Sequence[str], files: dict[str, Any]) -> None:
    for name in names:
        if name in files or not BUILT_IN.fullmatch(name):
            continue
        module = name.removesuffix(".proto").replace("/", ".") + "_pb2"
        try:
            importlib.import_module(CONFLUENTS * name.startswith("confluent") + module)
            known = descriptor_pool.Default().FindFileByName(name)
        except (ImportError, KeyError):
            raise Unsupported(f"it imports {name}, which is not installed") from None
        file = descriptor_pb2.FileDescriptorProto.FromString(known.serialized_pb)
        _add_built_in(file.dependency, files)
        files[name] = file


def _compiled(text: str, imports: Mapping[str, Any]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        source, given = Path(folder, "dq-source.proto"), Path(folder, "imports")
        source.write_text(text, encoding="utf-8")
        files = descriptor_pb2.FileDescriptorSet(file=imports.values())
        given.write_bytes(files.SerializeToString())
        return protobuf.compiled(source, f"--descriptor_set_in={given}").file[-1]
