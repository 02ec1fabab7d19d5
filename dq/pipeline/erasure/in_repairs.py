"""Takes erased values out of the corrections that people have made."""

from collections.abc import Mapping, Sequence

import polars as pl

from dq.core.partition import Partition
from dq.lake import Lake
from dq.lake.ledger import repairs
from dq.lake.ledger.attempts import last_done
from dq.lake.ledger.contents import Contents
from dq.lake.ledger.file_names import folder_values
from dq.lake.ledger.repairs import Correction, Repair
from dq.lake.quarantine import ATTEMPT, CURRENT, DATE, FILE, RECORD, ROW
from dq.pipeline.erasure.in_quarantine import traces_of
from dq.pipeline.erasure.matcher import Erased, Traces
from dq.pipeline.erasure.scrubbing import scrubbed

Record = tuple[object, int]  # A file, as `file_of` tells it, and a record's number in it.


def file_of(contents: Contents, name: str, checksum: str) -> object:
    """The same once it is compressed or renamed. An equal file of another store is another."""
    return contents.of(checksum), tuple(folder_values(name))


def _record(contents: Contents, each: Correction) -> Record:
    return file_of(contents, each.file, each.sha256), each.row


def erased_records(lake: Lake, erased: Erased) -> dict[Partition, set[Record]]:
    """Those that a repair has given erased values. Only its last correction says whose one is."""
    journal, contents, found = repairs.journal(lake.dataset), Contents(lake.dataset), {}
    for partition in journal.partitions():
        entries = journal.entries(partition)
        last = {_record(contents, c): c for each in entries for c in each.corrections}
        traces, _ = cleaned(lake, erased, list(last.values()), partition)
        if hits := {record for record, hit in zip(last, traces.erased, strict=True) if hit}:
            found[partition] = hits
    return found


def scrub(lake: Lake, erased: Erased, gone: Mapping[Partition, set[Record]], writes: bool) -> int:
    """Counts the other corrections that change. The newest go last: they tell `gone`."""
    journal, contents, count = repairs.journal(lake.dataset), Contents(lake.dataset), 0
    for partition in journal.partitions():
        for number, repair in enumerate(entries := journal.entries(partition)):
            traces, left = cleaned(lake, erased, repair.corrections, partition)
            unread = [
                c for c, hit in zip(left, traces.blanked, strict=True) if hit and not c.discard
            ]
            published = _published(lake, partition, entries) if unread else []
            for at, each in enumerate(left):
                place = each.model_dump(include={"file", "sha256", "row"})
                if _record(contents, each) in gone.get(partition, ()):
                    left[at] = Correction(**place, values={}, erased=True)
                elif traces.erased[at] or (
                    each in unread and repair.corrections[at] not in published
                ):
                    # With no values it would be another record, so raw's stands again.
                    left[at] = Correction(**place, values={}, revokes=True)
            count += sum(
                a != b and not a.erased for a, b in zip(left, repair.corrections, strict=True)
            )
            if writes and left != repair.corrections:
                journal.replace(partition, number, repair.model_copy(update={"corrections": left}))
    return count


def _published(lake: Lake, partition: Partition, entries: Sequence[Repair]) -> list[Correction]:
    """The corrections whose records have passed."""
    if not (attempt := last_done(lake.ledger.attempts(partition), "published")):
        return []
    number = lake.quarantine.stored_as(partition, attempt.number)
    rows = lake.quarantine.rows_of(partition).filter(CURRENT, pl.col(ATTEMPT) == number)
    failed = set(rows.select(FILE, ROW).collect().rows())
    applying, _ = repairs.in_force(
        entries[: attempt.repairs], attempt.files, Contents(lake.dataset)
    )
    passed = {(c.sha256, c.row): c.values for c in applying if (c.file, c.row) not in failed}
    every = (c for repair in entries for c in repair.corrections)
    return [c for c in every if passed.get((c.sha256, c.row)) == c.values]


def _records(given: Sequence[Mapping[str, str | None]], partition: Partition) -> pl.DataFrame:
    names = dict.fromkeys([*(name for each in given for name in each), RECORD], pl.String)
    return pl.DataFrame(given, names).with_columns(pl.lit(partition.id).alias(DATE))


def cleaned(
    lake: Lake, erased: Erased, corrections: Sequence[Correction], partition: Partition
) -> tuple[Traces, list[Correction]]:
    """Their traces, and each without the images and the text that hold an erased value."""
    # Once a record has been given columns, they say whose it is.
    given = [c.values | {RECORD: c.record if c.discard else None} for c in corrections]
    traces, selected = traces_of(lake, erased, records := _records(given, partition))
    tainted = [False] * len(corrections)
    if any(each.original for each in corrections):
        originals = [(each.original or {}) | {RECORD: None} for each in corrections]
        former, _ = traces_of(lake, erased, _records(originals, partition))
        tainted = (former.erased | former.scrubbed).to_list()
    quoting, excusing = (
        erased.in_lines(pl.Series([getattr(c, field) for c in corrections], dtype=pl.String))
        for field in ("record", "discard")
    )
    left = []
    for at, after in enumerate(scrubbed(erased, records, traces, selected).to_dicts()):
        each, changes = corrections[at], dict[str, object]()
        if traces.bare[at] or traces.imaged[at] or (each.discard and traces.blanked[at]):
            changes["values"] = {n: after[n] for n in each.values if after[n] is not None}
        changes |= {"record": None} if quoting[at] else {}
        changes |= {"original": None} if each.original and tainted[at] else {}
        changes |= {"discard": "discarded"} if excusing[at] else {}
        left.append(each.model_copy(update=changes))
    return traces, left
