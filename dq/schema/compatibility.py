"""How two schemas differ, and which differences each compatibility mode allows.

Backward: a reader of the new schema can read old data. Forward: the reverse.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from dq.ingest.types import parse_type, type_label, widened
from dq.schema.model import Mode, SchemaField, SchemaVersion

Kind = Literal["added", "deleted", "retyped", "required", "optional"]


def allows(mode: Mode, backward: bool, forward: bool) -> bool:
    return {
        "BACKWARD": backward,
        "FORWARD": forward,
        "FULL": backward and forward,
        "NONE": True,
        "DISABLED": False,
    }[mode.removesuffix("_ALL")]


def binding(history: Sequence[SchemaVersion], mode: Mode) -> Sequence[SchemaVersion]:
    """The versions that a new one is compared with, newest first."""
    return (history if mode.endswith("_ALL") else history[-1:])[::-1]


@dataclass(frozen=True)
class FieldChange:
    kind: Kind
    old: SchemaField | None
    new: SchemaField | None

    @property
    def field(self) -> SchemaField:
        field = self.new or self.old
        assert field
        return field

    @property
    def backward(self) -> bool:
        return self._readable(writer=self.old, reader=self.new)

    @property
    def forward(self) -> bool:
        return self._readable(writer=self.new, reader=self.old)

    def _readable(self, writer: SchemaField | None, reader: SchemaField | None) -> bool:
        if reader is None:
            return True
        if writer is None:
            return not reader.required
        if self.kind == "retyped":
            return _promotes(writer.type, reader.type)
        return not reader.required or writer.required or writer.defaulted

    def allowed_by(self, mode: Mode) -> bool:
        return allows(mode, self.backward, self.forward)

    def __str__(self) -> str:
        if self.old is None or self.new is None:
            return f"{self.kind} {self.field}"
        if self.kind == "retyped":
            old, new = type_label(self.old.type), type_label(self.new.type)
            if old == new:
                return f'changed the nested fields of "{self.new.name}"'
            return f'changed "{self.new.name}" from {old} to {new}'
        return f'made "{self.new.name}" {self.kind}'


@dataclass(frozen=True)
class Breach:
    change: FieldChange
    version: SchemaVersion

    def __str__(self) -> str:
        return f"{self.change}, against version {self.version.number}"


def changes(old: Sequence[SchemaField], new: Sequence[SchemaField]) -> list[FieldChange]:
    """Fields are matched by name, so their order is no change."""
    before, after = ({field.name: field for field in fields} for fields in (old, new))
    return [
        change
        for name in before | after
        for change in _changes_of(before.get(name), after.get(name))
    ]


def _changes_of(old: SchemaField | None, new: SchemaField | None) -> Iterator[FieldChange]:
    if old is None or new is None:
        yield FieldChange("added" if old is None else "deleted", old, new)
        return
    if old.fields and new.fields and _nesting(old) == _nesting(new):
        yield from changes(_nested(old), _nested(new))
    elif old.type != new.type:
        yield FieldChange("retyped", old, new)
    if old.required != new.required:
        yield FieldChange("required" if new.required else "optional", old, new)


def _nesting(field: SchemaField) -> str:
    """The lists that wrap a field's struct."""
    return field.type.partition("struct<")[0]


def _nested(parent: SchemaField) -> list[SchemaField]:
    return [f.model_copy(update={"name": f"{parent.name}.{f.name}"}) for f in parent.fields]


def _promotes(written: str, read: str) -> bool:
    """A reader takes a narrower number for a wider one, but never a number for text."""
    while written.startswith("list<") and read.startswith("list<"):
        written, read = written[5:-1], read[5:-1]
    if "null" in (written, read):
        return True
    narrow, wide = parse_type(written), parse_type(read)
    same_family = (narrow.is_numeric() and wide.is_numeric()) or wide.is_nested()
    return same_family and widened(narrow, wide) == wide


def breaches(
    history: Sequence[SchemaVersion], fields: Sequence[SchemaField], mode: Mode
) -> list[Breach]:
    """What `mode` forbids in going from `history` to `fields`, each against its newest version."""
    found: dict[tuple[str, Kind], Breach] = {}
    for version in binding(history, mode):
        for change in changes(version.fields, fields):
            if not change.allowed_by(mode):
                found.setdefault((change.field.name, change.kind), Breach(change, version))
    return list(found.values())
