"""Judges a definition file as a dataset's next schema version, and compares versions."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

import polars as pl

from dq.ingest import lake_types
from dq.ingest.options import ColumnSpec, ReadOptions, folded
from dq.ingest.types import parse_type, type_name, widened
from dq.schema import messages, renames, streamed
from dq.schema.compatibility import FieldChange, allows, binding, breaches, changes
from dq.schema.definitions import parse
from dq.schema.definitions.shapes import Parsed
from dq.schema.model import Mode, Registry, SchemaField, SchemaVersion
from dq.schema.review import Review
from dq.schema.wire import wire_changes

WAYS = ("backward", "forward")


@dataclass(frozen=True)
class Candidate:
    parsed: Parsed
    origin: str
    declared: Mapping[str, ColumnSpec] = field(default_factory=dict)
    since: date | None = None  # The first date that must meet it.
    for_curated: bool = True
    # Producers of every version write side by side, so each version stays in force.
    for_stream: bool = False
    beside: Sequence[SchemaField] = ()  # The columns that a stream's files have besides.
    is_selected_from: bool = False  # Curated has not its columns, but what is made of them.

    def fields_of(self, parsed: Parsed) -> list[SchemaField]:
        if self.for_stream:
            return _for_lake(streamed.as_read(parsed.fields, self.declared))
        return _for_lake(parsed.fields) if self.for_curated else parsed.fields

    def specs(self) -> dict[str, ColumnSpec]:
        """What is declared, with the aliases that the definition itself gives."""
        specs, taken = dict(self.declared), ReadOptions(columns=self.declared).spellings()
        for name, aliases in self.parsed.aliases.items():
            spec, own = (
                specs.get(name, ColumnSpec()),
                [a for a in aliases if folded(a) not in taken],
            )
            specs[name] = replace(spec, aliases=(*spec.aliases, *own))
        return specs


def _for_lake(fields: Sequence[SchemaField]) -> list[SchemaField]:
    """The fields at the types that curated stores them as, which is how dates will arrive."""

    def stored(field: SchemaField) -> SchemaField:
        dtype = lake_types.for_lake(field.name, parse_type(field.type))
        return field.but(type=type_name(dtype), fields=_for_lake(field.fields))

    return list(map(stored, fields))


def appended(registry: Registry, candidate: Candidate) -> Registry:
    """With the definition as one more version, unjudged, to compare others with."""
    parsed = candidate.parsed
    stored = registry.stored_types()
    former = renames.former_names(stored, _names(parsed.fields), candidate.specs())
    renamed = renames.in_place(former, stored)
    return registry.adding(parsed.fields, candidate.origin, None, renamed, parsed.definition)


def propose(registry: Registry, candidate: Candidate, mode: Mode) -> Review:
    definition = candidate.parsed.definition
    if candidate.for_stream and (known := registry.definitions().get(definition.id)):
        return Review(None, registry, known[0])
    fields, stored = candidate.fields_of(candidate.parsed), registry.stored_types()
    if candidate.is_selected_from:
        return _behind_select(registry, candidate, mode)
    former = renames.former_names(stored, _names(fields), candidate.specs())
    renamed = renames.in_place(former, stored)
    stored = {renamed.get(name, name): dtype for name, dtype in stored.items()}
    history = [version.with_names(former) for version in registry.history()]

    problems = _breaches(history, candidate, mode)
    problems += [
        f'"{field.name}" is stored as {type_name(dtype)}, which cannot become {field.type}'
        for field in fields
        if candidate.for_curated
        and (dtype := stored.get(field.name))
        and not _can_become(dtype, field)
    ]
    if problems:
        return Review.refusing(mode, problems, registry, len(history))
    if candidate.for_stream:
        latest = history[-1].fields if history else []
        beside = _for_lake(streamed.as_read(candidate.beside, candidate.declared))
        fields = streamed.holding(latest, [*fields, *beside], stored)
    elif history and (mode == "DISABLED" or (_same(history[-1], fields) and not renamed)):
        *earlier, last = registry.versions
        if not last.definition:
            last = last.but(definition=definition)
            return Review(None, registry.but(versions=[*earlier, last]), last.number)
        if mode == "DISABLED" or last.definition.id == definition.id:
            return Review(None, registry, last.number)
    number = len(history) + 1
    notes = messages.notes(changes(history[-1].fields, fields) if history else [], renamed, number)
    added = registry.adding(fields, candidate.origin, candidate.since, renamed, definition)
    return Review(None, added, number, notes)


def _behind_select(registry: Registry, candidate: Candidate, mode: Mode) -> Review:
    """The version has the definition, and leaves curated's columns to the dates."""
    versions = registry.versions
    if problems := _breaches([v for v in versions if v.definition], candidate, mode):
        return Review.refusing(mode, problems, registry, len(versions))
    fields, definition = versions[-1].fields if versions else [], candidate.parsed.definition
    added = registry.adding(fields, candidate.origin, definition=definition)
    return Review(None, added, len(added.versions))


def _same(version: SchemaVersion, fields: Sequence[SchemaField]) -> bool:
    return version.by_name() == {field.name: field for field in fields}


def _breaches(history: Sequence[SchemaVersion], candidate: Candidate, mode: Mode) -> list[str]:
    """One line for each field that breaks the mode, against the newest version that it breaks."""
    defined = [version for version in history if version.definition]
    if candidate.for_stream and defined:
        if mode == "DISABLED":
            return [f"version {defined[-1].number} ({defined[-1].origin}) is the last one allowed"]
        history = defined  # No producer or consumer uses a version that a date brought.
    found: dict[str, str] = {}
    tables = binding(history, mode)
    for version in [*tables, *(v for v in binding(defined, mode) if v not in tables)]:
        old = parse(version.definition) if version.definition else None
        wire = _on_wire(old, candidate, mode) if old else {}
        columnar = _in_columns(version, old, candidate, mode, wire) if version in tables else []
        for path, change in (*columnar, *wire.items()):
            found.setdefault(path, f"{change}, against version {version.number} ({version.origin})")
    return list(found.values())


def _on_wire(old: Parsed, candidate: Candidate, mode: Mode) -> dict[str, str]:
    new, found = candidate.parsed, dict[str, str]()
    # A dataset's files are read whatever the format of the definition that describes them.
    if type(old) is type(new) or candidate.for_stream or not candidate.for_curated:
        for change in wire_changes(old, new):
            if not allows(mode, change.backward, change.forward):
                found.setdefault(change.path, str(change))
    return found


def _in_columns(
    version: SchemaVersion,
    old: Parsed | None,
    candidate: Candidate,
    mode: Mode,
    wire: Container[str],
) -> Iterator[tuple[str, str]]:
    new, fields = candidate.parsed, candidate.fields_of(candidate.parsed)
    if old and candidate.for_stream:
        own = candidate.fields_of(old)
        names = renames.former_names(_names(own), _names(fields), candidate.specs())
        version = version.but(fields=own).with_names(names)
    is_resolved = type(old) is type(new) and new.resolves_names
    for change in (breach.change for breach in breaches([version], fields, mode)):
        if change.kind == "retyped":
            is_excused = _settles_a_guess(change)
        else:
            is_excused = is_resolved and change.field.name not in wire
        if mode == "DISABLED" or not is_excused:
            yield change.field.name, str(change)


def _names(fields: Sequence[SchemaField]) -> list[str]:
    return [field.name for field in fields]


def _can_become(stored: pl.DataType, field: SchemaField) -> bool:
    spec = ColumnSpec(field.type)
    return renames.type_to_store(stored, parse_type(field.type), spec) is not None


def _settles_a_guess(change: FieldChange) -> bool:
    """An inferred type binds nobody, so long as one column can hold it and the promised one."""
    if change.old is None or change.old.promised:
        return False
    return widened(parse_type(change.old.type), parse_type(change.field.type)) is not None


def differences(registry: Registry, old: int, new: int) -> list[dict[str, Any]]:
    """What changed from one version to another. A column renamed by an alias breaks nothing."""
    low, high = sorted((old, new))
    history = Registry(versions=registry.versions[:high]).history()
    renames = Registry(versions=registry.versions[low:high]).renames()
    pairs = [pair if old < new else pair[::-1] for pair in renames.items()]
    sides, wire = [history[old - 1], history[new - 1]], []
    if len(parsed := [parse(side.definition) for side in sides if side.definition]) == 2:
        own = (side.but(fields=p.fields) for side, p in zip(sides, parsed, strict=True))
        sides = [side.with_names(renames) if side.number == low else side for side in own]
        wire = list(wire_changes(*parsed))
    made = changes(sides[0].fields, sides[1].fields)
    # What a change of columns already shows to break is not said twice.
    broken = {(c.field.name, way) for c in made for way in WAYS if not getattr(c, way)}
    wire = [c for c in wire if any(not getattr(c, w) and (c.path, w) not in broken for w in WAYS)]
    return [
        {"change": f'renamed "{a}" to "{b}"', "backward": True, "forward": True} for a, b in pairs
    ] + [
        {"change": str(change), **{way: getattr(change, way) for way in WAYS}}
        for change in (*made, *wire)
    ]
