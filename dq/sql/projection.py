"""A SELECT list over one record at a time."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

import polars as pl
from sqlglot import exp

from dq.core.dtypes import field_types, with_leaves
from dq.sql import database, exact, transfer, translation
from dq.sql.errors import SqlError, unknown
from dq.sql.expressions import translate
from dq.sql.functions.signatures import AGGREGATES
from dq.sql.parsing import parse
from dq.sql.paths import (
    COALESCING,
    Path,
    Types,
    awaited,
    casefolded,
    has_conditions,
    is_call,
    names_at,
    needs,
    path_of,
    paths_in,
    reached,
    spelled,
)
from dq.sql.relations import is_explode, projection
from dq.sql.scopes import Scope, ScopedColumn, only
from dq.sql.spark_types import INTERVALS, STRING, element, is_spelled, spark_type
from dq.sql.translated import Value

FILE_NAME = "_dq_source_file"  # The input that `input_file_name()` reads. No star gives it.


@dataclass(frozen=True)
class Output:
    """One column of the result."""

    dtype: pl.DataType
    inputs: tuple[str, ...]
    value: Value | None = None  # None if it is its one input, as that is.
    needs: Sequence[tuple[Path, ...]] = ()  # A file must have one path of each group.
    paths: Sequence[Path] = ()  # All that it reads.
    has_conditions: bool = False
    texts: tuple[str, ...] = ()  # The inputs whose text in the file it matches with a pattern.
    is_written: bool = False  # Its fractions come of numbers as they were written.


@dataclass(frozen=True)
class SelectList:
    items: Sequence[exp.Expr]

    @classmethod
    def parse(cls, text: str) -> "SelectList":
        """Raises SqlError for whatever is wrong with the text on any data."""
        query = re.sub(r"(?i)^\s*(select\s)?", "select ", text)
        tree = translation.checked(parse(query).transform(_file_as_input), "query")
        if not isinstance(tree, exp.Select) or not tree.expressions:
            raise SqlError("it must be a list of columns, such as id, trim(mail) as mail")
        if any(part for name, part in tree.args.items() if name != "expressions"):
            raise SqlError("it takes only a list of columns, with no FROM, WHERE or other clause")
        for node in (node for item in tree.expressions for node in item.walk()):
            is_aggregate = isinstance(node, exp.Anonymous) and node.name.lower() in AGGREGATES
            if is_aggregate or is_explode(node) or isinstance(node, exp.Window | exp.Query):
                raise SqlError(f'"{_shown(node)}" does not make one value of one record')
        names = [_name_of(item).casefold() for item in tree.expressions if not item.is_star]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise SqlError(f'two columns are called "{twice}"; give one another name with AS')
        return cls(tree.expressions)

    @property
    def reads_file_name(self) -> bool:
        columns = (found for item in self.items for found in item.find_all(exp.Column))
        return any(column.name == FILE_NAME for column in columns)

    def renamed(self) -> dict[str, str]:
        """The results that are a column under another name, and that column."""
        aliases = (item for item in self.items if isinstance(item, exp.Alias))
        return {a.alias: a.this.name for a in aliases if len(path_of(a.this)) == 1}

    def inputs_of(self, names: Iterable[str], as_they_are: bool = False) -> list[str]:
        """The columns that these results come from, or only those whose own values they take."""
        found: list[str] = []
        named = {_name_of(i).casefold(): i.unalias() for i in self.items if not i.is_star}
        for name in names:
            node = named.get(name.casefold(), exp.column(name))
            own = node.expressions if is_call(node, *COALESCING) else [node]
            paths = map(path_of, own if as_they_are else node.find_all(exp.Column))
            found += [path[0] for path in paths if len(path) == 1]
        return found

    def bind(
        self,
        schema: Types,
        aliases: Mapping[str, str] | None = None,
        from_text: Collection[str] = (),
    ) -> dict[str, Output]:
        """A column that is named replaces the one of that name which a star gives.

        `aliases` rename the fields that `struct.*` gives, by their case-folded names.
        """
        binder = _Binder(schema, awaited(self.items, schema), from_text)
        outputs = dict[str, tuple[str, Output]]()
        named = {_name_of(item).casefold() for item in self.items if not item.is_star}
        for item in self.items:
            if not item.is_star:
                name = _name_of(item)
                outputs[name.casefold()] = name, binder.output(item.unalias(), name)
                continue
            if binder.is_awaited(path_of(item)):
                continue
            for name, node in _expanded(item, schema, aliases or {}):
                if name.casefold() in outputs.keys() - named:
                    raise SqlError(f'two stars give "{name}"; leave one out with * EXCEPT ({name})')
                outputs.setdefault(name.casefold(), (name, binder.output(node)))
        return dict(outputs.values())


def _file_as_input(node: exp.Expr) -> exp.Expr:
    if not is_call(node, "input_file_name") or node.expressions:
        return node
    if isinstance(node.parent, exp.Select):
        raise SqlError('"input_file_name()" needs a name; add AS and one')
    return exp.Anonymous(this="concat", expressions=[exp.column(FILE_NAME)])


def of_each(item: exp.Expr, rows: pl.DataFrame, now: datetime) -> pl.Series:
    """An item's values, with the column `text` in place of whatever it reads."""
    item = item.transform(lambda n: exp.column("text") if path_of(n) else n)
    outputs = SelectList([item]).bind({"text": STRING})
    return computed(outputs, rows, ["text"], now).to_series()


def computed(
    outputs: Mapping[str, Output],
    rows: pl.DataFrame,
    order: Sequence[str],
    now: datetime,
    text: Mapping[str, pl.Series] | None = None,
) -> pl.DataFrame:
    """These outputs, which all have a value. `order` is that of the schema they were bound to."""
    inputs = list(dict.fromkeys(name for output in outputs.values() for name in output.inputs))
    texts = list(dict.fromkeys(name for output in outputs.values() for name in output.texts))
    given = transfer.stored(rows, [*inputs, *(transfer.TEXT_OF + name for name in texts)], text)
    if inputs:
        names = [f"in{order.index(name)}" for name in inputs]
        given.columns = [*names, *(f"text{order.index(name)}" for name in texts)]
    values = [output.value for output in outputs.values() if output.value]
    result = database.on_frame(f"SELECT {projection(values)} FROM t0", given, now)
    result = transfer.restored(result, list(zip(outputs, (v.type for v in values), strict=True)))
    return result.select(_typed(pl.nth(at), each.dtype) for at, each in enumerate(outputs.values()))


def _typed(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """DuckDB knows a struct's fields by position."""
    if isinstance(dtype, pl.List):
        return values.list.eval(_typed(pl.element(), element(dtype)))
    if isinstance(dtype, pl.Struct):
        members = field_types(dtype)
        plain = values.struct.rename_fields([f"f{at}" for at in range(len(members))])
        each = (_typed(pl.field(f"f{at}"), inner) for at, inner in enumerate(members.values()))
        return plain.struct.with_fields(each).struct.rename_fields(list(members))
    return values.cast(dtype)


class _Binder:
    def __init__(self, schema: Types, awaited: set[Path], from_text: Collection[str]) -> None:
        self.from_text, self.texts = from_text, dict[str, None]()
        self.schema, self.awaited, self.read = schema, awaited, dict[str, None]()
        self.named: dict[str, exp.Expr] = {}
        self.aliases: list[ScopedColumn] = []
        columns = [self._column(name, partial(self._input, name), [name]) for name in schema]
        self.scope = Scope(columns, Scope(self.aliases))

    def output(self, node: exp.Expr, alias: str = "") -> Output:
        self.read, self.texts, path = {}, {}, path_of(node)
        value: Callable[[], Value]
        if len(path) == 1 and (name := spelled(path[0], self.schema)):
            output, value = Output(self.schema[name], (name,)), partial(self._input, name)
        else:
            tree = node.transform(self._null_if_absent)
            found = exact.translated(lambda: translate(tree, self.scope), lambda _: self._written())
            output, value = (
                Output(with_leaves(found.type, _zoned), tuple(self.read), found),
                lambda: found,
            )
            written = bool(found.formula) or any(map(exact.has_fractions, self._written()))
            written = written and exact.has_fractions(found.type)
            output = replace(output, texts=tuple(self.texts), is_written=written)
        whole = node.transform(self._without_aliases)
        if alias:
            self.aliases.append(self._column(alias, value, output.inputs, output.texts))
            self.named[alias.casefold()] = whole
        paths = list(paths_in(whole))
        needed = [group for group in needs(whole) if (FILE_NAME,) not in group]
        return replace(output, needs=needed, paths=paths, has_conditions=has_conditions(whole))

    def is_awaited(self, path: Path) -> bool:
        return any(casefolded(path[: len(each)]) == each for each in self.awaited)

    def _without_aliases(self, node: exp.Expr) -> exp.Expr:
        """An earlier result's name stands for its expression."""
        if not isinstance(node, exp.Column) or spelled(node.parts[0].name, self.schema):
            return node
        first, *inner = (part.copy() for part in node.parts)
        if (meant := self.named.get(first.name.casefold())) is None:
            return node
        return exp.Dot.build([meant.copy(), *inner]) if inner else meant.copy()

    def _input(self, name: str) -> Value:
        position, dtype = list(self.schema).index(name), spark_type(self.schema[name])

        def original() -> Value:
            self.texts[name] = None
            return Value(f"text{position}", STRING)

        has_text = name in self.from_text and is_spelled(dtype)
        return Value(f"in{position}", dtype, original=original if has_text else None)

    def _written(self) -> list[pl.DataType]:
        return [self.schema[name] for name in self.read if name in self.from_text]

    def _column(
        self,
        name: str,
        value: Callable[[], Value],
        inputs: Sequence[str],
        texts: Sequence[str] = (),
    ) -> ScopedColumn:
        def get() -> Value:
            self.texts |= dict.fromkeys(texts)
            self.read |= dict.fromkeys(inputs)
            return value()

        return ScopedColumn(name, get)

    def _null_if_absent(self, node: exp.Expr) -> exp.Expr:
        """JSON has no type for a half of an envelope that was always null, nor for its fields."""
        dtype, rest = reached(path := path_of(node), self.schema)
        if self.is_awaited(path):
            return exp.Null()
        if not rest or len(rest) == len(path):
            return node
        beside = names_at(self.schema, len(path) - len(rest))
        return exp.Null() if dtype == pl.Null or spelled(rest[0], beside) else node


def _expanded(
    item: exp.Expr, schema: Types, aliases: Mapping[str, str]
) -> Iterator[tuple[str, exp.Expr]]:
    """The columns of `*` or of `struct.*`, less those after EXCEPT."""
    star, path = (
        (item, ()) if isinstance(item, exp.Star) else (item.find(exp.Star), path_of(item)[:-1])
    )
    assert star
    only(star, "except_")
    dtype, rest = reached(path, schema)
    if dtype == pl.Null:
        return
    if rest or not isinstance(dtype, pl.Struct):
        raise unknown("struct", ".".join(path), schema)
    members = field_types(dtype)
    left_out = [path_of(each) for each in star.args.get("except_") or ()]
    if any(len(each) != 1 for each in left_out):
        raise SqlError("EXCEPT takes the plain names of columns")
    for (name,) in left_out:
        if not spelled(name, members):  # A misspelt name would let its column through.
            raise unknown("column", name, [] if path else members)
    results: dict[str, list[exp.Expr]] = defaultdict(list)
    for name in members:
        if name != FILE_NAME and not spelled(name, [each for (each,) in left_out]):
            first, *inner = map(exp.to_identifier, [*path, name])
            node = exp.Column(this=first)
            result = aliases.get(name.casefold(), name) if path else name
            results[result].insert(0, exp.Dot.build([node, *inner]) if inner else node)
    for name, nodes in results.items():
        yield name, exp.Anonymous(this="coalesce", expressions=nodes) if nodes[1:] else nodes[0]


def _name_of(item: exp.Expr) -> str:
    if not (name := item.alias or next(reversed(path_of(item)), "")):
        raise SqlError(f'"{_shown(item)}" needs a name; add AS and one')
    return name


def _shown(node: exp.Expr) -> str:
    return node.sql("spark", normalize_functions="lower")[:60]


def _zoned(dtype: pl.DataType) -> pl.DataType:
    """SQL's timestamps are in UTC, though their type does not say so."""
    if dtype in INTERVALS:
        raise SqlError("an interval cannot be stored; cast it to a number")
    return pl.Datetime("us", "UTC") if dtype == pl.Datetime else dtype
