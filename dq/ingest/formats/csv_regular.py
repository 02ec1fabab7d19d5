"""Polars' CSV reader, and the proofs that it took some text as any reader would."""

import polars as pl

from dq.ingest import limits

# Polars would take these for a BOM, or for the start of an archive.
_MISLEADING = (b"\xef\xbb\xbf", b"x\x01", b"x^", b"x\x9c", b"x\xda", b"\x1f\x8b", b"(\xb5")


def scan(data: bytes, delimiter: str, quote: str, width: int) -> pl.LazyFrame:
    """Text columns, named by number. A long record raises an error; a short one is padded."""
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    if misleading := data.startswith(_MISLEADING) or data[:1] in b"\r\n":
        data = ("-" + delimiter * (width - 1) + "\n").encode() + data
    fields = pl.scan_csv(
        data, has_header=False, separator=delimiter, quote_char=quote or None, schema=schema
    )
    return fields.slice(1) if misleading else fields


def split(data: bytes, delimiter: str, width: int) -> pl.DataFrame | None:
    """Whole lines, if each has `width` fields. Quotes are taken for ordinary characters.

    The proof is that the fields and their delimiters add up to the bytes.
    """
    try:
        fields = scan(data, delimiter, "", width).collect()
    except pl.exceptions.PolarsError:
        return None
    returns = data.count(b"\r") if b"\r" in data else 0
    if returns and not returns == fields.height == data.count(b"\r\n"):
        return None
    sizes = pl.all().str.len_bytes()
    totals = fields.select(pl.sum_horizontal(sizes.sum()), longest=pl.sum_horizontal(sizes.max()))
    total, longest = totals.row(0)
    adds_up = total + fields.height * width + returns == len(data)
    return fields if adds_up and (longest or 0) + width <= limits.MAX_RECORD_BYTES else None
