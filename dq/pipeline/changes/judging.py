"""The pass that judges a partition's change records, with their placeholders filled."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from dq.core.change_log import ChangeLog
from dq.core.records import Attempt
from dq.core.source import Source
from dq.lake.quarantine import FILE, ROW
from dq.lake.shape import Shape
from dq.lake.tables.table import Files
from dq.pipeline.changes.borrowing import Borrowing
from dq.pipeline.changes.lenders import Unsaved
from dq.pipeline.changes.mending import Mends, faults_at
from dq.pipeline.changes.overview import MARKS, Overview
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
    logs: dict[str, ChangeLog] = {}
    borrowing = Borrowing.of(inputs, selection, deletes, overview.unchanged, shape, logs, unsaved)
    if not borrowing:
        return scan(Mends(unknown).on(selection.source))
    lacking = borrowing.lacking(MARKS.to_frame())
    while True:
        mends = borrowing.mends(lacking)
        mends = replace(mends, faults=pl.concat([mends.faults, unknown]))
        record, split = scan(mends.on(selection.source))
        lacking, before = lacking | borrowing.lacking(_places(inputs, split.failed)), lacking
        if lacking.equals(before):
            return record, split


def _places(inputs: DateInputs, failed: Files) -> pl.DataFrame:
    urls = {inputs.reader.lake.dataset.project.relative(f.url): f.url for f in inputs.files}
    places = (file.scan().select(file=pl.col(FILE).replace(urls), row=ROW) for file in failed)
    return pl.concat([MARKS.to_frame().drop("column"), *pl.collect_all(places)])
