"""A partition's choose step: gathers the facts for the Choice, and plans the MERGE."""

from dataclasses import replace
from functools import partial

from dq.core.errors import DataFault, NotReady, Stale
from dq.core.records import Attempt, Cause
from dq.lake import Lake
from dq.lake.changeset import Changeset, Plan
from dq.lake.ledger import lasting, repairs
from dq.lake.ledger.contents import Contents
from dq.lake.merge.planner import Merge, Update
from dq.lake.quarantine import ATTEMPT, FILE, ROW
from dq.lake.tables.table import rows_in
from dq.pipeline import choice
from dq.pipeline.admission import Admission
from dq.pipeline.attempt import Choice
from dq.pipeline.criteria import history_for
from dq.pipeline.evaluate import EvaluatedDate
from dq.pipeline.ingest import Basis
from dq.pipeline.raw import repeated_files
from dq.pipeline.raw.checksums import CHANGED
from dq.pipeline.raw.delivery import difference, same_files
from dq.pipeline.raw.discovery import files_of


def choose(lake: Lake, found: EvaluatedDate) -> Choice[Plan]:
    record, dataset = found.record, lake.dataset
    if not found.source or (record.causes and record.rows.read):
        return Choice(record.causes)
    if not record.rows.read and (emptied := _emptied(lake, found)):
        return emptied
    if not (record.rows.read or record.still_published) and _is_a_plain_file(lake, found):
        return Choice([Cause(kind=choice.SKIPPED, message="it holds no records")])
    may_be_new = bool(record.partition.arrival) and dataset.same_name != "new"
    facts = choice.Facts(record, discarded=len(found.inputs.discards), may_be_new=may_be_new)
    if not (found.admission and record.rows.read):
        return Choice(choice.choose(facts, dataset.gate))
    if _is_a_plain_file(lake, found) and dataset.files == "distinct":
        sample = repeated_files.sample_of(
            found.split.passed, found.admission.shape, found.inputs.executor
        )
        found = replace(found, record=record.but(sample=sample))
        if causes := _overlaps(lake, found):
            return Choice(causes)
    assert found.admission
    update, targets = _update(lake, found, found.admission), dataset.column_scores
    critical = {name.casefold() for name in targets if targets[name].on_miss == "block"}
    facts = replace(
        facts,
        curated_rows=update.rows_before + update.deletes_before,
        withdrawn=update.withdrawn + update.undeleted - _repaired_since(lake, record),
        has_deletes=bool(update.deletes_before),
        critical_columns=frozenset(n for n in record.column_scores if n.casefold() in critical),
    )
    causes = choice.choose(facts, dataset.gate)
    if retry := found.inputs.retry:
        causes = retry.causes(lake, record, found.split.failed, facts.withdrawn, causes)
    return Choice(causes) if causes else _planned(lake, found, found.admission, update)


def require_current(lake: Lake, found: EvaluatedDate) -> None:
    """All that the verdict rests on must still hold when it is committed."""
    partition, inputs = found.record.partition, found.inputs
    lake.curated.keep_ledger_up()
    history = history_for(inputs.criteria.ruleset, inputs.history, partition)
    if Basis.of(lake, partition, lake.curated.contract(), history) != inputs.basis:
        raise Stale
    if any(lake.curated.changed_since(own.version) for own in inputs.criteria.own.values()):
        raise Stale
    files = files_of(lake.dataset, partition, lake.ledger)
    if not same_files(lake.dataset, files, found.record.files):
        raise NotReady(CHANGED)


def _require_publishable(lake: Lake, found: EvaluatedDate) -> None:
    """Another run may have published a file that this one repeats."""
    require_current(lake, found)
    partition, [file, *_] = found.record.partition, found.inputs.files
    if repeated_files.as_a_copy(lake, partition, file) or _overlaps(lake, found):
        raise Stale


def _is_a_plain_file(lake: Lake, found: EvaluatedDate) -> bool:
    """As opposed to a snapshot, which is much like the last, and whose emptiness is news."""
    return found.record.partition.unit == "file" and lake.dataset.mode != "snapshot"


def _overlaps(lake: Lake, found: EvaluatedDate) -> list[Cause]:
    if not (found.record.sample and found.admission):
        return []
    return list(
        repeated_files.overlaps(lake, found.record, found.admission.shape, found.inputs.executor)
    )


def is_anew(lake: Lake, found: EvaluatedDate, published: Attempt) -> bool:
    """Whether none of the published files remains, so that nothing says these correct them."""
    now = difference(lake.dataset, found.inputs.files, published.files)
    if published.partition.arrival:  # In a folder with no date, a name says little.
        return not now.kept
    return not (now.kept or now.replacing)


def _emptied(lake: Lake, found: EvaluatedDate) -> Choice[Plan] | None:
    """A snapshot with no records. It may have no columns either, and then keeps curated's."""
    record, admission, contract = found.record, found.admission, found.inputs.basis.contract
    if not lake.shape(contract.registry).strategy.deletes_absent_keys:
        return None
    if not admission and contract.key is not None:
        lake.curated.require_same_key(lake.shape(contract.registry))
        admission = Admission(contract, lake.built_shape())
        record = record.but(causes=[c for c in record.causes if c.kind != "schema"])
    if not admission:
        return None
    if causes := choice.choose_empty_snapshot(record):
        return Choice(causes)
    found = replace(found, record=record)
    return _planned(lake, found, admission, _update(lake, found, admission))


def _repaired_since(lake: Lake, record: Attempt) -> int:
    """How many published rows a person may have withdrawn, by changing or revoking repairs."""
    partition, number = record.partition, record.still_published
    has_any = record.repairs or record.earlier_repairs
    if not (has_any and number and (before := lake.ledger.get(partition, number))):
        return 0
    entries, contents = repairs.journal(lake.dataset).entries(partition), Contents(lake.dataset)
    earlier, since = (
        {(contents.of(c.sha256), c.row) for entry in some for c in entry.corrections}
        for some in (entries[: before.repairs], entries[before.repairs :])
    )
    sums = {file.name: contents.of(file.sha256) for file in before.files}
    stored = lake.quarantine.stored_as(partition, number)
    failed = lake.quarantine.rows_of(partition).filter(**{ATTEMPT: stored}).select(FILE, ROW)
    own = (earlier & since) - {(sums.get(name), row) for name, row in failed.collect().rows()}
    changed = record.earlier_repairs != before.earlier_repairs
    return len(own) + (lasting.changed_since(lake.dataset, before) if changed else 0)


def _update(lake: Lake, found: EvaluatedDate, admission: Admission) -> Update:
    partition, split = found.record.partition, found.split
    number = None if admission.shape.key else found.record.still_published
    before = lake.ledger.get(partition, number) if number else None
    anew = before is not None and is_anew(lake, found, before)
    staged = split.passed, split.deletes, split.failed_keys
    return lake.curated.update(partition, *staged, admission.shape, found.inputs.executor, anew)


def _planned(
    lake: Lake, found: EvaluatedDate, admission: Admission, update: Update
) -> Choice[Plan]:
    """The part of the Choice that depends on the MERGE."""
    record, curated, shape = found.record, lake.curated, admission.shape
    try:
        merge = curated.plan(record.partition, record.number, update, shape, found.splitter.staging)
    except DataFault as fault:
        return Choice([Cause(kind="schema", message=str(fault))])
    if merge.outranked and record.trigger != "reprocess":
        gone = update.withdrawn + update.undeleted + merge.outranked
        had = update.rows_before + update.deletes_before
        if causes := choice.choose_withdrawal(record, gone, had, lake.dataset.gate):
            return Choice(causes)
    if leaving := merge.deleted + merge.vanished:
        had = rows_in(curated.table.whole_files())
        deletion = choice.Deletion(leaving, had, found.split.unknown_keys)
        if causes := choice.choose_deletion(record, deletion, lake.dataset.gate):
            return Choice(causes)

    def again() -> Changeset:
        plan = _planned(lake, found, admission, _update(lake, found, admission)).plan
        if not (plan and plan.made):  # The Choice would now be another.
            raise Stale
        return plan.made

    record = _as_published(found, update, merge).but(stored=shape.strategy.stored_by(update))
    changes = Changeset(curated.version, [record], merge, shape, admission.contract)
    return Choice(plan=Plan(again, partial(_require_publishable, lake, found), changes))


def _as_published(found: EvaluatedDate, update: Update, merge: Merge) -> Attempt:
    record, changed = found.record, bool(merge.add or merge.remove)
    lost = rows_in([*update.passed, *update.deletes]) - merge.published - merge.deletes
    if merge.revived:
        record = record.noting(f"{merge.revived:,} row(s) that it had deleted are back in curated")
    superseded = found.split.superseded + lost
    rows = record.rows.but(published=merge.published, deleted=merge.deletes, superseded=superseded)
    return record.but(
        outcome="published",
        rows=rows,
        added=merge.added + merge.revived,
        replaced=merge.replaced if changed else 0,
        deleted=merge.deleted,
        withdrawn=update.withdrawn,
        curated_changed=changed,
        still_published=None,
    )
