"""JSON Lines whose records are flat and alike. Split at their commas, they keep their text.

This takes half the time of proving a shape and then parsing it.
"""

import re
from dataclasses import dataclass, replace

import polars as pl

from dq.ingest import limits
from dq.ingest.csv import regular
from dq.ingest.raw import Records, frame_of
from dq.ingest.values import numbers
from dq.ingest.values.notation import Notation, count, only, patched

_LITERAL = r"(?:-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|true|false)"
_MEMBER = re.compile(rf'( ?"([^"]*)" ?: ?)(?:"[^"]*"|null|{_LITERAL})')


def read(data: bytes) -> Records | None:
    """None unless every line has the first one's keys and spacing, and no escape or inner comma."""
    from dq.ingest.csv.outline import quotes_and_controls  # It imports NumPy.

    line = data[: data.find(b"\n")].decode(errors="replace")
    first, line_end = line.removesuffix("\r"), 1 + line.endswith("\r")
    if first.count(",") >= limits.MAX_COLUMNS:
        return None
    members = [m for each in first[1:-1].split(",") if (m := _MEMBER.fullmatch(each))]
    names = [member[2] for member in members]
    if len(set(names)) != first.count(",") + 1 or b"\\" in data or not data.endswith(b"\n"):
        return None
    if (fields := regular.split(data, ",", len(names), line_end)) is None:
        return None
    last = len(names) - 1
    frames = [
        _Frame("{" * (n == 0) + member[1], "}" * (n == last), _is_quoted(member, every))
        for n, (member, every) in enumerate(zip(members, fields, strict=True))
    ]
    inner = fields.select(frame.inside(pl.nth(n)) for n, frame in enumerate(frames))
    columns = [each for each in map(_values, fields, inner, frames) if each is not None]
    if len(columns) < len(names):
        return None
    # Each quote and control character must be one that has been accounted for.
    strings = sum(values.count() - count(bare) for values, bare in columns)
    if quotes_and_controls(data) != 2 * strings + (2 * len(names) + line_end) * fields.height:
        return None
    named = dict(zip(names, columns, strict=True))
    frame = frame_of([values.alias(name) for name, (values, _) in named.items()], fields.height)
    return Records(frame, bare={name: bare for name, (_, bare) in named.items()})


def _is_quoted(member: re.Match[str], every: pl.Series) -> bool:
    """Whether the first value that is not null is a string."""
    if not member[0].endswith("null"):
        return member[0].endswith('"')
    return every.head(200).str.ends_with('"').any()


@dataclass(frozen=True)
class _Frame:
    """What stands around one key's values."""

    start: str
    end: str
    quoted: bool

    def inside(self, member: pl.Expr) -> pl.Expr:
        mark = '"' * self.quoted
        opened = member.str.strip_prefix(self.start + mark)
        return opened.str.strip_suffix(mark + self.end) if mark + self.end else opened

    def checked(self, members: pl.Series, inner: pl.Series) -> pl.Series:
        """NULL where it was not there to be stripped."""
        size = len((self.start + self.end).encode()) + 2 * self.quoted
        if regular.text_bytes(members) - regular.text_bytes(inner) == size * len(members):
            return inner
        return only(inner, members.str.len_bytes() - inner.str.len_bytes() == size)


def _values(
    members: pl.Series, inner: pl.Series, frame: _Frame
) -> tuple[pl.Series, pl.Series] | None:
    """One key's values and which of them are bare; None if any member is not as expected."""
    if members.has_nulls():
        return None
    values = frame.checked(members, inner)
    if not frame.quoted:
        if str(values[0]).lstrip("-").isdigit():
            whole = numbers.read_plain(values, pl.Int64(), Notation())
            if not whole.has_nulls():
                return whole, whole.is_not_null()
        values = only(values, values.str.contains(f"^{_LITERAL}$"))
    bare = members.is_null() if frame.quoted else values.is_not_null()
    if not values.has_nulls():
        return values, bare
    if count(nulls := members == f"{frame.start}null{frame.end}") == values.null_count():
        return values, bare
    # These are strings among bare values, or the reverse.
    others, frame = (values.is_null() & ~nulls).arg_true(), replace(frame, quoted=not frame.quoted)
    members = members.gather(others)
    rest = frame.checked(members, members.to_frame().select(frame.inside(pl.first())).to_series())
    if rest.has_nulls() or not (frame.quoted or rest.str.contains(f"^{_LITERAL}$").all()):
        return None
    return patched(values, others, rest), bare.scatter(others, not frame.quoted)
