"""A date's evaluate step: check the schema, then one pass that judges and stages every record."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from dq.config import Dataset
from dq.core.batching import stacked
from dq.core.errors import ConfigError, DataFault, did_you_mean
from dq.core.records import Attempt, ColumnScore, Rows
from dq.core.source import Source, settled
from dq.engine.keyset import key_set
from dq.lake import Lake
from dq.lake.shape import Shape
from dq.lake.tables.table import DataFile, rows_in
from dq.pipeline.admission import Admission, admit, require_free_names
from dq.pipeline.changes.judging import judged_changes, with_stretch
from dq.pipeline.changes.lenders import Unsaved
from dq.pipeline.changes.overview import Overview
from dq.pipeline.changes.row_columns import row_of
from dq.pipeline.erasure.matcher import Erased
from dq.pipeline.ingest import DateInputs
from dq.pipeline.raw import checksums, copies
from dq.pipeline.rows import copying, repeated_keys
from dq.pipeline.rows.deletes import DeleteWhen
from dq.pipeline.rows.derived_keys import respelled_key
from dq.pipeline.rows.discards import discarded_keys
from dq.pipeline.rows.held import discarded_files
from dq.pipeline.rows.split import Split, Splitter


@dataclass(frozen=True)
class EvaluatedDate:
    record: Attempt  # With the causes that no rule or limit could outweigh.
    inputs: DateInputs
    splitter: Splitter
    source: Source | None = None  # Under its final types, after select, with its deletes.
    admission: Admission | None = None
    split: Split = Split()

    def failed_files(self) -> list[DataFile]:
        """With the discarded records, which this stages."""
        discards = self.inputs.discards if self.source else ()
        return [*self.split.failed, *discarded_files(self.splitter, discards)]


def evaluate(lake: Lake, inputs: DateInputs, unsaved: Unsaved | None = None) -> EvaluatedDate:
    dataset, record = lake.dataset, inputs.record
    names = {file.url: dataset.project.relative(file.url) for file in inputs.files}
    splitter = Splitter(inputs.staging, record.partition.id, record.number, names)
    if inputs.basis.erasures:
        splitter = replace(splitter, erased=Erased.in_force(lake))
    found = EvaluatedDate(record, inputs, splitter)
    try:
        with checksums.blaming_changes(dataset, record.partition, inputs.files):
            if inputs.source:
                judge = partial(judged, lake, found, unsaved or Unsaved())
                found = settled(inputs.source, judge, inputs.executor.call)
    except DataFault as fault:
        found = replace(found, record=record.blocked_by("bad_file", str(fault)))
    found = replace(found, record=found.record.but(files=inputs.checksums.result()))
    return counted(dataset, found) if found.source else found


def judged(lake: Lake, start: EvaluatedDate, unsaved: Unsaved, raw: Source) -> EvaluatedDate:
    dataset, inputs, record = lake.dataset, start.inputs, start.record
    require_free_names(lake, raw.schema)  # Quarantine has these, whatever select makes of them.
    selection = inputs.reader.select(stacked(raw))
    source, zone = selection.source, dataset.timezone if dataset.select else "UTC"
    contract = inputs.basis.contract.but(selected_from=selection.read, selected_in=zone)
    admission, deletes = None, DeleteWhen.on(inputs.reader, source)
    overview = None
    if dataset.changes and source.schema:
        overview = Overview.of(dataset, stacked(raw), inputs.executor)
        contract = overview.noted_in(dataset, contract)
        record = with_stretch(inputs, record, overview)
    if causes := overview and list(overview.causes(dataset, inputs.basis.contract)):
        record = record.blocked_by("bad_file", *causes)
    elif source.schema:
        columns = inputs.reader.columns(raw, selection)
        columns = deletes.excused(columns, inputs.files) if deletes else columns
        record, admission = admit(lake, record, columns, contract)
    if admission and (problem := respelled_key(inputs.reader, raw, selection, admission.shape)):
        record, admission = record.blocked_by("schema", problem), None
    if admission is None:
        split = Split.total(inputs.executor.map(start.splitter.unjudged, source.shards))
        if not source.schema and split.read.total():
            record = record.blocked_by("bad_file", "none of its records can be parsed into columns")
        elif not source.schema and dataset.mode == "snapshot" and contract.key is not None:
            empty = replace(start.splitter, shape=(kept := lake.built_shape()))
            record, _ = scanned(inputs, record, Source(pl.Schema(kept.types), ()), empty, None)
        return replace(start, record=record, source=source, split=split)

    shape, step = admission.shape, copies.sample_step(dataset, inputs.files)
    staging = replace(inputs.staging, key=shape.key)
    splitter = replace(start.splitter, staging=staging, shape=shape, sample_step=step)
    record, checked = deletes.checked_on_stored(shape, record) if deletes else (record, None)
    footers = copying.candidates(inputs, source, shape)
    copier = replace(splitter, footers=dict(footers))
    scan = partial(scanned, inputs, record, splitter=copier, deletes=deletes)
    if overview and deletes:
        record, split = judged_changes(inputs, selection, overview, deletes, shape, unsaved, scan)
    else:
        record, split = scan(source)
    split = copying.settle(split, footers, inputs, splitter)
    split = Split.total([split, discarded_keys(inputs, splitter)])
    split = repeated_keys.resolve(split, splitter, shape)
    contract = admission.contract.but(
        delete_when=checked, has_deletes=contract.has_deletes or bool(split.deletes)
    )
    record, admission = with_targets(dataset, record, shape), Admission(contract, shape)
    return EvaluatedDate(record, inputs, splitter, source, admission, split)


def scanned(
    inputs: DateInputs,
    record: Attempt,
    source: Source,
    splitter: Splitter,
    deletes: DeleteWhen | None,
) -> tuple[Attempt, Split]:
    shape, executor = splitter.shape, inputs.executor
    assert shape
    dataset, tally = inputs.reader.lake.dataset, deletes and deletes.tally(source, shape.key)
    if deletes and tally and (tally.keys.height or dataset.changes):
        source = row_of(dataset, deletes.set_apart(source, shape.key + shape.order_by))
    if tally and tally.keys.height:
        splitter = replace(splitter, is_deleted=key_set(tally.keys.drop_nulls().unique()))
        if not tally.files_with_rows:
            record = record.but(score=1.0).noting("it has only deletes, so no rule was run")
            return record, Split.total(executor.map(splitter.unjudged, source.shards))
    record, found = inputs.criteria.judge(
        record, source, splitter, key=shape.key, executor=executor
    )
    return record, Split.total(found.sunk)


def counted(dataset: Dataset, found: EvaluatedDate) -> EvaluatedDate:
    inputs, split, combine = found.inputs, found.split, found.splitter.staging.combine
    erased = [each for each in inputs.reader.corrections if each.erased]
    dropped = Counter(each.file for each in (*inputs.discards, *erased))
    read = split.read + Counter({dataset.project.locate(name): n for name, n in dropped.items()})
    inputs.manifest.require_rows({file.url: read[file.url] for file in inputs.files})
    quarantined = rows_in(split.failed) + len(inputs.discards)
    rows = Rows(read=read.total(), superseded=split.superseded, quarantined=quarantined)
    rows = rows.but(erased=len(erased))
    record = found.record.but(rows=rows, reasons=dict(split.reasons.most_common()))
    if erased and not split.read.total():
        record = record.but(rules=[], metrics={}, score=1.0)
        record = record.noting("all of its records are erased, so no rule counts")
    if step := copies.sample_step(dataset, inputs.files):
        by_url = {file.url: seen for file, seen in zip(inputs.files, record.files, strict=True)}
        record = record.blocked_by(
            "duplicate_files", *copies.copies(by_url, read, split.samples, step)
        )
    staged = ("passed", "failed", "deletes", "failed_keys")
    files: dict[str, Any] = {name: combine(getattr(split, name)) for name in staged}
    split = replace(split, samples=(), **files)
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
