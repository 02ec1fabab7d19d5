"""Write-audit-publish: the rows that another writer put on a branch of an Iceberg table."""

import re
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial

import polars as pl
from pyiceberg.table import FileScanTask

from dq import storage
from dq.config.branch import MAIN, Branch
from dq.core.errors import ConfigError, NotReady, Stale
from dq.core.partition import Partition, from_numbered
from dq.core.records import Attempt, Cause, Rows
from dq.core.source import Source
from dq.ingest.assembly import assemble
from dq.ingest.formats.iceberg import as_tables
from dq.ingest.options import ReadOptions
from dq.lake.branch_lake import BranchLake
from dq.lake.ledger.history import History
from dq.lake.quarantine import FILE, ROW
from dq.lake.tables.iceberg.branch import BranchChanges
from dq.lake.tables.iceberg.home import TYPES
from dq.lake.tables.iceberg.manifests import data_files
from dq.lake.tables.table import Files, rows_in
from dq.pipeline import choice, failure
from dq.pipeline.admission import is_quarantines_own
from dq.pipeline.attempt import Choice
from dq.pipeline.criteria import Criteria
from dq.pipeline.rows.held import held_files, places_in
from dq.pipeline.rows.split import Split, Splitter
from dq.pipeline.rows.taken import KeyGuard, taken_keys
from dq.pipeline.run_context import RunContext


@dataclass(frozen=True)
class BranchInputs:
    record: Attempt
    criteria: Criteria
    changes: BranchChanges
    source: Source
    splitter: Splitter


@dataclass(frozen=True)
class EvaluatedBranch:
    record: Attempt
    inputs: BranchInputs
    failed: Files


class BranchTarget:
    def __init__(self, branch: Branch, context: RunContext) -> None:
        self.name, self.context, self.lake = branch.name, context, BranchLake(branch)
        if TYPES in self.lake.main.table.properties:
            raise ConfigError(
                f"{branch.table} is a dataset's curated table; use `dq run` to fill it"
            )
        if not re.search(rf"\b{MAIN}\b", context.ruleset(branch).text, re.IGNORECASE):
            others = {alias: each for alias, each in branch.references.items() if alias != MAIN}
            branch = branch.model_copy(
                update={"references": others}
            )  # Opening it lists every file.
        self.branch = branch

    def pending(self) -> Partition | None:
        """The date of the rows that main lacks, if there are any."""
        self._finish_earlier()
        changes = self._changes()
        return Partition.of(changes.day) if changes.added or changes.removed else None

    def claim(self, partition: Partition) -> AbstractContextManager[Attempt]:
        return nullcontext(self.lake.ledger.claim(partition, "run", self.context.request.run_url))

    def ingest(self, claim: Attempt) -> BranchInputs:
        branch, changes = self.branch, self._changes()
        if not (changes.added or changes.removed):
            raise NotReady("another run has just published the branch")
        criteria = Criteria.of(
            branch, claim.partition, self.context, History(branch, self.lake.ledger.published())
        )
        tasks = {branch.own(url): FileScanTask(file) for url, file in changes.added.items()}
        source = assemble(as_tables(changes.table, tasks, changes.table.schema()), ReadOptions())
        if name := next(filter(is_quarantines_own, source.schema), None):
            raise ConfigError(f'{self.name}: quarantine uses the name "{name}"; rename the column')
        names = {name: name for name in tasks}
        splitter = Splitter(self.lake.staging(claim), claim.partition.id, claim.number, names)
        record = criteria.noted_in(claim).noting(
            f"audited snapshot {changes.commits[0].snapshot_id}"
        )
        return BranchInputs(record, criteria, changes, source, splitter)

    def evaluate(self, inputs: BranchInputs) -> EvaluatedBranch:
        taken = taken_keys(inputs.changes, inputs.source, inputs.criteria.ruleset)
        guard = KeyGuard(inputs.splitter, taken)
        record, evaluation = inputs.criteria.judge(inputs.record, inputs.source, guard)
        split = Split.total(evaluation.sunk)
        if split.read.total() != sum(file.record_count for file in inputs.changes.added.values()):
            raise ConfigError(
                f"{self.name}: its files and manifests disagree on the number of rows"
            )
        rules = [guard.failing(rule, split) for rule in record.rules]
        rows = Rows(read=split.read.total(), quarantined=rows_in(split.failed))
        record = record.but(
            rules=rules,
            score=choice.score(rules),
            rows=rows,
            reasons=dict(split.reasons.most_common()),
        )
        return EvaluatedBranch(record, inputs, inputs.splitter.staging.combine(split.failed))

    def choose(self, found: EvaluatedBranch) -> Choice[Attempt]:
        """The plan is the record that publishing would leave."""
        record, changes = found.record, found.inputs.changes
        passing, failing = record.rows.read - record.rows.quarantined, record.rows.quarantined
        removed = sum(file.record_count for file in changes.removed.values())
        stored = sum(file.record_count for file in data_files(changes.main).values())
        withdrawn = max(0, removed - passing)
        causes = [
            cause.but(message=cause.message.replace("`dq reprocess`", "a higher --max-withdrawn"))
            for cause in choice.choose(
                choice.Facts(record, max(stored, removed), withdrawn), self.branch.gate
            )
        ]
        if changes.removed and failing:
            message = (
                f"it rewrites files of main, and {failing:,} of its rows fail; publishing the rest "
                "would delete the rows that they replace; correct or delete them on the branch"
            )
            causes.append(Cause(kind="rewrite", message=message))
        published = record.but(
            outcome="published",
            rows=record.rows.but(published=passing),
            added=passing - removed + withdrawn,
            replaced=removed - withdrawn,
            withdrawn=withdrawn,
            curated_changed=bool(passing or removed),
        )
        return Choice(causes, published)

    def hold(self, found: EvaluatedBranch, causes: Sequence[Cause]) -> Attempt:
        files = [
            *found.failed,
            *held_files(found.inputs.splitter, found.inputs.source, found.failed),
        ]
        record = choice.as_blocked(found.record, causes)
        return self.lake.hold(record, files, partial(self._require_current, found))

    def quarantine(self, found: EvaluatedBranch) -> None:
        self.lake.set_aside(found.record, found.failed)

    def publish(self, found: EvaluatedBranch, plan: Attempt) -> Attempt:
        changes = found.inputs.changes
        passing = changes.passing(_positions(found.failed))
        record = plan.but(rows=plan.rows.but(published=sum(file.record_count for file in passing)))
        return self.lake.publish(record, changes, passing, partial(self._require_current, found))

    def give_up(self, claim: Attempt, error: BaseException) -> Attempt:
        return failure.give_up(self.lake, claim, error)

    def _changes(self) -> BranchChanges:
        self.lake.main.refresh()
        return BranchChanges.on(self.lake.main.table, self.branch.branch, self.name)

    def _require_current(self, found: EvaluatedBranch) -> None:
        if not found.inputs.changes.is_current(self.lake.main.table):
            raise Stale

    def _finish_earlier(self) -> None:
        """A run may have died between its publish and its quarantine."""
        lake, area = self.lake, self.branch.url_in("staging")
        for key, number in filter(None, map(from_numbered, storage.at(area).children(area))):
            lake.catch_up(partition := Partition(key))
            attempt = lake.ledger.get(partition, number)
            if attempt and lake.main.published_attempt(partition) > number:  # It can never land.
                lake.ledger.fence(attempt)
                lake.staging(attempt).clear()


def _positions(failed: Files) -> dict[str, pl.Series]:
    """By data file. Its name in quarantine is the branch's, a colon and its URL."""
    places = [places_in(file) for file in failed]
    by_file = pl.concat(places).partition_by(FILE, as_dict=True) if places else {}
    return {str(name).partition(":")[2]: rows[ROW] for (name,), rows in by_file.items()}
