"""The columns that rules derive from a batch. Equal ones are worked out once."""

import copy
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from dq.core.errors import DqError
from dq.engine.inputs import ROW, inputs_of

FAULTS = (DqError, pl.exceptions.PolarsError, pl.exceptions.PanicException)


@dataclass(frozen=True)
class Fault:
    """Why something could not be worked out."""

    message: str
    detail: str = ""  # May hold cell values.

    @staticmethod
    def of(error: BaseException) -> "Fault":
        if isinstance(error, DqError):
            return Fault(str(error), error.detail)
        return Fault("The rule cannot be worked out on values of this type.", str(error))


@dataclass(frozen=True, eq=False)
class Derivation:
    """Its one expression; or, with a `function`, what that makes of its expressions' values."""

    expressions: Sequence[pl.Expr]
    function: Callable[[pl.DataFrame], pl.Series] | None
    inputs: set[str]
    depth: int


class Interned:
    """Names for lists of expressions, the same for equal lists."""

    def __init__(self, prefix: str) -> None:
        self.prefix, self.numbers = prefix, itertools.count(1)
        self.known: dict[tuple, list[tuple[Sequence[pl.Expr], str]]] = {}

    def name(self, kind: object, expressions: Sequence[pl.Expr]) -> str:
        # An expression's text abbreviates long lists, so it only narrows the search.
        candidates = self.known.setdefault((kind, *map(str, expressions)), [])
        for others, name in candidates[-8:]:
            if all(a.meta.eq(b) for a, b in zip(expressions, others, strict=True)):
                return name
        candidates.append((expressions, name := f"{self.prefix} {next(self.numbers)}"))
        return name


class Steps:
    def __init__(self) -> None:
        self.steps: dict[str, Derivation] = {}
        # A step that breaks is NULL from then on, as are those that depend on it.
        self.faults: dict[str, Fault] = {}

    def add(
        self,
        name: str,
        expressions: Sequence[pl.Expr],
        function: Callable[[pl.DataFrame], pl.Series] | None = None,
    ) -> pl.Expr:
        if name not in self.steps:
            inputs = inputs_of(expressions)
            depth = max((self.steps[i].depth + 1 for i in inputs if i in self.steps), default=0)
            self.steps[name] = Derivation(expressions, function, inputs, depth)
        return pl.col(name)

    def upstream(self, names: Iterable[str]) -> set[str]:
        """These and everything that they are derived from."""
        found, pending = set(), list(names)
        while pending:
            if (name := pending.pop()) not in found:
                found.add(name)
                pending += self.steps[name].inputs if name in self.steps else ()
        return found

    def only(self, names: Iterable[str]) -> "Steps":
        """For a frame that has the other steps' columns already. Faults are shared."""
        some = copy.copy(self)
        some.steps = {name: self.steps[name] for name in names}
        return some

    def fault(self, names: Iterable[str]) -> Fault | None:
        broken = sorted(self.faults.keys() & self.upstream(names)) if self.faults else []
        return self.faults[broken[0]] if broken else None

    def layers(self, names: Iterable[str]) -> list[dict[str, Derivation]]:
        """The steps behind `names`, in groups that depend only on earlier groups."""
        layers: dict[int, dict[str, Derivation]] = {}
        for name in sorted(self.upstream(names) & self.steps.keys()):
            layers.setdefault(self.steps[name].depth, {})[name] = self.steps[name]
        return [layers[depth] for depth in sorted(layers)]


def derive(
    frame: pl.DataFrame, layers: Sequence[Mapping[str, Derivation]], faults: dict[str, Fault]
) -> pl.DataFrame:
    """The frame with a column for each step. Steps that break are added to `faults`."""
    for layer in layers:
        for name, step in layer.items() if faults else ():
            if broken := [each for each in step.inputs if each in faults]:
                faults.setdefault(name, faults[broken[0]])
        sound = {name: step for name, step in layer.items() if name not in faults}
        plain = {name: step.expressions[0] for name, step in sound.items() if not step.function}
        columns = select_each(frame, plain, faults)
        for name, step in sound.items():
            if step.function:
                try:
                    columns[name] = step.function(frame.select(step.expressions))
                except FAULTS as error:
                    faults[name] = Fault.of(error)
        frame = frame.hstack([_filled(columns.get(name), frame).alias(name) for name in layer])
    return frame


def select_each(
    frame: pl.DataFrame, expressions: Mapping[str, pl.Expr], faults: dict[str, Fault]
) -> dict[str, pl.Series]:
    """All in one go; but if that fails, find the culprits and spare the rest."""
    try:
        return frame.select(**expressions).to_dict()
    except FAULTS as error:
        if len(expressions) == 1:
            faults[next(iter(expressions))] = Fault.of(error)
            return {}
    columns: dict[str, pl.Series] = {}
    for name, expression in expressions.items():
        columns |= select_each(frame, {name: expression}, faults)
    return columns


def _filled(column: pl.Series | None, frame: pl.DataFrame) -> pl.Series:
    if column is None:
        return frame[ROW].clear(frame.height)
    return column if len(column) == frame.height else column.new_from_index(0, frame.height)
