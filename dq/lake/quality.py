"""The ledger as two Delta tables for SQL. A dataset's part is written whole, in one commit."""

from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from operator import attrgetter

import polars as pl

from dq import storage
from dq.config import Dataset
from dq.core.errors import Conflict
from dq.core.records import Attempt, Rows
from dq.lake.lake import Lake
from dq.lake.ledger.attempts import Dated, last_done
from dq.lake.ledger.counted import counting
from dq.lake.tables.delta.delta_table import Delta
from dq.lake.tables.retries import tries
from dq.lake.tables.table import Change, Types

TEXT, NUMBER, TIME = pl.String(), pl.Int64(), pl.Datetime("us", "UTC")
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
}
OF_A_RULE = attrgetter(*(n.removeprefix("rows_") for n in list(RULES)[2:] if n != "columns"))


def dates(ledger: Dated) -> pl.DataFrame:
    rows = []
    for attempts in ledger.values():
        if done := [attempt for attempt in attempts if attempt.state == "done"]:
            rows.append(_as_it_stands(done[-1], last_done(done, "published")))
    return pl.DataFrame(rows, dict(DATES), orient="row")


def _as_it_stands(latest: Attempt, published: Attempt | None) -> tuple[object, ...]:
    return (
        latest.partition.id,
        latest.outcome,
        latest.number,
        published and published.number,
        latest.score,
        *(getattr(latest.rows, name) for name in Rows.model_fields),
        *(getattr(latest, name) for name in CHANGES),
        list(dict.fromkeys(cause.kind for cause in latest.causes)),
        latest.curated_version,
        latest.finished,
    )


def rules(ledger: Dated) -> pl.DataFrame:
    from dq.rules.columns_read import columns_of

    rows = [
        (attempt.partition.id, attempt.number, *OF_A_RULE(rule))
        for attempt in chain.from_iterable(ledger.values())
        if attempt.state == "done" and attempt.outcome in ("published", "blocked")
        for rule in attempt.rules
    ]
    found = pl.DataFrame(rows, {n: t for n, t in RULES.items() if n != "columns"}, orient="row")
    about = [(text, columns_of(text)) for text in found["rule"].unique()]
    columns = pl.DataFrame(about, {"rule": TEXT, "columns": RULES["columns"]}, orient="row")
    return found.join(columns, "rule", maintain_order="left").select(list(RULES))


TABLES: dict[str, Callable[[Dated], pl.DataFrame]] = {"dates": dates, "rules": rules}


def table_of(dataset: Dataset, name: str) -> Delta:
    return Delta(storage.join(dataset.lake, "quality", name), "dataset")


def catch_up(lake: Lake) -> None:
    folder = storage.join(lake.dataset.lake, "quality")  # People may delete it to start afresh.
    with lake.ledger.finding("summarised", _digest(lake)) as known:
        if not (known and TABLES.keys() <= set(storage.at(folder).children(folder))):
            _summarise(lake, list(TABLES), unless_marked=True)


def rewrite(lake: Lake) -> None:
    """Those that differ from the ledger, whatever they claim."""
    _summarise(lake, list(differing(lake)), unless_marked=False)


def differing(lake: Lake) -> dict[str, list[str]]:
    """By table, the dates on which it is not what the ledger gives."""
    found = {}
    for name, derive in TABLES.items():
        own = (f for f in table_of(lake.dataset, name).files() if f.partition == lake.dataset.name)
        dated = counting(lake.dataset, lake.ledger.by_partition())
        wanted = derive(dated).drop("columns", strict=False)
        try:
            stored = pl.concat([wanted.clear(), *(f.read().select(wanted.columns) for f in own)])
        except (OSError, pl.exceptions.PolarsError):
            stored = wanted.clear()
        both = pl.concat([wanted.with_columns(side=1), stored.with_columns(side=-1)])
        unequal = both.group_by(wanted.columns).agg(pl.sum("side")).filter(pl.col("side") != 0)
        if unequal.height:
            found[name] = unequal["dt"].unique().sort().to_list()
    return found


def _digest(lake: Lake) -> str:
    """Which attempts count depends on the dataset's settings too."""
    return lake.ledger.digest(counting(lake.dataset, lake.ledger.last_seen()))


def _summarise(lake: Lake, names: list[str], unless_marked: bool) -> None:
    """The ledger is read after the tables, so that a slow writer cannot put back an older state."""
    dataset, ledger = lake.dataset, lake.ledger
    marker, tables = f"dq:ledger:{dataset.name}", {name: table_of(dataset, name) for name in names}

    def digest() -> int:
        return int(_digest(lake)[:15], 16) if ledger.last_seen() else 0

    for _ in tries(storage.join(dataset.lake, "quality")):
        for table in tables.values():
            table.refresh()
        if unless_marked and all(table.marker(marker) == digest() for table in tables.values()):
            return
        dated, markers = counting(dataset, ledger.by_partition()), {marker: digest()}
        is_local = storage.is_remote(dataset.lake)  # Nobody else needs these files.
        with suppress(Conflict), lake.workspace("quality", is_local) as staging:
            for name, table in list(tables.items()):
                old = [file for file in table.files() if file.partition == dataset.name]
                rows = TABLES[name](dated)
                table.commit(Change(staging.write(rows, dataset.name), old, rows.schema, markers))
                del tables[name]
            return
