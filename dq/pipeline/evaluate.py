"""The evaluate step: check the schema, then one pass that judges and stages every record."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import polars as pl

from dq import engine, gate
from dq.errors import DataFault
from dq.lake.shape import Shape
from dq.lake.table import rows_in
from dq.parallel import call_on
from dq.pipeline import checksums, copies, repeats
from dq.pipeline.admission import admitted, require_free_names
from dq.pipeline.findings import record
from dq.pipeline.split import Split, Splitter
from dq.pipeline.work import Work
from dq.source import Batch, Shard, Source, settled
from dq.stacking import stacked


def evaluate(work: Work) -> None:
    if work.ahead:
        return
    judge_files(work)
    checksums.finish(work)
    if split := work.split:
        split.passed, split.failed = map(work.staging.combine, (split.passed, split.failed))
        count_rows(work, split)
        block_copies(work, split)


def judge_files(work: Work) -> None:
    if work.source is None:
        return
    found = len(work.attempt.causes), len(work.attempt.notes)

    def judge(source: Source) -> Split:
        del work.attempt.causes[found[0] :], work.attempt.notes[found[1] :]
        work.source, work.tally = source, None
        return judged(work, source)

    try:
        work.split = settled(work.source, judge, partial(call_on, work.executor))
    except DataFault as fault:
        work.source = None
        work.block("bad_file", str(fault))


def count_rows(work: Work, split: Split) -> None:
    for discard in work.discards:
        split.read[work.dataset.project.locate(discard.file)] += 1
    work.manifest.require_rows({file.url: split.read[file.url] for file in work.files})
    rows = work.attempt.rows
    rows.read, rows.superseded = split.read.total(), split.superseded
    rows.quarantined = rows_in(split.failed) + len(work.discards)
    work.attempt.reasons = dict(split.reasons.most_common())


def judged(work: Work, source: Source) -> Split:
    require_free_names(work, source)
    if not source.schema or not admitted(work, source):
        split_shard = partial(unjudged, splitter_of(work, None))
        split = Split.total(list(work.executor.map(split_shard, stacked(source).shards)))
        if not source.schema and split.read.total():
            work.block("bad_file", "none of its records can be parsed into columns")
        return split
    splitter = splitter_of(work, work.shape)
    tally = engine.measure(source, work.ruleset, options_of(work, work.references), splitter)
    work.tally = tally if work.ruleset.dynamic else None
    split = Split.total(recorded(tally, work).sunk)
    repeats.resolve(split, splitter, work.shape)
    return split


def recorded(tally: engine.Tally, work: Work) -> engine.Evaluation:
    record(evaluation := tally.evaluation(), work)
    work.attempt.score = gate.score(work.attempt.rules)
    return evaluation


def judge_again(work: Work) -> bool:
    """Reach the verdicts under the history that `work.basis` now has. False if that needs rows."""
    if work.tally is None:  # No rule ran.
        return True
    if not work.tally.move_to(options_of(work, {})):
        return False
    recorded(work.tally, work)
    return True


def unjudged(splitter: Splitter, shard: Shard) -> Split:
    return Split.total([splitter(Unjudged(batch)) for batch in shard.read()])


@dataclass(frozen=True)
class Unjudged:
    """A batch of a date that is blocked before any rule runs."""

    batch: Batch
    repeated_key: None = None

    @property
    def quarantined(self) -> pl.Series:
        return pl.repeat(False, self.batch.rows.height, eager=True)

    def failures(self, mask: pl.Series) -> pl.DataFrame:
        none = pl.Series([[]], dtype=pl.List(pl.String)).new_from_index(0, int(mask.sum()))
        return pl.DataFrame({"rules": none, "reasons": none})


def splitter_of(work: Work, shape: Shape | None) -> Splitter:
    names = {file.url: work.dataset.project.relative(file.url) for file in work.files}
    return Splitter(
        work.staging, str(work.day), work.attempt.number, names, shape, sample_step(work)
    )


def options_of(work: Work, references: Mapping[str, Source]) -> engine.Options:
    earlier = work.lake.ledger.published(before=work.day) if work.ruleset.analyzers else {}
    return engine.Options(
        references=references,
        now=work.now,
        timezone=work.dataset.timezone,
        composite=work.dataset.composite,
        history=work.basis.history,
        day=work.day,
        anomaly_mode=work.dataset.anomaly_mode,
        distributions=earlier[max(earlier)].distributions if earlier else {},
        gate=True,
        folder=work.dataset.project.folder,
        key=work.shape.key,
        lenient=frozenset(w.target for w in work.attempt.waivers if w.publish_rows),
        executor=work.executor,
    )


def sample_step(work: Work) -> int:
    compared = work.dataset.files == "distinct" and len(work.files) > 1
    return copies.one_in(work.files) if compared else 0


def block_copies(work: Work, split: Split) -> None:
    if step := sample_step(work):
        files = {f.url: seen for f, seen in zip(work.files, work.attempt.files, strict=True)}
        for message in copies.copies(files, split.read, split.samples, step):
            work.block("duplicate_files", message)
    split.samples = []
