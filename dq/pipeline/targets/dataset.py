"""A dataset's dates: raw files in, curated and quarantine out."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

from dq import storage
from dq.config import Dataset
from dq.core.errors import Conflict, DataFault, NotReady, Stale
from dq.core.records import Attempt, Cause
from dq.lake import Lake
from dq.lake.contract import Contract
from dq.lake.ledger import repairs
from dq.lake.ledger.attempts import published_in
from dq.lake.ledger.contents import Contents
from dq.lake.ledger.history import History
from dq.lake.merge.planner import Merge, Update
from dq.lake.tables.table import DataFile, rows_in
from dq.pipeline import choice, failure
from dq.pipeline.admission import Admission
from dq.pipeline.attempt import Choice
from dq.pipeline.criteria import Criteria, history_for
from dq.pipeline.evaluate import EvaluatedDate, evaluate
from dq.pipeline.ingest import Basis, DateInputs, ingest
from dq.pipeline.raw.absence import no_files
from dq.pipeline.raw.checksums import CHANGED
from dq.pipeline.raw.delivery import difference, same_files
from dq.pipeline.raw.discovery import files_of
from dq.pipeline.references import declined
from dq.pipeline.rows.held import discarded_files, held_files
from dq.pipeline.run_context import RunContext
from dq.pipeline.targets import staging_branches
from dq.pipeline.targets.retry import Retry


@dataclass(frozen=True)
class Publication:
    """A MERGE that is planned on one version of curated, and the record that it would leave."""

    record: Attempt
    admission: Admission
    merge: Merge
    version: int | None


class DatasetTarget:
    def __init__(self, dataset: Dataset, context: RunContext) -> None:
        self.dataset, self.name, self.context = dataset, dataset.name, context
        self.lake = context.request.lake or Lake(dataset)
        self.history = History(dataset, lambda: published_in(self.lake.ledger.last_seen()))
        self._retry: Retry | None = None
        self._tried: date | None = None  # The date whose retry has just proved worth an attempt.

    @contextmanager
    def claim(self, day: date) -> Iterator[Attempt]:
        """A retry's trial has no number."""
        request, lake = self.context.request, self.lake
        self._retry = Retry.of(lake, self.context, day)
        is_trial = self._retry and self._retry.is_latest and self._tried != day
        self._tried = day if is_trial else None
        with self.releasing(), ExitStack() as stack:
            if is_trial:
                claim, staging = Attempt.starting(self.name, day), lake.workspace("retry")
                stack.callback(staging.clear)
            else:
                claim = lake.claim(day, request.trigger, request.run_url)
                staging = lake.staging(claim)
            self._folder = staging.folder
            yield claim

    def ingest(self, claim: Attempt) -> DateInputs:
        self.lake.catch_up(claim.partition)
        return self.inputs(claim, self.lake.curated.contract(), self._folder)

    def evaluate(self, inputs: DateInputs) -> EvaluatedDate:
        return evaluate(self.lake, inputs)

    def choose(self, found: EvaluatedDate) -> Choice[Publication]:
        record = found.record
        if not found.source or (record.causes and record.rows.read):
            return Choice(record.causes)
        if not record.rows.read and self.dataset.mode == "snapshot":
            return self._emptied(found)
        facts = choice.Facts(record, discarded=len(found.inputs.discards))
        if not (found.admission and record.rows.read):
            return Choice(choice.choose(facts, self.dataset.gate))
        update, targets = self._update(found, found.admission), self.dataset.column_scores
        critical = {name.casefold() for name in targets if targets[name].on_miss == "block"}
        facts = replace(
            facts,
            curated_rows=update.rows_before + update.deletes_before,
            withdrawn=update.withdrawn + update.undeleted - self._repaired_since(record),
            has_deletes=bool(update.deletes_before),
            critical_columns=frozenset(n for n in record.column_scores if n.casefold() in critical),
        )
        causes = choice.choose(facts, self.dataset.gate)
        if self._retry:
            causes = self._retry.causes(self.lake, found, facts.withdrawn, causes)
        if causes:
            return Choice(causes)
        return self._planned(found, found.admission, update)

    def hold(self, found: EvaluatedDate, causes: Sequence[Cause]) -> Attempt:
        if self._retry and not found.record.number:
            declined.note(self.dataset, self._retry.published, found.record)
            return self._retry.left_standing(causes)
        files = self._failed(found)
        if found.source:
            files += held_files(found.splitter, found.source, found.split.failed)
        staging_branches.stage(self.lake.curated.table, found, "blocked")

        def commit() -> Attempt:
            self._require_current(found)
            return self.lake.block(choice.as_blocked(found.record, causes), files)

        return self.lake.decide(found.record, commit)

    def quarantine(self, found: EvaluatedDate) -> Sequence[DataFile]:
        if not found.record.number:  # The trial has passed, so the attempt can begin.
            raise Stale
        self.lake.set_aside(found.record, files := self._failed(found))
        return files

    def publish(
        self, found: EvaluatedDate, plan: Publication, failed: Sequence[DataFile]
    ) -> Attempt:
        lake, shape = self.lake, plan.admission.shape
        staging_branches.stage(lake.curated.table, found, "published")

        def commit() -> Attempt:
            self._require_current(found)
            now = plan if plan.version == lake.curated.version else self._planned_again(found, plan)
            lake.versions.add(now.merge.displaced, shape)
            record = lake.prepare(now.record.but(curated_version=(now.version or 0) + 1), failed)
            lake.curated.publish([record], now.merge, shape, now.admission.contract)
            return record

        return lake.decide(found.record, commit)

    def give_up(self, claim: Attempt, error: BaseException) -> Attempt:
        if not claim.number:
            return claim.but(state="abandoned")
        return failure.give_up(self.lake, claim, error)

    def inputs(self, claim: Attempt, contract: Contract, folder: str) -> DateInputs:
        dataset, day = self.dataset, claim.partition
        try:
            self.context.references.require_published(dataset, day)
            criteria = Criteria.of(dataset, day, self.context, self.history, self.lake)
        except NotReady as waiting:  # It would not be ready anyway, and may well be missing.
            raise (waiting if files_of(dataset, day) else no_files(self.lake, claim)) from None
        basis = Basis.of(self.lake, day, contract, criteria.options.history)
        inputs = ingest(self.lake, self.context, claim, criteria, basis, folder)
        self._downloaded = inputs.executor, list(inputs.files)
        return inputs

    @contextmanager
    def releasing(self) -> Iterator[None]:
        self._downloaded = self.context.executor, []
        try:
            yield
        finally:
            executor, files = self._downloaded
            if files and storage.is_remote(files[0].url):
                executor.everywhere(partial(storage.release_copies, files))

    def _emptied(self, found: EvaluatedDate) -> Choice[Publication]:
        """A snapshot with no records. It may have no columns either, and then keeps curated's."""
        record, admission, contract = found.record, found.admission, found.inputs.basis.contract
        if not admission and contract.key is not None:
            self.lake.curated.require_same_key(self.lake.shape(contract.registry))
            admission = Admission(contract, self.lake.built_shape())
            record = record.but(causes=[c for c in record.causes if c.kind != "schema"])
        if not admission:
            return Choice(choice.choose(choice.Facts(record), self.dataset.gate))
        if causes := choice.choose_empty_snapshot(record):
            return Choice(causes)
        found = replace(found, record=record)
        return self._planned(found, admission, self._update(found, admission))

    def _repaired_since(self, record: Attempt) -> int:
        """How many published rows a person may have withdrawn, by changing or revoking repairs."""
        day, number = record.partition, record.still_published
        if not (record.repairs and number and (before := self.lake.ledger.get(day, number))):
            return 0
        entries, contents = repairs.journal(self.dataset).entries(day), Contents(self.dataset)
        earlier, since = (
            {(contents.of(c.sha256), c.row) for entry in some for c in entry.corrections}
            for some in (entries[: before.repairs], entries[before.repairs :])
        )
        return len(earlier & since)

    def _failed(self, found: EvaluatedDate) -> list[DataFile]:
        discards = found.inputs.discards if found.source else ()
        return [*found.split.failed, *discarded_files(found.splitter, discards)]

    def _update(self, found: EvaluatedDate, admission: Admission) -> Update:
        day, split = found.record.partition, found.split
        staged = split.passed, split.deletes, split.failed_keys
        number = None if admission.shape.key else found.record.still_published
        before = self.lake.ledger.get(day, number) if number else None
        is_anew = before is not None and self._is_anew(found, before)
        return self.lake.curated.update(
            day, *staged, admission.shape, found.inputs.executor, is_anew
        )

    def _is_anew(self, found: EvaluatedDate, published: Attempt) -> bool:
        """Whether none of the published files remains, so that nothing says these correct them."""
        now = difference(self.dataset, found.inputs.files, published.files)
        return not (now.kept or now.replacing)

    def _planned(
        self, found: EvaluatedDate, admission: Admission, update: Update
    ) -> Choice[Publication]:
        """The part of the Choice that depends on the MERGE."""
        record, split, curated = found.record, found.split, self.lake.curated
        try:
            merge = curated.plan(
                record.partition, record.number, update, admission.shape, found.splitter.staging
            )
        except DataFault as fault:
            return Choice([Cause(kind="schema", message=str(fault))])
        if merge.outranked and record.trigger != "reprocess":
            gone = update.withdrawn + update.undeleted + merge.outranked
            had = update.rows_before + update.deletes_before
            if causes := choice.choose_withdrawal(record, gone, had, self.dataset.gate):
                return Choice(causes)
        if leaving := merge.deleted + merge.vanished:
            unknown = split.unknown_keys if admission.shape.snapshot else 0
            deletion = choice.Deletion(leaving, rows_in(curated.table.files()), unknown)
            if causes := choice.choose_deletion(record, deletion, self.dataset.gate):
                return Choice(causes)
        lost = rows_in([*split.passed, *split.deletes]) - merge.published - merge.deletes
        changed = bool(merge.add or merge.remove)
        record = record.but(
            outcome="published",
            rows=record.rows.but(
                published=merge.published, deleted=merge.deletes, superseded=split.superseded + lost
            ),
            stored=rows_in([*split.passed, *(() if admission.shape.snapshot else split.deletes)]),
            added=merge.added + merge.revived,
            replaced=merge.replaced if changed else 0,
            deleted=merge.deleted,
            withdrawn=update.withdrawn,
            curated_changed=changed,
            still_published=None,
        )
        if merge.revived:
            record = record.noting(
                f"{merge.revived:,} row(s) that it had deleted are back in curated"
            )
        return Choice(plan=Publication(record, admission, merge, curated.version))

    def _planned_again(self, found: EvaluatedDate, plan: Publication) -> Publication:
        again = self._planned(found, plan.admission, self._update(found, plan.admission)).plan
        if again is None:  # The Choice would now be another.
            raise Stale
        # Versions are written before the swap, so they must come from one state of the lake.
        self.lake.curated.refresh()
        if self.lake.curated.version != again.version:
            raise Conflict
        return again

    def _require_current(self, found: EvaluatedDate) -> None:
        day, inputs = found.record.partition, found.inputs
        if inputs.criteria.ruleset.uses_history:
            self.lake.ledger.by_date()
        history = history_for(inputs.criteria.ruleset, self.history, day)
        if Basis.of(self.lake, day, self.lake.curated.contract(), history) != inputs.basis:
            raise Stale
        if any(self.lake.curated.changed_since(o.version) for o in inputs.criteria.own.values()):
            raise Stale
        if not same_files(self.dataset, files_of(self.dataset, day), found.record.files):
            raise NotReady(CHANGED)
