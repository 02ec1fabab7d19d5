"""The columns of Debezium's rows that may need a declared type, because no schema gives one."""

from collections.abc import Iterator

import polars as pl

from dq.core.source import Source
from dq.ingest.advice import yaml_text
from dq.ingest.changes.declared import IS_BASE64
from dq.ingest.changes.placeholders import SPELLINGS
from dq.ingest.files.archives import unpacked
from dq.ingest.options import EPOCHS, ReadOptions
from dq.operations.recommend.keys import is_identifier

FIRST, LAST = 315_532_800, 4_102_444_800  # 1980 and 2100, in seconds.
DAY = 86_400
LONGEST_DECIMAL = 24  # In base64.
NOTE = (
    "With no schema, Debezium's decimals, dates, times and bytes are stored as they are coded."
    " Before the first run, declare under columns those of these that are:"
)


def to_declare(rows: pl.DataFrame, source: Source, options: ReadOptions) -> list[str]:
    """Remarks. Only the source can say a decimal's scale, so nothing is declared for the user."""
    if options.changes != "debezium" or _has_schema(source):
        return []
    undeclared = (values for values in rows if values.name not in options.columns)
    lines = [
        f"  {yaml_text(v.name)}: {told}" for v in undeclared for told in _guess(v.drop_nulls())
    ]
    return [NOTE, *lines] if lines else []


def _has_schema(source: Source) -> bool:
    with unpacked(source.files[0]) as stream:
        head = stream.read(1 << 20)
    return b'"optional"' in head or b"connect.name" in head


def _guess(values: pl.Series) -> Iterator[str]:
    if values.dtype == pl.String:
        text = values.filter((values != "") & ~values.is_in(SPELLINGS))
        # Words are base64 too, but have no padding, and no digit among letters of both cases.
        is_odd = text.str.contains("[=+/]|[a-z][A-Z0-9]").any()
        if is_odd and text.str.contains(IS_BASE64).all():
            is_short = (text.str.len_bytes() <= LONGEST_DECIMAL).all()
            yield '"decimal(P,S)" as in the source, or binary' if is_short else "binary"
    elif values.dtype.is_integer() and not is_identifier(values.name):
        if (counts := values.filter(values != 0)).is_empty():
            return
        middle = counts.sort()[len(counts) // 2]
        if FIRST <= middle * DAY <= LAST:
            yield "date"
        elif unit := next(
            (u for u, n in EPOCHS.items() if n and FIRST <= middle / 10**n <= LAST), None
        ):
            yield f"{{type: timestamp, format: {unit}}}"
        elif middle >= 3600 * 10**6 and counts.is_between(0, DAY * 10**6).all():
            yield "{type: time, format: epoch_us}"
