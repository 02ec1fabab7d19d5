"""Protobuf, compiled by protoc. Only proto2's `required` makes a field required."""

import base64
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool
from grpc_tools import protoc

from dq.core.errors import did_you_mean
from dq.schema.definitions import shapes
from dq.schema.definitions.shapes import Fault, FieldType, Unsupported, below
from dq.schema.model import Definition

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
# A type, and the others whose bytes it reads as the same value.
READS = {"INT64": ("INT32", "UINT32"), "UINT64": ("UINT32",), "SINT64": ("SINT32",)}


class Protobuf:
    resolves_names = False

    def __init__(self, definition: Definition) -> None:
        self.definition, self.aliases = definition, dict[str, list[str]]()
        files = descriptor_pb2.FileDescriptorSet.FromString(base64.b64decode(definition.compiled))
        self.native = messages_of(last_of(files))[definition.message]
        self.fields = shapes.columns_of(_ProtobufWalk().message(self.native, 0))

    def cannot_read(self, writer: "Protobuf", is_newer: bool) -> Iterator[Fault]:
        return _faults(self.native, writer.native, "", is_newer)


parse = Protobuf


def definition_of(path: Path, text: str, message: str) -> Definition:
    files = compiled(path, f"-I{Path.cwd()}")
    name = _chosen(dict(last_of(files).message_types_by_name), message, path).name
    return defining(files, text, name)


def defining(files: Any, text: str, name: str) -> Definition:
    """Of a message of the last file."""
    whole = files.SerializeToString()
    files, encoded = files.FromString(whole), base64.b64encode(whole).decode()
    # Neither a file's name nor protoc's own files, which change with its release, are content.
    files.file[-1].ClearField("name")
    own = [file for file in files.file if not file.name.startswith("google/protobuf/")]
    content = (file.SerializeToString(deterministic=True).hex() for file in own)
    identity = shapes.id_of("protobuf", name, *content)
    return Definition(id=identity, format="protobuf", text=text, message=name, compiled=encoded)


def last_of(files: Any) -> Any:
    """protoc lists a file after those that it imports."""
    pool = descriptor_pool.DescriptorPool()
    for file in files.file:
        pool.Add(file)
    return pool.FindFileByName(files.file[-1].name)


def messages_of(file: Any) -> dict[str, Any]:
    """Nested ones too, in the order of their names, which leave out the package."""

    def within(messages: Any, outer: str) -> Iterator[tuple[str, Any]]:
        for message in messages:
            yield (name := below(outer, message.name)), message
            yield from within(message.nested_types, name)

    return dict(sorted(within(file.message_types_by_name.values(), "")))


def index_of(message: Any) -> int:
    """The number that Glue gives it."""
    return list(messages_of(message.file).values()).index(message)


def compiled(path: Path, imports: str) -> Any:
    """`imports` is protoc's option for where else to find them."""
    # In a process of its own, as protoc writes its errors straight to the terminal.
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "descriptors")
        roots = [f"-I{path.absolute().parent}", imports]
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
        if is_wrapper(message):
            return self._shape(message.fields[0], depth)
        return shapes.struct_of(
            [self._shape(f, depth + 1).named(f.name, f.is_required) for f in message.fields]
        )

    def _shape(self, field: Any, depth: int) -> FieldType:
        self.spend(depth)
        if field.message_type:
            shape = self.message(field.message_type, depth)
        else:
            shape = FieldType(SCALARS[_kind(field)])
        return shapes.list_of(shape) if field.is_repeated else shape


def is_wrapper(message: Any) -> bool:
    return message.file.name == "google/protobuf/wrappers.proto"


def _kind(field: Any) -> str:
    return descriptor_pb2.FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_")


def _label(field: Any) -> str:
    return ("repeated " if field.is_repeated else "") + _kind(field).lower()


def _faults(read: Any, written: Any, path: str, is_newer: bool) -> Iterator[Fault]:
    """On the wire a field is its number."""
    reserved = _proto(written, descriptor_pb2.DescriptorProto).reserved_range if is_newer else ()
    for field in read.fields:
        place, number = below(path, field.name), field.number
        given, namesake = written.fields_by_number.get(number), written.fields_by_name
        if field.name in namesake and (own := namesake[field.name].number) != number:
            yield place, f"it is written as number {own} and read as number {number}"
        elif given is None and field.is_required:
            yield place, f"the records lack number {number}, which the reader requires"
        elif given is None and any(span.start <= number < span.end for span in reserved):
            yield place, f"number {number} was reserved"
        elif given is not None:
            yield from _field_faults(field, given, place, is_newer)
    for oneof in read.oneofs:
        given = [written.fields_by_number.get(field.number) for field in oneof.fields]
        if len({field.containing_oneof or field for field in given if field}) > 1:
            yield below(path, oneof.name), "the records may set several fields of this oneof"


def _field_faults(read: Any, written: Any, path: str, is_newer: bool) -> Iterator[Fault]:
    fits = _kind(written) in (_kind(read), *READS.get(_kind(read), ()))
    if not fits or read.is_repeated != written.is_repeated:
        yield path, f"number {read.number} is written as {_label(written)}, not {_label(read)}"
    elif read.is_required and not written.is_required:
        yield path, "the reader requires it"
    elif read.message_type and read.message_type.full_name in WELL_KNOWN:
        if written.message_type.full_name != read.message_type.full_name:
            yield path, f"number {read.number} is written as {written.message_type.full_name}"
    elif read.message_type:
        yield from _faults(read.message_type, written.message_type, path, is_newer)
    elif read.enum_type:
        yield from _enum_faults(read.enum_type, written.enum_type, path, is_newer)


def _enum_faults(read: Any, written: Any, path: str, is_newer: bool) -> Iterator[Fault]:
    """An open enum, as in proto3, keeps a number that was added later or has been reserved."""
    reserved = _proto(read, descriptor_pb2.EnumDescriptorProto).reserved_range
    for value in written.values:
        name, number = value.name, value.number
        if name in read.values_by_name and (own := read.values_by_name[name].number) != number:
            yield path, f"{name} is written as number {number} and read as number {own}"
        elif number not in read.values_by_number:
            is_reserved = any(span.start <= number <= span.end for span in reserved)
            if read.is_closed or (is_newer and not is_reserved):
                yield path, f"the reader's enum lacks {name}"


def _proto(descriptor: Any, kind: Any) -> Any:
    descriptor.CopyToProto(proto := kind())
    return proto
