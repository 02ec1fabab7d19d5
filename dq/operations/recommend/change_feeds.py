"""Recognises the change records of Debezium and AWS DMS, and proposes the settings for them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from typing import Any

import polars as pl

from dq.config import Dataset, Project
from dq.core.columns import column
from dq.core.source import settled
from dq.operations.recommend.dated import DatedSource
from dq.operations.recommend.keys import LONGEST_KEY, is_identifier
from dq.pipeline.rows.deletes import as_rules_see
from dq.pipeline.rows.selected import read_through

SAMPLED_BATCHES = 5
# The fields of Debezium's `source` that give a change's place in each database's log.
POSITIONS = [("lsn",), ("file", "pos", "row"), ("commit_lsn", "change_lsn", "event_serial_no")]
SEQUENCE = re.compile(r"(?i)(change|transact(ion)?|dms|cdc)_?seq|^__(source_)?lsn$")
CHANGE_TIME = re.compile(r"(?i)(dms|cdc|commit|transact|ar_h|^__).*(ts|time)|^updated")


@dataclass(frozen=True)
class ChangeFeed:
    maker: str
    op: str  # The column that says what happened, and its word for a delete.
    delete: str
    order_by: Sequence[str]
    key: Sequence[str] = ()
    select: str = ""
    texts: Sequence[str] = ()  # Of order_by.

    @property
    def deleting(self) -> str:
        return f"{quoted(self.op)} = '{self.delete}'"

    def settings(self) -> dict[str, Any]:
        """Without a key, every change is a row of its own."""
        found: dict[str, Any] = {"select": self.select}
        if self.key:
            found |= {
                "key": list(self.key),
                "order_by": list(self.order_by),
                "delete_when": self.deleting,
            }
        return {name: value for name, value in found.items() if value}

    def added_to(self, settings: dict[str, Any]) -> dict[str, Any]:
        """A full load has no op, and an order_by is text only if it is declared so."""
        declared = {self.op: {"type": "string", "required": False}}
        columns = settings["columns"] | declared | dict.fromkeys(self.texts, "string")
        return settings | self.settings() | {"columns": columns}

    def remarks(self) -> list[str]:
        found = [f"These are {self.maker} change records."]
        if not self.key:
            return [
                *found,
                f"No key was evident. Add key, order_by and `delete_when: {self.deleting}`.",
            ]
        found.append("Check that key is the source table's primary key.")
        if not self.order_by:
            found.append("With no time or sequence, two changes to a row on one date clash.")
        if self.maker == "AWS DMS":
            found.append("A full load (LOAD*) has no date: copy it in under one before the first.")
        return found


def recognise(data: DatedSource) -> tuple[DatedSource, ChangeFeed | None]:
    """For a change feed, the data is what rules will see, less the columns about the change."""
    if {"op", "__op", "payload"}.isdisjoint(name.lower() for name in data.source.schema):
        return data, None
    raw = settled(data.source, read_through)
    batches = (batch.rows for shard in raw.shards for batch in shard.read())
    rows = pl.concat([pl.DataFrame(schema=raw.schema), *islice(batches, SAMPLED_BATCHES)])
    feed = _enveloped(_fields(rows, "payload"), "payload.") or _enveloped(rows, "") or _flat(rows)
    if feed is None:
        return data, None
    dataset = Dataset.model_validate({"raw": "{date}", "rules": "none", **feed.settings()})
    source = as_rules_see(dataset.within(Project.none(), feed.maker), raw)
    texts = [name for name in feed.order_by if source.schema[name] == pl.String]
    ignored = frozenset([feed.op, *feed.order_by])
    return replace(data, source=source, ignored=ignored), replace(feed, texts=texts)


def _fields(rows: pl.DataFrame, name: str) -> pl.DataFrame:
    """Of a struct column. There are none if it is anything else."""
    is_struct = isinstance(rows.schema.get(name), pl.Struct)
    return rows[name].struct.unnest() if is_struct else pl.DataFrame()


def _enveloped(events: pl.DataFrame, prefix: str) -> ChangeFeed | None:
    if not ({"op", "before", "after"} <= set(events.columns) and _only(events["op"], "crudtm")):
        return None
    if not (names := _fields(events, "after").columns or _fields(events, "before").columns):
        return None
    inserted = _fields(events.filter(pl.col("op").is_in(["c", "r"])), "after")
    key = _key_of(names, inserted, _fields(events.filter(op="d"), "before"))

    log = _fields(events, "source")
    filled = {values.name for values in log if not values.has_nulls()}
    position = next((names for names in POSITIONS if filled.issuperset(names)), ())
    order = {f"__{name}": f"source.{name}" for name in ("ts_ms", *position) if name in filled}
    if not position and "ts_ms" in events.columns:  # When the connector saw it.
        order["__seen_ms" if order else "__ts_ms"] = "ts_ms"
    items = [
        f"{prefix}after.*",
        *(f"coalesce({prefix}after.{n}, {prefix}before.{n}) as {n}" for n in map(quoted, key)),
        *(f"{prefix}{path} as {name}" for name, path in {"__op": "op", **order}.items()),
    ]
    return ChangeFeed("Debezium", "__op", "d", list(order), key, ", ".join(items))


def _flat(rows: pl.DataFrame) -> ChangeFeed | None:
    """DMS's records, or Debezium's with the envelope taken off."""
    op = next((name for name in rows.columns if name.lower() in ("op", "__op")), None)
    if op and _only(rows[op], "IUD"):
        maker, inserts, delete = "AWS DMS", ["I"], "D"
    elif op == "__op" and _only(rows[op], "crud"):
        maker, inserts, delete = "Debezium", ["c", "r"], "d"
    else:
        return None
    filled = [values.name for values in rows if not values.has_nulls()]
    # DMS puts the time of the change next to Op, under any name.
    times = [n for n in rows.columns[:2] if n in filled and rows.schema[n] == pl.Datetime]
    times += filter(CHANGE_TIME.search, filled)
    order_by = [*times[:1], *islice(filter(SEQUENCE.search, filled), 1)]
    names = [name for name in rows.columns if name not in (op, *order_by) and name[:2] != "__"]
    inserted, deleted = (rows.filter(column(op).is_in(ops)) for ops in (inserts, [delete]))
    return ChangeFeed(
        maker, op, delete, list(dict.fromkeys(order_by)), _key_of(names, inserted, deleted)
    )


def _only(ops: pl.Series, letters: str) -> bool:
    return ops.dtype == pl.String and bool(ops.count()) and set(ops.drop_nulls()) <= set(letters)


def _key_of(names: list[str], inserted: pl.DataFrame, deleted: pl.DataFrame) -> list[str]:
    """What deletes carry, if that is little; or else `id`, or the identifiers that come first."""
    carried = [name for name in names if name in deleted.columns and not _is_blank(deleted[name])]
    few = 0 < len(carried) < len(names) and len(carried) <= LONGEST_KEY
    choices = [carried] if few and (len(carried) == 1 or all(map(is_identifier, carried))) else []
    choices += [[name] for name in names if name.lower() == "id"]
    identifiers = list(takewhile(is_identifier, names))
    choices += [identifiers[:count] for count in range(1, len(identifiers) + 1)]
    return next((key for key in choices if _identifies(key, inserted, deleted)), [])


def _is_blank(values: pl.Series) -> bool:
    """In a delete, Debezium fills the columns that may not be NULL with zeros and empty text."""
    return not any(values.to_physical().to_list())


def _identifies(key: list[str], inserted: pl.DataFrame, deleted: pl.DataFrame) -> bool:
    """No key is inserted twice, unless it is also deleted."""
    found = [
        rows.select(map(column, key))
        for rows in (inserted, deleted)
        if set(key) <= set(rows.columns)
    ]
    if len(found) < sum(bool(rows.height) for rows in (inserted, deleted)):
        return False
    if any(values.has_nulls() or values.dtype.is_float() for rows in found for values in rows):
        return False
    if not inserted.height:
        return True
    lasting = found[0].join(found[1], key, "anti") if deleted.height else found[0]
    return not lasting.is_duplicated().any()


def quoted(name: str) -> str:
    return name if name.isidentifier() else "`" + name.replace("`", "``") + "`"
