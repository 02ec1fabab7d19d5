"""Looks for the plain values once an erasure is done. It shares no logic with the matcher."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dq import storage
from dq.config import Dataset
from dq.core.errors import NotFound
from dq.core.executor import in_threads
from dq.pipeline.erasure.stand_ins import STAND_IN
from dq.storage import FileInfo

AREAS = ("curated", "versions", "quarantine", "staging", "repairs", "audit")
ROWS, DICTIONARY, FOLDER, STATISTICS = (
    "a record",
    "a dictionary",
    "a raw path",
    "a statistic",
)
SHORTEST_NAME = 8  # A shorter text, or one without a letter, may be in a path by chance.
Fields = list[tuple[tuple[str, ...], str]]


@dataclass(frozen=True)
class Sought:
    """A column's values, and where they may not stand. Names are in lower case."""

    texts: frozenset[str]
    is_number: bool
    columns: frozenset[str]  # Of typed tables.
    paths: frozenset[tuple[str, ...]]  # In records as they came.

    def is_in(self, text: object) -> bool:
        if (text := str(text).strip()) in self.texts:
            return True
        with suppress(InvalidOperation):
            return self.is_number and any(Decimal(text) == Decimal(each) for each in self.texts)
        return False

    def among(self, values: Any) -> Any:
        if pa.types.is_dictionary(values.type):
            values = values.cast(values.type.value_type)
        if "string" in str(values.type):
            values = pc.utf8_trim_whitespace(values.cast(pa.large_string()))
        typed = []
        for text in self.texts:
            with suppress(pa.ArrowException):
                typed.append(pa.array([text]).cast(values.type))
        return pc.is_in(values, pa.concat_arrays(typed)) if typed else pa.repeat(False, len(values))


@dataclass(frozen=True, order=True)
class Finding:
    url: str
    kind: str
    name: str = ""  # Of the raw file, for a folder's name.


@dataclass(frozen=True)
class Search:
    sought: Sequence[Sought]  # All must meet in one record.
    key: Collection[str]  # As typed tables name its columns.
    spared: Collection[str]  # The fields that a delete keeps.

    def through(self, dataset: Dataset) -> list[Finding]:
        folders = (dataset.url_in(area) for area in AREAS)
        files = [file for folder in folders for file in storage.at(folder).walk(folder)]
        files = [file for file in files if "/_delta_log/" not in file.url]
        return sorted({each for found in in_threads(self._in_file, files) for each in found})

    def in_path(self, name: str) -> list[str]:
        """The parts of a raw file's name that are the values."""
        # A stand-in may begin with another file's name, to keep its place after it.
        plain = {part: unquote(STAND_IN.sub("", part)) for part in name.split("/")}
        pairs = [(part, *text.rpartition("=")[::2]) for part, text in plain.items()]
        found = [
            [
                part
                for part, column, value in pairs
                if column.lower() in each.columns and each.is_in(value)
                or any(_names(value, text) for text in each.texts)
            ]
            for each in self.sought
        ]  # fmt: skip
        return [part for parts in found for part in parts] if all(found) else []

    def _in_file(self, file: FileInfo) -> set[Finding]:
        store, found = storage.at(file.url), list[tuple[str, str]]()
        try:
            if file.url.endswith(".parquet"):
                found += self._in_parquet(store.local_copy(file))
            elif re.search(r"/\d{4}-[^/]*\.json$", file.url):
                found += self._in_json(json.loads(store.read(file.url)))
        except (NotFound, FileNotFoundError):  # A run has just cleared it away.
            pass
        finally:
            store.release_copies([file])
        return {Finding(file.url, *each) for each in found}

    def _in_parquet(self, path: str) -> Iterator[tuple[str, str]]:
        with pq.ParquetFile(path, coerce_int96_timestamp_unit="us", pre_buffer=False) as file:
            names = file.schema_arrow.names
            if "_dq_source_file" in names:
                yield from self._in_quarantine(file)
                return
            own = [[n for n in names if n.lower() in each.columns] for each in self.sought]
            if all(own) and self._in_rows(file, own, {"_dq_kind"}.intersection(names)):
                yield ROWS, ""
            elif not file.metadata.created_by.startswith("Polars"):  # A copy, or another engine's.
                yield from ((DICTIONARY, "") for name in names if self._is_spare(path, file, name))

    def _in_rows(self, file: Any, own: list[list[str]], kind: set[str]) -> bool:
        wanted = {name for names in own for name in names}
        is_key = all(any(name.lower() in self.key for name in names) for names in own)
        rows = file.read([*wanted, *kind], use_threads=False)
        if not any(pc.any(self.sought[0].among(rows[name])).as_py() for name in own[0]):
            return False
        if kind and not is_key:  # A delete keeps its key and order.
            rows = rows.filter(pc.field("_dq_kind").is_null() | (pc.field("_dq_kind") == 0))
        for each, names in zip(self.sought, own, strict=True):
            rows = pa.concat_tables(rows.filter(each.among(rows[name])) for name in names)
        return bool(rows.num_rows)

    def _is_spare(self, path: str, file: Any, name: str) -> bool:
        """Whether a column's dictionary has a value that none of its cells has."""
        dtype = file.schema_arrow.field(name).type
        if pa.types.is_nested(dtype) or "string" not in str(dtype):  # No copied file has nesting.
            return False
        with pq.ParquetFile(path, read_dictionary=[name]) as coded:
            chunks = coded.read([name]).column(0).chunks
        return any(
            pc.any(each.among(chunk.dictionary)).as_py() and not pc.any(each.among(chunk)).as_py()
            for chunk in chunks
            for each in self.sought
        )

    def _in_quarantine(self, file: Any) -> Iterator[tuple[str, str]]:
        hint = "|".join(_hint(text) for text in self.sought[0].texts)
        for batch in file.iter_batches():
            names = pc.unique(batch["_dq_source_file"]).to_pylist()
            yield from ((FOLDER, name) for name in names if self.in_path(name))
            own = [n for n in batch.schema.names if not re.match("_dq_(?!record)|DataQuality", n)]
            maybe = pa.repeat(False, len(batch))
            for name in own:
                found = pc.match_substring_regex(batch[name].cast(pa.large_string()), hint)
                maybe = pc.or_kleene(maybe, found)
            for record in batch.select(own).filter(maybe).to_pylist():
                if self._in_record(record, record.pop("_dq_record", None), has_failed=True):
                    yield ROWS, ""

    def _in_json(self, entry: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
        corrections = entry.get("corrections", ())
        files = [each for each in entry.get("files") or () if isinstance(each, dict)]
        names = [*(each["name"] for each in files), *(each["file"] for each in corrections)]
        yield from ((FOLDER, name) for name in names if self.in_path(name))
        for each in corrections:
            if self._in_record(each["values"], each.get("record"), bool(each.get("discard"))):
                yield ROWS, ""
            if self._in_record(each.get("original") or {}, None, has_failed=True):
                yield ROWS, ""
        edges = {n: found["BinEdges"] for n, found in entry.get("distributions", {}).items()}
        shown = {n: [value] for n, value in entry.get("metrics", {}).items()} | edges
        for name, values in shown.items() if len(self.sought) == 1 else ():
            about = re.match(r"Column\.(.*)\.(Minimum|Maximum|Median|Distribution)\b", name)
            is_own = about and about[1].lower() in self.sought[0].columns
            if is_own and any(map(self.sought[0].is_in, values)):
                yield STATISTICS, ""

    def _in_record(self, cells: Mapping[str, Any], line: str | None, has_failed: bool) -> bool:
        fields = [each for name, text in cells.items() for each in _fields((name.lower(),), text)]
        parts = [part.strip() for part in re.split(r'[,;|\t"]', line or "")]

        def has(each: Sought) -> bool:
            own = [text for path, text in fields if path in each.paths]
            ends = {path[-1] for path in each.paths}
            old = [t for p, t in fields if p[-1] in ends and {"before", "old"}.intersection(p[:-1])]
            unread = has_failed and not own and (each.paths or line)
            others = [text for path, text in fields if unread and path[-1] not in self.spared]
            if each.columns.isdisjoint(self.key) and not each.columns.isdisjoint(self.spared):
                own = []  # A delete's order, which stays.
            return any(map(each.is_in, [*own, *old, *others, *parts]))

        return all(map(has, self.sought))


def _fields(path: tuple[str, ...], value: Any) -> Fields:
    if len(path) == 1 and isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        with suppress(ValueError, RecursionError):
            value = json.loads(value, parse_float=str)
    if isinstance(value, dict):
        return [f for name, each in value.items() for f in _fields((*path, name.lower()), each)]
    if isinstance(value, list):
        return [field for each in value for field in _fields((*path, "[]"), each)]
    return [] if value in (None, "") else [(path, str(value))]


def _hint(text: str) -> str:
    """What any cell with this value has, whatever is escaped or padded in it."""
    return max(re.findall("[A-Za-z0-9]+", text), key=len, default=".")


def _names(part: str, text: str) -> bool:
    telling = len(text) >= SHORTEST_NAME and any(map(str.isalpha, text))
    return telling and bool(re.search(rf"(^|[_ -]){re.escape(text)}($|[._ -])", part))
