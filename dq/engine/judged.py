"""A batch with every rule's verdict on each of its rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from dq.core.source import Batch
from dq.engine.inputs import FITS, ROW

TEXTS = pl.List(pl.String)


@dataclass(frozen=True, eq=False)
class RowRule:
    """The derived columns that hold a rule's verdicts, if it has any."""

    text: str
    verdict: str | None = None
    quarantine: str | None = None
    reason: pl.Expr | None = None
    reason_inputs: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Judge:
    """Makes a scan's visitor of a sink."""

    rules: Sequence[RowRule]
    repeated_key: str | None
    sink: Callable[["Judged"], Any]

    def __call__(self, batch: Batch, frame: pl.DataFrame, order: tuple[int, int]) -> Any:
        return self.sink(Judged(batch, order, frame, self))


@dataclass(frozen=True, eq=False)
class Judged:
    batch: Batch
    order: tuple[int, int]  # Shard number and batch number.
    _frame: pl.DataFrame
    _judge: Judge

    @cached_property
    def quarantined(self) -> pl.Series:
        """True on rows that fail a rule that quarantines."""
        return self._fails_any([rule.quarantine for rule in self._judge.rules])

    @cached_property
    def failed(self) -> pl.Series:
        """True on rows that fail any rule, or have a misfit."""
        return self._fails_any([FITS, *(rule.verdict for rule in self._judge.rules)])

    @property
    def repeated_key(self) -> pl.Series | None:
        """True on rows whose `Options.key` occurs again anywhere. None if no key does."""
        name = self._judge.repeated_key
        return self._frame[name] if name else None

    def failures(self, mask: pl.Series, every_rule: bool = False) -> pl.DataFrame:
        """`rules` and `reasons` for the rows under `mask`, from the rules that quarantine."""
        broken = [
            (rule, name)
            for rule in self._judge.rules
            if (name := rule.verdict if every_rule else rule.quarantine)
            and not self._frame[name].all()
        ]
        needed = {ROW, *(n for rule, name in broken for n in (name, *rule.reason_inputs))}
        frame = pl.DataFrame([self._frame[n].filter(mask) for n in needed]).lazy()
        frame = frame.with_row_index("index")
        parts = [
            pl.LazyFrame(schema={"index": pl.UInt32, "rules": pl.String, "reasons": pl.String})
        ]
        for rule, name in broken:
            failing = frame.filter(~pl.col(name))
            parts.append(failing.select("index", rules=pl.lit(rule.text), reasons=rule.reason))
        listed = pl.concat(parts).group_by("index").agg("rules", "reasons")
        aligned = frame.select("index").join(listed, "index", "left", maintain_order="left")
        filled = aligned.select(pl.col("rules", "reasons").fill_null(pl.lit([], TEXTS)))
        return filled.collect(engine="in-memory")

    def verdicts(self) -> pl.DataFrame:
        """A column for each rule with row results, named by its position. NULL is filtered out."""
        rules = enumerate(self._judge.rules)
        return self._frame.select(pl.col(r.verdict).alias(str(n)) for n, r in rules if r.verdict)

    def _fails_any(self, names: list[str | None]) -> pl.Series:
        verdicts = [ROW, *dict.fromkeys(filter(None, names))]
        return self._frame.select(~pl.all_horizontal(verdicts).fill_null(True)).to_series()
