"""Lines of JSON, cut into the text of their parts. Only the parts that are needed get parsed."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import polars as pl

from dq.ingest.changes import DELETE
from dq.ingest.changes.origins import FIELDS, MARKS
from dq.ingest.values.json_text import RepeatedKey

MOST_SCHEMAS = 20  # In one block. Looking for each takes a pass over its lines.
ABOUT = pl.Struct({"op": pl.String, "source": pl.Struct(dict.fromkeys(FIELDS, pl.String))})
# `about` is NULL for a flattened row.
PARTS = pl.Schema({"index": pl.UInt32(), "row": pl.String(), "before": pl.String(), "about": ABOUT})
NO_CHANGE = "is no change record of Debezium's: it has no op, __op or __deleted"
_GAP = re.compile(r"\s*([{,:}]?)\s*")
_SKIMMER = json.JSONDecoder(parse_int=len, parse_float=len)  # Only where values end matters.
_text = pl.col("text")

Group = tuple[str | None, pl.DataFrame]  # A schema's text, and the PARTS of its messages.


def members(text: str) -> dict[str, str]:
    """The text of each member of an object. Raises ValueError for anything else."""
    return {name: text[start:end] for name, start, end in _spans(text)}


def _spans(text: str) -> Iterator[tuple[str, int, int]]:
    def past(at: int, *marks: str) -> tuple[str, int]:
        gap = _GAP.match(text, at)
        if not gap or gap[1] not in marks:
            raise ValueError
        return gap[1], gap.end()

    (mark, at), seen = past(0, "{"), set()
    if text[at : at + 1] == "}":
        mark, at = past(at, "}")
    while mark != "}":
        name, at = _SKIMMER.raw_decode(text, at)
        if not isinstance(name, str) or name in seen:
            raise RepeatedKey if isinstance(name, str) else ValueError
        seen.add(name)
        start = past(at, ":")[1]
        end = _SKIMMER.raw_decode(text, start)[1]
        yield name, start, end
        mark, at = past(end, ",", "}")
    if at < len(text):
        raise ValueError


def cut(lines: pl.Series) -> tuple[list[Group], dict[int, str]]:
    """Its change records, and by index what is wrong with other lines. Tombstones are left out."""
    rest, found = lines.to_frame("text").with_row_index(), dict[str | None, list[pl.DataFrame]]()
    for schema, payloads in _payloads(rest):
        found[schema] = [_envelopes(payloads), _flattened(payloads)]
    taken = pl.concat([PARTS.to_frame(), *(part for each in found.values() for part in each)])
    odd, problems = dict[str | None, list[dict[str, Any]]](), {}
    for index, line in rest.filter(_text != "null").join(taken, "index", "anti").iter_rows():
        try:
            if cut_up := _by_python(line):
                odd.setdefault(cut_up[0], []).append({"index": index, **cut_up[1]})
        except RepeatedKey:
            problems[index] = "repeats a key"
        except (ValueError, RecursionError):
            problems[index] = "is not a valid JSON object"
        except LookupError:
            problems[index] = NO_CHANGE
    for schema, records in odd.items():
        found.setdefault(schema, []).append(pl.DataFrame(records, PARTS))
    groups = ((schema, pl.concat(parts).sort("index")) for schema, parts in found.items())
    return [(schema, parts) for schema, parts in groups if parts.height], problems


def _payloads(lines: pl.DataFrame) -> Iterator[tuple[str | None, pl.DataFrame]]:
    """A schema is most of its line and seldom changes, so it is compared and never parsed again."""
    wrapped = lines["text"].str.starts_with('{"schema":')
    yield None, lines.filter(~wrapped)
    rest, seen = lines.filter(wrapped), set()
    for _ in range(MOST_SCHEMAS):
        if rest.is_empty():
            return
        first, spans = rest["text"][0], []
        with suppress(ValueError, RecursionError):
            spans = list(_spans(first))
        if [name for name, _, _ in spans] != ["schema", "payload"]:
            rest = rest.slice(1)
            continue
        schema, prefix = first[spans[0][1] : spans[0][2]], first[: spans[1][1]]
        alike = rest["text"].str.starts_with(prefix)
        own, rest = rest.filter(alike).filter(_text.str.ends_with("}")), rest.filter(~alike)
        if schema != "null" and schema not in seen:
            seen.add(schema)
            yield schema, own.with_columns(_text.str.strip_prefix(prefix).str.strip_suffix("}"))


def _envelopes(payloads: pl.DataFrame) -> pl.DataFrame:
    """Those whose members are in Debezium's own order, and whose rows have no such names."""
    found = payloads.filter(_text.str.starts_with('{"before":'))
    for name, following in (("before", '"after":'), ("after", '"source":')):
        found = found.with_columns(_text.str.split(following)).filter(_text.list.len() == 2)
        found = found.with_columns(
            _text.list.first().str.strip_chars(" ,").alias(name), text=_text.list.last()
        )
    try:
        about = ('{"source":' + found["text"]).str.json_decode(ABOUT)
        found = found.with_columns(about=about)
    except pl.exceptions.PolarsError:  # Python finds which of them is damaged.
        return PARTS.to_frame()
    op, before = pl.col("about").struct.field("op"), pl.col("before")
    found = found.with_columns(before.str.strip_prefix('{"before":').str.strip_chars_start(" "))
    row = pl.when(op == DELETE).then(before).otherwise("after")
    return found.filter(op.is_not_null()).with_columns(row=row).select(PARTS.names())


def _flattened(payloads: pl.DataFrame) -> pl.DataFrame:
    rest = payloads.filter(~_text.str.starts_with('{"before":'))
    marked = _text.str.contains_any([f'"{mark}":' for mark in MARKS])
    rest = rest.filter(marked & ~_text.str.contains_any(['"payload":', '"after":']))
    return rest.select("index", row=_text, before=None, about=None).cast(PARTS)


def _by_python(line: str) -> tuple[str | None, dict[str, Any]] | None:
    if line.strip() == "null":
        return None
    schema, parts = None, members(line)
    if "payload" in parts and parts.keys().isdisjoint([*MARKS, "op"]):
        schema, line = parts.get("schema"), parts["payload"]
        if line == "null":
            return None
        parts = members(line)
    schema = None if schema == "null" else schema
    if not parts.keys().isdisjoint(MARKS):
        return schema, {"row": line}
    op, source = json.loads(parts["op"]), json.loads(parts.get("source", "null"), parse_float=str)
    if not isinstance(op, str) or parts.keys().isdisjoint(["before", "after", "source"]):
        raise LookupError
    given = source if isinstance(source, dict) else {}
    about = {name: None if given.get(name) is None else str(given[name]) for name in FIELDS}
    row = parts.get("before" if op == DELETE else "after", "null")
    return schema, {"row": row, "before": parts.get("before"), "about": {"op": op, "source": about}}
