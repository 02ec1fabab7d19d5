"""The engine's side of `dq.rules.context.Data`."""

import hashlib
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from dq import storage
from dq.core.codes import decoded
from dq.core.errors import did_you_mean
from dq.dqdl.ruleset import Condition, Rule
from dq.engine.repeats import RepeatedKeys
from dq.engine.series_keys import series_key
from dq.engine.tables import SourceTable
from dq.engine.workspace import Workspace
from dq.rules.context import RuleTable
from dq.rules.errors import RuleError
from dq.rules.fields import Field
from dq.storage import FileInfo

SAMPLE, FEW_IN_SAMPLE = 2000, 200


class RuleData:
    def __init__(self, workspace: Workspace, rule: Rule, analyzing: bool) -> None:
        self.workspace, self.rule, self.analyzing = workspace, rule, analyzing
        self.now = workspace.now
        self.primary: RuleTable = workspace.primary
        self.where: pl.Expr | None = None

    @property
    def condition(self) -> Condition:
        assert self.rule.condition, "The type's signature requires one."
        return self.rule.condition

    def field(self, name: str) -> Field:
        return replace(self.primary.field(name), now=self.now)

    def aliases(self) -> list[str]:
        return list(self.workspace.options.references)

    def reference(self, alias: str) -> RuleTable:
        if alias in self.aliases():
            return self.workspace.reference(alias)
        require_alias(alias, self.aliases())
        return self.primary

    def repeats(self, fields: Sequence[Field]) -> RepeatedKeys:
        return self.workspace.repeated(fields, self.where)

    def found_in(
        self, table: RuleTable, theirs: Sequence[pl.Expr], ours: Sequence[pl.Expr]
    ) -> pl.Expr:
        assert isinstance(table, SourceTable)
        return self.workspace.found_in(table, theirs, ours)

    def shared(self, value: pl.Expr) -> pl.Expr:
        return self.workspace.derive(value)

    def by_distinct(self, text: pl.Expr, test: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
        return self.workspace.call(_ByDistinct(test(pl.col("text"))), [text.alias("text")])

    def predicate(self, sql: str) -> tuple[pl.Expr, list[Field]]:
        mask, columns = self.workspace.predicate(sql)
        return mask, [self.field(name) for name in columns]

    def query(self, sql: str) -> RuleTable:
        return self.workspace.query(sql)

    def files(self, path: str | None) -> list[FileInfo]:
        if path is None:
            return list(self.workspace.primary.source.files)
        if not storage.is_remote(path):
            path = os.path.join(self.workspace.options.folder, path)
        store = storage.at(path)
        file = store.stat(path)
        return [file] if file else store.walk(path)

    def checksum(self, file: FileInfo, algorithm: str) -> str:
        if algorithm == "sha256":
            return storage.checksum(file)
        with open(storage.at(file.url).local_copy(file), "rb") as content:
            return hashlib.file_digest(content, algorithm).hexdigest()

    def earlier_distribution(self, name: str, variant: str) -> dict[str, Any]:
        return _carried_over(self.workspace.options.distributions, series_key(name, variant))


def _carried_over(distributions: Mapping[str, Any], key: str) -> dict[str, Any]:
    """All that the next run may take from a distribution: how its numbers were binned."""
    record = distributions.get(key, {})
    if record.get("DataType") != "NUMERIC":
        return {}
    return {n: record[n] for n in ("DataType", "BinEdges", "OverflowRuns") if n in record}


def require_alias(alias: str, aliases: Collection[str]) -> None:
    if alias != "primary" and alias not in aliases:
        hint = did_you_mean(alias, aliases) or "add it to the references"
        raise RuleError(f'there is no reference "{alias}"', hint, alias)


def _has_few_values(text: pl.Series) -> bool:
    return len(text) > SAMPLE and text.gather_every(len(text) // SAMPLE).n_unique() <= FEW_IN_SAMPLE


class _ByDistinct:
    def __init__(self, test: pl.Expr) -> None:
        self.test = test

    def __call__(self, frame: pl.DataFrame) -> pl.Series:
        text = frame.to_series()
        if not (isinstance(text.dtype, pl.Categorical) or _has_few_values(text)):
            return frame.select(self.test).to_series()
        tested = decoded(text.unique()).to_frame().with_columns(passes=self.test)
        for_null = tested.filter(pl.col("text").is_null())["passes"].first()
        failing = tested.filter(~pl.col("passes"))["text"].drop_nulls()
        passes = ~pl.col("text").is_in(failing.implode())
        return frame.select(passes.fill_null(pl.lit(for_null, pl.Boolean))).to_series()
