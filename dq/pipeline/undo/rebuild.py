"""Builds a dataset again from raw, and swaps it in: one commit decides an attempt of every date."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from datetime import date

import polars as pl

from dq.core.errors import BadRequest, ConfigError, Conflict, DqError, Stale
from dq.core.records import Attempt
from dq.ingest.advice import type_line
from dq.lake import Lake
from dq.lake.contract import LostContract
from dq.lake.ledger import erasures
from dq.lake.merge.planner import Merge
from dq.lake.tables.damage import drop_damaged
from dq.lake.tables.retries import tries
from dq.lake.tables.staging import Staging
from dq.lake.tables.table import rows_in
from dq.pipeline.attempt import decide
from dq.pipeline.raw.delivery import lost_files
from dq.pipeline.raw.discovery import files_by_date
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
    dataset, seen = lake.dataset, _state(lake)
    _require_exact_key(lake)
    claims = {day: _claim(lake, day, by, reason) for day in _published(lake, drop_missing)}
    with ExitStack() as stack:
        staging = lake.workspace("rebuild")
        if dry_run:
            staging = Staging(stack.enter_context(tempfile.TemporaryDirectory(prefix="dq-")))
        stack.callback(staging.clear)
        request = Request("rebuild", None, drop_missing, lake.on_scratch(_registry(lake), staging))
        context = RunContext(request, stack.enter_context(executor_of(dataset)))
        target = Rebuilding(dataset, context, claims, staging)
        attempts = []
        for day in claims:
            attempts.append(decide(target, day))
            on_attempt(attempts[-1])
            if attempts[-1].outcome == "error":
                break
        tables = lake.curated.table, target.lake.curated.table
        found = Rebuilt(attempts, *(rows_in(table.files()) for table in tables))
        if found.refused:
            return found
        shape = target.lake.built_shape()
        tables[0].require_constraints(tables[1].files(), shape.table_types(), shape.renames)
        return found if dry_run else replace(found, attempts=_swap(lake, target, attempts, seen))


def _published(lake: Lake, drop_missing: bool) -> list[date]:
    """By the word of the ledger or of any table. All of them must still have their files."""
    dataset, published, curated = lake.dataset, lake.ledger.published(), lake.curated
    stored = {date.fromisoformat(file.partition) for file in curated.table.files()}
    others = {date.fromisoformat(file.partition) for file in lake.versions.table.files()}
    days = sorted({*published, *stored, *filter(curated.is_published, others)})
    if not days:
        raise BadRequest(f"{dataset.name} has no published date; use `dq run {dataset.name}`")
    raw = files_by_date(dataset)
    whole = {} if drop_missing else published
    if lost := [d for d in days if d not in raw or lost_files(dataset, raw[d], whole.get(d))]:
        listed = ", ".join(map(str, lost[:NAMED_DATES])) + " and more" * (len(lost) > NAMED_DATES)
        raise BadRequest(
            f"{dataset.name}: raw files of {listed} have expired, and a rebuild would lose their "
            f"rows; put them back, or give those rows up: with --drop-missing where some files are "
            f"left, and with `dq retract {dataset.name} DATE` where none is"
        )
    return days


def _require_exact_key(lake: Lake) -> None:
    """A column that was guessed to be a double would make one key of 1.1 and 1.10."""
    shape, declared = lake.shape(_registry(lake)), lake.dataset.columns
    for name in shape.key:
        if shape.types.get(name, pl.Null()).is_float() and not is_declared(declared.get(name)):
            raise ConfigError(
                f'{lake.dataset.place_of("key")}: "{name}" is stored as a double, in which two '
                f"keys can become one; add {type_line(name, pl.String())}, or declare it a double"
            )


def _claim(lake: Lake, day: date, by: str, reason: str) -> Attempt:
    number = max(len(lake.ledger.attempts(day)), lake.last_number(day)) + 1
    claim = Attempt.starting(lake.dataset.name, day, number, trigger="rebuild")
    return claim.but(by=by, reason=reason).noting(f"rebuilt by {by}" + f": {reason}" * bool(reason))


def _registry(lake: Lake) -> Registry:
    """The schema's history stays, unless it is lost."""
    try:
        return lake.registry()
    except LostContract:
        return Registry()


def _state(lake: Lake) -> tuple[int, ...]:
    """What must not change while the dataset is built."""
    lake.curated.refresh()
    return *lake.curated.standing(), erasures.journal(lake.dataset).count(erasures.EVER)


def _swap(
    lake: Lake, built: Rebuilding, attempts: Sequence[Attempt], seen: tuple[int, ...]
) -> list[Attempt]:
    """From the first claim on, the next run finishes what a crash leaves."""
    drop_damaged(lake.versions.table)
    drop_damaged(lake.quarantine.table)
    claims = [lake.claim(a.partition, "rebuild", None, by=a.by, reason=a.reason) for a in attempts]
    try:
        if [claim.number for claim in claims] != [attempt.number for attempt in attempts]:
            raise Stale
        landed = _commit(lake, built, attempts, seen)
    except Stale:
        for claim in claims:
            lake.ledger.save(claim.but(state="abandoned"))
            lake.staging(claim).clear()
        raise DqError(
            f"{lake.dataset.name}: another command changed it during the rebuild, which has "
            "changed nothing; run `dq rebuild` again"
        ) from None
    return [lake.finish(attempt) for attempt in landed]


def _commit(
    lake: Lake, built: Rebuilding, attempts: Sequence[Attempt], seen: tuple[int, ...]
) -> list[Attempt]:
    scratch, shape = built.lake, built.lake.built_shape()
    failed = [lake.staging(each).take(built.failed[each.partition]) for each in attempts]
    for attempt, files in zip(attempts, failed, strict=True):
        lake.set_aside(attempt, files)
    lake.versions.add(scratch.versions.table.files(), shape)
    for _ in tries(lake.dataset.curated_url):
        if _state(lake) != seen or any(map(lake.ledger.is_fenced, attempts)):
            raise Stale
        new = {"curated_version": (lake.curated.version or 0) + 1, "finished": None}
        records = [lake.prepare(a.but(**new), f) for a, f in zip(attempts, failed, strict=True)]
        merge = Merge(scratch.curated.table.files(), lake.curated.table.files())
        with suppress(Conflict):
            lake.curated.publish(records, merge, shape, scratch.curated.contract())
            return records
    raise AssertionError("`tries` raises at its end")
