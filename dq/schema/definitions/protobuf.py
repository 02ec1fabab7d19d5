"""Protobuf, compiled by protoc. Only proto2's `required` makes a field required."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool
from grpc_tools import protoc

from dq.core.errors import did_you_mean
from dq.schema.definitions import shapes
from dq.schema.definitions.shapes import FieldType, Unsupported
from dq.schema.model import SchemaField

SCALARS = {
    **dict.fromkeys(["INT32", "SINT32", "SFIXED32"], "int"),
    **dict.fromkeys(["INT64", "SINT64", "SFIXED64"], "long"),
    **dict.fromkeys(["UINT32", "FIXED32"], "uint32"),
    **dict.fromkeys(["UINT64", "FIXED64"], "uint64"),
    "FLOAT": "float", "DOUBLE": "double", "BOOL": "boolean",
    "STRING": "string", "ENUM": "string", "BYTES": "binary",
}  # fmt: skip
WELL_KNOWN = {
    "google.protobuf.Timestamp": "timestamp",
    "google.protobuf.Duration": "duration",
    "google.protobuf.Struct": "null",
    "google.protobuf.Value": "null",
    "google.type.Date": "date",
}


def fields_of(path: Path, message: str) -> list[SchemaField]:
    pool = descriptor_pool.DescriptorPool()
    for file in _compiled(path).file:
        pool.Add(file)
    messages = dict(pool.FindFileByName(path.name).message_types_by_name)
    return shapes.columns_of(_ProtobufWalk().message(_chosen(messages, message, path), 0))


def _compiled(path: Path) -> Any:
    # In a process of its own, as protoc writes its errors straight to the terminal.
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "descriptors")
        roots = [f"-I{root}" for root in (path.absolute().parent, Path.cwd())]
        options = [*roots, "--include_imports", f"--descriptor_set_out={out}"]
        command = [sys.executable, "-P", "-m", protoc.__name__, *options, str(path.absolute())]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise Unsupported(f"not valid Protobuf:\n{done.stderr.strip()}")
        return descriptor_pb2.FileDescriptorSet.FromString(out.read_bytes())


def _chosen(messages: dict[str, Any], name: str, path: Path) -> Any:
    """The named message, or the only one that no other holds."""
    if name in messages:
        return messages[name]
    if name:
        raise Unsupported(f'it has no message "{name}". {did_you_mean(name, messages)}'.strip())
    held = {f.message_type for m in messages.values() for f in m.fields if f.message_type != m}
    outermost = [message for message in messages.values() if message not in held]
    if len(outermost) != 1:
        example = f"{path.name}#{next(iter(messages), 'Message')}"
        raise Unsupported(f"say which of its {len(messages)} messages is the record: {example}")
    return outermost[0]


class _ProtobufWalk(shapes.Budget):
    def message(self, message: Any, depth: int) -> FieldType:
        if message.full_name in WELL_KNOWN:
            return FieldType(WELL_KNOWN[message.full_name])
        if message.file.name == "google/protobuf/wrappers.proto":
            return self._shape(message.fields[0], depth)
        return shapes.struct_of(
            [self._shape(f, depth + 1).named(f.name, f.is_required) for f in message.fields]
        )

    def _shape(self, field: Any, depth: int) -> FieldType:
        self.spend(depth)
        if field.message_type:
            shape = self.message(field.message_type, depth)
        else:
            kind = descriptor_pb2.FieldDescriptorProto.Type.Name(field.type)
            shape = FieldType(SCALARS[kind.removeprefix("TYPE_")])
        return shapes.list_of(shape) if field.is_repeated else shape
