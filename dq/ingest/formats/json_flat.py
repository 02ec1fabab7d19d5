"""JSON Lines whose records are flat and alike. Split at their commas, they keep their text.

This takes half the time of proving a shape and then parsing it.
"""

import re

import polars as pl

from dq.ingest.formats import csv_regular
from dq.ingest.raw import VALUE, Records, frame_of
from dq.ingest.values import numbers
from dq.ingest.values.notation import Notation, only, patched

_LITERAL = r"(?:-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|true|false)"
_MEMBER = re.compile(rf'( ?"([^"]*)" ?: ?)(?:"[^"]*"|null|{_LITERAL})')


def read(data: bytes, position: int) -> Records | None:
    """None unless every line has the first one's keys and spacing, and no escape or inner comma."""
    first = data[: data.find(b"\n")].decode(errors="replace").removesuffix("\r")
    members = [m for each in first[1:-1].split(",") if (m := _MEMBER.fullmatch(each))]
    names = [member[2] for member in members]
    if len(set(names)) != first.count(",") + 1 or b"\\" in data or not data.endswith(b"\n"):
        return None
    if (fields := csv_regular.split(data, ",", len(names))) is None:
        return None
    starts = ["{" * (n == 0) + member[1] for n, member in enumerate(members)]
    ends = ["}" * (n == len(names) - 1) for n in range(len(names))]
    quoted = [member[0].endswith('"') for member in members]
    found = list(map(_values, fields, starts, ends, quoted))
    columns = [each for each in found if each is not None]
    if len(columns) < len(names):
        return None
    # Each quote and control character must be one that has been accounted for.
    strings = sum(values.count() - int(bare.sum()) for values, bare in columns)
    breaks = fields.height * (1 + (b"\r" in data))
    if _quotes_and_controls(data) != (2 * (strings + len(names) * fields.height), breaks):
        return None
    named = dict(zip(names, columns, strict=True))
    frame = frame_of([values.alias(name) for name, (values, _) in named.items()], fields.height)
    return Records(frame, position, bare={name: bare for name, (_, bare) in named.items()})


def _values(
    members: pl.Series, start: str, end: str, mostly_strings: bool
) -> tuple[pl.Series, pl.Series] | None:
    """One key's values and which of them are bare; None if any member is not as expected."""
    members = members.alias(VALUE)
    if members.has_nulls() or (end and not members.str.ends_with(end).all()):
        return None
    mark = '"' * mostly_strings
    values = _between(members, start + mark, mark, end)
    if not mostly_strings:
        whole = numbers.read_plain(values, pl.Int64(), Notation()) if _is_whole(values) else None
        if whole is not None and not whole.has_nulls():
            return whole, whole.is_not_null()
        values = only(values, values.str.contains(f"^{_LITERAL}$"))
    bare = values.is_not_null() & (not mostly_strings)
    if not values.has_nulls():
        return values, bare
    others = (values.is_null() & (members != f"{start}null{end}")).arg_true()
    if others.is_empty():
        return values, bare
    rest = _between(members.gather(others), start + '"' * (not mark), '"' * (not mark), end)
    if rest.has_nulls() or (mark and not rest.str.contains(f"^{_LITERAL}$").all()):
        return None
    return patched(values, others, rest), bare.scatter(others, mostly_strings)


def _is_whole(values: pl.Series) -> bool:
    return str(values[0]).lstrip("-").isdigit()


def _between(members: pl.Series, start: str, mark: str, end: str) -> pl.Series:
    """NULL where they do not start and end so."""
    member, last = pl.col(VALUE), mark + end
    fits, inner = member.str.starts_with(start), member.str.strip_prefix(start)
    if mark:
        fits &= inner.str.ends_with(last)
    found = members.to_frame().select(inner.str.strip_suffix(last) if last else inner, fits=fits)
    return only(found[VALUE], found["fits"])


def _quotes_and_controls(data: bytes) -> tuple[int, int]:
    import numpy as np

    text = np.frombuffer(data, np.uint8)
    return int(np.count_nonzero(text == ord('"'))), int(np.count_nonzero(text < ord(" ")))
