"""What people are told about a date's schema: each difference, with its fix."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from difflib import SequenceMatcher

import polars as pl

from dq.ingest.advice import columns_line, type_line, yaml_text
from dq.ingest.types import parse_type, type_label
from dq.schema.compatibility import Breach, FieldChange
from dq.schema.model import Mode

REGISTER = "accept it with `dq schema register DATASET --date DATE --force`"


def violation(mode: Mode, problems: Iterable[str]) -> str:
    return f"The schema is not acceptable under {mode}:" + "".join(f"\n  - {p}" for p in problems)


def clash(name: str, stored: pl.DataType, found: pl.DataType) -> str:
    fixes = {
        stored: f"{type_line(name, stored)} to quarantine what does not fit",
        pl.String(): f"{type_line(name, pl.String())} to keep every value as text",
    }
    if "struct" in type_label(stored):  # Its fields may be the keys of a map.
        del fixes[stored]
    return (
        f'"{name}" is stored as {type_label(stored)} but arrives as {type_label(found)}, and no '
        f"type holds both. Add {', or '.join(fixes.values())}."
    )


def lacking(names: Iterable[str]) -> list[str]:
    return [
        f'"{name}" is declared required but is missing from some or all of the files. '
        "Send it, or remove `required: true`."
        for name in names
    ]


def breached(broken: Sequence[Breach], partial: Collection[str], new: Sequence[str]) -> list[str]:
    return [_problem(breach, partial, new) for breach in broken]


def _problem(breach: Breach, partial: Collection[str], new: Sequence[str]) -> str:
    change, number = breach.change, breach.version.number
    name = change.field.name
    if change.kind in ("deleted", "optional"):
        where = "some of the files" if name in partial else "the files"
        optional = columns_line(name, "{required: false}")
        fix = f"If it may be absent, add {optional}."
        if new and change.kind == "deleted":
            fix += f" If it was renamed, add {_alias_line(name, new)}."
        return f"{change.old} of version {number} is missing from {where}. {fix}"
    if change.kind == "retyped" and change.old and "struct" not in change.old.type:
        keep = type_line(name, parse_type(change.old.type))
        return f"{breach}. Add {keep} to quarantine what does not fit, or {REGISTER}."
    if change.field.required:
        return f"{breach}. Remove `required: true`, or {REGISTER}."
    return f"{breach}. If that is intended, {REGISTER}."


def _alias_line(old: str, new: Sequence[str]) -> str:
    closest = max(new, key=lambda name: SequenceMatcher(None, old, name).ratio())
    return columns_line(closest, f"{{aliases: [{yaml_text(old)}]}}")


def notes(made: Sequence[FieldChange], renamed: Mapping[str, str], number: int) -> list[str]:
    told = [f'renamed "{old}" to "{new}"' for old, new in renamed.items()] + list(map(str, made))
    lines = [f"Schema version {number} {change}." for change in told]
    if any(change.old and change.old.type != "null" for change in made if _to_text(change)):
        lines.append("Earlier dates hold their old values as text; reprocess them for raw's own.")
    return lines


def _to_text(change: FieldChange) -> bool:
    return change.kind == "retyped" and change.field.type == "string"
