"""Which column each name in each file means, and what is known of it before values are read."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from dq.core.errors import ConfigError, DataFault
from dq.ingest import inference
from dq.ingest.advice import type_line
from dq.ingest.lake_types import for_lake, with_zone
from dq.ingest.limits import check_columns
from dq.ingest.options import CURRENCY, ColumnSpec, ReadOptions, Role, folded
from dq.ingest.raw import RawTable, Style
from dq.ingest.types import instance, parse_type, type_label, widened
from dq.ingest.values.convert import EACH_TYPE
from dq.ingest.values.notation import Evidence, Notation

Tallies = Mapping[Style, Evidence]
Notations = Mapping[Style, Notation]
_ALL_DIGITS = re.compile(r"(%[YymdjHMSs])+")


@dataclass(frozen=True)
class Column:
    name: str
    start: pl.DataType  # Declared, stored, or given by typed files. Null if nothing is known.
    declared: bool
    textual: bool  # Whether some file has text for it that may need converting.
    role: Role = "value"
    dtype: pl.DataType = field(default_factory=pl.Null)
    notations: Mapping[Style, Notation] = field(default_factory=dict)
    # The sorts of value seen so far; None once all have been, or if they cannot matter.
    seen: Mapping[Style, Evidence] | None = None
    spec: ColumnSpec = ColumnSpec()
    remembered: Sequence[str] = ()  # As in `ReadOptions`.
    learnt: frozenset[str] = frozenset()
    # Whether its first values come after a publish, undeclared. Then it must cost no row.
    added: bool = False

    @property
    def may_become_text(self) -> bool:
        return self.added and self.dtype != pl.String

    def as_text(self) -> "Column":
        return replace(self, start=pl.String(), dtype=pl.String(), seen=None, learnt=frozenset())

    @property
    def surveyed(self) -> bool:
        """Whether its values have a say in how it is read."""
        patterned = self.spec.format not in (None, CURRENCY)
        return self.textual and self.start not in (pl.String, EACH_TYPE) and not patterned

    def given(self, notation: Notation, dated: bool) -> Notation:
        """With its own settings. `dated` says that some column is known to hold dates."""
        if dated and not self.start.is_temporal():  # Then %Y%m%d is for that one, not for ids.
            patterns = ("date_format", "timestamp_format")
            for name in (n for n in patterns if _ALL_DIGITS.fullmatch(getattr(notation, n) or "")):
                notation = replace(notation, **{name: None})  # type: ignore[arg-type]
        spec = self.spec
        return replace(notation, rounds=self.declared, format=spec.format, truncates=spec.truncate)

    def decided(self, evidence: Tallies, beside: Tallies, given: Notations) -> "Column":
        """With the type and notations that this evidence calls for."""
        try:
            return self._decided(evidence, beside, given)
        except DataFault:
            if not self.added:
                raise
            return replace(self, dtype=pl.String(), notations=given)

    def _decided(self, evidence: Tallies, beside: Tallies, given: Notations) -> "Column":
        seen = {s: (evidence.get(s, Evidence()), beside.get(s, Evidence()), s) for s in given}
        notations = {s: inference.notation_of(*seen[s], given[s], self.remembered) for s in given}
        dtype, total = self.start, inference.pooled(evidence, notations)
        if dtype == pl.Null and not self.declared:
            dtype = inference.exact(inference.inferred(total), total, self.role)
        elif not self.declared:
            dtype = inference.grown(self.name, dtype, total, self.role)
        if self.role == "order_by" and dtype == pl.String and not self.start.is_integer():
            raise inference.text_order(self.name, total)
        may_be_lists = not self.declared and (self.start == pl.Null or self.start.is_integer())
        for style, tally in evidence.items():
            inference.check_decided(self.name, dtype, tally, notations[style])
            stated = "," in (given[style].decimal, *self.remembered) or style is Style.SEMICOLONS
            commas = notations[style].decimal == "," and tally["vote", ","]
            if may_be_lists and not stated and commas and dtype.is_numeric():
                inference.check_no_lists(self.name, tally, seen[style][1])
        useful = (
            {".", ","} if dtype.is_numeric() else {"day", "month"} if dtype.is_temporal() else set()
        )
        learnt = {lesson for each in seen.values() for lesson in inference.lessons(*each) & useful}
        return replace(self, dtype=dtype, notations=notations, learnt=frozenset(learnt))


def match_names(tables: Sequence[RawTable], options: ReadOptions) -> list[dict[str, str]]:
    """For each table, its own names with the names of the columns that they mean."""
    spellings = options.spellings()
    # A lone frame or typed file has nothing to be matched with, so `a` and `A` may differ.
    alone = len(tables) == 1 and tables[0].style is Style.TYPED and not options.for_lake
    matched, known = [], {*spellings, *(folded(old) for old, _ in options.former)}
    needs_header = options.stored and options.csv.header in (None, True)
    for table in tables:
        if needs_header and not table.style.marks_strings:
            _require_header(table, known)
        names: dict[str, str] = {}
        for index, own in enumerate(table.schema):
            if not alone:
                spellings.setdefault(folded(own), own.strip() or f"_c{index}")
            names[own] = spellings.get(folded(own), own)
        if options.for_lake and any("\0" in name for name in names):
            raise DataFault(f"{table.url}: a column's name holds a NUL character; rename it")
        names = as_on_their_date(names, options)
        if table.style is not Style.JSON:  # Its records may each have their own spelling.
            check_distinct(table.url, names.values())
        check_columns(table.url, max(len(names), len(spellings)))
        matched.append(names)
    return matched


def as_on_their_date(names: Mapping[str, str], options: ReadOptions) -> dict[str, str]:
    """In an old date's file, a former name is still its column's, even if another has it now."""
    found, spellings = dict(names), options.spellings() if options.former else {}
    for old, new in options.former:
        if (present := spellings.get(folded(new), new)) not in found.values():
            found |= {
                own: present
                for own in names
                if folded(own) == folded(old) and found[own] == names[own]
            }
    return found


def _require_header(table: RawTable, known: set[str]) -> None:
    """A first row taken for a header would put its values into messages, as column names."""
    own = [name for name in table.schema if name not in table.from_folders]
    if own and known.isdisjoint(map(folded, own)):
        raise DataFault(
            f"{table.url}: its first row names none of the dataset's columns; set csv.header to"
            " their names if it has no header row or, if every column was renamed, declare their"
            " aliases under columns:"
        )


def check_distinct(url: str, names: Iterable[str]) -> None:
    seen: dict[str, int] = {}
    for number, name in enumerate(names, 1):
        # The name is left out: in a file that lacks its header it would be a cell's value.
        if (first := seen.setdefault(name, number)) != number:
            raise DataFault(
                f"{url or 'the frame'}: columns {first} and {number} have the same name, counting"
                " aliases and ignoring case and padding; rename or remove one",
                detail=f'the repeated name is "{name}"',
            )


def known_column(name: str, given: Sequence[pl.DataType | None], options: ReadOptions) -> Column:
    """`given` is its type in each file that has it, None standing for text."""
    spec = options.columns.get(name, ColumnSpec())
    textual = any(dtype is None or dtype == pl.String for dtype in given)
    if spec.is_coded and options.changes != "debezium":
        raise ConfigError(f'column "{name}": its format is only for `changes: debezium`')
    if spec.mixed != "cast":
        return Column(name, pl.String() if spec.mixed == "text" else EACH_TYPE, True, textual)
    role, stored = options.role_of(name), instance(options.stored.get(name, pl.Null))
    remembered = options.remembered.get(name, ())
    if role == "key":
        _require_spelling(name, given, parse_type(spec.type) if spec.type else None, stored)
    if spec.type:
        declared = parse_type(spec.type)
        start = for_lake(name, declared) if options.for_lake else declared
        start = start if options.timezone == "UTC" else with_zone(start)
        return Column(name, start, True, textual, spec=spec, remembered=remembered)
    added = bool(options.stored) and stored == pl.Null and role == "value"
    typed = list(dict.fromkeys(dtype for dtype in given if dtype is not None))
    try:
        if options.for_lake or len(typed) > 1:
            typed = [for_lake(name, dtype) for dtype in typed]
        if options.timezone != "UTC":  # Rules take a time without a zone for one in UTC.
            typed = list(map(with_zone, typed))
        start = _common(name, [dtype for dtype in typed if dtype != pl.String])
    except DataFault:
        if not added:
            raise
        start = pl.String()
    # A type that the stored one cannot be widened to is left for the registry to judge.
    start = widened(stored, start) or start
    if start == pl.Null and pl.String() in typed:
        start = pl.String()
    if role != "value" and start.is_float() and stored.is_integer():
        start = stored  # As when pandas writes whole numbers as doubles, for the sake of a NULL.
    return Column(name, start, False, textual, role, remembered=remembered, added=added)


def _require_spelling(
    name: str,
    given: Sequence[pl.DataType | None],
    declared: pl.DataType | None,
    stored: pl.DataType,
) -> None:
    """A key that is stored as text must not pass through a number: 007 would come back as 7."""
    if stored != pl.String:
        return
    if any(dtype is not None and dtype.is_float() for dtype in given):
        raise DataFault(
            f'key column "{name}" is stored as text but arrives as a double, which does not say '
            "whether 250.0 was 250; have it delivered as text or as whole numbers"
        )
    if declared is not None and declared != pl.String:
        raise DataFault(
            f'key column "{name}" is stored as text, and reading it as {type_label(declared)} '
            f"could make two keys one; add {type_line(name, stored)}"
        )


def _common(name: str, dtypes: Sequence[pl.DataType]) -> pl.DataType:
    common: pl.DataType = pl.Null()
    for dtype in dtypes:
        if (wider := widened(common, dtype)) is None:
            raise DataFault(
                f'column "{name}" is {type_label(common)} in one file and {type_label(dtype)} in'
                " another; under columns: declare its type, or set mixed to text or struct"
            )
        common = wider
    return common
