"""Tells what the erasures make of each record, by keyed hashes alone.

| A record                                                 | Is         |
|----------------------------------------------------------|------------|
| Has the values in the matched columns                    | erased     |
| The same, but is a delete and not matched by its key     | bare       |
| Has them as whole fields, where a column cannot be read  | blanked    |
| Has them in another image of the row                     | imaged     |

An erased record is dropped before any rule runs. The others are judged like any record, and only
what the lake keeps of them as text changes (`scrubbing.py`).
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from zoneinfo import ZoneInfo

import polars as pl

from dq import sql
from dq.ingest.options import folded
from dq.ingest.types import parse_type
from dq.ingest.values.render import rendered
from dq.lake import Lake
from dq.lake.ledger import erasures
from dq.lake.ledger.erasures import Erasure, Match
from dq.pipeline.erasure import whole_fields
from dq.pipeline.erasure.images import Images
from dq.pipeline.erasure.names import Names
from dq.pipeline.erasure.spelling import Speller, digests
from dq.schema.model import Registry

Text = Mapping[str, pl.Series]  # What typed columns were read from.


@dataclass(frozen=True)
class Probe:
    """All the matches of one column, which is then hashed once."""

    key: str
    names: Names
    type: str
    zones: tuple[str, ...]


Hits = Mapping[tuple[Probe, str], set[int]]  # The records that have each digest.


@dataclass(frozen=True)
class Traces:
    """Masks, of which at most one is true for a record."""

    erased: pl.Series
    bare: pl.Series
    blanked: pl.Series
    imaged: pl.Series

    @property
    def scrubbed(self) -> pl.Series:
        return self.bare | self.blanked | self.imaged


@dataclass(frozen=True)
class Erased:
    erasures: Sequence[Sequence[tuple[Probe, Match]]]
    speller: Speller
    key: frozenset[str]
    kept: frozenset[str]  # The fields that a delete needs.
    is_read: frozenset[str] | None  # The words of `select`.
    delete_when: str | None
    now: datetime

    @classmethod
    def of(cls, lake: Lake, registry: Registry, given: Sequence[Erasure]) -> "Erased":
        dataset, shape = lake.dataset, lake.shape(registry)

        def probe(erasure: Erasure, match: Match) -> tuple[Probe, Match]:
            names = Names.of_match(dataset, registry, match)
            return Probe(erasure.key, names, match.type, tuple(erasure.zones)), match

        probes = [[probe(erasure, match) for match in erasure.matches] for erasure in given]
        tested = sql.columns_of(dataset.delete_condition) if dataset.delete_condition else []
        key = Names.of(dataset, registry, shape.key)
        needed = Names.of(dataset, registry, [*shape.key, *shape.order_by, *tested])
        matched = {name for each in probes for p, _ in each for name in p.names.fields}
        words = frozenset(map(folded, re.findall(r"\w+", " ".join(dataset.select))))
        return cls(
            probes,
            Speller.of(dataset),
            key.columns,
            needed.fields - (matched - needed.columns),
            words if dataset.select else None,
            dataset.delete_condition,
            datetime.now(UTC).astimezone(ZoneInfo(dataset.timezone)),
        )

    @classmethod
    def in_force(cls, lake: Lake) -> "Erased":
        return cls.of(lake, lake.registry(), erasures.in_force(lake.dataset))

    @property
    def names(self) -> list[Names]:
        return [probe.names for erasure in self.erasures for probe, _ in erasure]

    def wanted(self) -> set[str]:
        """The folded names of the columns that tell, after `select`."""
        tested = sql.columns_of(self.delete_when) if self.delete_when else []
        return {*(name for names in self.names for name in names.columns), *map(folded, tested)}

    def columns(self, present: Iterable[str]) -> list[str]:
        wanted = self.wanted()
        return [name for name in present if folded(name) in wanted]

    def among(self, rows: pl.DataFrame, text: Text | None = None) -> pl.Series:
        """The rows that have the values in the very columns."""
        return self._meeting(rows.height, self._in_own(rows, text or {}))

    def among_keys(self, rows: pl.DataFrame) -> pl.Series:
        keys = pl.DataFrame([values for values in rows if folded(values.name) in self.key])
        return self._meeting(rows.height, self._in_own(keys, {}))

    def dropped(self, rows: pl.DataFrame, text: Text) -> pl.Series:
        return self._less_deletes(self.among(rows, text), rows, text)

    def traces(
        self, rows: pl.DataFrame, cells: pl.DataFrame, lines: pl.Series, text: Text
    ) -> Traces:
        """Of the same records: typed and after `select`, as text, and as lines if not parsed."""
        own, nested = self._in_own(rows, text), whole_fields.json_in(cells)

        def meeting(others: Callable[[Probe, set[int]], pl.DataFrame]) -> pl.Series:
            return self._meeting(rows.height, own, self._hits(lambda *given: [others(*given)]))

        erased = self._less_deletes(self._meeting(rows.height, own), rows, text)
        found = meeting(partial(_unread_fields, rows, cells, lines, self.now)) & ~erased
        bare = found & self._deletes(rows, text) if found.any() else found
        # Parsing JSON is slow, so a pattern first finds the few records that may have an image.
        imaged = meeting(lambda probe, _: whole_fields.members(nested, probe.names.fields))
        if (imaged := imaged & ~erased & ~found).any():
            imaged &= meeting(partial(_in_images, self.images(rows.columns), cells, imaged))
        return Traces(erased, bare, found & ~bare, imaged)

    def in_lines(self, lines: pl.Series) -> pl.Series:
        """Of texts that have no columns, those that hold the values as whole fields."""
        hits = self._hits(lambda _, lengths: [whole_fields.in_unparsed(lines, lengths)])
        return self._meeting(len(lines), hits)

    def images(self, selected: Iterable[str]) -> Images:
        members = {name for names in self.names for name in names.fields}
        return Images(members, self.is_read, set(map(folded, selected)))

    def _deletes(self, rows: pl.DataFrame, text: Text) -> pl.Series:
        if not self.delete_when:
            return _mask(rows.height, ())
        present = set(map(folded, rows.columns))
        absent = (n for n in sql.columns_of(self.delete_when) if folded(n) not in present)
        rows = rows.with_columns(pl.lit(None).alias(name) for name in absent)
        try:
            predicate = sql.predicate(
                self.delete_when, rows.schema, self.now, text.keys() & rows.columns
            )
        except sql.SqlError:  # The gate reports it.
            return _mask(rows.height, ())
        return _mask(rows.height, predicate.mask(rows, text).cast(pl.Boolean).arg_true())

    def _less_deletes(self, found: pl.Series, rows: pl.DataFrame, text: Text) -> pl.Series:
        """Without its delete, a key's older row would return."""
        if found.any() and self.delete_when:
            return found & (~self._deletes(rows, text) | self.among_keys(rows))
        return found

    def _in_own(self, rows: pl.DataFrame, text: Text) -> Hits:
        def own(probe: Probe, _: set[int]) -> Iterable[pl.DataFrame]:
            columns = [values for values in rows if folded(values.name) in probe.names.columns]
            if probe.type == "string":  # It may have been erased before the column had a type.
                columns += [text[values.name] for values in columns if values.name in text]
            return map(whole_fields.numbered, columns)

        return self._hits(own)

    def _hits(self, values: Callable[[Probe, set[int]], Iterable[pl.DataFrame]]) -> Hits:
        """`values` gives `row` and `text`, which may be of any type."""
        alike, hits = defaultdict(list), defaultdict(set)
        for probe, match in (each for erasure in self.erasures for each in erasure):
            alike[probe].append(match)
        for probe, matches in alike.items():
            lengths = {length for match in matches for length in match.lengths}
            wanted, dtype = {d for match in matches for d in match.digests}, parse_type(probe.type)
            for given in (each for each in values(probe, lengths) if each.height):
                for texts in self.speller.spellings(given["text"], dtype, probe.zones):
                    possible = texts.filter(texts.str.len_chars().is_in(lengths))
                    if found := digests(probe.key, possible, wanted):
                        at = texts.is_in(list(found))
                        for row, text in given.with_columns(text=texts).filter(at).iter_rows():
                            hits[probe, found[text]].add(row)
        return hits

    def _meeting(self, height: int, *hits: Hits) -> pl.Series:
        """The records that meet all matches of an erasure."""
        found: set[int] = set()
        for erasure in self.erasures:
            each = (
                {row for some in hits for d in match.digests for row in some.get((probe, d), ())}
                for probe, match in erasure
            )
            found |= set.intersection(*each)
        return _mask(height, sorted(found))


def _unread_fields(
    rows: pl.DataFrame,
    cells: pl.DataFrame,
    lines: pl.Series,
    now: datetime,
    probe: Probe,
    lengths: set[int],
) -> pl.DataFrame:
    """Every field of the records whose matched column is absent, a misfit or not parsed."""
    unread = ~_mask(rows.height, ())
    for values in (values for values in rows if folded(values.name) in probe.names.columns):
        unread &= values.alias("value").is_null()
    if not unread.any():
        return whole_fields.FIELDS
    parsed = whole_fields.in_cells(cells.filter(unread))
    found = fields = pl.concat([parsed, whole_fields.in_unparsed(lines.filter(unread), lengths)])
    for formula in probe.names.formulas if fields.height else ():  # Any field may be its input.
        from dq.sql.projection import of_each

        with suppress(sql.SqlError):  # It takes no text.
            found = found.vstack(fields.with_columns(text=rendered(of_each(formula, fields, now))))
    return found.with_columns(row=unread.arg_true().gather(found["row"]))


def _in_images(
    images: Images, cells: pl.DataFrame, mask: pl.Series, probe: Probe, lengths: set[int]
) -> pl.DataFrame:
    found = [
        (row, value)
        for row, record in zip(mask.arg_true(), cells.filter(mask).to_dicts(), strict=True)
        for name, text in record.items()
        for value in images.values_in(name, text or "", probe.names.fields)
    ]
    return pl.DataFrame(found, whole_fields.FIELDS.schema, orient="row")


def _mask(height: int, rows: Sequence[int] | pl.Series) -> pl.Series:
    none = pl.repeat(False, height, eager=True)
    return none.scatter(rows, True) if len(rows) else none
