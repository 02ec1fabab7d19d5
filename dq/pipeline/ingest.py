"""The ingest step: settle what the attempt will read, and what it is judged against."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

from dq.errors import DataFault
from dq.history import store as history
from dq.ingest.discovery import files_of
from dq.ingest.options import Corrections
from dq.ingest.readiness import NotReady, require_ready
from dq.lake import repairs, waivers
from dq.lake.ledger import last_done
from dq.pipeline import checksums, inputs
from dq.pipeline.delivery import about_lost, lost_files
from dq.pipeline.opening import Opening
from dq.pipeline.work import Basis, History, Missing, Work
from dq.records import Attempt, FileRecord


def ingest(work: Work) -> None:
    if work.ahead:
        work.ahead(work)
        return
    dataset, attempt, clock = work.dataset, work.attempt, datetime.now(UTC)
    work.ruleset = work.proposed or inputs.ruleset_of(dataset)
    attempt.ruleset = work.ruleset.text
    attempt.notes += [f"{w.source}:{w.line}: {w.message}" for w in work.ruleset.warnings]
    work.references = inputs.references_of(dataset)
    attempt.references = {
        alias: [inputs.record_of(dataset, file) for file in source.files]
        for alias, source in work.references.items()
    }
    work.now = dataset.clock_for(work.day)
    work.basis = basis_of(work)
    attempt.still_published = work.basis.published or None

    work.files = files_of(dataset, work.day)
    if not work.files:
        raise no_files(work, clock)
    work.manifest = require_ready(dataset, work.day, work.files, clock)
    checksums.start(work)
    earlier = work.lake.ledger.attempts(work.day)
    attempt.notes += changed_references(attempt, earlier)
    given = waivers.journal(dataset).entries(work.day)
    attempt.waivers, lapsed = waivers.in_force(given, attempt.files, earlier)
    attempt.waivers_seen = len(given)
    attempt.notes += [f"waiver set aside, since the files have changed: {w.target}" for w in lapsed]
    published = last_done(earlier, "published")
    if published and not work.drop_missing and (lost := lost_files(dataset, work.files, published)):
        work.block("missing_files", about_lost(published, lost))
    options = work.lake.read_options(work.day, work.basis.registry)
    work.opening = Opening(work.files, options, corrections_of(work))
    try:
        work.source = work.opening.on(work.executor)
    except DataFault as fault:
        work.block("bad_file", str(fault))


def basis_of(work: Work) -> Basis:
    """From the snapshot of curated that is in hand."""
    curated, dataset, day = work.lake.curated, work.dataset, work.day
    decisions = waivers.journal(dataset).count(day), repairs.journal(dataset).count(day)
    registry = work.assumed or work.lake.registry()
    return Basis(curated.published_attempt(day), registry, history_of(work), decisions)


def history_of(work: Work) -> History:
    if work.history is not None:
        return work.history
    if not (work.ruleset.dynamic or work.ruleset.analyzers):
        return {}
    return history.before(work.dataset, work.lake.ledger, work.day)


def no_files(work: Work, clock: datetime) -> Exception:
    dataset = work.dataset
    message = f"no file matches {dataset.raw} for {work.day}"
    if (
        dataset.deadline is not None
        and (due := dataset.end_of(work.day) + dataset.deadline) < clock
    ):
        return Missing(f"{message}; it was due at {due:%Y-%m-%d %H:%M} UTC")
    asked_for = work.attempt.trigger != "run" or work.basis.published
    return Missing(message) if asked_for else NotReady(f"{message} yet")


def corrections_of(work: Work) -> Corrections:
    submitted = repairs.journal(work.dataset).entries(work.day)
    applying, outdated = repairs.in_force(submitted, work.attempt.files)
    work.attempt.repairs = len(submitted)
    work.discards = [correction for correction in applying if correction.discard]
    if outdated:
        names = ", ".join(sorted({correction.file for correction in outdated}))
        work.attempt.notes.append(f"{len(outdated):,} repair(s) set aside: {names} changed since")
    urls = {work.dataset.project.relative(file.url): file.url for file in work.files}
    by_file: dict[str, dict] = defaultdict(dict)
    for correction in applying:
        values = None if correction.discard else correction.values
        by_file[urls[correction.file]][correction.row] = values
    return dict(by_file)


def changed_references(attempt: Attempt, earlier: list[Attempt]) -> list[str]:
    def content(files: Sequence[FileRecord]) -> list[str]:
        return sorted(file.sha256 for file in files)

    before = last_done(earlier, "published", "blocked")
    return [
        f'reference "{alias}" has changed since attempt {before.number}'
        for alias, files in attempt.references.items()
        if before and content(before.references.get(alias, files)) != content(files)
    ]
