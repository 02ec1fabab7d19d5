"""Recognises the change records of Debezium and AWS DMS, and proposes the settings for them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from typing import Any

import polars as pl

from dq.config import Dataset, Project
from dq.core.columns import column
from dq.core.errors import DataFault, UnreadableFile
from dq.core.source import Source, settled
from dq.ingest import column_names, open_files
from dq.ingest.changes import CREATE, DELETE, OP, OWN, POSITION, READ, TABLE, TRUNCATE
from dq.ingest.options import JsonOptions, ReadOptions, folded
from dq.operations.recommend.coded_columns import to_declare
from dq.operations.recommend.dated import DatedSource
from dq.operations.recommend.keys import LONGEST_KEY, is_identifier
from dq.pipeline.changes.chain import NO_POSITION
from dq.pipeline.rows.deletes import as_rules_see
from dq.pipeline.rows.selected import read_through
from dq.storage import FileInfo

SAMPLED_BATCHES, SAMPLED_FILES = 5, 3
MAKERS = {"debezium": "Debezium's", "dms": "AWS DMS's"}
SEQUENCE = re.compile(r"(?i)(change|transact(ion)?|dms|cdc)_?seq")
CHANGE_TIME = re.compile(r"(?i)(dms|cdc|commit|transact|ar_h).*(ts|time)|^updated")
ISO_TIME = r"^\d{4}-\d\d-\d\d[ T]\d\d:"


@dataclass(frozen=True)
class ChangeFeed:
    tool: str
    key: Sequence[str]
    order_by: Sequence[str] = ()
    texts: Sequence[str] = ()  # Of order_by.
    coded: Sequence[str] = ()  # Remarks on the columns that need a declared type.

    def added_to(self, settings: dict[str, Any]) -> dict[str, Any]:
        """An order_by is text only if it is declared so."""
        columns = settings["columns"] | dict.fromkeys(self.texts, "string")
        own = {"changes": self.tool, "key": list(self.key), "order_by": list(self.order_by)}
        return own | settings | {"columns": columns}

    def remarks(self) -> list[str]:
        found = [f"These are {MAKERS[self.tool]} change records."]
        if self.key:
            found.append("Check that key is the source table's primary key.")
        else:
            found.append("No key was evident. Add key, with the source table's primary key.")
        if self.tool == "dms":
            found.append("A full load (LOAD*) has no date: copy it in under one before the first.")
        return [*found, *self.coded]


def as_change_records(files: Sequence[FileInfo], options: ReadOptions) -> ReadOptions:
    """With `changes`, if they are a tool's. A full load shows nothing, so several are tried."""
    some = dict.fromkeys([*files[:SAMPLED_FILES], *files[-SAMPLED_FILES:]])
    tools = (tool for file in some if (tool := _tool_of(file, options)))
    return replace(options, changes=options.changes or next(tools, None))


def _tool_of(file: FileInfo, options: ReadOptions) -> str | None:
    whole = replace(options, json=JsonOptions(options.json.records or "."), folders=None)
    with suppress(DataFault, UnreadableFile):
        names = set(map(folded, column_names(file, whole)))
        if names.isdisjoint(["op", "__op", "__deleted", "payload", "metadata"]):
            return None
        is_debezium = {"op", "after"} <= names or not names.isdisjoint(
            ["__op", "__deleted", "payload"]
        )
        tool = "debezium" if is_debezium else "dms"
        if tool == "dms" and not (
            "op" in names or names <= {"data", "control", "metadata", "before-image"}
        ):
            return None
        rows = _sample(open_files([file], replace(whole, changes=tool, for_lake=True)), [OP, TABLE])
        is_marked = is_debezium or "op" in names or TABLE in rows
        return (
            tool
            if is_marked and OP in rows and rows.height and set(rows[OP]) <= set("crudt")
            else None
        )
    return None


def recognise(data: DatedSource, options: ReadOptions) -> tuple[DatedSource, ChangeFeed | None]:
    """For a change feed, the data is what rules will see, less the columns about the change."""
    if not options.changes or OP not in data.source.schema:
        return data, None
    raw = settled(data.source, read_through)
    rows = _sample(raw)
    order_by = _order_of(rows) if options.changes == "dms" else []
    names = [name for name in rows.columns if name not in (*OWN, *order_by)]
    texts = [n for n in order_by if rows.schema[n] == pl.String and not _is_time(rows[n])]
    coded = to_declare(rows.select(map(column, names)), raw, options)
    feed = ChangeFeed(options.changes, _key_of(names, rows), order_by, texts, coded)
    given = {"raw": "{date}", "rules": "none", "changes": feed.tool, "key": feed.key or [OP]}
    source = as_rules_see(Dataset.model_validate(given).within(Project.none(), feed.tool), raw)
    return replace(data, source=source, ignored=frozenset(order_by), has_versions=True), feed


def _sample(source: Source, names: Sequence[str] | None = None) -> pl.DataFrame:
    """Of the first and the last records, since a feed begins with a snapshot."""

    def read(source: Source) -> pl.DataFrame:
        shards = {id(each): each for each in (*source.shards[:2], *source.shards[-2:])}.values()
        batches = (b.rows for each in shards for b in islice(each.read(names), SAMPLED_BATCHES))
        schema = {n: t for n, t in source.schema.items() if names is None or n in names}
        return pl.concat([pl.DataFrame(schema=schema), *batches])

    return settled(source, read)


def _is_time(values: pl.Series) -> bool:
    is_spelled = values.dtype == pl.String and values.str.contains(ISO_TIME).all()
    return is_spelled or values.dtype == pl.Datetime


def _order_of(rows: pl.DataFrame) -> list[str]:
    """DMS puts the time of the change first, under any name."""
    changes = rows.filter(pl.col(OP) != READ)
    filled = [each.name for each in changes if not each.has_nulls() and each.name not in OWN]
    times = [name for name in rows.columns[:1] if name in filled and _is_time(rows[name])]
    times += (name for name in filled if CHANGE_TIME.search(name) and _is_time(rows[name]))
    return list(dict.fromkeys([*times[:1], *islice(filter(SEQUENCE.search, filled), 1)]))


def _key_of(names: list[str], rows: pl.DataFrame) -> list[str]:
    """What deletes carry, if that is little; or else `id`, or the identifiers that come first."""
    deleted = rows.filter(pl.col(OP) == DELETE)
    carried = [name for name in names if not _is_blank(deleted[name])]
    few = 0 < len(carried) < len(names) and len(carried) <= LONGEST_KEY
    choices = [carried] if few and (len(carried) == 1 or all(map(is_identifier, carried))) else []
    choices += [[name] for name in names if name.lower() == "id"]
    identifiers = list(takewhile(is_identifier, names))
    choices += [identifiers[:count] for count in range(1, len(identifiers) + 1)]
    choices += [carried] if few and any(map(is_identifier, carried)) else []
    return next((key for key in choices if _identifies(key, rows)), [])


def _is_blank(values: pl.Series) -> bool:
    """In a delete, Debezium fills the columns that may not be NULL with zeros and empty text."""
    return not any(values.to_physical().to_list())


def _identifies(key: list[str], rows: pl.DataFrame) -> bool:
    """No key is inserted again without a delete for each time, and none is twice in one snapshot.

    A later snapshot has the keys again, and a connector that restarts sends some records again.
    """
    rows, own = rows.filter(pl.col(OP) != TRUNCATE), pl.struct(map(column, key))
    keys = rows.select(map(column, key))
    if any(values.has_nulls() or values.dtype.is_float() for values in keys):
        return False
    changes = rows.filter(pl.col(OP).is_in([CREATE, DELETE]))
    twice = own.is_duplicated()  # DMS has only one load.
    if POSITION in rows:  # A snapshot may not have one position, but it reads in the key's order.
        at_once = own.is_duplicated().over(POSITION) & (pl.col(POSITION) != NO_POSITION)
        twice, changes = at_once | (own == own.shift()), changes.unique()
    read = rows.filter(pl.col(OP) == READ)
    alive = pl.when(pl.col(OP) == CREATE).then(1).otherwise(-1).sum().over(own)
    return not (changes.filter(alive > 1).height or read.filter(twice).height)
