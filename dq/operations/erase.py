"""`dq erase`: turns the values that a person gives into an erasure, and carries it out."""

import re
import secrets
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import polars as pl

from dq.config import Dataset
from dq.core.errors import BadRequest, DqError, did_you_mean
from dq.ingest.options import folded
from dq.ingest.types import type_label, type_name
from dq.lake import Lake, erasures
from dq.lake.books import keep_books
from dq.lake.erasures import Erasure, Match
from dq.pipeline.admission import is_quarantines_own
from dq.pipeline.raw.discovery import files_by_date
from dq.pipeline.raw.erased_records import erased_in
from dq.pipeline.raw.reader import DateReader
from dq.pipeline.rows.erased import Erased, digests, notations_of, spelled
from dq.pipeline.undo import erasure
from dq.pipeline.undo.resumption import settle

SHORTEST_TELLING = 3  # A shorter value in a reason is there by chance.


@dataclass(frozen=True)
class Removed:
    found: Counter[str]  # Records, by where they were.
    raw: dict[str, int | None]  # By file. None if it could not be searched.


def erase(
    dataset: Dataset, values: Sequence[tuple[str, str]], by: str, reason: str, dry_run: bool = False
) -> Removed:
    """`values` are columns and texts. A record must have one of the texts in each column."""
    _require_discreet(reason, values)
    lake = Lake(dataset)
    lake.require_in_step()
    earlier = erasures.in_force(dataset)
    key = earlier[0].key if earlier else secrets.token_hex(16)
    matches = list(_matches(lake, key, values))
    asked = Erasure(
        by=by,
        reason=reason,
        at=datetime.now(UTC),
        key=key,
        matches=matches,
        select=list(dataset.select),
    )
    erased = Erased.of(lake, lake.registry(), [asked])
    if dry_run:
        return Removed(erasure.rehearse(lake, erased), dict(_in_raw(lake, asked)))
    lake.ledger.take_format()
    settle(lake)
    if not (erasures.unfinished(dataset) and earlier[-1].matches == matches):
        erasures.journal(dataset).add(erasures.EVER, asked)
    if dataset.stream:
        _land_what_is_staged(dataset)
    found = erasure.finish(lake)
    keep_books(lake)
    raw, dated = dict(_in_raw(lake, asked)), files_by_date(dataset).items()
    names = {(day, dataset.project.relative(file.url)) for day, files in dated for file in files}
    erasures.note_listed(dataset, {(day, name) for day, name in names if name in raw})
    return Removed(found, raw)


def _require_discreet(reason: str, values: Sequence[tuple[str, str]]) -> None:
    if not reason.strip():
        raise BadRequest("the reason is empty; say why")
    for name, text in values:
        word = rf"(?<!\w){re.escape(text.strip())}(?!\w)"
        if len(text.strip()) >= SHORTEST_TELLING and re.search(word, reason, re.IGNORECASE):
            raise BadRequest(
                f'the reason is kept in the lake, and it holds the value of "{name}"; reword it'
            )


def _matches(lake: Lake, key: str, values: Sequence[tuple[str, str]]) -> Iterator[Match]:
    registry, dataset = lake.registry(), lake.dataset
    types = registry.stored_types()
    if not (dataset.select and types):  # A column may never have come further than quarantine.
        held = (name for name in lake.quarantine.table.types() if not is_quarantines_own(name))
        types = dict.fromkeys([*held, *dataset.columns], pl.String()) | types
    names = {folded(name): name for name in types}
    names |= {folded(old): new for old, new in registry.renames().items()}
    by_column = defaultdict(list)
    for given, text in values:
        if folded(given) not in names:
            hint = did_you_mean(given, types) or f"see `dq schema show {dataset.name}`"
            raise BadRequest(f'{dataset.name} has no column "{given}"; {hint}')
        by_column[names[folded(given)]].append(text.strip())
    for name, texts in by_column.items():
        dtype = pl.String() if types[name] == pl.Null else types[name]
        if dtype.is_nested():
            raise BadRequest(f'"{name}" is {type_label(dtype)}; match on a plain column')
        usual = spelled(pl.Series(texts), dtype, notations_of(dataset)[::-1])
        if usual.has_nulls() or "" in texts:
            raise BadRequest(f"--match {name}: give a value of its type, {type_label(dtype)}")
        spellings = pl.concat([usual, pl.Series(texts)]).unique().sort()
        yield Match(
            column=name,
            schema_version=len(registry.versions),
            type=type_name(dtype),
            digests=sorted(digests(key, spellings)["digest"]),
            lengths=sorted(set(spellings.str.len_chars())),
        )


def _in_raw(lake: Lake, asked: Erasure) -> Iterator[tuple[str, int | None]]:
    relative = lake.dataset.project.relative
    for day, files in files_by_date(lake.dataset.model_copy(update={"files": "all"})).items():
        try:
            places = erased_in(DateReader.of(lake, day), files, [asked], any_trace=True)
            yield from sorted(Counter(relative(url) for url, _ in places).items())
        except DqError:
            yield from ((relative(file.url), None) for file in files)


def _land_what_is_staged(dataset: Dataset) -> None:
    from dq.operations.land.journal import Landings
    from dq.operations.land.paths import RawPaths

    Landings(dataset, RawPaths(dataset)).settled()
