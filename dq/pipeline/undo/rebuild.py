"""Builds a dataset again from raw, and swaps it in: one commit decides an attempt of every date."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from dq.core.errors import BadRequest, ConfigError, DqError, Stale
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.ingest.advice import type_line
from dq.lake import Lake
from dq.lake.changeset import Changeset, Plan
from dq.lake.contract import LostContract
from dq.lake.ledger import erasures
from dq.lake.merge.planner import Merge
from dq.lake.tables.table import rows_in
from dq.pipeline.attempt import decide
from dq.pipeline.raw.delivery import lost_files
from dq.pipeline.raw.discovery import files_by_partition
from dq.pipeline.run_context import Request, RunContext, executor_of
from dq.pipeline.targets.rebuild import Rebuilding
from dq.schema.model import Registry
from dq.schema.renames import is_declared

NAMED_DATES = 10


@dataclass(frozen=True)
class Rebuilt:
    attempts: Sequence[Attempt]
    rows_before: int
    rows_after: int = 0

    @property
    def refused(self) -> list[Attempt]:
        """One of these is enough to leave the lake as it was."""
        return [attempt for attempt in self.attempts if attempt.outcome != "published"]


def rebuild(
    lake: Lake,
    by: str,
    reason: str,
    dry_run: bool = False,
    on_attempt: Callable[[Attempt], None] = lambda attempt: None,
    drop_missing: bool = False,
) -> Rebuilt:
    lake.curated.refresh()
    dataset, seen = lake.dataset, _state(lake)
    _require_exact_key(lake)
    claims = {at: _claim(lake, at, by, reason) for at in _published(lake, drop_missing)}
    with lake.workspace("rebuild", dry_run) as staging, executor_of(dataset) as executor:
        context = RunContext(Request("rebuild", None, drop_missing), executor)
        scratch = lake.on_scratch(_registry(lake), staging)
        target = Rebuilding(scratch, context, claims, staging.folder)
        attempts = []
        for partition in claims:
            attempts.append(decide(target, partition))
            on_attempt(attempts[-1])
            if attempts[-1].outcome == "error":
                break
        tables = lake.curated.table, target.lake.curated.table
        found = Rebuilt(attempts, *(rows_in(table.whole_files()) for table in tables))
        if found.refused:
            return found
        shape = target.lake.built_shape()
        tables[0].require_constraints(tables[1].files(), shape.table_types(), shape.renames)
        return found if dry_run else replace(found, attempts=_swap(lake, target, attempts, seen))


def _published(lake: Lake, drop_missing: bool) -> list[Partition]:
    """By the word of the ledger or of any table. All of them must still have their files."""
    dataset, published, curated = lake.dataset, lake.ledger.published(), lake.curated
    stored, others = curated.table.partitions(), lake.versions.table.partitions()
    partitions = sorted({*published, *stored, *filter(curated.is_published, others)})
    if not partitions:
        raise BadRequest(f"{dataset.name} has no published date; use `dq run {dataset.name}`")
    raw = files_by_partition(dataset, ledger=lake.ledger)
    whole = {} if drop_missing else published
    if lost := [d for d in partitions if d not in raw or lost_files(dataset, raw[d], whole.get(d))]:
        listed = ", ".join(map(str, lost[:NAMED_DATES])) + " and more" * (len(lost) > NAMED_DATES)
        raise BadRequest(
            f"{dataset.name}: raw files of {listed} have expired, and a rebuild would lose their "
            f"rows; put them back, or give those rows up: with --drop-missing where some files are "
            f"left, and with `dq retract {dataset.name} DATE` where none is"
        )
    return partitions


def _require_exact_key(lake: Lake) -> None:
    """A column that was guessed to be a double would make one key of 1.1 and 1.10."""
    shape, declared = lake.shape(_registry(lake)), lake.dataset.columns
    for name in shape.key:
        if shape.types.get(name, pl.Null()).is_float() and not is_declared(declared.get(name)):
            raise ConfigError(
                f'{lake.dataset.place_of("key")}: "{name}" is stored as a double, in which two '
                f"keys can become one; add {type_line(name, pl.String())}, or declare it a double"
            )


def _claim(lake: Lake, partition: Partition, by: str, reason: str) -> Attempt:
    number = max(len(lake.ledger.attempts(partition)), lake.last_number(partition)) + 1
    claim = Attempt.starting(lake.dataset.name, partition, number, trigger="rebuild")
    return claim.but(by=by, reason=reason).noting(f"rebuilt by {by}" + f": {reason}" * bool(reason))


def _registry(lake: Lake) -> Registry:
    """The schema's history stays, unless it is lost."""
    try:
        return lake.registry()
    except LostContract:
        return Registry()


def _state(lake: Lake) -> tuple[int, ...]:
    """What must not change while the dataset is built."""
    return *lake.curated.standing(), erasures.journal(lake.dataset).count(erasures.EVER)


def _swap(
    lake: Lake, built: Rebuilding, attempts: Sequence[Attempt], seen: tuple[int, ...]
) -> list[Attempt]:
    """From the first claim on, the next run finishes what a crash leaves."""
    scratch = built.lake

    def require_current() -> None:
        if _state(lake) != seen or [c.number for c in claims] != [a.number for a in attempts]:
            raise Stale

    def make() -> Changeset:
        for each in attempts:
            if not lake.has_set_aside(each):
                lake.set_aside(each, lake.staging(each).take(built.failed[each.partition]))
        new, kept = scratch.curated.table.files(), scratch.versions.table.files()
        merge = Merge(new, lake.curated.table.whole_files(), kept)
        records = [attempt.but(finished=None) for attempt in attempts]
        shape, contract = scratch.built_shape(), scratch.curated.contract()
        return Changeset(lake.curated.version, records, merge, shape, contract)

    lake.drop_damaged()
    claims = [lake.claim(a.partition, "rebuild", None, by=a.by, reason=a.reason) for a in attempts]
    try:
        return lake.commit(claims, Plan(make, require_current))
    except Stale:
        for claim in claims:
            lake.abandon(claim)
        raise DqError(
            f"{lake.dataset.name}: another command changed it during the rebuild, which has "
            "changed nothing; run `dq rebuild` again"
        ) from None
