"""Rule types that users write in Python. A rules file can name one, but never load one."""

import importlib
import inspect
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar, overload

import polars as pl

from dq.core.errors import ConfigError, DqError
from dq.rules import registry, rulesets
from dq.rules.context import Data
from dq.rules.errors import RuleError
from dq.rules.fields import Field
from dq.rules.measure import ALL, Measure, RowTest, column_metric, reason, share

Test = TypeVar("Test", bound=Callable[..., pl.Expr])
CONSTANTS = (str, int, float)


@overload
def rule_type(test: Test, /) -> Test: ...
@overload
def rule_type(name: str, /) -> Callable[[Test], Test]: ...
def rule_type(given: Any, /) -> Any:
    """Define a rule type by a function that gives a Polars condition on each row.

    `is_even` becomes `IsEven`, unless a name is given. A parameter is a column, unless it is
    annotated as `str`, `int` or `float`. A row passes where the condition is true; NULL fails.
    """
    if isinstance(given, str):
        return lambda test: _define(given, test)
    return _define(
        "".join(word[:1].upper() + word[1:] for word in given.__name__.split("_")), given
    )


def _define(name: str, test: Test) -> Test:
    place = f"{test.__module__}.{test.__name__}"
    if not re.fullmatch("[A-Z][A-Za-z0-9]*", name):
        raise ConfigError(f"{place}: name a rule type with letters and digits, as in IsIban")
    taken = registry.rule_types().get(name)
    if taken and getattr(taken.measure, "place", None) != place:
        raise ConfigError(f"{place}: there is a rule type {name} already; choose another name")
    signature = inspect.signature(test, eval_str=True)
    if any(
        each.kind in (each.KEYWORD_ONLY, each.VAR_KEYWORD) for each in signature.parameters.values()
    ):
        raise ConfigError(
            f"{place}: a rule's parameters have no names, so none can be keyword-only"
        )
    measure = PythonRule(name, place, test, signature)
    registry.rule_type(name, metrics=["Compliance"], rows=True, where=True, threshold=True)(measure)
    rulesets.parse.cache_clear()
    return test


@dataclass(frozen=True)
class PythonRule:
    name: str
    place: str
    test: Callable[..., pl.Expr]
    signature: inspect.Signature

    @property
    def __signature__(self) -> inspect.Signature:
        data = inspect.Parameter("_data", inspect.Parameter.POSITIONAL_ONLY)
        return self.signature.replace(parameters=[data, *self.signature.parameters.values()])

    def __call__(self, data: Data, *given: str) -> Measure:
        declared = list(self.signature.parameters.values())
        kinds = [declared[min(at, len(declared) - 1)].annotation for at in range(len(given))]
        values = [
            _constant(k, text) if k in CONSTANTS else data.field(text)
            for k, text in zip(kinds, given, strict=True)
        ]
        if not (fields := [value for value in values if isinstance(value, Field)]):
            raise RuleError(f"{self.place} takes no column", "give it a parameter for one")
        names = [f"column {at}" for at, value in enumerate(values) if isinstance(value, Field)]
        columns = iter(map(pl.col, names))
        with self._blamed():
            test = self.test(*(next(columns) if isinstance(v, Field) else v for v in values))
        self._require_by_row(test, pl.Schema(zip(names, (f.dtype for f in fields), strict=True)))
        together = pl.struct(f.value.alias(name) for name, f in zip(names, fields, strict=True))
        passes = data.shared(
            together.map_batches(partial(self._run, test), pl.Boolean, is_elementwise=True)
        )
        constants = " ".join(str(value) for value in values if not isinstance(value, Field))
        metric = share(column_metric(f"{self.name}.Compliance", *fields), passes, constants)
        rows = RowTest(passes, reason(fields, f"which fails {self.name}"), fields)
        return Measure([metric], expects=data.rule.threshold or ALL, rows=rows)

    def _require_by_row(self, test: object, schema: pl.Schema) -> None:
        if not isinstance(test, pl.Expr):
            raise RuleError(
                f"{self.place} gives a {type(test).__name__}", "give a Polars expression"
            )
        with suppress(pl.exceptions.PolarsError):  # A wrong type shows when it runs.
            if not test.meta.is_row_separable(schema=schema):
                hint = "rows come in batches, so test each alone, or use CustomSql"
                raise RuleError(f"{self.place} compares a row with other rows", hint)

    def _run(self, test: pl.Expr, together: pl.Series) -> pl.Series:
        rows = together.struct.unnest()
        try:
            with self._blamed():
                passes = rows.with_columns(test.alias("passes"))["passes"]
        except RuleError:
            if pl.Null not in rows.dtypes:
                raise
            passes = pl.repeat(None, rows.height, eager=True)  # No value has given it a type yet.
        if passes.dtype not in (pl.Boolean, pl.Null):
            raise RuleError(f"{self.place} gives {passes.dtype.base_type()}, not true or false")
        return passes.cast(pl.Boolean).fill_null(False)

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        """An exception's own words may quote a cell."""
        try:
            yield
        except Exception as error:
            if os.environ.get("DQ_DEBUG"):
                raise
            problem = f"{self.place} raised {type(error).__name__}"
            raise RuleError(problem, "DQ_DEBUG=1 shows where") from None


def _constant(kind: type, text: str) -> object:
    try:
        return kind(text)
    except ValueError:
        raise RuleError(
            f'"{text}" is not {"a whole" if kind is int else "a"} number', "", text
        ) from None


def load(name: str, folder: str, place: str) -> None:
    """A module by its name, which may lie in `folder`, or a .py file by its path from there."""
    if name.endswith(".py"):
        folder, name = os.path.split(os.path.join(folder, name.removesuffix(".py")))
    if (folder := os.path.abspath(folder)) not in sys.path:
        sys.path.append(folder)
    importlib.invalidate_caches()
    try:
        importlib.import_module(name)
    except DqError:
        raise
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        is_absent = isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(
            f"{error.name}."
        )
        where = (
            f"; put it in {folder}, or install it"
            if is_absent
            else ""
            if isinstance(error, SyntaxError)
            else f" ({frame.filename}:{frame.lineno})"
        )
        cause = f"{type(error).__name__}: {error}"
        raise ConfigError(
            f'{place}: the plugin "{name}" cannot be loaded: {cause}{where}'
        ) from None
