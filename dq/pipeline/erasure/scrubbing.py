"""Takes erased values out of the text that quarantine and repairs keep of other records."""

from collections.abc import Sequence

import polars as pl

from dq.core.source import Batch
from dq.ingest import as_text
from dq.ingest.values.notation import only, patched
from dq.ingest.values.render import rendered
from dq.lake.quarantine import REASONS, RECORD, RULES, cells_of, is_cell
from dq.pipeline.erasure.images import only_fields
from dq.pipeline.erasure.matcher import Erased, Traces
from dq.pipeline.rows.derived import original_of

SCRUBBED = "_dq_scrubbed"  # Marks a record until it has its reasons, which may quote its values.
NOTE = "an erasure has taken values out of this record; its raw file still has them"


def traces_in(erased: Erased, batch: Batch) -> Traces:
    text = as_text(original_of(batch))
    return erased.traces(batch.rows, text, lines_of(text), batch.text)


def traces_in_unparsed(erased: Erased, records: pl.DataFrame) -> Traces:
    return erased.traces(records.select(RECORD), cells_of(records), lines_of(records), {})


def of_parsed(erased: Erased, batch: Batch) -> pl.DataFrame:
    """Its records as they came."""
    text = as_text(original_of(batch))
    return scrubbed(erased, text, traces_in(erased, batch), batch.rows.columns)


def of_unparsed(erased: Erased, records: pl.DataFrame) -> pl.DataFrame:
    return scrubbed(erased, records, traces_in_unparsed(erased, records), ())


def lines_of(records: pl.DataFrame) -> pl.Series:
    """All that is known of each record that was not parsed, and NULL for the others."""
    if RECORD not in records.columns:
        return pl.Series(dtype=pl.String).clear(records.height)
    parts = [rendered(v).alias(str(n)) for n, v in enumerate([*cells_of(records), records[RECORD]])]
    lines = pl.select(pl.concat_str(parts, separator="\n", ignore_nulls=True)).to_series()
    return only(lines, records[RECORD].is_not_null())


def scrubbed(
    erased: Erased, records: pl.DataFrame, traces: Traces, selected: Sequence[str]
) -> pl.DataFrame:
    """`records` have their cells as text, and may have quarantine's own columns too."""
    images, columns = erased.images(selected), []
    edited, gone = (traces.bare | traces.imaged).arg_true(), traces.blanked | traces.erased
    for values in records:
        name = values.name
        if is_cell(name) and len(edited):
            edits = [
                text and (only_fields if is_bare else images.emptied)(name, text, erased.kept)
                for text, is_bare in zip(values[edited], traces.bare[edited], strict=True)
            ]
            values = patched(values, edited, pl.Series(edits, dtype=pl.String))
        columns.append(
            only(values, ~gone).alias(name) if is_cell(name) or name == RECORD else values
        )
    return pl.DataFrame(columns).with_columns((traces.scrubbed | gone).alias(SCRUBBED))


def without_quotations(records: pl.DataFrame) -> pl.DataFrame:
    """One reason for each failed check stays, so that the two lists still pair up."""
    if SCRUBBED not in records.columns:
        return records
    note = pl.lit(NOTE).repeat_by(pl.col(RULES).list.len().fill_null(0).clip(1))
    reasons = pl.when(SCRUBBED).then(note).otherwise(REASONS).alias(REASONS)
    return records.with_columns(reasons).drop(SCRUBBED)
