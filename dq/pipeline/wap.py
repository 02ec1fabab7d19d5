"""Write-audit-publish: gates the rows that another writer put on a branch of an Iceberg table."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime

import polars as pl
from pyiceberg.table import FileScanTask

from dq import engine, gate, storage
from dq.config.branch import MAIN, Branch
from dq.errors import ConfigError
from dq.ingest.assembly import assemble
from dq.ingest.formats.iceberg import as_tables
from dq.ingest.options import ReadOptions
from dq.lake.iceberg.branch import Delivery
from dq.lake.iceberg.branch_lake import BranchLake
from dq.lake.iceberg.home import TYPES
from dq.lake.iceberg.manifests import data_files
from dq.lake.maintenance import ATTEMPT_FOLDER
from dq.lake.quarantine import FILE, ROW, RULES
from dq.lake.retries import tries
from dq.lake.table import Conflict, rows_in
from dq.pipeline import commit, inputs
from dq.pipeline.evaluate import splitter_of
from dq.pipeline.failure import FAILURES, given_up
from dq.pipeline.findings import note_findings
from dq.pipeline.ingest import history_of
from dq.pipeline.quarantine import held_files, places_in, quarantine
from dq.pipeline.split import Split
from dq.pipeline.taken import KeyGuard, taken_keys
from dq.pipeline.work import Basis, Stale, Work
from dq.records import Attempt
from dq.schema.model import Registry
from dq.storage import FileInfo


def gate_branch(branch: Branch, run_url: str | None = None) -> Attempt | None:
    """None if the branch has nothing new. Once an attempt has begun, a failure is its outcome."""
    branch.project.require_routes(branch.name)
    lake, ruleset = BranchLake(branch), inputs.ruleset_of(branch)
    if TYPES in lake.target.table.properties:
        raise ConfigError(f"{branch.table} is a dataset's curated table; use `dq run` to fill it")
    if not re.search(rf"\b{MAIN}\b", ruleset.text, re.IGNORECASE):
        branch.references.pop(MAIN, None)  # Opening it would list every file of the table.
    finish_earlier(lake)
    for _ in tries(branch.name):
        lake.target.refresh()
        delivery = Delivery.on(lake.target.table, branch.branch, branch.name)
        if not delivery.added and not delivery.removed:
            return None
        attempt = lake.ledger.claim(delivery.day, "run", run_url)
        work = Work(branch, lake, attempt, lake.staging(attempt))
        work.ruleset, work.basis = ruleset, Basis(0, Registry(), {}, (0, 0))
        try:
            evaluate(work, branch, delivery)
            choose(work, delivery)
            (hold if attempt.causes else publish)(work, lake, delivery)
            return work.attempt
        except FAILURES as error:
            if ended := given_up(work, error):
                return ended
    return None


def finish_earlier(lake: BranchLake) -> None:
    """A run may have died between its publish and its quarantine."""
    area = lake.dataset.url_in("staging")
    folders = map(ATTEMPT_FOLDER.fullmatch, storage.at(area).children(area))
    for day, number in [(date.fromisoformat(f[1]), int(f[2])) for f in folders if f]:
        lake.catch_up(day)
        attempt = lake.ledger.get(day, number)
        if attempt and lake.curated.published_attempt(day) > number:  # It can never land.
            lake.ledger.fence(attempt)
            lake.staging(attempt).clear()


def evaluate(work: Work, branch: Branch, delivery: Delivery) -> None:
    attempt, table = work.attempt, delivery.table
    tasks = {branch.own(url): FileScanTask(file) for url, file in delivery.added.items()}
    work.files = [
        FileInfo(name, task.file.file_size_in_bytes, attempt.started, "")
        for name, task in tasks.items()
    ]
    work.source = source = assemble(as_tables(table, tasks, table.schema()), ReadOptions())
    for name in source.schema:
        if name.lower().startswith("_dq_") or name.lower() == RULES.lower():
            raise ConfigError(
                f'{branch.name}: quarantine uses the name "{name}"; rename the column'
            )
    options = engine.Options(
        references=inputs.references_of(branch),
        now=datetime.now(UTC),
        history=history_of(work),
        day=work.day,
        gate=True,
        folder=branch.project.folder,
    )
    guard = KeyGuard(splitter_of(work, None), taken_keys(delivery, source, work.ruleset))
    evaluation = engine.run(source, work.ruleset, options, guard)
    note_findings(evaluation, attempt)
    work.split = split = Split.total(evaluation.sunk)
    guard.fail_rules(attempt.rules, split)
    split.failed = work.staging.combine(split.failed)
    attempt.ruleset, attempt.score = work.ruleset.text, gate.score(attempt.rules)
    attempt.rows.read = sum(file.record_count for file in delivery.added.values())
    attempt.rows.quarantined = rows_in(split.failed)
    attempt.reasons = dict(split.reasons.most_common())
    attempt.notes.append(f"audited snapshot {delivery.commits[0].snapshot_id}")
    if split.read.total() != attempt.rows.read:
        raise ConfigError(f"{branch.name}: its files and manifests disagree on the number of rows")


def choose(work: Work, delivery: Delivery) -> None:
    attempt = work.attempt
    removed = sum(file.record_count for file in delivery.removed.values())
    attempt.withdrawn = max(0, removed - (attempt.rows.read - attempt.rows.quarantined))
    stored = sum(file.record_count for file in data_files(delivery.main).values())
    attempt.causes = gate.choose(gate.Facts(attempt, max(stored, removed)), work.dataset.gate)
    for cause in attempt.causes:
        cause.message = cause.message.replace("`dq reprocess`", "a higher --max-withdrawn")
    if delivery.removed and attempt.rows.quarantined:
        failing = f"it rewrites files of main, and {attempt.rows.quarantined:,} of its rows fail"
        why = "publishing the rest would delete the rows that they replace"
        work.block("rewrite", f"{failing}; {why}; correct or delete them on the branch")


def publish(work: Work, lake: BranchLake, delivery: Delivery) -> None:
    attempt = work.attempt
    quarantine(work)
    passing = delivery.passing(failed_positions(work))
    attempt.outcome, attempt.curated_changed = "published", bool(passing or delivery.removed)
    attempt.rows.published = sum(file.record_count for file in passing)
    attempt.replaced = sum(f.record_count for f in delivery.removed.values()) - attempt.withdrawn
    attempt.added = attempt.rows.published - attempt.replaced
    markers = lake.target.published(work.day, attempt.number)
    decide(work, lake, delivery, lambda: delivery.publish(lake.target.table, passing, markers))


def hold(work: Work, lake: BranchLake, delivery: Delivery) -> None:
    assert work.split
    held = held_files(work)
    commit.as_blocked(work, rows_in(held))
    work.quarantined = files = work.split.failed + held
    decide(work, lake, delivery, lambda: lake.quarantine.open(work.attempt, files, work.staging))


def decide(work: Work, lake: BranchLake, delivery: Delivery, land: Callable[[], None]) -> None:
    """If main or the branch has moved, the attempt is abandoned and the audit starts again."""
    number = work.attempt.number
    for _ in tries(work.dataset.name):
        lake.catch_up(work.day)
        if decided := commit.finished_record(work):
            work.attempt = decided
            return None
        blocked = lake.quarantine.decided(work.day, "blocked")
        overtaken = max(blocked, lake.curated.published_attempt(work.day)) > number
        if overtaken or not delivery.is_current(lake.target.table):
            raise Stale
        commit.prepare(work)
        with suppress(Conflict):
            land()
            return lake.finish(work.attempt)
    return None


def failed_positions(work: Work) -> dict[str, pl.Series]:
    """By data file. Its name in quarantine is the branch's, a colon and its URL."""
    places = [places_in(file) for file in work.quarantined]
    by_file = pl.concat(places).partition_by(FILE, as_dict=True) if places else {}
    return {str(name).partition(":")[2]: rows[ROW] for (name,), rows in by_file.items()}
