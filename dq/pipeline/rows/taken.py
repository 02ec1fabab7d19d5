"""A branch's rows are audited on top of main: a key that must be unique may not be there yet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl
from pyiceberg.schema import Schema

from dq.core.columns import column
from dq.core.records import RuleRecord
from dq.core.source import Batch, Source
from dq.dqdl import Ruleset
from dq.lake.tables.iceberg.branch import BranchChanges
from dq.pipeline.rows.split import RowVerdicts, Split, Splitter, with_faults
from dq.storage.iceberg.reading import Reader, tasks_of


@dataclass(frozen=True)
class Taken:
    rule: str
    keys: pl.DataFrame  # Those of the branch that main has too.

    @property
    def check(self) -> str:
        return f"{self.rule}, with main"

    def faults(self, batch: Batch) -> pl.DataFrame:
        names = [column(name) for name in self.keys.columns]
        rows = batch.rows.select(names).with_row_index("_dq_index")
        return rows.join(self.keys, on=names, how="semi").select(
            index="_dq_index",
            rules=pl.lit(self.check),
            reasons=pl.lit("main already has a row with this key"),
        )


def taken_keys(delivery: BranchChanges, source: Source, ruleset: Ruleset) -> list[Taken]:
    table, found = delivery.table, []
    for rule, names in unique_keys(ruleset, table.schema()):
        key = [column(name) for name in names]
        batches = (batch for shard in source.shards for batch in shard.read(names))
        if not (incoming := [batch.rows.select(key) for batch in batches]):
            continue
        mine, reader = pl.concat(incoming).unique(), Reader.of(table)
        schema = Schema(*(field for field in table.schema().fields if field.name in names))
        both = [
            mine.join(pl.DataFrame(batch), on=key, how="semi")
            for task in tasks_of(table, table.current_snapshot())
            if task.file.file_path not in delivery.removed
            for batch in reader.batches(task, schema)
        ]
        found.append(Taken(rule, pl.concat([mine.clear(), *both])))
    return [taken for taken in found if taken.keys.height]


def unique_keys(ruleset: Ruleset, schema: Schema) -> Iterator[tuple[str, list[str]]]:
    spelling = {field.name.casefold(): field.name for field in schema.fields}
    for rule in ruleset.rules:
        names = [spelling.get(name.casefold(), "") for name in rule.parameters]
        plain = rule.on_fail != "warn" and not rule.where and all(names)
        if plain and rule.type in ("IsUnique", "IsPrimaryKey"):
            yield rule.text, names


@dataclass(frozen=True)
class Guarded:
    """The rules' verdicts on a batch, and main's."""

    verdicts: RowVerdicts
    faults: pl.DataFrame
    repeated_key: None = None

    @property
    def batch(self) -> Batch:
        return self.verdicts.batch

    @property
    def quarantined(self) -> pl.Series:
        return self.verdicts.quarantined.clone().scatter(self.faults["index"].unique().sort(), True)

    def failures(self, mask: pl.Series) -> pl.DataFrame:
        both = with_faults(self.verdicts.failures(mask), mask, self.faults)
        return both.select(rules=pl.nth(0), reasons=pl.nth(1))


@dataclass(frozen=True)
class KeyGuard:
    """A sink that stands before the Splitter."""

    splitter: Splitter
    taken: Sequence[Taken]

    def __call__(self, verdicts: RowVerdicts) -> Split:
        if not self.taken:
            return self.splitter(verdicts)
        faults = pl.concat(taken.faults(verdicts.batch) for taken in self.taken)
        return self.splitter(Guarded(verdicts, faults))

    def failing(self, rule: RuleRecord, split: Split) -> RuleRecord:
        clashes = {taken.rule: split.reasons[taken.check] for taken in self.taken}
        if rule.result != "PASS" or not (count := clashes.get(rule.rule)):
            return rule
        message = f"main already has {count:,} of these keys"
        return rule.but(result="FAIL", message=message, passed=rule.passed - count, failed=count)
