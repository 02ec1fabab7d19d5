"""The ledger as two Delta tables for SQL. Only the dates that have changed are written anew."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import partial
from itertools import chain
from operator import attrgetter

import polars as pl

from dq import storage
from dq.config import Dataset
from dq.core.errors import Conflict
from dq.core.executor import in_threads
from dq.core.records import Attempt, Rows
from dq.lake.lake import Lake
from dq.lake.ledger.counted import counting, first_partition
from dq.lake.ledger.summary import Dated, digest_of, last_done
from dq.lake.tables.delta.delta_table import Delta
from dq.lake.tables.retries import tries, until_committed
from dq.lake.tables.staging import Staging
from dq.lake.tables.table import Change, DataFile, Types

TEXT, NUMBER, TIME = pl.String(), pl.Int64(), pl.Datetime("us", "UTC")
FULL_FILE = 10_000  # Rows. A smaller file takes the new ones.
SUMMARISED = "summarised"
CHANGES = ("added", "replaced", "deleted", "withdrawn")
DATES: Types = {
    "dt": TEXT,
    "outcome": TEXT,
    "attempt": NUMBER,
    "published_attempt": NUMBER,
    "score": pl.Float64(),
    **{f"rows_{name}": NUMBER for name in Rows.model_fields},
    **{f"curated_{name}": NUMBER for name in CHANGES},
    "causes": pl.List(TEXT),
    "curated_version": NUMBER,
    "finished": TIME,
    "partition": TEXT,
}
RULES: Types = {
    "dt": TEXT,
    "attempt": NUMBER,
    "rule": TEXT,
    "result": TEXT,
    "on_fail": TEXT,
    "columns": pl.List(TEXT),
    **{f"rows_{name}": NUMBER for name in ("passed", "failed", "skipped")},
    "waived": pl.Boolean(),
    "warming_up": pl.Boolean(),
    "partition": TEXT,
}
OF_A_RULE = attrgetter(*(n.removeprefix("rows_") for n in list(RULES)[2:-1] if n != "columns"))


def dates(ledger: Dated) -> pl.DataFrame:
    rows = []
    for attempts in ledger.values():
        if done := [attempt for attempt in attempts if attempt.state == "done"]:
            rows.append(_as_it_stands(done[-1], last_done(done, "published")))
    return pl.DataFrame(rows, dict(DATES), orient="row")


def _as_it_stands(latest: Attempt, published: Attempt | None) -> tuple[object, ...]:
    return (
        latest.partition.whole.id,
        latest.outcome,
        latest.number,
        published and published.number,
        latest.score,
        *(getattr(latest.rows, name) for name in Rows.model_fields),
        *(getattr(latest, name) for name in CHANGES),
        list(dict.fromkeys(cause.kind for cause in latest.causes)),
        latest.curated_version,
        latest.finished,
        latest.partition.id,
    )


def rules(ledger: Dated) -> pl.DataFrame:
    """Without their `columns`, which the ledger does not have."""
    rows = [
        (attempt.partition.whole.id, attempt.number, *OF_A_RULE(rule), attempt.partition.id)
        for attempt in chain.from_iterable(ledger.values())
        if attempt.state == "done" and attempt.outcome in ("published", "blocked")
        for rule in attempt.rules
    ]
    return pl.DataFrame(rows, {n: t for n, t in RULES.items() if n != "columns"}, orient="row")


def with_columns(new: pl.DataFrame, stored: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Only a rule that is in none of the stored rows is parsed."""
    from dq.rules.columns_read import columns_of

    about = ["rule", "columns"]
    known = {rule: names for rows in stored for rule, names in rows[about].unique("rule").rows()}
    found = [(text, known.get(text) or columns_of(text)) for text in new["rule"].unique()]
    columns = pl.DataFrame(found, {name: RULES[name] for name in about}, orient="row")
    return new.join(columns, "rule", maintain_order="left").select(list(RULES))


TABLES: dict[str, Callable[[Dated], pl.DataFrame]] = {"dates": dates, "rules": rules}


def table_of(dataset: Dataset, name: str) -> Delta:
    return Delta(storage.join(dataset.lake, "quality", name), "dataset")


def catch_up(lake: Lake) -> None:
    folder = storage.join(lake.dataset.lake, "quality")  # People may delete it to start afresh.
    is_known = lake.ledger.recall(SUMMARISED) == _bases(lake) != {}
    if not (is_known and TABLES.keys() <= set(storage.at(folder).children(folder))):
        _summarise(lake, list(TABLES), trusting=True)


def rewrite(lake: Lake) -> None:
    """Those that differ from the ledger, whatever they claim."""
    _summarise(lake, list(differing(lake)), trusting=False)


def purge(lake: Lake) -> None:
    """Leave no file that says what the ledger no longer does."""
    rewrite(lake)
    for table in (table_of(lake.dataset, name) for name in TABLES):
        until_committed(table, table.purge)


def differing(lake: Lake) -> dict[str, list[str]]:
    """By table, the partitions on which it is not what the ledger gives."""
    found = {}
    for name, derive in TABLES.items():
        own = _files(table_of(lake.dataset, name), lake.dataset)
        lake.ledger.refresh()
        wanted = derive(counting(lake.dataset, lake.ledger))
        try:
            stored = pl.concat([wanted.clear(), *(_read(f).select(wanted.columns) for f in own)])
        except (OSError, pl.exceptions.PolarsError):
            stored = wanted.clear()
        both = pl.concat([wanted.with_columns(side=1), stored.with_columns(side=-1)])
        unequal = both.group_by(wanted.columns).agg(pl.sum("side")).filter(pl.col("side") != 0)
        if unequal.height:
            found[name] = unequal["partition"].unique().sort().to_list()
    return found


def _files(table: Delta, dataset: Dataset) -> list[DataFile]:
    return [file for file in table.files(["dt"]) if file.partition == dataset.name]


def _read(file: DataFile) -> pl.DataFrame:
    """In format 2, every partition is a date."""
    rows = file.read()
    return rows if "partition" in rows.columns else rows.with_columns(partition="dt")


def _bases(lake: Lake) -> dict[date, str]:
    """Which attempts count depends on the dataset's first date and its deadlines too."""
    dataset = lake.dataset
    timing = first_partition(dataset, lake.ledger), dataset.ready, dataset.schedule, dataset.raw
    rest = digest_of(map(str, [*timing, dataset.calendar.every, dataset.timezone]))[:8]
    return {day: summary.digest + rest for day, summary in lake.ledger.summaries().items()}


def _number(bases: Mapping[date, str]) -> int:
    return int(digest_of(bases[day] for day in sorted(bases))[:15], 16) if bases else 0


def _summarise(lake: Lake, names: list[str], trusting: bool) -> None:
    """The ledger is read after the tables, so that a slow writer cannot put back an older state."""
    dataset, ledger = lake.dataset, lake.ledger
    marker, tables = f"dq:ledger:{dataset.name}", {name: table_of(dataset, name) for name in names}
    for _ in tries(storage.join(dataset.lake, "quality")):
        in_threads(Delta.refresh, list(tables.values()))
        marks = {name: table.marker(marker) for name, table in tables.items()}
        if trusting and set(marks.values()) == {_number(bases := _bases(lake))}:
            break
        ledger.refresh()
        before, bases = ledger.recall(SUMMARISED), _bases(lake)
        changed = {day for day in {*before, *bases} if before.get(day) != bases.get(day)}
        is_local = storage.is_remote(dataset.lake)  # Nobody else needs these files.
        with suppress(Conflict), lake.workspace("quality", is_local) as staging:
            known = {n for n in tables if trusting and before and marks[n] == _number(before)}
            changes = {
                name: _change(lake, name, table, changed if name in known else None, staging)
                for name, table in tables.items()
            }
            in_threads(partial(_commit, tables, {marker: _number(bases)}), list(changes.items()))
            break
    if trusting:
        ledger.remember(SUMMARISED, bases)


def _commit(tables: dict[str, Delta], markers: dict[str, int], own: tuple[str, Change]) -> None:
    tables[own[0]].commit(replace(own[1], markers=markers))
    del tables[own[0]]


def _change(
    lake: Lake, name: str, table: Delta, days: Collection[date] | None, staging: Staging
) -> Change:
    """With new rows for these dates, or for all."""
    dataset, texts = lake.dataset, [str(day) for day in days or ()]
    old, stored = _files(table, dataset), []

    def is_outdated(file: DataFile) -> bool:
        low, high = file.bounds.get("dt", ("", "9"))
        return file.rows < FULL_FILE or any(low <= day <= high for day in texts)

    if days:
        try:
            outdated = list(filter(is_outdated, old))
            stored, old = list(map(_read, outdated)), outdated
        except (OSError, pl.exceptions.PolarsError):
            days = None
    new = TABLES[name](counting(dataset, lake.ledger, *days or ()))
    new = with_columns(new, stored) if name == "rules" else new
    kept = (each.filter(~pl.col("dt").is_in(texts)) for each in stored)
    rows = pl.concat([new, *kept]).sort("partition", maintain_order=True)
    staging = replace(staging, key=["dt"])
    written = [f for some in rows.iter_slices(FULL_FILE) for f in staging.write(some, dataset.name)]
    return Change(written, old, rows.schema)
