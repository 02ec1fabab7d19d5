"""The pass that judges a partition's change records, with their placeholders filled."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import polars as pl

from dq.core.change_log import ChangeLog
from dq.core.records import Attempt
from dq.core.source import Source, settled
from dq.lake.quarantine import FILE, ROW
from dq.lake.shape import Shape
from dq.lake.tables.table import Files
from dq.pipeline.changes.borrowers import Lenders
from dq.pipeline.changes.borrowing import Borrowing
from dq.pipeline.changes.lenders import Unsaved
from dq.pipeline.changes.mending import Mends, faults_at
from dq.pipeline.changes.overview import MARKS, Overview
from dq.pipeline.changes.raw_links import Records
from dq.pipeline.ingest import DateInputs
from dq.pipeline.rows.deletes import DeleteWhen
from dq.pipeline.rows.selected import Selection
from dq.pipeline.rows.split import Split

Scan = Callable[[Source], tuple[Attempt, Split]]


def judged_changes(
    inputs: DateInputs,
    selection: Selection,
    overview: Overview,
    deletes: DeleteWhen,
    shape: Shape,
    unsaved: Unsaved,
    scan: Scan,
) -> tuple[Attempt, Split]:
    """Only the rules can tell that a record which has lent a value fails. Then they run again."""
    unknown = faults_at(overview.unknown, "Record is a change", "it is no insert, update or delete")
    lake, borrowing = inputs.reader.lake, None
    if overview.unchanged.height:  # The ledger is read first, so a rival's change is news later.
        lenders = Lenders(lake.dataset, lake.ledger, unsaved.attempts)
        own = Records.of(inputs.reader, selection, deletes, shape, overview.unchanged)
        borrowing = Borrowing.of(inputs, own, lenders, unsaved)
    if not borrowing:
        return scan(Mends(unknown).on(selection.source))
    lacking = borrowing.lacking(MARKS.to_frame())
    while True:
        mends = borrowing.mends(lacking)
        mends = replace(mends, faults=pl.concat([mends.faults, unknown]))
        record, split = scan(mends.on(selection.source))
        lacking, before = lacking | borrowing.lacking(_places(inputs, split.failed)), lacking
        if lacking.equals(before):
            break
    if record.changes:
        log = borrowing.noted_in(record.changes, mends)
        log = log.model_copy(update={"lenders": lenders.digest(record.partition, log)})
        record = record.but(changes=log)
    return record, split


def with_stretch(inputs: DateInputs, record: Attempt, overview: Overview) -> Attempt:
    """That of the log which its files cover, with the records that are erased or discarded."""
    reader = inputs.reader
    if any(each.erased or each.discard for each in reader.corrections):
        whole = replace(reader, corrections=()).open(inputs.files)
        look = partial(Overview.of, reader.lake.dataset, executor=inputs.executor)
        ends = [*overview.ends, *settled(whole, look).ends]
    else:
        ends = overview.ends
    return record.but(changes=ChangeLog(first=min(ends), last=max(ends))) if ends else record


def _places(inputs: DateInputs, failed: Files) -> pl.DataFrame:
    urls = {inputs.reader.lake.dataset.project.relative(f.url): f.url for f in inputs.files}
    places = (file.scan().select(file=pl.col(FILE).replace(urls), row=ROW) for file in failed)
    return pl.concat([MARKS.to_frame().drop("column"), *pl.collect_all(places)])
