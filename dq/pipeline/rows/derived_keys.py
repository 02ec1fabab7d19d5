"""Whether a key that `select` computes would be spelled otherwise than the stored ones were.

As text, a date is `2026-02-01` and its timestamp `2026-02-01 00:00:00`: one row under two keys.
So when a type or the time zone changes, the key is computed both ways, and the results compared.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import polars as pl

from dq.core.errors import ConfigError
from dq.core.source import Source
from dq.ingest.advice import type_line
from dq.ingest.nesting import Path, field_at
from dq.ingest.options import ColumnSpec, folded
from dq.ingest.raw import VALUE, frame_of
from dq.ingest.types import field_types, item_type, type_label, widened
from dq.lake.quarantine import FILE
from dq.lake.shape import Shape, converted
from dq.pipeline.raw.reader import DateReader
from dq.pipeline.rows.selected import Selection, Types, bound, clock_of
from dq.schema.renames import is_declared

if TYPE_CHECKING:
    from dq.sql.projection import Output

SAMPLE_ROWS = 1000
# Values of each kind that are tried besides the date's own, which may not show a difference.
EXAMPLES: Mapping[str, list[object]] = {
    "number": [7, 100, -3, 12_345_678, 0.1],
    "time": [datetime(2001, 2, 3, hour, tzinfo=UTC) for hour in (0, 1, 10, 15, 23)],
    "text": ["7", "a", "2001-02-03", "2001-02-03 10:00:00", "12345678"],
}
# Text that was once read as a whole number, and is not how that number is written.
RESPELLED_NUMBER = r"^\s|\s$|^\+\d+$|^[+-]?\d[\d.,]*[.,]\d*$"


@dataclass(frozen=True)
class Change:
    path: Path
    old: pl.DataType
    new: pl.DataType


def respelled_key(
    reader: DateReader, raw: Source, selection: Selection, shape: Shape
) -> str | None:
    """The cause to block the date, if there is one."""
    dataset, contract = reader.lake.dataset, reader.contract
    keys = {n: o for n, o in selection.outputs.items() if n in shape.key and o.value}
    if contract.key is None or not keys:
        return None
    known = contract.raw_types()
    new = {**known, **raw.schema, FILE: pl.String()}
    old, now = {**new, **known}, clock_of(dataset, reader.partition)
    rebuild = f"`dq rebuild {dataset.name}`"
    for name, output in keys.items():
        changes = [change for path in output.paths for change in _changes(path, old, new)]
        if not changes and contract.selected_in == dataset.timezone:
            continue
        try:
            before = bound(dataset, old)[name]
        except (ConfigError, KeyError):  # This is not the `select` that made the stored keys.
            continue
        then = now.astimezone(ZoneInfo(contract.selected_in))
        # No sample is sure to take every branch.
        is_unsure = output.has_conditions and not all(map(_only_gains_bits, changes))
        is_unsure = is_unsure and output.dtype == pl.String
        if not (
            is_unsure
            or any(_is_other_text(raw, change, dataset.columns) for change in changes)
            or _differs(raw, _Way(before, old, then), _Way(output, new, now))
        ):
            continue
        problem = f'select would spell the stored keys of "{name}" otherwise, and double their rows'
        if not changes:
            zones = f"it works in {dataset.timezone}, and made them in {contract.selected_in}"
            return f"{problem}: {zones}; run {rebuild}"
        return f"{problem}: {_told(changes[0])} and run {rebuild}"
    return None


def _told(change: Change) -> str:
    name, old, new = ".".join(change.path), type_label(change.old), type_label(change.new)
    told = f'"{name}" goes from {old} to {new}'
    if change.path[1:] or change.old.is_nested():
        return f"{told}; cast it to one type in select,"
    keep = f"add {type_line(name, change.old)} to keep the type"
    return f"{told}; {keep}, or add {type_line(name, change.new)}"


def _changes(path: Path, old: Types, new: Types) -> Iterator[Change]:
    before, after = (field_at(pl.DataFrame(schema=dict(types)), path) for types in (old, new))
    if before is not None and after is not None and before.dtype not in (pl.Null, after.dtype):
        yield Change(path, before.dtype, after.dtype)


def _only_gains_bits(change: Change) -> bool:
    return change.old.is_integer() and change.new.is_integer()


def _is_other_text(raw: Source, change: Change, declared: Mapping[str, ColumnSpec]) -> bool:
    """A column that becomes text has the files' spelling, which a stored value does not tell."""
    if change.new != pl.String:
        return False
    if widened(change.old, change.new) is None:  # Only whole numbers have a usual spelling.
        return True
    # Only a declaration can have made a number of a code with a leading zero.
    pattern = RESPELLED_NUMBER + r"|^0\d" * is_declared(declared.get(change.path[0]))
    names = [name for name in raw.schema if folded(name) == folded(change.path[0])]
    batches = (batch for shard in raw.shards for batch in shard.read(names))
    texts = (field_at(batch.rows, change.path) for batch in batches)
    return any(text is not None and text.str.contains(pattern).any() for text in texts)


@dataclass(frozen=True)
class _Way:
    """To compute a key."""

    output: "Output"
    schema: Types
    now: datetime

    def keys(self, rows: pl.DataFrame, zone: str) -> pl.Series:
        from dq.sql.projection import computed

        given = _as_types(rows, self.schema, zone)
        return computed({VALUE: self.output}, given, list(self.schema), self.now).to_series()


def _differs(raw: Source, old: _Way, new: _Way) -> bool:
    zone, names = str(new.now.tzinfo), {*old.output.inputs, *new.output.inputs}
    if not names:
        return False
    samples = [pl.DataFrame({name: _examples(old.schema[name]) for name in names})]
    if names <= set(raw.schema):
        batches = (batch for shard in raw.shards for batch in shard.read(names))
        own = (batch.rows.head(SAMPLE_ROWS) for batch in islice(batches, 1))
        samples += [_as_types(rows, old.schema, zone) for rows in own if rows.height]
    for rows in samples:
        before, after = old.keys(rows, zone), new.keys(rows, zone)
        stored = _as_type(before, after.dtype, zone)
        if (stored.is_not_null() & stored.ne_missing(after)).any():
            return True
    return False


def _examples(dtype: pl.DataType) -> pl.Series:
    count = len(EXAMPLES["text"])
    if isinstance(dtype, pl.Struct):
        members = [_examples(inner).alias(name) for name, inner in field_types(dtype).items()]
        return frame_of(members, count).to_struct()
    if isinstance(dtype, pl.List):
        return _examples(item_type(dtype)).reshape((count, 1)).arr.to_list()
    kind = "number" if dtype.is_numeric() else "time" if dtype in (pl.Date, pl.Datetime) else "text"
    if kind == "text" and dtype != pl.String:
        return pl.Series(dtype=dtype).clear(count)
    return pl.Series(EXAMPLES[kind], strict=False).cast(dtype, strict=False)


def _as_types(rows: pl.DataFrame, types: Types, zone: str) -> pl.DataFrame:
    return frame_of([_as_type(each, types[each.name], zone) for each in rows], rows.height)


def _as_type(values: pl.Series, dtype: pl.DataType, zone: str) -> pl.Series:
    """NULL for what does not fit."""
    value = converted(pl.first(), values.dtype, dtype, zone)
    return values.alias(VALUE).to_frame().select(value).to_series().alias(values.name)
