"""Tells the records that have been erased, in rows of any kind, by keyed hashes alone."""

import base64
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import repeat

import polars as pl

from dq.core.executor import Executor
from dq.core.source import Shard, Source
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
BOUNDARY = re.compile(r"(?<!\w)|(?!\w)")
SHORTEST_IN_BINARY = 6  # It has no word ends, so a shorter value could be there by chance.


def spelled(values: pl.Series, dtype: pl.DataType, timezone: str) -> pl.Series:
    """The one text of each value under the type that it was erased as, or NULL."""
    if values.dtype != dtype:
        convert = from_text if values.dtype == pl.String else from_typed
        values = convert(values, dtype, Notation(timezone=timezone)).values
    return rendered(values).str.strip_chars()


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
    timezone: str

    @classmethod
    def of(cls, lake: Lake, registry: Registry, given: Sequence[Erasure]) -> "Erased":
        identities, names = Identities.of(registry), {}
        spellings = lake.dataset.read_options(registry).spellings() if given else {}
        for match in (match for erasure in given for match in erasure.matches):
            owner = identities.owner(match.column, match.schema_version)
            stored = identities.name_of(owner) or match.column
            declared = spellings.get(folded(stored), stored)
            names[match.column, match.schema_version] = [folded(declared), folded(stored)]
        return cls(given, names, lake.dataset.timezone)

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
        present = {folded(name): name for name in rows.columns}

        def texts(match: Match) -> pl.DataFrame:
            names = self.names[match.column, match.schema_version]
            name = next((present[name] for name in names if name in present), None)
            values = rows[name] if name else pl.Series(dtype=pl.String)
            return (
                spelled(values, parse_type(match.type), self.timezone)
                .to_frame("text")
                .with_row_index("row")
            )

        return self._meeting(rows.height, lambda matches: texts(matches[0]))

    def in_text(self, records: pl.Series) -> pl.Series:
        """For records that have no columns: those that hold the values as whole words."""

        def texts(matches: Sequence[Match]) -> pl.DataFrame:
            lengths = {length for match in matches for length in match.lengths}
            found = [(row, t) for row, text in enumerate(records) for t in _parts(text, lengths)]
            return pl.DataFrame(found, {"row": pl.UInt32, "text": pl.String}, orient="row")

        return self._meeting(len(records), texts)

    def places(self, source: Source, executor: Executor) -> dict[str, list[int]]:
        """The numbers of a source's erased records, by file."""
        names = self.columns(source.schema.names()) or source.schema.names()[:1]
        found = defaultdict(list)
        for some in executor.map(partial(self._places_in, names), source.shards):
            for file, position in some:
                found[file].append(position)
        return dict(found)

    def _places_in(self, names: list[str], shard: Shard) -> list[tuple[str, int]]:
        found: list[tuple[str, int]] = []
        for batch in shard.read(names):
            mask = self.among(batch.rows)
            files = repeat(batch.file) if batch.files is None else batch.files.filter(mask)
            found += zip(files, batch.numbered().filter(mask), strict=False)
            if batch.rejects is not None and batch.rejects.height:
                mask = self.in_text(whole_text(batch.rejects.drop("position", "reason")))
                found += zip(repeat(batch.file), batch.rejects["position"].filter(mask))
        return found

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


def _kind(erasure: Erasure, match: Match) -> tuple[str, str, int, str]:
    return erasure.key, match.column, match.schema_version, match.type


def _parts(record: str | None, lengths: set[int]) -> set[str]:
    """Its runs of whole words that are so long, as written and with JSON's escapes undone."""
    found, record = set[str](), record or ""
    for text in {record, ESCAPE.sub(_unescaped, record), record.replace('""', '"')}:
        ends = {boundary.start() for boundary in BOUNDARY.finditer(text)}
        found |= {text[start : start + n] for start in ends for n in lengths if start + n in ends}
    for line in record.splitlines():  # `dq land` keeps bytes in base64.
        with suppress(ValueError):
            text = base64.b64decode(line, validate=True).decode(errors="replace")
            long = [n for n in lengths if n >= SHORTEST_IN_BINARY]
            found |= {text[start : start + n] for start in range(len(text)) for n in long}
    return found


def _unescaped(escapes: re.Match[str]) -> str:
    return json.loads(f'"{escapes[0]}"').encode(errors="replace").decode()
