"""The real ingest, evaluation and Choice, with nothing written to the lake."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime

import polars as pl

from dq.columns import column
from dq.config import Dataset
from dq.dqdl import Ruleset
from dq.errors import DataFault
from dq.lake import Lake
from dq.lake.merge import Merge
from dq.lake.shape import Shape
from dq.lake.staging import Staging
from dq.lake.table import DataFile
from dq.parallel import in_threads
from dq.pipeline import commit
from dq.pipeline.choose import choose
from dq.pipeline.evaluate import evaluate
from dq.pipeline.failure import FAILURES, undecided
from dq.pipeline.ingest import ingest
from dq.pipeline.work import History, Work
from dq.records import Attempt, Trigger
from dq.schema.model import Registry


@dataclass(frozen=True)
class Changes:
    """To curated's rows. Without a key, a changed row is one withdrawn and one added."""

    added: int = 0
    changed: int = 0
    withdrawn: int = 0


def rehearse(
    dataset: Dataset, day: date, ruleset: Ruleset | None = None, history: History | None = None
) -> Attempt:
    """What reprocessing the date would record."""
    with rehearsal(dataset, day, "reprocess", ruleset, history) as (work, _):
        return work.attempt


def previews(
    dataset: Dataset, days: Sequence[date], trigger: Trigger
) -> Iterator[tuple[Attempt, Changes]]:
    """Each date is judged under the schema that those before it would leave."""
    registry = None
    for day in days:
        with rehearsal(dataset, day, trigger, registry=registry) as (work, planned):
            registry = work.registry if planned else registry
            yield work.attempt, changes(planned, work.shape) if planned else Changes()


@contextmanager
def rehearsal(
    dataset: Dataset,
    day: date,
    trigger: Trigger,
    ruleset: Ruleset | None = None,
    history: History | None = None,
    registry: Registry | None = None,
) -> Iterator[tuple[Work, Merge | None]]:
    started = datetime.now(UTC)
    attempt = Attempt(
        dataset=dataset.name, partition=day, number=0, trigger=trigger, started=started
    )
    with tempfile.TemporaryDirectory(prefix="dq-") as folder:
        work = Work(dataset, Lake.of(dataset), attempt, Staging(folder), ruleset, history, registry)
        planned, work.drop_missing = None, trigger == "reprocess"
        try:
            planned = _play(work)
        except FAILURES as error:
            undecided(attempt, error)
        finally:
            work.release_files()
        yield work, planned


def _play(work: Work) -> Merge | None:
    work.lake.curated.table.refresh()
    ingest(work)
    evaluate(work)
    work.attempt.state = "done"
    try:
        if choose(work):
            return commit.plan(work)
    except DataFault as fault:
        work.block("schema", str(fault))
    commit.as_blocked(work, work.attempt.rows.read - work.attempt.rows.quarantined)
    return None


def changes(planned: Merge, shape: Shape) -> Changes:
    before, after = fingerprints(planned.remove, shape), fingerprints(planned.add, shape)
    both = before.join(after, on=["key", "copy"])
    changed = int((both["row"] != both["row_right"]).sum())
    return Changes(after.height - both.height, changed, before.height - both.height)


def fingerprints(files: Sequence[DataFile], shape: Shape) -> pl.DataFrame:
    """A hash of each row and of its key, and which copy of that key it is."""

    def of(file: DataFile) -> pl.DataFrame:
        rows = shape.conform(file.read())
        values = [
            column(name) if name in rows.columns else pl.lit(None, dtype).alias(name)
            for name, dtype in shape.table_types().items()
        ]
        row = pl.struct(*values, _dq_date=pl.lit(file.partition)).hash()
        return rows.select(
            key=pl.struct(map(column, shape.key)).hash() if shape.key else row, row=row
        )

    empty = pl.DataFrame(schema={"key": pl.UInt64, "row": pl.UInt64})
    rows = pl.concat([empty, *in_threads(of, files)])
    return rows.with_columns(copy=pl.lit(0) if shape.key else pl.int_range(pl.len()).over("key"))
