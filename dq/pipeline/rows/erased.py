"""Tells the records that have been erased, in rows of any kind, by keyed hashes alone."""

import base64
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import polars as pl

from dq.config import Dataset
from dq.ingest.options import folded
from dq.ingest.types import parse_type
from dq.ingest.values.convert import from_text, from_typed
from dq.ingest.values.notation import Notation
from dq.ingest.values.render import rendered
from dq.lake import Lake, erasures
from dq.lake.erasures import Erasure, Match
from dq.schema.identity import Identities
from dq.schema.model import Registry

ESCAPE = re.compile(r"(\\u[0-9a-fA-F]{4}|\\[\"/\\])+")
JSON_TEXT = r'"(?:[^"\\]|\\.)*"'
JSON_VALUE = rf"{JSON_TEXT}|[-+.\w]+"
# Beside a separator or a quote, but not within a time such as 10:42.
BOUNDARY = re.compile(r"""^|$|(?<=[\s,;|"'{\[\x01])|(?=[\s,;|"'}\]\x01])|(?<=[^\d]:)""")
SHORTEST_ANYWHERE = 8  # A shorter value could stand in any column, or among bytes, by chance.


def spelled(values: pl.Series, dtype: pl.DataType, notations: Sequence[Notation]) -> pl.Series:
    """The one text of each value under the type that it was erased as, or NULL."""
    if values.dtype == pl.String != dtype:
        readings = (from_text(values, dtype, notation).values for notation in notations)
        values = pl.select(pl.coalesce(readings)).to_series()
    elif values.dtype != dtype:
        values = from_typed(values, dtype, notations[0]).values
    return rendered(values).str.strip_chars()


def notations_of(dataset: Dataset) -> list[Notation]:
    """Quarantine has values as their files spelled them."""
    csv, plain = dataset.csv, Notation(timezone=dataset.timezone)
    formats = {"date_format": csv.date_format, "timestamp_format": csv.timestamp_format}
    marks = [csv.decimal] if csv.decimal else ".,"
    own = (replace(plain, decimal=mark, thousands=csv.thousands, **formats) for mark in marks)  # type: ignore[arg-type]
    return [*own, plain]


def digests(key: str, texts: pl.Series, among: Sequence[str] | None = None) -> pl.DataFrame:
    """`index` and `digest` of each text, or only of those whose digest is one of some."""
    from dq.sql.database import session  # DuckDB hashes a whole column without Python.

    query = "SELECT index, sha256($key || text) AS digest FROM texts WHERE text IS NOT NULL"
    query += "" if among is None else " AND digest IN (SELECT unnest($among))"
    with session(query) as cursor:
        cursor.register("texts", texts.to_frame("text").with_row_index().to_arrow())
        given = {"key": key} | ({} if among is None else {"among": list(among)})
        return pl.DataFrame(cursor.sql(query, params=given))


@dataclass(frozen=True)
class Erased:
    erasures: Sequence[Erasure]
    names: Mapping[tuple[str, int], Sequence[str]]  # What a match's column may be called now.
    notations: Sequence[Notation]
    selects: bool  # Whether the files' columns are others than curated's.

    @classmethod
    def of(cls, lake: Lake, registry: Registry, given: Sequence[Erasure]) -> "Erased":
        identities, names = Identities.of(registry), {}
        spellings = lake.dataset.read_options(registry).spellings() if given else {}
        for match in (match for erasure in given for match in erasure.matches):
            owner = identities.owner(match.column, match.schema_version)
            stored = identities.name_of(owner) or match.column
            declared = spellings.get(folded(stored), stored)
            names[match.column, match.schema_version] = [folded(declared), folded(stored)]
        return cls(given, names, notations_of(lake.dataset), bool(lake.dataset.select))

    @classmethod
    def in_force(cls, lake: Lake) -> "Erased":
        return cls.of(lake, lake.registry(), erasures.in_force(lake.dataset))

    def wanted(self) -> list[str]:
        return [name for names in self.names.values() for name in names]

    def columns(self, present: Iterable[str]) -> list[str]:
        """Those of these that tell."""
        wanted = set(self.wanted())
        return [name for name in present if folded(name) in wanted]

    def among(self, rows: pl.DataFrame) -> pl.Series:
        """The rows that have the values in the very columns."""
        return self._meeting(
            rows.height, lambda matches: self._in(matches[0], self._own(matches[0], rows))
        )

    def quoted_in(self, cells: pl.DataFrame) -> pl.Series:
        """Of records as text, also those that have the values under another name, or nested.

        For quarantine alone, where a mistake loses nothing that a reprocess would publish.
        """
        nested = [v for v in cells if v.alias("v").str.head(1).is_in(["{", "["]).any()]

        def texts(matches: Sequence[Match]) -> pl.DataFrame:
            match, lengths = matches[0], {n for each in matches for n in each.lengths}
            own = self._own(match, cells) or ([] if self.selects else cells.get_columns())
            names = "|".join(map(pl.escape_regex, self.names[match.column, match.schema_version]))
            members = [_found(rf'(?i)"(?:{names})": ?({JSON_VALUE})', values) for values in nested]
            telling = [length for length in lengths if length >= SHORTEST_ANYWHERE]
            strings = [_found(f"({JSON_TEXT})", values) for values in nested if telling]
            strings = [s.filter(pl.col("text").str.len_chars().is_in(telling)) for s in strings]
            return pl.concat([self._in(match, own), *members, *strings])

        return self._meeting(cells.height, texts)

    def _own(self, match: Match, rows: pl.DataFrame) -> list[pl.Series]:
        present, names = (
            {folded(v.name): v for v in rows},
            self.names[match.column, match.schema_version],
        )
        return [present[name] for name in dict.fromkeys(names) if name in present]

    def _in(self, match: Match, columns: Sequence[pl.Series]) -> pl.DataFrame:
        each = (spelled(values, parse_type(match.type), self.notations) for values in columns)
        texts = (pl.Series(dtype=pl.String), *each)
        return pl.concat(text.to_frame("text").with_row_index("row") for text in texts)

    def in_text(self, records: pl.Series) -> pl.Series:
        """For records that have no columns: those that hold the values as whole fields."""

        def texts(matches: Sequence[Match]) -> pl.DataFrame:
            lengths = {length for match in matches for length in match.lengths}
            found = [(row, t) for row, text in enumerate(records) for t in _parts(text, lengths)]
            return pl.DataFrame(found, {"row": pl.UInt32, "text": pl.String}, orient="row")

        return self._meeting(len(records), texts)

    def _meeting(self, height: int, texts: Callable[[Sequence[Match]], pl.DataFrame]) -> pl.Series:
        """`texts` gives `row` and `text` for matches of one column, which is hashed once."""
        alike, rows_of = defaultdict(list), defaultdict(set)
        for erasure in self.erasures:
            for match in erasure.matches:
                alike[_kind(erasure, match)].append(match)
        for kind, matches in alike.items():
            given, wanted = texts(matches), [d for match in matches for d in match.digests]
            hits = digests(kind[0], given["text"], wanted)
            for row, digest in zip(given["row"].gather(hits["index"]), hits["digest"], strict=True):
                rows_of[kind, digest].add(row)
        found: set[int] = set()
        for erasure in self.erasures:
            each = (
                set().union(*(rows_of[_kind(erasure, match), d] for d in match.digests))
                for match in erasure.matches
            )
            found |= set.intersection(*each)
        return pl.repeat(False, height, eager=True).scatter(sorted(found), True)


def whole_text(rows: pl.DataFrame) -> pl.Series:
    """Each row's cells, a line each."""
    cells = pl.DataFrame(rendered(values).alias(str(n)) for n, values in enumerate(rows))
    return cells.select(pl.concat_str(pl.all(), separator="\n", ignore_nulls=True)).to_series()


def _found(pattern: str, values: pl.Series) -> pl.DataFrame:
    """`row` and `text` of each JSON value that the pattern's group takes."""
    rows = values.str.extract_all(pattern).to_frame("text").with_row_index("row").explode("text")
    value = pl.col("text").str.extract(pattern)
    unquoted = pl.format('{{"v":{}}}', value).str.json_path_match("$.v")
    return rows.drop_nulls().with_columns(text=unquoted.str.strip_chars())


def _kind(erasure: Erasure, match: Match) -> tuple[str, str, int, str]:
    return erasure.key, match.column, match.schema_version, match.type


def _parts(record: str | None, lengths: set[int]) -> set[str]:
    """Its runs of whole fields that are so long, as written and with JSON's escapes undone."""
    found, record = set[str](), record or ""
    for text in {record, ESCAPE.sub(_unescaped, record), record.replace('""', '"')}:
        ends = {boundary.start() for boundary in BOUNDARY.finditer(text)}
        found |= {text[start : start + n] for start in ends for n in lengths if start + n in ends}
    for line in record.splitlines():  # `dq land` keeps bytes in base64.
        with suppress(ValueError):
            text = base64.b64decode(line, validate=True).decode(errors="replace")
            long = [n for n in lengths if n >= SHORTEST_ANYWHERE]
            found |= {text[start : start + n] for start in range(len(text)) for n in long}
    return found


def _unescaped(escapes: re.Match[str]) -> str:
    return json.loads(f'"{escapes[0]}"').encode(errors="replace").decode()
