"""A date's evaluate step: check the schema, then one pass that judges and stages every record."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

from dq.config import Dataset
from dq.core.batching import stacked
from dq.core.errors import ConfigError, DataFault, did_you_mean
from dq.core.records import Attempt, ColumnScore, Rows
from dq.core.source import Source, settled
from dq.lake import Lake
from dq.lake.shape import Shape
from dq.lake.table import rows_in
from dq.pipeline.admission import Admission, admit
from dq.pipeline.ingest import DateInputs
from dq.pipeline.raw import checksums, copies
from dq.pipeline.rows import repeats
from dq.pipeline.rows.split import Split, Splitter


@dataclass(frozen=True)
class EvaluatedDate:
    record: Attempt  # With the causes that no rule or limit could outweigh.
    inputs: DateInputs
    splitter: Splitter
    source: Source | None = None  # Under its final types.
    admission: Admission | None = None
    split: Split = Split()


def evaluate(lake: Lake, inputs: DateInputs) -> EvaluatedDate:
    dataset, record = lake.dataset, inputs.record
    names = {file.url: dataset.project.relative(file.url) for file in inputs.files}
    splitter = Splitter(inputs.staging, str(record.partition), record.number, names)
    found = EvaluatedDate(record, inputs, splitter)
    try:
        with checksums.blaming_changes(dataset, record.partition, inputs.files):
            if inputs.source:
                found = settled(inputs.source, partial(judged, lake, found), inputs.executor.call)
    except DataFault as fault:
        found = replace(found, record=record.blocked_by("bad_file", str(fault)))
    found = replace(found, record=found.record.but(files=inputs.checksums.result()))
    return counted(dataset, found) if found.source else found


def judged(lake: Lake, start: EvaluatedDate, source: Source) -> EvaluatedDate:
    inputs, record, admission = start.inputs, start.record, None
    if source.schema:
        record, admission = admit(lake, record, source, inputs.basis.registry)
    if admission is None:
        split = Split.total(inputs.executor.map(start.splitter.unjudged, stacked(source).shards))
        if not source.schema and split.read.total():
            record = record.blocked_by("bad_file", "none of its records can be parsed into columns")
        return replace(start, record=record, source=source, split=split)

    shape, step = admission.shape, copies.sample_step(lake.dataset, inputs.files)
    staging = replace(inputs.staging, key=shape.key)
    splitter = replace(start.splitter, staging=staging, shape=shape, sample_step=step)
    record, evaluation = inputs.criteria.judge(
        record, source, splitter, key=shape.key, executor=inputs.executor
    )
    split = repeats.resolve(Split.total(evaluation.sunk), splitter, shape)
    return EvaluatedDate(
        with_targets(lake.dataset, record, shape), inputs, splitter, source, admission, split
    )


def counted(dataset: Dataset, found: EvaluatedDate) -> EvaluatedDate:
    inputs, split, combine = found.inputs, found.split, found.splitter.staging.combine
    read = split.read + Counter(dataset.project.locate(each.file) for each in inputs.discards)
    inputs.manifest.require_rows({file.url: read[file.url] for file in inputs.files})
    quarantined = rows_in(split.failed) + len(inputs.discards)
    rows = Rows(read=read.total(), superseded=split.superseded, quarantined=quarantined)
    record = found.record.but(rows=rows, reasons=dict(split.reasons.most_common()))
    if step := copies.sample_step(dataset, inputs.files):
        files = {file.url: seen for file, seen in zip(inputs.files, record.files, strict=True)}
        record = record.blocked_by(
            "duplicate_files", *copies.copies(files, read, split.samples, step)
        )
    split = replace(split, passed=combine(split.passed), failed=combine(split.failed), samples=())
    return replace(found, record=record, split=split)


def with_targets(dataset: Dataset, record: Attempt, shape: Shape) -> Attempt:
    scores = dict(record.column_scores)
    spelling = {name.casefold(): name for name in (*shape.types, *scores)}
    for given, wanted in dataset.column_scores.items():
        if (name := spelling.get(given.casefold())) is None:
            place = dataset.place_of("column_scores", given)
            hint = did_you_mean(given, spelling.values()) or "remove its target"
            raise ConfigError(f'{place}: the data has no column "{given}"; {hint}')
        scores[name] = scores.get(name, ColumnScore(score=1.0)).but(target=wanted.target)
    return record.but(column_scores=scores)
