"""A date's ingest step: settle what the attempt will read, and what it is judged against."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from dq import storage
from dq.config import Dataset
from dq.core.errors import DataFault, NotReady
from dq.core.partition import Partition
from dq.core.records import Attempt, FileRecord
from dq.core.series import Point
from dq.core.source import Source
from dq.engine import ScanExecutor
from dq.lake import Lake
from dq.lake.contract import Contract
from dq.lake.ledger import erasures, lasting, repairs, waivers
from dq.lake.ledger.attempts import last_done
from dq.lake.ledger.contents import Content, Contents
from dq.lake.ledger.history import History
from dq.lake.ledger.repairs import Correction, Corrections
from dq.lake.tables.staging import Staging
from dq.pipeline.choice import SKIPPED
from dq.pipeline.criteria import Criteria
from dq.pipeline.erasure.in_raw import without_erased
from dq.pipeline.raw import checksums
from dq.pipeline.raw.absence import no_files
from dq.pipeline.raw.decisions import with_repairs, with_waivers
from dq.pipeline.raw.delivery import about_lost, lost_files
from dq.pipeline.raw.discovery import files_of
from dq.pipeline.raw.reader import DateReader
from dq.pipeline.raw.readiness import Manifest, require_ready
from dq.pipeline.raw.repeated_files import as_a_copy
from dq.pipeline.references.retry import Retry
from dq.pipeline.rows.carried import with_carried
from dq.pipeline.run_context import RunContext
from dq.storage import FileInfo


@dataclass(frozen=True)
class Basis:
    """The state of the lake that a verdict rests on. If it changes, the attempt starts again."""

    published: int
    contract: Contract
    history: Mapping[str, Sequence[float | Point]]
    decisions: tuple[int, ...]  # How many waivers and repairs it has, and earlier snapshots do.
    erasures: int

    @classmethod
    def of(
        cls,
        lake: Lake,
        partition: Partition,
        contract: Contract,
        history: Mapping[str, Sequence[float | Point]],
    ) -> "Basis":
        journals = waivers.journal(lake.dataset), repairs.journal(lake.dataset)
        own = (journal.count(partition) for journal in journals)
        decisions = *own, lasting.count_before(lake.dataset, partition)
        erased = erasures.journal(lake.dataset).count(erasures.EVER)
        return cls(lake.curated.published_attempt(partition), contract, history, decisions, erased)


@dataclass(frozen=True)
class DateInputs:
    record: Attempt
    criteria: Criteria
    basis: Basis
    files: Sequence[FileInfo]
    checksums: checksums.Checksums
    manifest: Manifest
    reader: DateReader
    source: Source | None  # None if the files are unreadable as a whole.
    discards: Sequence[Correction]
    staging: Staging
    executor: ScanExecutor
    history: History
    retry: Retry | None


def ingest(
    lake: Lake,
    context: RunContext,
    history: History,
    contract: Contract,
    claim: Attempt,
    folder: str,
) -> DateInputs:
    """`folder` is where the attempt may stage rows."""
    dataset, partition, clock = lake.dataset, claim.partition, datetime.now(UTC)
    lake.curated.keep_ledger_up()
    try:
        context.references.require_published(dataset, partition)
        criteria = Criteria.of(dataset, partition, context, history, lake)
    except NotReady as waiting:  # It would not be ready anyway, and may well be missing.
        raise (
            waiting if files_of(dataset, partition, lake.ledger) else no_files(lake, claim)
        ) from None
    basis = Basis.of(lake, partition, contract, criteria.options.history)
    standing = basis.published if lake.curated.is_published(partition) else None
    record = criteria.noted_in(claim).but(still_published=standing, erasures=basis.erasures)
    record = record.but(settings=dataset.digest())
    if not (files := files_of(dataset, partition, lake.ledger)):
        raise no_files(lake, record)
    manifest = require_ready(dataset, partition, files, clock)
    executor = context.executor.suited_to(sum(file.size for file in files))
    if storage.is_remote(files[0].url):
        context.attempt.callback(executor.everywhere, partial(storage.release_copies, files))
    sums = checksums.Checksums(dataset, partition, files, executor)

    earlier = lake.ledger.attempts(partition)
    record = with_references(dataset, record, criteria, earlier)
    if (before := last_done(earlier, "published", "retracted")) and before.trigger == "retract":
        record = record.noting(f"{before.by} had retracted this {partition.noun}: {before.reason}")
    corrections: list[Correction] = []
    carried: Corrections = {}
    if any(basis.decisions) or context.request.proposed:  # They name their files by checksum.
        record = with_waivers(dataset, record, sums.result(), earlier)
        proposed = context.request.proposed
        record, corrections, carried = with_repairs(dataset, record, sums.result(), proposed)
    published = None if context.request.drop_missing else last_done(earlier, "published")
    if published and (lost := lost_files(dataset, files, published)):
        record = record.blocked_by("missing_files", about_lost(published, lost))

    if copy := as_a_copy(lake, partition, files[0]):
        record = record.blocked_by(copy.kind, copy.message)

    reader = DateReader(lake, partition, basis.contract, corrections, executor)
    source: Source | None = None
    try:
        with checksums.blaming_changes(dataset, partition, files):
            reader = with_carried(reader, files, carried)
            reader = without_erased(reader, files) if basis.erasures else reader
            source = None if copy and copy.kind == SKIPPED else reader.open(files)
    except DataFault as fault:
        record = record.blocked_by("bad_file", str(fault))
    sums.begin()
    discards = [correction for correction in reader.corrections if correction.discard]
    staging, retry = Staging(folder, executor=executor), Retry.of(lake, context, claim)
    return DateInputs(
        record,
        criteria,
        basis,
        files,
        sums,
        manifest,
        reader,
        source,
        discards,
        staging,
        executor,
        history,
        retry,
    )


def with_references(
    dataset: Dataset, record: Attempt, criteria: Criteria, earlier: list[Attempt]
) -> Attempt:
    contents = Contents(dataset)

    def content(files: Sequence[FileRecord]) -> Content:
        return contents.of(*(file.sha256 for file in files))

    references: dict[str, list[FileRecord]] = {
        alias: checksums.records(dataset, reference.source.files, criteria.options.executor)
        for alias, reference in criteria.options.references.items()
    } | {alias: [] for alias in criteria.own}
    before = last_done(earlier, "published", "blocked")
    notes = [
        f'reference "{alias}" has changed since attempt {before.number}'
        for alias, files in references.items()
        if before and alias in before.references and alias not in criteria.own
        if (
            files != before.references[alias]
            and content(before.references[alias]) != content(files)
        )
        or before.reference_versions.get(alias) not in (None, criteria.versions.get(alias))
    ]
    return record.but(references=references).noting(*notes)
