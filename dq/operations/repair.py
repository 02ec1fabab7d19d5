"""Turns an edited export into stored corrections."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import Any

import polars as pl

from dq import ingest
from dq.core.columns import column
from dq.core.errors import ConfigError, did_you_mean
from dq.core.source import Source, settled
from dq.ingest.options import ColumnSpec, CsvOptions, ReadOptions
from dq.lake import Lake, repairs
from dq.lake.ledger import last_done
from dq.lake.quarantine import DATE, FILE, RECORD, ROW, STATUS
from dq.lake.repairs import Correction, Repair
from dq.operations import backlog, spreadsheet
from dq.operations.backlog import CHECKSUM, CONTEXT, DISCARD, ID
from dq.pipeline.rows.erased import Erased
from dq.pipeline.rows.quarantined import under_present_names
from dq.pipeline.undo.erasure import erased_corrections

ID_FORM = re.compile(r"q(\d{4}-\d\d-\d\d)_[0-9a-f]{10}_\d+")
MOST_EDITS = 1_000_000
Outdated = Mapping[str, list[dict[str, str]]]  # By id.


@dataclass
class Submission:
    corrections: dict[date, list[Correction]] = field(default_factory=lambda: defaultdict(list))
    unchanged: int = 0
    closed: int = 0  # No longer open, as when a file is submitted twice.


def read_edits(lake: Lake, path: str, encoding: str = "utf-8") -> pl.DataFrame:
    """The edited file, all text, through the same readers as raw files."""
    known = [*lake.quarantine.table.types(), *lake.raw_types(), *lake.dataset.columns]
    known += [ID, DISCARD]
    spelled = {name.strip().casefold(): name for name in reversed(known)}.values()
    columns = {n: ColumnSpec("string", aliases=(spreadsheet.guarded_name(n),)) for n in spelled}
    options = ReadOptions(CsvOptions(encoding=encoding), columns)
    edits = settled(ingest.open_data(path, options), _whole)
    for name in edits.columns:
        if name not in columns:
            hint = did_you_mean(name, columns) or "remove it"
            raise ConfigError(f'{path}: the dataset has no column "{name}"; {hint}')
    if ID not in edits.columns:
        raise ConfigError(f"{path}: no {ID} column; start from `dq quarantine --export FILE`")
    if path.lower().endswith(".parquet"):
        return edits
    return edits.select(spreadsheet.unguarded(column(name)).alias(name) for name in edits.columns)


def _whole(source: Source) -> pl.DataFrame:
    frames = [pl.DataFrame(schema=dict.fromkeys(source.schema, pl.String))]
    for batch in (batch for shard in source.shards for batch in shard.read()):
        if batch.rejects is not None and batch.rejects.height:
            position, reason = batch.rejects.select("position", "reason").row(0)
            raise ConfigError(f"{batch.file}: record {position}: {reason}; nothing was repaired")
        frames.append(ingest.as_text(batch))
    return pl.concat(frames)


def compare(lake: Lake, edits: pl.DataFrame) -> Submission:
    """What the edits change. Any mistake refuses them all."""
    days = _dates_of(edits[ID])
    submission = Submission()
    if not days:
        return submission
    wanted, span = pl.col(ID).is_in(edits[ID].implode()), (min(days), max(days))
    repaired, still_open = (
        rows(lake, *span).filter(wanted).collect()
        for rows in (backlog.repaired_rows, backlog.open_rows)
    )
    found = pl.concat([repaired, still_open], how="diagonal")
    names = backlog.data_columns(found.lazy())
    originals = {row[ID]: row for row in found.iter_rows(named=True)}
    outdated = _as_exported_before(lake, span, repaired, names)
    gone = [row_id for row_id in edits[ID] if row_id not in originals]
    _require_known(lake, gone)
    submission.closed = len(gone)
    # An export may be older than a rename, so its names are read as quarantine's are.
    dated = edits.drop(CONTEXT, strict=False).with_columns(pl.col(ID).str.slice(1, 10).alias(DATE))
    renamed = under_present_names(dated.lazy(), lake, [str(day) for day in days])
    for edit in renamed.drop(DATE).collect().iter_rows(named=True):
        if original := originals.get(edit.pop(ID)):
            correction = _correction(original, names, edit)
            if original[STATUS] in ("repaired", "discarded") and (
                not correction or _is_no_news(correction, original, outdated)
            ):
                submission.closed += 1
            elif correction:
                submission.corrections[date.fromisoformat(original[DATE])].append(correction)
            else:
                submission.unchanged += 1
    _require_unerased(lake, submission)
    return submission


def revoking(lake: Lake, ids: Sequence[str]) -> Submission:
    """These records are read as raw has them again."""
    days, submission = _dates_of(pl.Series(ids)), Submission()
    rows = backlog.repaired_rows(lake, min(days), max(days)).filter(pl.col(ID).is_in(list(ids)))
    found = rows.select(ID, DATE, FILE, CHECKSUM, ROW).collect()
    if unknown := sorted(set(ids) - set(found[ID])):
        listing = f"dq quarantine {lake.dataset.name} --status repaired --show"
        raise ConfigError(f"{unknown[0]} has no repair in force; see `{listing}`")
    for _, day, file, sha256, row in found.iter_rows():
        undoing = Correction(file=file, sha256=sha256, row=row, values={}, revokes=True)
        submission.corrections[date.fromisoformat(day)].append(undoing)
    return submission


def _as_exported_before(
    lake: Lake, span: tuple[date, date], repaired: pl.DataFrame, names: list[str]
) -> Outdated:
    """The values that repaired records had while they were open."""
    places, found = [DATE, FILE, ROW], defaultdict(list)
    if repaired.height:
        rows = lake.quarantine.scan(*span).join(repaired.lazy().select(*places, ID), places)
        rows = under_present_names(
            rows.filter(pl.col(STATUS) == "closed"), lake, list(set(repaired[DATE]))
        )
        for row in rows.collect().iter_rows(named=True):
            found[row[ID]].append({n: row[n] for n in names if row.get(n) is not None})
    return found


def _is_no_news(correction: Correction, original: Mapping[str, Any], outdated: Outdated) -> bool:
    """An old export that is handed in again must not undo a repair that was made since."""
    if correction.discard:
        return original[STATUS] == "discarded"
    return correction.values in outdated.get(original[ID], ())


def _require_unerased(lake: Lake, submission: Submission) -> None:
    erased = Erased.in_force(lake)
    for day, corrections in submission.corrections.items() if erased.erasures else ():
        if (found := erased_corrections(lake, erased, corrections, day)).any():
            each = corrections[found.arg_true()[0]]
            raise ConfigError(
                f"{each.file}, record {each.row}: its new values have been erased from "
                f"{lake.dataset.name}; discard the row as it was, or take it out of the file"
            )


def store(lake: Lake, submission: Submission, by: str) -> None:
    for day, corrections in submission.corrections.items():
        repair = Repair(by=by, at=datetime.now(UTC), corrections=corrections)
        repairs.journal(lake.dataset).add(day, repair)


def _correction(
    original: Mapping[str, Any], names: list[str], edit: dict[str, str | None]
) -> Correction | None:
    discard = (edit.pop(DISCARD, None) or "").strip() or None
    before = {name: original[name] for name in names if original[name] is not None}
    after = {name: value for name, value in (before | edit).items() if value is not None}
    if after == before and not discard:
        return None
    return Correction(
        file=original[FILE],
        sha256=original[CHECKSUM],
        row=original[ROW],
        values=before if discard else after,
        record=original[RECORD],
        discard=discard,
    )


def _dates_of(ids: pl.Series) -> set[date]:
    if len(ids) > MOST_EDITS:
        raise ConfigError(f"over {MOST_EDITS:,} rows; correct the raw files and reprocess instead")
    if ids.is_duplicated().any():
        raise ConfigError(f"{ID} {ids.filter(ids.is_duplicated())[0]} appears twice; keep one")
    return {_date_of(row_id, number) for number, row_id in enumerate(ids, 1)}


def _date_of(row_id: str | None, number: int = 0) -> date:
    try:
        found = ID_FORM.fullmatch(row_id or "")
        return date.fromisoformat(found[1] if found else "")
    except ValueError:
        fix = "keep each id as `dq quarantine` gave it; a repair cannot add rows"
        raise ConfigError(f"row {number}: {row_id!r} is not a {ID}; {fix}") from None


def _require_known(lake: Lake, ids: list[str]) -> None:
    """A row that is not open must at least be of a file that the date still has."""
    for prefix, example in {i.rpartition("_")[0] + "_": i for i in ids}.items():
        day = _date_of(example)
        latest = last_done(lake.ledger.attempts(day), "published", "blocked", "retracted")
        if not latest or all(backlog.id_prefix(day, file) != prefix for file in latest.files):
            raise ConfigError(
                f"{example} is of no current file of {lake.dataset.name} {day}: its source file "
                "has changed since the export; export again"
            )
