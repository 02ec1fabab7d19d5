"""`dq erase`: turns the values that a person gives into an erasure, and carries it out."""

import re
import secrets
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

import polars as pl

from dq import storage
from dq.config import Dataset
from dq.core.errors import BadRequest, did_you_mean
from dq.core.partition import Partition
from dq.ingest.options import folded
from dq.ingest.types import parse_type, type_label, type_name
from dq.ingest.values.render import rendered
from dq.lake import Lake
from dq.lake.ledger import erasures
from dq.lake.ledger.erasures import Erasure, Match, Renaming
from dq.lake.maintenance import expire_versions
from dq.lake.summaries import summarise
from dq.lake.versions import stored_names
from dq.operations.renewal import Renewal, renew
from dq.pipeline.admission import is_quarantines_own
from dq.pipeline.changes.borrowers import may_part_a_key
from dq.pipeline.erasure import in_raw, search, search_ids, stand_ins, sweep
from dq.pipeline.erasure.matcher import Erased
from dq.pipeline.erasure.names import Names
from dq.pipeline.erasure.search import Finding, Search, Sought
from dq.pipeline.erasure.spelling import Speller, digests
from dq.pipeline.raw.discovery import files_by_partition
from dq.pipeline.undo.resumption import settle

SHORTEST_TELLING = 3  # A shorter value in a reason is there by chance.
Asked = list[tuple[Match, pl.Series]]  # With the plain spellings, which are never stored.


@dataclass(frozen=True)
class Removed:
    found: Counter[str]  # Records, by where they were.
    raw: dict[str, int | None]  # By file. None if it could not be searched.
    left: list[Finding] = field(default_factory=list)  # Where a value still stands in the lake.
    renewal: Renewal = field(default_factory=Renewal)


def erase(
    dataset: Dataset, values: Sequence[tuple[str, str]], by: str, reason: str, dry_run: bool = False
) -> Removed:
    """`values` are columns and texts. A record must have one of the texts in each column."""
    _require_discreet(reason, values)
    lake = Lake(dataset)
    lake.require_in_step()
    earlier, zone = erasures.in_force(dataset), dataset.timezone
    key = earlier[0].key if earlier else secrets.token_hex(16)
    zones = [*(each for each in lake.curated.contract().zones if each != zone), zone]
    asked = list(_matches(lake, key, zones, values))
    erasure = Erasure(
        by=by,
        reason=reason,
        at=datetime.now(UTC),
        key=key,
        matches=[match for match, _ in asked],
        select=list(dataset.select),
        zones=zones,
    )
    erased = Erased.of(lake, lake.registry(), [erasure])
    if dry_run:
        swept = sweep.rehearse(lake, erased)
        return Removed(swept.records, _by_name(_to_scrub(lake, erasure, swept)))
    lake.ledger.take_format()
    settle(lake)
    if not (erasures.unfinished(dataset) and earlier[-1].matches == erasure.matches):
        erasures.journal(dataset).add(erasures.EVER, erasure)
    if dataset.stream:
        _land_what_is_staged(dataset)
    swept, looking = sweep.finish(lake), _search_for(lake, erased, asked)
    raw = _to_scrub(lake, erasure, swept)
    listed = {(at, name) for at, name in raw if not looking.in_path(name)}
    has_lent = dataset.changes == "debezium" and may_part_a_key(dataset, erasure)
    if has_lent:  # Its borrowers must hear of it, even where raw has expired.
        listed |= {(at, "") for at in swept.thinned if not looking.in_path(at.id)}
    erasures.note_listed(dataset, listed)
    renewal = renew(dataset) if has_lent else Renewal()
    if has_lent:
        _forget_borrowed(lake := Lake(dataset))
    left = _left(lake, looking, key)
    summarise(lake)
    return Removed(swept.records, _by_name(raw), left, renewal)


def _forget_borrowed(lake: Lake) -> None:
    """A borrower's earlier attempts have left rows in versions, and files for time travel."""
    with lake.workspace("erase") as staging:
        expire_versions(lake, replace(staging, key=lake.built_shape().key))
    sweep.finish(lake)


def _left(lake: Lake, looking: Search, key: str) -> list[Finding]:
    """What only the plain values can find is taken out too, as far as it can be."""
    dataset, locate = lake.dataset, lake.dataset.project.locate

    def standing() -> list[Finding]:
        return [*looking.through(dataset), *search_ids.through(dataset, looking)]

    found = standing()
    spare = {each.url for each in found if each.kind == search.DICTIONARY}
    named = {each.name for each in found if each.kind == search.FOLDER}
    # The next run would record the name of a file that is still there.
    gone = {name for name in named if not storage.at(locate(name)).stat(locate(name))}
    if ids := {Partition(each.name) for each in found if each.kind == search_ids.ID}:
        for at, files in files_by_partition(dataset, ledger=lake.ledger).items():
            if any(looking.in_path(dataset.project.relative(file.url)) for file in files):
                ids.discard(at)
    if gone or ids:
        known = lake.ledger.on(*{at.date for at in ids})
        names = {name: stand_ins.for_name(name, looking.in_path, key) for name in gone}
        new_ids = stand_ins.for_ids(ids, known, looking.in_path, key)
        erasures.begin_renaming(dataset, Renaming(names=names, ids=new_ids))
    elif not spare:
        return found
    sweep.finish(lake, spare)
    return standing()


def _search_for(lake: Lake, erased: Erased, asked: Asked) -> Search:
    shape, numbered = lake.built_shape(), lake.versions.table.types()
    stored = {folded(name): own.rpartition("_")[0] for name, own in stored_names(shape).items()}

    def in_tables(names: frozenset[str]) -> frozenset[str]:
        prefixes = {stored[name] for name in names if name in stored}
        return names | {name for name in numbered if name.rpartition("_")[0] in prefixes}

    sought = [
        Sought(frozenset(texts), parse_type(m.type).is_numeric(), in_tables(n.columns), n.paths)
        for (m, texts), n in zip(asked, erased.names, strict=True)
    ]
    return Search(sought, in_tables(erased.key), erased.kept)


def _to_scrub(
    lake: Lake, erasure: Erasure, swept: sweep.Swept
) -> Mapping[tuple[Partition, str], int | None]:
    locate = lake.dataset.project.locate
    blanked = Counter((partition, name) for partition, name, _ in swept.blanked).items()
    there = {at: n for at, n in blanked if storage.at(locate(at[1])).stat(locate(at[1]))}
    return {**there, **in_raw.holding(lake, erasure)}


def _by_name(files: Mapping[tuple[Partition, str], int | None]) -> dict[str, int | None]:
    return {name: files[partition, name] for partition, name in sorted(files)}


def _require_discreet(reason: str, values: Sequence[tuple[str, str]]) -> None:
    if not reason.strip():
        raise BadRequest("the reason is empty; say why")
    for name, text in values:
        word = rf"(?<!\w){re.escape(text.strip())}(?!\w)"
        if len(text.strip()) >= SHORTEST_TELLING and re.search(word, reason, re.IGNORECASE):
            raise BadRequest(
                f'the reason is kept in the lake, and it holds the value of "{name}"; reword it'
            )


def _matches(
    lake: Lake, key: str, zones: list[str], values: Sequence[tuple[str, str]]
) -> Iterator[tuple[Match, pl.Series]]:
    registry, dataset = lake.registry(), lake.dataset
    types = registry.stored_types()
    if not (dataset.select and types):  # A column may never have come further than quarantine.
        held = (name for name in lake.quarantine.table.types() if not is_quarantines_own(name))
        types = dict.fromkeys([*held, *dataset.columns], pl.String()) | types
    names = {folded(name): name for name in types}
    for name in registry.stored_types():
        others = Names.of(dataset, registry, [name]).columns
        names |= dict.fromkeys(others.difference(map(folded, registry.stored_types())), name)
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
        had = {parse_type(f.type) for v in registry.history() for f in v.fields if f.name == name}
        spellings = _spellings(dataset, zones, name, pl.Series(texts), dtype, had)
        own = Names.of(dataset, registry, [name]).columns
        match = Match(
            column=name,
            schema_version=len(registry.versions),
            type=type_name(dtype),
            digests=sorted(digests(key, spellings).values()),
            lengths=sorted(set(spellings.str.len_chars())),
            joined=[n for n in registry.stored_types() if n != name and folded(n) in own],
        )
        yield match, spellings


def _spellings(
    dataset: Dataset,
    zones: list[str],
    name: str,
    texts: pl.Series,
    dtype: pl.DataType,
    had: set[pl.DataType],
) -> pl.Series:
    """As typed, and as the lake has stored them under each zone and each type that it `had`."""
    found, notations = [texts], Speller.of(dataset).notations[::-1]
    for zone in zones[::-1]:
        speller = Speller([replace(notation, timezone=zone) for notation in notations])
        found.append(rendered(speller.typed(texts, dtype)))
        for former in had if dtype == pl.String else ():
            then = rendered(speller.typed(texts, former)) if not former.is_nested() else texts
            # As text, 007 is not 7, but a stored 7.0 was a 7.
            is_same = pl.select(pl.lit(then).str.starts_with(pl.lit(texts))).to_series()
            found.append(then if former.is_temporal() else then.filter(is_same))
    if found[1].has_nulls() or "" in texts:
        raise BadRequest(f"--match {name}: give a value of its type, {type_label(dtype)}")
    return pl.concat(each.alias("text") for each in found).drop_nulls().unique().sort()


def _land_what_is_staged(dataset: Dataset) -> None:
    from dq.operations.land.destinations import RawPaths
    from dq.operations.land.landings import Landings

    Landings(dataset, RawPaths(dataset)).settled()
