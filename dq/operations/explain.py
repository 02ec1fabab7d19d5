"""Everything that the lake knows about one date or one key."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import Any

import polars as pl

from dq import notify
from dq.core.columns import column
from dq.core.errors import ConfigError, DqError, StorageError
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.core.source import Source, settled
from dq.ingest.options import folded
from dq.ingest.parquet.small_files import FILES_AT_ONCE
from dq.ingest.values.convert import from_text
from dq.ingest.values.notation import Notation
from dq.lake import Lake, versions
from dq.lake.ledger import repairs, waivers
from dq.lake.ledger.attempts import last_done
from dq.lake.merge.ranks import Scan, key_names, ranks
from dq.lake.quarantine import ATTEMPT, DATE, FILE, REASONS, ROW, STATUS
from dq.lake.shape import Shape
from dq.lake.tables.table import DataFile, Files, overlapping, rows_in
from dq.operations.naming import named
from dq.operations.status import summary
from dq.pipeline.raw.delivery import same_files
from dq.pipeline.raw.discovery import files_of, left_out
from dq.pipeline.raw.reader import DateReader
from dq.pipeline.rows.quarantined import UNREADABLE, read_again

DECISION = {"trigger", "by", "reason", "started", "waivers"}
INPUTS = {"files", "references", "reference_versions", "ruleset", "schema_version"}
FINDINGS = {"rules", "reasons", "column_scores"}
STATES = {versions.ROW: "superseded", versions.DELETE: "deleted", versions.KEPT: "kept as it was"}


def detailed(attempt: Attempt) -> dict[str, Any]:
    return summary(attempt) | attempt.model_dump(mode="json", include=DECISION | INPUTS | FINDINGS)


def gated(lake: Lake, given: Partition, file: str | None) -> list[Partition]:
    """Those that are named and have been tried, if any has."""
    try:
        found = named(lake.dataset, given, file, lake.ledger)
    except StorageError:  # It still works for one who may not read raw.
        found = [at for at in lake.ledger.on(given.date) if given in (at, at.whole)]
    return [at for at in found if at in lake.ledger.on(at.date)] or found[:1] or [given]


def explain_date(lake: Lake, partition: Partition) -> dict[str, Any]:
    dataset, attempts = lake.dataset, lake.ledger.attempts(partition)
    if not attempts:
        hint = f"see `dq status {dataset.name}`"
        raise ConfigError(f"{dataset.name} has no attempt for {partition}; {hint}")
    published = lake.curated.is_published(partition) and lake.curated.published_attempt(partition)
    in_curated = rows_in(lake.curated.files_of(partition))
    counts = lake.quarantine.rows_of(partition).group_by(attempt=ATTEMPT, status=STATUS).len("rows")
    passed = next((a.rows for a in attempts if a.number == published), None)
    return {
        "dataset": dataset.name,
        "partition": partition.id,
        "attempts": [detailed(attempt) for attempt in attempts],
        "waivers": [w.model_dump(mode="json") for w in waivers.journal(dataset).entries(partition)],
        "repairs": [
            {"by": r.by, "at": str(r.at), "rows": len(r.corrections)}
            | {"discarded": sum(bool(c.discard) for c in r.corrections)}
            for r in repairs.journal(dataset).entries(partition)
        ],
        "unread": [dataset.project.relative(file.url) for file in left_out(dataset, partition)],
        "deliveries": [str(delivery) for delivery in notify.deliveries(dataset, partition)],
        "now": {
            "published_attempt": published or None,
            "in_curated": in_curated,
            "superseded": passed.published + passed.superseded - in_curated if passed else 0,
            "quarantine": counts.sort("attempt", "status").collect().to_dicts(),
        },
    }


def explain_key(lake: Lake, given: Sequence[str]) -> dict[str, Any]:
    shape = lake.shape(lake.registry())
    texts = key_texts(lake, shape, given)
    found = list(stored_rows(lake, shape, texts))
    found = dated_deletes(lake, found) if shape.strategy.deletes_absent_keys else found
    found += quarantined_rows(lake, shape, texts)
    found.sort(key=lambda row: (row["partition"], row["attempt"]))
    partitions = sorted({Partition(row["partition"]) for row in found})
    return {
        "dataset": lake.dataset.name,
        "key": texts,
        "rows": found,
        "raw": [place for at in partitions for place in raw_places(lake, shape, texts, at)],
        "attempts": [detailed(each) for at in partitions for each in lake.ledger.attempts(at)],
    }


def key_texts(lake: Lake, shape: Shape, given: Sequence[str]) -> dict[str, str]:
    """From `7`, `7,EU` or `id=7,region=EU`, or one --key for each column."""
    if not shape.key:
        raise ConfigError(f"{lake.dataset.name} has no key; use --date")
    parts = given if len(given) == len(shape.key) else ",".join(given).split(",")
    given_as = {name: value for name, _, value in (part.partition("=") for part in parts)}
    if set(given_as) == set(shape.key) and all("=" in part for part in parts):
        return {name: given_as[name] for name in shape.key}
    if len(parts) != len(shape.key):
        raise ConfigError(f"--key needs a value for each of {', '.join(shape.key)}, with commas")
    return dict(zip(shape.key, parts, strict=True))


def typed(shape: Shape, texts: dict[str, str]) -> pl.DataFrame:
    """The key as the readers would type it. What does not fit is NULL, and matches nothing."""
    types, notation = shape.table_types(), Notation(timezone=shape.timezone, rounds=True)
    parts = [pl.Series(name, [text]) for name, text in texts.items()]
    return pl.DataFrame(
        part
        if types.get(part.name, pl.String) == pl.String
        else from_text(part, types[part.name], notation).values
        for part in parts
    )


def matching(key: pl.DataFrame) -> pl.Expr:
    return pl.all_horizontal(column(part.name) == pl.lit(part).first() for part in key)


def stored_rows(lake: Lake, shape: Shape, texts: dict[str, str]) -> Iterator[dict[str, Any]]:
    """Of snapshots, only the dates after which the key changed have a version."""
    key = typed(shape, texts)
    point = [DataFile("", "", 1, 0, {c.name: (c[0], c[0]) for c in key if c[0] is not None})]
    seen = set()
    for place, files, scan in (
        ("curated", lake.curated.table.files(shape.key), DataFile.scan),
        ("versions", lake.versions.files(shape), lake.versions.reader(shape).scan),
    ):
        for file in holding(overlapping(files, point, shape.key), shape, key, scan):
            rows, attempt = scan(file), lake.curated.published_attempt(file.partition)
            if place == "versions":
                rows = rows.filter(pl.col(versions.ATTEMPT) == attempt)
            found = rows.collect_schema()
            rows = rows.select(*shape.expressions(found).values(), versions.kind_in(found))
            for values in rows.filter(matching(key)).collect().iter_rows(named=True):
                if file.partition not in seen:  # A restored row is still in versions too.
                    seen.add(file.partition)
                    kind = values.pop(versions.KIND)
                    state = "published" if place == "curated" else STATES[kind]
                    where = {"partition": file.partition, "attempt": attempt}
                    yield {"table": place, "status": state, **where, "values": values}


def dated_deletes(lake: Lake, stored: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A snapshot's delete is told under the first date that lacked the key, not the last."""
    found, ids = [], sorted(each.id for each in lake.ledger.published())
    stored.sort(key=itemgetter("partition"))
    for row, following in zip(stored, [*stored[1:], None], strict=False):
        if row["status"] == "deleted":
            continue
        found.append(row)
        later = ids[bisect_right(ids, row["partition"]) :]
        if later and (following is None or following["status"] == "deleted"):
            where = {"partition": later[0], "attempt": lake.curated.published_attempt(later[0])}
            found.append({"table": "versions", "status": "deleted", **where, "values": {}})
    return found


def holding(files: Files, shape: Shape, key: pl.DataFrame, scan: Scan) -> Iterator[DataFile]:
    """Those with this key. Asking many in one query costs a fraction of asking each."""
    renamed = key.clone()
    renamed.columns = key_names(shape)
    for start in range(0, len(files), FILES_AT_ONCE):
        some = files[start : start + FILES_AT_ONCE]
        hits = ranks(some, shape, scan).filter(matching(renamed)).select("file").collect()
        yield from (some[index] for index in hits["file"].unique().sort())


def quarantined_rows(lake: Lake, shape: Shape, texts: dict[str, str]) -> Iterator[dict[str, Any]]:
    rows = lake.quarantine.scan()
    if lake.dataset.select:
        found = selecting(lake, rows, typed(shape, texts))
    elif set(texts) <= set(rows.collect_schema()):
        rows = rows.filter(column(name).str.strip_chars() == text for name, text in texts.items())
        found = rows.collect(engine="streaming")
    else:
        return
    shown = {*lake.raw_types(), *texts}
    for row in found.iter_rows(named=True):
        yield {
            "table": "quarantine",
            "status": row[STATUS],
            "partition": row[DATE],
            "attempt": row[ATTEMPT],
            "values": {name: row[name] for name in row if name in shown},
            "file": row[FILE],
            "row": row[ROW],
            "reasons": row[REASONS],
        }


def selecting(lake: Lake, rows: pl.LazyFrame, key: pl.DataFrame) -> pl.DataFrame:
    """The quarantined records of which `select` makes this key."""
    found = [rows.clear().collect()]
    for some in rows.collect_batches():
        with suppress(*UNREADABLE):
            keys = read_again(lake, some, set(map(folded, key.columns)))
            found.append(some.filter(keys.select(matching(key)).to_series()))
    return pl.concat(found)


def raw_places(
    lake: Lake, shape: Shape, texts: dict[str, str], partition: Partition
) -> list[dict[str, Any]]:
    """Where the key stands in the date's raw files, if they are still those that were judged."""
    dataset, files = lake.dataset, files_of(lake.dataset, partition, lake.ledger)
    judged = last_done(lake.ledger.attempts(partition), "published", "blocked")
    if not judged or not files or not same_files(dataset, files, judged.files):
        return []
    condition = matching(typed(shape, texts))
    reader = DateReader.of(lake, partition)

    def search(raw: Source) -> list[dict[str, Any]]:
        source = reader.select(raw).source
        if any(source.schema.get(name) != shape.types.get(name) for name in shape.key):
            return []
        relative = dataset.project.relative
        return [
            {"partition": partition.id, "file": relative(batch.file), "row": position}
            for shard in source.shards
            for batch in shard.read(shape.key)
            for position in batch.numbered().filter(batch.rows.select(condition).to_series())
        ]

    try:
        return settled(reader.open(files), search)
    except DqError:
        return []
