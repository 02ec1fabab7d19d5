"""Rules recommended from January's flights, on the other dates of 2013: untouched, then damaged.

    python benchmarks/recommendation.py

Each other date goes through the gate as it is, and is then rehearsed with one fault of each
kind in a column chosen at random. A fault is flagged if a rule fails that passed on the
untouched date. The flights are nycflights13 (CC0).
"""

import random
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import polars as pl

from dq import config, pipeline
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.operations.gating import dry_run
from dq.operations.recommend import project_from
from dq.pipeline.raw.discovery import files_of

MAKE_PROJECT = Path(__file__).parent.parent / "examples" / "flights" / "make_project.py"
JUNK = ["???", "ZZZ", "unknown", "test", "-1"]

chance = random.Random(2013)


def column_gone_null(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(pl.lit(None).alias(chance.choice(rows.columns)))


def unit_changed(rows: pl.DataFrame) -> pl.DataFrame:
    values = pl.col(chance.choice([name for name, t in rows.schema.items() if t.is_numeric()]))
    return rows.with_columns(chance.choice([values * 100, values // 100]))


def rows_duplicated(rows: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([rows, rows.sample(fraction=chance.choice([0.02, 0.1, 1]), seed=1)])


def half_missing(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.sample(fraction=0.5, seed=1)


def junk_category(rows: pl.DataFrame) -> pl.DataFrame:
    name, junk = chance.choice(["carrier", "origin", "dest"]), pl.lit(chance.choice(JUNK))
    hit = pl.int_range(pl.len()) % 50 == 0
    return rows.with_columns(pl.when(hit).then(junk).otherwise(name).alias(name))


FAULTS: dict[str, Callable[[pl.DataFrame], pl.DataFrame]] = {
    "A column gone NULL": column_gone_null,
    "A number times or over 100": unit_changed,
    "2%, 10% or all rows duplicated": rows_duplicated,
    "Half the rows missing": half_missing,
    "A junk category in 2% of rows": junk_category,
}


def failed(attempt: Attempt) -> set[str]:
    return {rule.rule for rule in attempt.rules if rule.result != "PASS" and not rule.warming_up}


def lay_out(folder: Path, last: str) -> None:
    subprocess.run([sys.executable, MAKE_PROJECT, folder, "2013-01-01", last], check=True)


def damaged(dataset: config.Dataset, partition: Partition) -> dict[str, Attempt]:
    path = Path(files_of(dataset, partition)[0].url)
    rows = pl.read_csv(path, null_values="NA", infer_schema_length=None)
    attempts = {}
    for name, damage in FAULTS.items():
        damage(rows).write_csv(path, null_value="NA")
        [(attempts[name], _)] = dry_run(dataset, [partition], pipeline.Request("reprocess"))
    return attempts


def main(folder: Path) -> None:
    lay_out(folder / "data", "2013-01-31")
    project_from(folder / "data" / "raw", folder / "project")
    lay_out(folder / "data", "2013-12-31")
    dataset = config.load(folder / "project").dataset("flights")
    later = [a for a in pipeline.run_dataset(dataset) if a.partition.date.month > 1]
    flagged, blocked = Counter[str](), Counter[str]()
    for untouched in later:
        for name, attempt in {"None": untouched, **damaged(dataset, untouched.partition)}.items():
            assert attempt.outcome in ("published", "blocked"), attempt.causes
            known = set() if attempt is untouched else failed(untouched)
            flagged[name] += bool(failed(attempt) - known)
            blocked[name] += attempt.outcome == "blocked"
    print("| Fault | Dates | Flagged | Blocked |\n|---|---|---|---|")
    for name in flagged:
        shares = (f"{count[name] / len(later):.1%}" for count in (flagged, blocked))
        print(f"| {name} | {len(later)} | {' | '.join(shares)} |")
    print(f"\nRows quarantined on untouched dates: {sum(a.rows.quarantined for a in later):,}")
    for rule, dates in Counter(rule for a in later for rule in failed(a)).most_common():
        print(f"{dates:4} untouched dates fail {rule}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
