"""The grammar of type names. It is free of Polars so that loading dq.yaml stays quick."""

import json
import re
from dataclasses import dataclass

from dq.core.errors import did_you_mean

MAX_PRECISION = 38
MAX_NESTING = 32

PLAIN = [
    "string", "int", "long", "double", "boolean", "date", "timestamp",
    "byte", "short", "float", "binary", "null",
    "uint8", "uint16", "uint32", "uint64", "time", "duration", "timestamp_ntz",
]  # fmt: skip
SYNONYMS = {
    "text": "string", "str": "string", "varchar": "string", "integer": "int", "bigint": "long",
    "tinyint": "byte", "smallint": "short", "bool": "boolean", "datetime": "timestamp",
    "array": "list", "void": "null",
}  # fmt: skip
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\w+|\S')


@dataclass(frozen=True)
class TypeName:
    kind: str
    digits: tuple[int, ...] = ()  # A decimal's precision and scale.
    fields: tuple[tuple[str, "TypeName"], ...] = ()  # A struct's fields, or a list's one item.


def read_type_name(text: str) -> TypeName:
    """Raises ValueError for text that names no type."""
    tokens = ["", *reversed(_TOKEN.findall(text))]
    try:
        name = _type(tokens, depth=0)
        _expect(tokens, "")
    except (ValueError, IndexError) as error:
        raise ValueError(f'"{text}" is not a type: {error}') from None
    return name


def spell_field(name: str) -> str:
    return name if re.fullmatch(r"\w+", name) else json.dumps(name, ensure_ascii=False)


def _type(tokens: list[str], depth: int) -> TypeName:
    if depth > MAX_NESTING:
        raise ValueError(f"it is nested more than {MAX_NESTING} deep")
    word = tokens.pop().lower()
    kind = SYNONYMS.get(word, word)
    if kind == "decimal":
        return TypeName(kind, digits=_digits(tokens))
    if kind in ("list", "struct"):
        return TypeName(kind, fields=_fields(tokens, depth, named=kind == "struct"))
    if kind not in PLAIN:
        common = f"use {', '.join(PLAIN[:7])} or decimal(p,s)"
        raise ValueError(did_you_mean(word, [*PLAIN, "decimal"]) or common)
    return TypeName(kind)


def _digits(tokens: list[str]) -> tuple[int, int]:
    written = re.fullmatch(r"\((\d+),(\d+)\)", "".join(reversed(tokens[-5:])))
    if not written:
        raise ValueError("give a precision and a scale, as in decimal(12,2)")
    del tokens[-5:]
    precision, scale = map(int, written.groups())
    if not max(scale, 1) <= precision <= MAX_PRECISION:
        raise ValueError(f"the precision must be 1 to {MAX_PRECISION}, and at least the scale")
    return precision, scale


def _fields(tokens: list[str], depth: int, named: bool) -> tuple[tuple[str, TypeName], ...]:
    _expect(tokens, "<")
    fields = [] if named else [("item", _type(tokens, depth + 1))]
    while named and tokens[-1] != ">":
        if fields:
            _expect(tokens, ",")
        name = tokens.pop()
        _expect(tokens, ":")
        fields.append((json.loads(name) if name[0] == '"' else name, _type(tokens, depth + 1)))
    _expect(tokens, ">")
    return tuple(fields)


def _expect(tokens: list[str], token: str) -> None:
    if not tokens or tokens.pop() != token:
        raise ValueError(f'expected "{token}"' if token else "there is text after its end")
