"""Shards that type their pieces' records, and the survey that settles the types for good."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby, islice

import polars as pl

from dq.core.executor import Executor
from dq.core.source import Batch, Outgrown, Shortcut, Source
from dq.ingest.advice import type_line
from dq.ingest.conversion_plan import Survey, Typing, WrongGuess
from dq.ingest.files.blocks import FilePiece
from dq.ingest.files.raw_blocks import ahead
from dq.ingest.json.typing_rules import TooManyFields
from dq.ingest.name_matching import Column
from dq.ingest.pieces import NamedPiece, RawBatch, raw_batches
from dq.ingest.raw import VALUE, Records, Style, frame_of, innermost, narrowed
from dq.ingest.types import leaf_count, type_label
from dq.ingest.values.convert import Converted, misfit_reasons, nulls
from dq.ingest.values.notation import Evidence
from dq.ingest.values.render import rendered

Groups = Sequence[Sequence[NamedPiece]]  # One for each shard.


@dataclass(frozen=True)
class FileShard:
    pieces: Sequence[NamedPiece]
    plan: Typing

    def read(self, columns: Collection[str] | None = None) -> Iterator[Batch]:
        chosen = self.plan.columns.keys() if columns is None else set(columns)
        wanted = {name: c.dtype for name, c in self.plan.columns.items() if name in chosen}
        shortcuts = self._shortcuts(columns)
        typed = partial(self._batches, wanted, shortcuts)
        # A loop's variable would keep each batch in memory while the next is read.
        batches = chain.from_iterable(map(typed, raw_batches(self.pieces, wanted | shortcuts)))
        # A whole file is one shard, so only its stages can be worked on side by side.
        first = innermost(self.pieces[0].inner)
        return ahead(first.syntax.text, batches) if isinstance(first, FilePiece) else batches

    def _batches(
        self, wanted: dict[str, pl.DataType], shortcuts: dict[str, Shortcut], batch: RawBatch
    ) -> Iterator[Batch]:
        try:
            typed = self._typed(batch, wanted, shortcuts)
        except WrongGuess:
            raise Outgrown(resurveyed) from None
        yield from _by_file(batch, typed)

    def _shortcuts(self, columns: Collection[str] | None) -> dict[str, Shortcut]:
        if not isinstance(columns, Mapping) or any(p.style != Style.TYPED for p in self.pieces):
            return {}
        return {name: shortcut for name, shortcut in columns.items() if shortcut}

    def _typed(
        self, batch: RawBatch, wanted: dict[str, pl.DataType], as_read: Container[str]
    ) -> Batch:
        height = sum(records.frame.height for _, records in batch.members)
        plan = _without_guesses(self.plan, batch.lead.mute) if batch.lead.mute else self.plan
        style, raws = batch.lead.style, list(batch.columns())
        done = {name: Converted(raw) for name, raw, _ in raws if name in as_read}
        if not style.marks_strings:
            done |= plan.plainly_converted({name: raw for name, raw, _ in raws}, style)
        done |= {n: plan.converted(n, raw, bare, style) for n, raw, bare in raws if n not in done}
        del raws
        columns, text, misfits = [], {}, []
        for name, dtype in wanted.items():
            column = done.get(name) or Converted(nulls(VALUE, dtype, height))
            columns.append(column.values.alias(name))
            if column.text is not None:
                text[name] = column.text
            if (indices := column.misfits()) is not None:
                assert column.text is not None
                own, unfit = plan.columns[name], column.text.gather(indices)
                notation = own.notations[style]
                reason = misfit_reasons(unfit, dtype, notation, _misfit_reason(own))
                found = indices.to_frame("index")
                misfits.append(found.with_columns(column=pl.lit(name), reason=reason))
        rows = frame_of(columns, height)
        return Batch(rows, "", text=text, misfits=pl.concat(misfits) if misfits else None)


@dataclass(frozen=True)
class TypedShard(FileShard):
    """Batches that were typed when their small files were opened."""

    batches: Sequence[Batch]

    def read(self, columns: Collection[str] | None = None) -> Iterator[Batch]:
        chosen = set(self.plan.columns if columns is None else columns)
        for batch in self.batches:
            rows = narrowed(batch.rows, chosen)
            text = {name: values for name, values in batch.text.items() if name in chosen}
            misfits = batch.misfits
            if misfits is not None:
                misfits = _if_any(misfits.filter(misfits["column"].is_in(list(chosen))))
            yield replace(batch, rows=rows, text=text, misfits=misfits)


def _misfit_reason(column: Column) -> str:
    reason = f"does not fit the type {type_label(column.dtype)}"
    if column.declared or not column.dtype.is_nested():
        return reason
    cure = type_line(column.name, pl.String())
    return f"{reason}; to keep values of any shape as JSON text, add {cure}"


def _without_guesses(plan: Typing, names: Collection[str]) -> Typing:
    settled = {n: replace(c, seen=None, added=False) for n, c in plan.columns.items() if n in names}
    return replace(plan, columns={**plan.columns, **settled})


def _if_any(frame: pl.DataFrame) -> pl.DataFrame | None:
    return None if frame.is_empty() else frame


def _by_file(batch: RawBatch, typed: Batch) -> Iterator[Batch]:
    start = 0
    for url, members in groupby(batch.members, lambda member: member[0].url):
        every = [records for _, records in members]
        height, misfits = sum(records.frame.height for records in every), typed.misfits
        if misfits is not None:
            mine = misfits.filter(pl.col("index").is_between(start, start + height, closed="left"))
            misfits = _if_any(mine.with_columns(pl.col("index") - start))
        text = {name: values.slice(start, height) for name, values in typed.text.items()}
        rejects = [records.rejects for records in every if records.rejects is not None]
        if height or rejects:
            unparsed = pl.concat(rejects) if rejects else None
            rows = typed.rows.slice(start, height)
            yield Batch(rows, url, _positions(every), text, misfits, unparsed)
        start += height


def _positions(every: Sequence[Records]) -> pl.Series | int:
    first, *rest = every
    end = first.positions + first.frame.height if isinstance(first.positions, int) else None
    for records in rest:
        if not isinstance(records.positions, int) or records.positions != end:
            return pl.concat([each.numbered().alias(VALUE) for each in every], rechunk=True)
        end = records.positions + records.frame.height
    return first.positions


def surveyed(plan: Typing, found: Iterable[RawBatch], most: int | None = None) -> Survey:
    """A tally of the text in these batches, or of about `most` values spread over each."""
    tallies: dict[str, dict[Style, Evidence]] = defaultdict(lambda: defaultdict(Evidence))
    for batch in found:
        for name, text, bare in batch.columns():
            as_text = text.dtype == pl.String or batch.lead.style is not Style.TYPED
            if as_text and name not in batch.lead.mute:
                step = len(text) // most + 1 if most else 1
                thinned = None if bare is None else bare.gather_every(step)
                sample = rendered(text.gather_every(step) if step > 1 else text)
                tally = plan.survey(name, sample, thinned, batch.lead.style)
                tallies[name][batch.lead.style] += tally
    return tallies


def survey_all(plan: Typing, groups: Groups, names: Collection[str]) -> Survey:
    def count(pieces: Sequence[NamedPiece]) -> Survey:
        return surveyed(plan, raw_batches(pieces, dict.fromkeys(names)))

    total: dict[str, dict[Style, Evidence]] = {name: {} for name in names}
    for tallies in Executor().map(count, groups if names else []):
        for name, by_style in tallies.items():
            for style, found in by_style.items():
                total[name][style] = total[name].get(style, Evidence()) + found
    return total


def settled_plan(plan: Typing, groups: Groups) -> Typing:
    names = [name for name, column in plan.columns.items() if column.surveyed]
    try:
        plan = plan.decided(survey_all(plan, groups, names), complete=True)
    except TooManyFields as fault:
        raise TooManyFields(f"{_with_most_fields(plan, groups)}: {fault}") from None
    return plan.as_text(_added_with_misfits(plan, groups))


def _with_most_fields(plan: Typing, groups: Groups) -> str:
    """The URL of that file."""
    nested = {name: None for name, column in plan.columns.items() if column.start.is_nested()}

    def fields(piece: NamedPiece) -> int:
        tallies = surveyed(plan, islice(raw_batches([piece], nested), 1)).values()
        keys = (key for styles in tallies for found in styles.values() for key in found)
        return sum(leaf_count(key[1]) for key in keys if key[0] in ("struct", "list"))

    return max({piece.url: piece for piece in chain(*groups)}.values(), key=fields).url


def _added_with_misfits(plan: Typing, groups: Groups) -> set[str]:
    """Only converting tells: a value may look like a date, and be 30 February."""
    wanted = {name: c.dtype for name, c in plan.columns.items() if c.may_become_text}
    found = set()
    for batch in (batch for pieces in groups if wanted for batch in raw_batches(pieces, wanted)):
        for name, raw, bare in batch.columns():
            try:
                if name not in found and name not in batch.lead.mute:
                    plan.converted(name, raw, bare, batch.lead.style)
            except WrongGuess:
                found.add(name)
    return found


def planned(source: Source, plan: Typing, groups: Groups) -> Source:
    columns = plan.columns.values()
    return replace(
        source,
        schema=pl.Schema({column.name: column.dtype for column in columns}),
        shards=[FileShard(pieces, plan) for pieces in groups],
        from_text=frozenset(c.name for c in columns if c.textual and c.dtype != pl.String),
        notations={c.name: c.learnt for c in columns if c.learnt},
    )


def resurveyed(source: Source) -> Source:
    """The source under types that all of its values have had a say in, so it never grows again."""
    shards = [shard for shard in source.shards if isinstance(shard, FileShard)]
    groups = [shard.pieces for shard in shards]
    return planned(source, settled_plan(shards[0].plan, groups), groups)
