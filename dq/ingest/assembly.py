"""Opened files, joined into one source."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice

import polars as pl

from dq.core.batching import gathered
from dq.core.errors import DataFault
from dq.core.numbering import Numbering
from dq.core.source import Outgrown, Source
from dq.ingest import inference
from dq.ingest.conversion_plan import Typing
from dq.ingest.files.blocks import FilePiece
from dq.ingest.limits import batch_rows
from dq.ingest.name_matching import Column, known_column, match_names
from dq.ingest.options import Corrections, ReadOptions, folded
from dq.ingest.pieces import NamedPiece, named_pieces, raw_batches
from dq.ingest.raw import VALUE, ParsedPiece, RawTable, Style, changed_like, innermost
from dq.ingest.shards import Groups, TypedShard, planned, settled_plan, survey_all, surveyed
from dq.ingest.types import leaf_count
from dq.ingest.values.render import rendered
from dq.storage import FileInfo

SAMPLE_VALUES = 2000


def assemble(
    tables: Sequence[RawTable],
    options: ReadOptions,
    files: Sequence[FileInfo] = (),
    corrections: Corrections | None = None,
) -> Source:
    if any(table.style is Style.TYPED for table in tables):
        from dq.ingest.formats import pandas_types
        from dq.ingest.parquet import undecoded

        tables = [pandas_types.as_text(undecoded.as_rejects(table)) for table in tables]
    matched = match_names(tables, options)
    given: dict[str, list[pl.DataType | None]] = defaultdict(list)
    pieces: list[NamedPiece] = []
    for table, names in zip(tables, matched, strict=True):
        for own, dtype in table.schema.items():
            given[names[own]].append(dtype)
        pieces += named_pieces(table, names, options, (corrections or {}).get(table.url, {}))
    for name in (name for piece in pieces for name in piece.names.values()):
        given.setdefault(name, [None])  # A correction may bring a column that no file has.
    if len(given) > 1 and (needless := _repeating_the_date(pieces, given, options)):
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
    reparsed = any(isinstance(innermost(piece.inner), FilePiece) for piece in pieces)
    partial = _partial(matched) & set(columns)
    source = Source(pl.Schema(), [], tuple(files), partial=partial, converted=cast)
    source = replace(source, reparsed=reparsed, numberings=_numberings(tables))
    groups = list(gathered(pieces, lambda piece: piece.inner.load, 1, overshoot=False))
    if styles != {Style.TYPED} and len(groups) == 1 and _is_small(pieces, len(columns)):
        return _typed_at_once(source, plan, groups)
    return planned(source, _guessed(plan, groups), groups)


def _numberings(tables: Sequence[RawTable]) -> dict[str, list[Numbering]]:
    found: dict[str, list[Numbering]] = {}
    for table in tables:
        if table.numbering:
            found.setdefault(table.url, []).append(table.numbering)
    return found


def _partial(matched: Sequence[Mapping[str, str]]) -> frozenset[str]:
    with_columns = [set(names.values()) for names in matched if names]
    holders = Counter(name for names in with_columns for name in names)
    return frozenset(name for name, count in holders.items() if count < len(with_columns))


def _repeating_the_date(
    pieces: Sequence[NamedPiece], names: Iterable[str], options: ReadOptions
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
    for piece in (piece for piece in pieces if name in piece.names.values()):
        for records in piece.read({name: None}):
            for values in records.frame:
                if not rendered(values).alias(VALUE).is_in(spelled).fill_null(False).all():
                    return None
    return name


def _is_open(column: Column) -> bool:
    """Whether its type is unknown, or its decimal mark is yet to be learnt."""
    fractions = column.start.is_numeric() and not column.start.is_integer()
    return column.surveyed and (column.start == pl.Null or (fractions and not column.remembered))


def _is_small(pieces: Sequence[NamedPiece], width: int) -> bool:
    held = [p.inner.records.frame.height for p in pieces if isinstance(p.inner, ParsedPiece)]
    return len(held) == len(pieces) and sum(held) <= batch_rows(width)


def _typed_at_once(source: Source, plan: Typing, groups: Groups) -> Source:
    """Columns whose type is known are surveyed only if some value does not plainly fit."""

    def typed(final: Typing) -> Source:
        lazy = planned(source, final, groups)
        if not _is_small(groups[0], sum(map(leaf_count, lazy.schema.dtypes()))):
            return lazy
        batches = list(lazy.shards[0].read())
        return replace(lazy, shards=[TypedShard(groups[0], final, batches)])

    unknown = [name for name, column in plan.columns.items() if _is_open(column)]
    try:
        return typed(plan.decided(survey_all(plan, groups, unknown), complete=True))
    except (Outgrown, DataFault):
        return typed(settled_plan(plan, groups))


def _start(pieces: Sequence[NamedPiece]) -> Sequence[NamedPiece]:
    """Enough of them for a sample."""
    first = pieces[0]
    if isinstance(whole := innermost(first.inner), FilePiece):
        heads = (ParsedPiece(records, 0) for records in whole.head())
        return [replace(first, inner=changed_like(first.inner, head)) for head in heads]
    return pieces


def _guessed(plan: Typing, groups: Groups) -> Typing:
    """A plan from the first records of each style of file."""
    wanted = dict.fromkeys(name for name, column in plan.columns.items() if column.surveyed)
    firsts = {pieces[0].style: pieces for pieces in reversed(groups)} if wanted else {}
    sample = [b for some in firsts.values() for b in islice(raw_batches(_start(some), wanted), 1)]
    try:
        return plan.decided(surveyed(plan, sample, SAMPLE_VALUES), complete=False)
    except DataFault:  # The rest of the files may decide what the sample leaves open.
        return settled_plan(plan, groups)
