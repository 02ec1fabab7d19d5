"""Opened files, joined into one source."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice

import polars as pl

from dq.core.batching import gathered
from dq.core.errors import DataFault
from dq.core.source import Outgrown, Source
from dq.ingest import inference
from dq.ingest.columns import known_column, match_names
from dq.ingest.formats import undecoded
from dq.ingest.limits import batch_rows
from dq.ingest.options import Corrections, ReadOptions
from dq.ingest.parts import Part, parts_of, runs
from dq.ingest.plan import Typing
from dq.ingest.raw import ParsedPiece, RawTable, Style
from dq.ingest.shards import TypedShard, census, full_census, planned, settled_plan
from dq.storage import FileInfo

SAMPLE_VALUES = 2000
Groups = Sequence[Sequence[Part]]


def assemble(
    tables: Sequence[RawTable],
    options: ReadOptions,
    files: Sequence[FileInfo] = (),
    corrections: Corrections | None = None,
) -> Source:
    tables = list(map(undecoded.as_rejects, tables))
    matched = match_names(tables, options)
    given: dict[str, list[pl.DataType | None]] = defaultdict(list)
    parts: list[Part] = []
    for table, names in zip(tables, matched, strict=True):
        for own, dtype in table.schema.items():
            given[names[own]].append(dtype)
        parts += parts_of(table, names, options, (corrections or {}).get(table.url, {}))
    for name in (name for part in parts for name in part.names.values()):
        given.setdefault(name, [None])  # A correction may bring a column that no file has.
    columns = {name: known_column(name, dtypes, options) for name, dtypes in given.items()}
    styles = {table.style for table in tables}
    plan = Typing(columns, {style: inference.configured(style, options) for style in styles})
    cast = frozenset(
        name
        for name, column in columns.items()
        if corrections or any(dtype != column.start for dtype in given[name])
    )
    source = Source(pl.Schema(), [], tuple(files), partial=_partial(matched), converted=cast)
    groups = list(gathered(parts, lambda part: part.piece.load, 1, overshoot=False))
    if styles != {Style.TYPED} and len(groups) == 1 and _is_small(parts, len(columns)):
        return _typed_at_once(source, plan, groups)
    return planned(source, _guessed(plan, groups), groups)


def _partial(matched: Sequence[Mapping[str, str]]) -> frozenset[str]:
    with_columns = [set(names.values()) for names in matched if names]
    holders = Counter(name for names in with_columns for name in names)
    return frozenset(name for name, count in holders.items() if count < len(with_columns))


def _is_small(parts: Sequence[Part], width: int) -> bool:
    held = [
        part.piece.records.frame.height for part in parts if isinstance(part.piece, ParsedPiece)
    ]
    return len(held) == len(parts) and sum(held) <= batch_rows(width)


def _typed_at_once(source: Source, plan: Typing, groups: Groups) -> Source:
    """Columns whose type is known are surveyed only if some value does not plainly fit."""

    def typed(final: Typing) -> Source:
        lazy = planned(source, final, groups)
        return replace(lazy, shards=[TypedShard(list(shard.read())) for shard in lazy.shards])

    unknown = [name for name, c in plan.columns.items() if c.surveyed and c.start == pl.Null]
    try:
        return typed(plan.decided(full_census(plan, groups, unknown), complete=True))
    except (Outgrown, DataFault):
        return typed(settled_plan(plan, groups))


def _guessed(plan: Typing, groups: Groups) -> Typing:
    """A plan from the first records of each style of file."""
    wanted = dict.fromkeys(name for name, column in plan.columns.items() if column.surveyed)
    firsts = {parts[0].style: parts for parts in reversed(groups)} if wanted else {}
    sample = [run for parts in firsts.values() for run in islice(runs(parts, wanted), 1)]
    try:
        return plan.decided(census(plan, sample, SAMPLE_VALUES), complete=False)
    except DataFault:  # The rest of the files may decide what the sample leaves open.
        return settled_plan(plan, groups)
