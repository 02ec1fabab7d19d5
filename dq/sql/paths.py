"""The columns and fields that a SELECT list names, and which of them a record may do without."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches

import polars as pl
from sqlglot import exp

from dq.core.dtypes import field_types

Types = Mapping[str, pl.DataType]
Path = tuple[str, ...]  # A column, and then its fields.
COALESCING = ("coalesce", "nvl", "ifnull")
# How like a known name an unknown one must be, to be taken for its misspelling.
ALIKE, SOMEWHAT_ALIKE = 0.75, 0.6


def path_of(node: exp.Expr) -> Path:
    """Of a column or a field, and nothing for any other expression."""
    if isinstance(node, exp.Dot) and (outer := path_of(node.this)):
        return *outer, node.expression.name
    if isinstance(node, exp.Bracket) and [each.is_string for each in node.expressions] == [True]:
        return (*outer, node.expressions[0].name) if (outer := path_of(node.this)) else ()
    return tuple(part.name for part in node.parts) if isinstance(node, exp.Column) else ()


def paths_in(node: exp.Expr) -> Iterator[Path]:
    return filter(None, map(path_of, node.walk(prune=lambda each: bool(path_of(each)))))


def reached(path: Path, schema: Types) -> tuple[pl.DataType, Path]:
    """The type at the end of as much of a path as there is, and the rest of the path."""
    dtype: pl.DataType = pl.Struct(dict(schema))
    while path and isinstance(dtype, pl.Struct) and (name := spelled(path[0], field_types(dtype))):
        dtype, path = field_types(dtype)[name], path[1:]
    return dtype, path


def names_at(schema: Types, depth: int) -> list[str]:
    if not depth:
        return list(schema)
    structs = (field_types(dtype) for dtype in schema.values() if isinstance(dtype, pl.Struct))
    return [name for members in structs for name in names_at(members, depth - 1)]


def spelled(name: str, known: Iterable[str]) -> str | None:
    return next((each for each in known if each.casefold() == name.casefold()), None)


def casefolded(path: Iterable[str]) -> Path:
    return tuple(name.casefold() for name in path)


def is_call(node: exp.Expr, *names: str) -> bool:
    return isinstance(node, exp.Anonymous) and node.name.lower() in names


def needs(node: exp.Expr) -> list[tuple[Path, ...]]:
    """What an expression is made of. Of each group it chooses one, so any one of them will do."""
    if path := path_of(node):
        return [(path,)]
    if _tested_for_null(node):
        return []
    conditions, choices = _branches(node)
    group = tuple(path for choice in choices for path in paths_in(choice))
    return [each for part in conditions for each in needs(part)] + ([group] if group else [])


def has_conditions(node: exp.Expr) -> bool:
    return any(isinstance(n, exp.Case) or is_call(n, "if", "nvl2") for n in node.walk())


def _branches(node: exp.Expr) -> tuple[Sequence[exp.Expr], Sequence[exp.Expr]]:
    """The parts that are always evaluated, and those of which one is chosen."""
    if is_call(node, *COALESCING):
        return [], node.expressions
    if is_call(node, "if"):
        return node.expressions[:1], node.expressions[1:]
    if isinstance(node, exp.Case):
        cases = node.args["ifs"]
        conditions = [node.this, *(case.this for case in cases)]
        choices = [*(case.args["true"] for case in cases), node.args.get("default")]
        return list(filter(None, conditions)), list(filter(None, choices))
    return list(node.iter_expressions()), []


def _tested_for_null(node: exp.Expr) -> Path:
    if isinstance(node, exp.Is) and isinstance(node.expression, exp.Null):
        return path_of(node.this)
    return path_of(node.expressions[0]) if is_call(node, "isnull", "isnotnull") else ()


def awaited(items: Sequence[exp.Expr], schema: Types) -> set[Path]:
    """The columns and fields that no record has yet, where the list plainly allows for that.

    Those are the arguments of a `coalesce`, and a struct that is tested for NULL.
    """
    found, known = set[Path](), dict(schema)
    parents = {
        casefolded(path[:depth])
        for item in items
        for path in paths_in(item)
        for depth in range(1, len(path))
    }
    for item in items:
        for node in item.walk():
            if (tested := _tested_for_null(node)) and casefolded(tested) in parents:
                found.update(_unknown_part(tested, known, (), ALIKE))
            elif is_call(node, *COALESCING):
                found.update(_unknown_choices(node.expressions, known))
        if item.alias:
            known.setdefault(item.alias, pl.Null())
    return found


def _unknown_choices(choices: Sequence[exp.Expr], schema: Types) -> Iterator[Path]:
    paths = [path for choice in choices for path in paths_in(choice)]
    known = [p for p in paths if (end := reached(p, schema))[0] == pl.Null or not end[1]]
    if known or not all(any(paths_in(choice)) for choice in choices):
        chosen = set(map(casefolded, known))
        for path in paths:
            yield from _unknown_part(path, schema, chosen, ALIKE if known else SOMEWHAT_ALIKE)


def _unknown_part(
    path: Path, schema: Types, chosen: Collection[Path], likeness: float
) -> Iterator[Path]:
    """The path as far as its first unknown name, unless it looks misspelt.

    It is no misspelling of a path that is `chosen` beside it, as in `coalesce(phone2, phone1)`.
    """
    dtype, rest = reached(path, schema)
    if not rest or not isinstance(dtype, pl.Struct) or spelled(".".join(path), schema):
        return
    first = len(path) - len(rest)
    for depth, name in enumerate(casefolded(rest), first):
        beside = set(casefolded(names_at(schema, depth)))
        others = [each for each in beside if (*casefolded(path[:depth]), each) not in chosen]
        if name not in beside and get_close_matches(name, others, cutoff=likeness):
            return
    yield casefolded(path[: first + 1])
