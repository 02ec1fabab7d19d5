"""Judges one date's columns against the registry, and says what the registry becomes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

import polars as pl

from dq.ingest.options import ColumnSpec
from dq.ingest.types import type_name
from dq.schema import early, messages, renames
from dq.schema.compatibility import Breach, FieldChange, breaches, changes
from dq.schema.model import Mode, Registry, SchemaField, SchemaVersion


@dataclass(frozen=True)
class Review:
    violation: str | None
    registry: Registry  # The very object that was reviewed, if nothing changes.
    version: int  # That the date conforms to, or with a violation the one that it broke.
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # The violation's lines.

    @classmethod
    def refusing(
        cls, mode: Mode, problems: list[str], registry: Registry, version: int
    ) -> "Review":
        return cls(messages.violation(mode, problems), registry, version, problems=problems)


@dataclass(frozen=True)
class _Arrival:
    """One date's columns, with the types that curated needs for them."""

    types: Mapping[str, str]
    retyped: frozenset[str]  # Stored columns whose type must change.
    partial: frozenset[str]
    declared: Mapping[str, ColumnSpec]

    def wish(self, name: str) -> bool | None:
        return self.declared[name].required if name in self.declared else None

    def always_has(self, name: str) -> bool:
        return name in self.types and name not in self.partial

    def fits(self, version: SchemaVersion) -> bool:
        return all(self.always_has(f.name) for f in version.fields if f.required)

    def new_field(self, name: str, required: bool) -> SchemaField:
        required = required and self.always_has(name)
        return SchemaField(name=name, type=self.types[name], required=required)

    def typed(self, known: SchemaField) -> SchemaField:
        if known.name not in self.retyped:
            return known
        return known.model_copy(update={"type": self.types[known.name], "fields": []})

    def successor(self, version: SchemaVersion) -> list[SchemaField]:
        """The schema that this date asks for. An absent optional column stays in it."""
        fields = []
        for known in version.fields:
            if known.name in self.types or not known.required:
                wanted = known.required or bool(self.wish(known.name))
                required = wanted and self.always_has(known.name)
                fields.append(self.typed(known).model_copy(update={"required": required}))
        names = version.by_name()
        return fields + [
            self.new_field(n, bool(self.wish(n))) for n in self.types if n not in names
        ]

    def may_make(self, change: FieldChange, mode: Mode) -> bool:
        """A guessed type may widen in any mode but DISABLED; so may a promised one, if declared."""
        if change.kind != "retyped" or change.old is None:
            return False
        if change.old.type == "null":
            return True
        declared = renames.is_declared(self.declared.get(change.field.name))
        return mode != "DISABLED" and (declared or not change.old.promised)


def review(
    registry: Registry,
    found: pl.Schema,
    partial: frozenset[str],
    declared: Mapping[str, ColumnSpec],
    mode: Mode,
    origin: str,
    judged_under: int | None = None,
) -> Review:
    """`partial` columns are in only some of the files. `origin` is the date, in ISO form."""
    day = _as_date(origin)
    stored = registry.stored_types()
    former = renames.former_names(stored, found, declared)
    renamed = renames.in_place(former, stored)
    stored = {renamed.get(name, name): dtype for name, dtype in stored.items()}

    types, clashes = _types(stored, found, declared)
    if clashes:
        return Review.refusing(mode, clashes, registry, len(registry.versions))
    retyped = frozenset(n for n in types if n in stored and types[n] != type_name(stored[n]))
    arrival = _Arrival(types, retyped, partial, declared)

    # `required: false` is the owner's word that no reader needs a column, in any version.
    optional = {name for name in declared if arrival.wish(name) is False}
    history = [_without_requiring(v.with_names(former), optional) for v in registry.history()]
    in_force = _in_force(history, day, judged_under)
    is_early = early.precedes_first(registry, day)
    is_late = is_early or in_force < len(history)
    # Today's `required: true` does not reach back to dates that were judged without it.
    wishes_apply = not is_late and judged_under is None and mode != "NONE"
    lacking = [
        n for n in declared if wishes_apply and arrival.wish(n) and not arrival.always_has(n)
    ]
    if lacking:
        return Review.refusing(mode, messages.lacking(lacking), registry, len(history))
    if not history:
        first = [arrival.new_field(name, arrival.wish(name) is not False) for name in types]
        return Review(None, registry.adding(first, origin, day), 1)

    not_yet = {
        name
        for name in (former.get(n, n) for n in early.not_yet(registry, day, bool(judged_under)))
        if judged_under or not arrival.wish(name)
    }
    then = [_without_requiring(version, not_yet) for version in history]
    if is_late:
        fields = _extended(history[-1], arrival, stored)
        broken = _breaches(history, fields, arrival, mode)
        broken += _lacking_in_its_time(then, in_force, arrival, mode)
    else:
        fields = arrival.successor(history[-1])
        broken = _breaches(history, fields, arrival, mode)
    if broken:
        problems = messages.breached(broken, partial, [n for n in types if n not in stored])
        return Review.refusing(mode, problems, registry, in_force)

    registry = _with_first_types(registry, arrival)
    if mode == "DISABLED":
        return Review(None, _respelled(registry, renamed), in_force)
    made = changes(registry.history()[-1].with_names(renamed).fields, fields)
    if made or renamed:
        since = history[-1].since if is_late else day
        registry = registry.adding(fields, origin, since, renamed)
    version = _first_fit(then, in_force, arrival) if is_late else len(registry.versions)
    notes = messages.notes(made, renamed, len(registry.versions))
    return Review(None, registry, version or in_force, notes)


def remembering(registry: Registry, learnt: Mapping[str, frozenset[str]]) -> Registry:
    """With what a date has shown of its columns' notations. That is no new version."""
    notations = renames.remembered(registry.notations, registry.renames())
    for name, lessons in learnt.items():
        notations[name] = sorted(lessons.union(notations.get(name, ())))
    return registry.but(notations=notations)


def _as_date(origin: str) -> date | None:
    try:
        return date.fromisoformat(origin)
    except ValueError:
        return None


def _types(
    stored: Mapping[str, pl.DataType], found: pl.Schema, declared: Mapping[str, ColumnSpec]
) -> tuple[dict[str, str], list[str]]:
    """The type to store each column as, and a message for each column that has none."""
    types, clashes = {}, []
    for name, dtype in found.items():
        kept = renames.type_to_store(stored.get(name, dtype), dtype, declared.get(name))
        if kept is None:
            clashes.append(messages.clash(name, stored[name], dtype))
        else:
            types[name] = type_name(kept)
    return types, clashes


def _without_requiring(version: SchemaVersion, names: set[str]) -> SchemaVersion:
    fields = [f.but(required=False) if f.name in names else f for f in version.fields]
    return version.but(fields=fields)


def _in_force(history: Sequence[SchemaVersion], day: date | None, judged_under: int | None) -> int:
    """The number of the oldest version that a date may answer to."""
    begun = [v.number for v in history if day is None or v.since is None or v.since <= day]
    number = max(begun, default=min(1, len(history)))
    return min(number, judged_under or number)


def _first_fit(history: Sequence[SchemaVersion], in_force: int, arrival: _Arrival) -> int | None:
    return next((v.number for v in history[in_force - 1 :] if arrival.fits(v)), None)


def _breaches(
    history: Sequence[SchemaVersion], fields: Sequence[SchemaField], arrival: _Arrival, mode: Mode
) -> list[Breach]:
    # A version that was forced in, or came under a laxer mode, is not this date's doing.
    touched = {change.field.name for change in changes(history[-1].fields, fields)}
    return [
        breach
        for breach in breaches(history, fields, mode)
        if breach.change.field.name in touched and not arrival.may_make(breach.change, mode)
    ]


def _extended(
    latest: SchemaVersion, arrival: _Arrival, stored: Mapping[str, pl.DataType]
) -> list[SchemaField]:
    """An old date can bring curated a column or a wider type, but takes nothing from today."""
    known = latest.by_name()
    needed = [n for n in arrival.types if n not in stored or n in arrival.retyped]
    added = [arrival.new_field(name, required=False) for name in needed if name not in known]
    return [*map(arrival.typed, latest.fields), *added]


def _lacking_in_its_time(
    history: Sequence[SchemaVersion],
    in_force: int,
    arrival: _Arrival,
    mode: Mode,
) -> list[Breach]:
    """An old date may have the shape of its own time, or of any time since."""
    if _first_fit(history, in_force, arrival):
        return []
    then = history[:in_force]
    own = _breaches(then, arrival.successor(then[-1]), arrival, mode)
    return [breach for breach in own if breach.change.kind in ("deleted", "optional")]


def _with_first_types(registry: Registry, arrival: _Arrival) -> Registry:
    """An untyped column takes its first type in every version: that changes no contract."""
    untyped = {f.name for f in registry.versions[-1].fields if f.type == "null"} & arrival.retyped
    if not untyped:
        return registry

    def typed(version: SchemaVersion) -> SchemaVersion:
        fields = [arrival.typed(f) if f.name in untyped else f for f in version.fields]
        return version.model_copy(update={"fields": fields})

    return registry.but(versions=list(map(typed, registry.versions)))


def _respelled(registry: Registry, renamed: Mapping[str, str]) -> Registry:
    """A frozen schema gains no version, but curated must still follow its owner's aliases."""
    if not renamed:
        return registry
    *earlier, latest = registry.versions
    names = {old: renamed.get(new, new) for old, new in latest.renamed.items()} | dict(renamed)
    latest = latest.with_names(renamed).model_copy(update={"renamed": names})
    return registry.but(versions=[*earlier, latest])
