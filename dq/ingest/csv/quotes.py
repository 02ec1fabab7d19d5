"""Signs that a file's quotes do not mean what they usually do. Rows would be lost or changed."""

from dataclasses import replace

import polars as pl

from dq.core.errors import DataFault
from dq.ingest.csv.dialect import Dialect, has_quoted_field
from dq.ingest.csv.grammar import Patterns

_QUOTE = "set csv.quote (--quote) to none if quotes are ordinary characters here"
_ESCAPE = "set csv.escape (--escape) to a backslash if one escapes a quote here"
_line = pl.col("line")


def unclosed(place: str, dialect: Dialect, data: bytes, rest: bytes) -> DataFault:
    """`rest` is the file from the open record on, if no later quote closes it."""
    if not dialect.quote:
        return DataFault(f"{place}: the file ends in the middle of an escape")
    escaped = dialect.may_escape and f"\\{dialect.quote}".encode() in data
    later = [line for line in rest.splitlines()[1:] if line.strip()]
    counts = {line.count(dialect.delimiter.encode()) for line in later}
    if rest and not escaped and (not later or min(counts) < len(dialect.names) - 1):
        return DataFault(
            f"{place}: the file ends inside a quoted field, so it is probably cut off; have it"
            " delivered again, or close the quote"
        )
    # Where other fields are in quotes, reading without them would publish those quotes.
    quotes = dialect.has_quoted or has_quoted_field(
        data.decode(errors="replace"), dialect.delimiter
    )
    fix = "close it or, if the file is cut off, have it delivered again"
    fix = _ESCAPE if escaped else _QUOTE if dialect.may_not_quote and not quotes else fix
    return DataFault(
        f"{place}: a quote is opened and not closed, so the records after it cannot be told"
        f" apart; {fix}"
    )


def require_plain_meaning(url: str, dialect: Dialect, records: pl.DataFrame) -> None:
    """`records` has each one's `line`, and `at`, its number."""
    patterns = Patterns(dialect)
    ill_formed = ~_line.str.contains(patterns.well_formed)
    if dialect.may_escape:
        escaping = Patterns(replace(dialect, escapes=True))
        suspects = records.filter(_line.str.contains(f"\\{dialect.quote}", literal=True))
        for at in suspects.filter(ill_formed & _line.str.contains(escaping.well_formed))["at"]:
            raise DataFault(
                f"{url}, line {at}: a backslash stands before a quote; {_ESCAPE}, or else to none"
            )
    if not dialect.may_not_quote:
        return
    spread = records.filter(_line.str.contains("\n", literal=True))
    doubtful = spread.filter(_swallow_rows(dialect, spread["line"]))["at"]
    if dialect.seldom_quoted and doubtful.is_empty():
        doubtful = records.filter(ill_formed & _is_full(dialect, _line))["at"]
    for at in doubtful:
        raise DataFault(
            f"{url}, line {at}: a field starts with a quote, yet its lines are whole records"
            f" without it; {_QUOTE}, or else to '{dialect.quote}'"
        )


def may_swallow_rows(dialect: Dialect, fields: pl.DataFrame) -> bool:
    """The same doubt, of records that are already split."""
    if not dialect.may_not_quote or fields.is_empty():
        return False
    joined = fields.select(pl.concat_str(pl.all().fill_null(""), separator=dialect.delimiter))
    spread = joined.filter(pl.first().str.contains("\n", literal=True))
    return _swallow_rows(dialect, spread.to_series()).any()


def _swallow_rows(dialect: Dialect, records: pl.Series) -> pl.Series:
    """Which of these records of several lines are as good a record on each line."""
    lines = records.str.split("\n").to_frame("line").with_row_index().explode("line")
    whole = _is_full(dialect, _line).all() & (dialect.width > 1)
    if not dialect.seldom_quoted:  # Prose has commas too, so the lines must also begin alike.
        start = _line.str.extract(f"^[^{Patterns(dialect).sep}]*", 0)
        outline = start.str.replace_all("[0-9]+", "0").str.strip_chars(dialect.quote)
        whole &= (outline.n_unique() == 1) & outline.first().str.contains("0", literal=True)
    used = lines.filter(_line.str.strip_chars_end("\r") != "")
    return used.group_by("index", maintain_order=True).agg(whole & (pl.len() > 1))["line"]


def _is_full(dialect: Dialect, line: pl.Expr) -> pl.Expr:
    return line.str.count_matches(dialect.delimiter, literal=True) == dialect.width - 1
