"""Opened files, joined into one source."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice

import polars as pl

from dq.core.batching import gathered
from dq.core.errors import DataFault
from dq.core.source import Outgrown, Source
from dq.ingest import inference
from dq.ingest.conversion_plan import Typing
from dq.ingest.files.blocks import Stream
from dq.ingest.formats import pandas_types
from dq.ingest.limits import batch_rows
from dq.ingest.name_matching import Column, known_column, match_names
from dq.ingest.options import Corrections, ReadOptions, folded
from dq.ingest.parquet import undecoded
from dq.ingest.parts import Part, parts_of, runs
from dq.ingest.raw import VALUE, ParsedPiece, RawTable, Style
from dq.ingest.shards import TypedShard, census, full_census, planned, settled_plan
from dq.ingest.types import leaf_count
from dq.ingest.values.render import rendered
from dq.storage import FileInfo

SAMPLE_VALUES = 2000
Groups = Sequence[Sequence[Part]]


def assemble(
    tables: Sequence[RawTable],
    options: ReadOptions,
    files: Sequence[FileInfo] = (),
    corrections: Corrections | None = None,
) -> Source:
    tables = [pandas_types.as_text(undecoded.as_rejects(table)) for table in tables]
    matched = match_names(tables, options)
    given: dict[str, list[pl.DataType | None]] = defaultdict(list)
    parts: list[Part] = []
    for table, names in zip(tables, matched, strict=True):
        for own, dtype in table.schema.items():
            given[names[own]].append(dtype)
        parts += parts_of(table, names, options, (corrections or {}).get(table.url, {}))
    for name in (name for part in parts for name in part.names.values()):
        given.setdefault(name, [None])  # A correction may bring a column that no file has.
    if len(given) > 1 and (needless := _repeating_the_date(parts, given, options)):
        del given[needless]
    columns = {name: known_column(name, dtypes, options) for name, dtypes in given.items()}
    styles = {table.style for table in tables}
    notations = {style: inference.configured(style, options) for style in styles}
    plan = Typing(columns, notations, inference.configured(Style.CSV, options))
    cast = frozenset(
        name
        for name, column in columns.items()
        if corrections or any(dtype != column.start for dtype in given[name])
    )
    source = Source(
        pl.Schema(), [], tuple(files), partial=_partial(matched) & set(columns), converted=cast
    )
    source = replace(source, streamed=any(isinstance(part.piece, Stream) for part in parts))
    groups = list(gathered(parts, lambda part: part.piece.load, 1, overshoot=False))
    if styles != {Style.TYPED} and len(groups) == 1 and _is_small(parts, len(columns)):
        return _typed_at_once(source, plan, groups)
    return planned(source, _guessed(plan, groups), groups)


def _partial(matched: Sequence[Mapping[str, str]]) -> frozenset[str]:
    with_columns = [set(names.values()) for names in matched if names]
    holders = Counter(name for names in with_columns for name in names)
    return frozenset(name for name, count in holders.items() if count < len(with_columns))


def _repeating_the_date(
    parts: Sequence[Part], names: Iterable[str], options: ReadOptions
) -> str | None:
    """The column that is named as the lake's partition, if every value in it is that date."""
    if not options.partition:
        return None
    partition, day = options.partition
    name = next((name for name in names if folded(name) == folded(partition)), None)
    if name is None or options.role_of(name) != "value":
        return None
    spelled = [str(day), f"{day:%Y%m%d}", f"{day:%Y/%m/%d}"]
    # A corrected record has no such column, since quarantine has none.
    for part in (part for part in parts if name in part.names.values()):
        for records in part.read({name: None}):
            for values in records.frame:
                if not rendered(values).alias(VALUE).is_in(spelled).fill_null(False).all():
                    return None
    return name


def _is_open(column: Column) -> bool:
    """Whether its type is unknown, or its decimal mark is yet to be learnt."""
    fractions = column.start.is_numeric() and not column.start.is_integer()
    return column.surveyed and (column.start == pl.Null or (fractions and not column.remembered))


def _is_small(parts: Sequence[Part], width: int) -> bool:
    held = [
        part.piece.records.frame.height for part in parts if isinstance(part.piece, ParsedPiece)
    ]
    return len(held) == len(parts) and sum(held) <= batch_rows(width)


def _typed_at_once(source: Source, plan: Typing, groups: Groups) -> Source:
    """Columns whose type is known are surveyed only if some value does not plainly fit."""

    def typed(final: Typing) -> Source:
        lazy = planned(source, final, groups)
        if not _is_small(groups[0], sum(map(leaf_count, lazy.schema.dtypes()))):
            return lazy
        return replace(lazy, shards=[TypedShard(list(shard.read())) for shard in lazy.shards])

    unknown = [name for name, column in plan.columns.items() if _is_open(column)]
    try:
        return typed(plan.decided(full_census(plan, groups, unknown), complete=True))
    except (Outgrown, DataFault):
        return typed(settled_plan(plan, groups))


def _start(parts: Sequence[Part]) -> Sequence[Part]:
    """Enough of them for a sample."""
    if isinstance(piece := parts[0].piece, Stream):
        return [replace(parts[0], piece=head) for head in piece.head()]
    return parts


def _guessed(plan: Typing, groups: Groups) -> Typing:
    """A plan from the first records of each style of file."""
    wanted = dict.fromkeys(name for name, column in plan.columns.items() if column.surveyed)
    firsts = {parts[0].style: parts for parts in reversed(groups)} if wanted else {}
    sample = [run for parts in firsts.values() for run in islice(runs(_start(parts), wanted), 1)]
    try:
        return plan.decided(census(plan, sample, SAMPLE_VALUES), complete=False)
    except DataFault:  # The rest of the files may decide what the sample leaves open.
        return settled_plan(plan, groups)
