"""Polars' CSV reader, and the proofs that it took some text as any reader would."""

from dataclasses import replace
from itertools import accumulate
from operator import and_

import polars as pl

from dq.ingest import limits
from dq.ingest.csv.dialect import Dialect
from dq.ingest.csv.quotes import may_swallow_rows
from dq.ingest.files.blocks import Block
from dq.ingest.values.notation import null_if_empty

# Polars would take these for a BOM, or for the start of an archive.
_MISLEADING = (b"\xef\xbb\xbf", b"x\x01", b"x^", b"x\x9c", b"x\xda", b"\x1f\x8b", b"(\xb5")


def read(dialect: Dialect, block: Block, data: bytes) -> tuple[Block, pl.DataFrame] | None:
    """The whole records that `data` starts with, unless one of them needs care."""
    if dialect.padded or not data.endswith(b"\n") or (dialect.escapes and b"\\" in data):
        return None
    if dialect.quote and dialect.quote.encode() in data:
        found = _with_quotes(dialect, block, data) if len(data) >= limits.PROOF_BYTES else None
    else:
        found = _without_quotes(dialect, block, data)
    unnamed = found[1].get_columns()[len(dialect.names) :] if found else []
    return (
        None
        if not found or any(map(pl.Series.count, unnamed)) or _has_blank_row(found[1])
        else found
    )


def _without_quotes(
    dialect: Dialect, block: Block, data: bytes
) -> tuple[Block, pl.DataFrame] | None:
    if (returns := b"\r" in data) and not _has_only_crlf(data):
        return None
    if (fields := split(data, dialect.delimiter, dialect.width, 1 + returns)) is None:
        return None
    return replace(block, size=len(data), records=fields.height, lines=fields.height), fields


def _has_only_crlf(data: bytes) -> bool:
    """A third of the time that `bytes.count` would take."""
    codes = pl.Series([data]).bin.reinterpret(dtype=pl.Array(pl.UInt8, len(data))).reshape((-1,))
    return (codes == ord("\r")).head(-1).equals((codes == ord("\n")).tail(-1))


def _with_quotes(dialect: Dialect, block: Block, data: bytes) -> tuple[Block, pl.DataFrame] | None:
    from dq.ingest.csv.outline import outline_of

    outline = outline_of(data, dialect.delimiter, dialect.quote)
    if not outline or outline.delimiters != outline.records * (dialect.width - 1):
        return None
    if len(data) > limits.MAX_RECORD_BYTES:
        return None
    try:
        fields = scan(
            data[: outline.size], dialect.delimiter, dialect.quote, dialect.width
        ).collect()
    except pl.exceptions.PolarsError:
        return None
    if fields.height != outline.records:
        return None
    # Lines that are whole records without their quotes would have a record's delimiters in them.
    spread = outline.lines > outline.records
    if spread and may_swallow_rows(dialect, fields.filter(outline.enclosed() >= dialect.width - 1)):
        return None
    block = replace(block, size=outline.size, records=outline.records, lines=outline.lines)
    return block, pl.DataFrame(map(null_if_empty, fields))


def _has_blank_row(fields: pl.DataFrame) -> bool:
    """Or one whose fields all start with a space."""
    spaced = ((values < "!").fill_null(True) for values in sorted(fields, key=pl.Series.null_count))
    return all(so_far.any() for so_far in accumulate(spaced, and_))


def scan(data: bytes, delimiter: str, quote: str, width: int) -> pl.LazyFrame:
    """Text columns, named by number. A long record raises an error; a short one is padded."""
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    # Polars makes a column for each field of the first record, whatever the schema says.
    too_wide = data.count(delimiter.encode(), 0, data.find(b"\n") + 1) > limits.MAX_COLUMNS
    if misleading := too_wide or data.startswith(_MISLEADING) or data[:1] in b"\r\n":
        data = ("-" + delimiter * (width - 1) + "\n").encode() + data
    fields = pl.scan_csv(
        data, has_header=False, separator=delimiter, quote_char=quote or None, schema=schema
    )
    return fields.slice(1) if misleading else fields


def split(data: bytes, delimiter: str, width: int, line_end: int) -> pl.DataFrame | None:
    """Whole lines, if each has `width` fields. Quotes are taken for ordinary characters.

    The proof is that the fields, their delimiters and `line_end` bytes a line add up to the data.
    """
    if len(data) > limits.MAX_RECORD_BYTES and _has_long_line(data):
        return None
    try:
        fields = scan(data, delimiter, "", width).collect()
    except pl.exceptions.PolarsError:
        return None
    adds_up = text_bytes(fields) + fields.height * (width - 1 + line_end) == len(data)
    return fields if adds_up else None


def _has_long_line(data: bytes) -> bool:
    """True of any line past the limit, and of some that are half as long."""
    half = limits.MAX_RECORD_BYTES // 2
    return any(data.find(b"\n", at, at + half) < 0 for at in range(0, len(data), half))


def text_bytes(text: pl.DataFrame | pl.Series) -> int:
    """Polars' estimate is this very sum. That is no promise, so its version is capped."""
    return int(text.estimated_size())
