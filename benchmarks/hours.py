"""The flights, cut by scheduled hour: the same rows by hour and by file as by day, and the bands.

    python benchmarks/hours.py rows [--days 365] [--deliveries 4] [--seed 1]
    python benchmarks/hours.py bands

`rows` delivers the hours in shuffled order, with a run after each part of them, and exits 1 if
curated differs. It keeps the example's rules on rows: one on a share or a total of a date rightly
judges an hour otherwise.

`bands` says how many hours the anomaly band catches when their rows are cut by half, and how many
untouched ones it flags: from the 29th day on, and seeing only the hours before.
"""

import argparse
import lzma
import random
import shutil
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import polars as pl
import yaml
from deltalake import DeltaTable

from dq import config, pipeline
from dq.core.partition import Partition
from dq.core.series import Point
from dq.engine.forecasts import forecast
from dq.lake.ledger.history import DEPTH

EXAMPLE = Path(__file__).parents[1] / "examples" / "flights"
FIRST, WARM_UP, BUSY = date(2013, 1, 1), timedelta(days=28), 20
RULES = """Rules = [
    IsPrimaryKey "carrier" "flight" "origin",
    ReferentialIntegrity "carrier" "airlines.carrier" = 1.0,
    IsComplete "dep_time",
    ColumnValues "origin" in ["EWR", "JFK", "LGA"],
    ReferentialIntegrity "dest" "airports.faa" = 1.0,
    ColumnValues "tailnum" matches "N[0-9A-Z]+" where "tailnum is not null",
    ColumnValues "distance" > 50,
    IsComplete "arr_delay" where "dep_time is not null" labels=["on_fail"="warn"]
]"""


def flights_by_hour(rows: pl.DataFrame) -> dict[Partition, pl.DataFrame]:
    when = [pl.col(name).cast(pl.Int64) for name in ("year", "month", "day", "sched_dep_time")]
    groups = rows.group_by(pl.date(*when[:3]), when[3] // 100, maintain_order=True)
    return dict(sorted((Partition.of(*key), group) for key, group in groups))


def flights() -> pl.DataFrame:
    text = lzma.decompress((EXAMPLE / "data" / "flights.csv.xz").read_bytes())
    return pl.read_csv(text, infer_schema=False)


def curated_by(unit: str, parts: list[dict[Partition, pl.DataFrame]], folder: Path) -> pl.DataFrame:
    shutil.copytree(EXAMPLE / "data", folder, ignore=shutil.ignore_patterns("*.xz"))
    settings = yaml.safe_load((EXAMPLE / "dq.yaml").read_text())
    settings["datasets"]["flights"] |= {
        "raw": "raw/dt={date}/hour={date:%H}/*.csv",
        "unit": unit,
        "gate": {"min_score": 0, "max_quarantined": 1},
    }
    (folder / "dq.yaml").write_text(yaml.safe_dump(settings))
    (folder / "flights.dqdl").write_text(RULES)
    dataset, began, attempts = config.load(folder).dataset("flights"), time.monotonic(), []
    for part in parts:
        for at, rows in part.items():
            (path := folder / f"raw/dt={at.date}/hour={at.hour:02}/a.csv").parent.mkdir(
                parents=True
            )
            rows.write_csv(path)
        attempts += pipeline.run_dataset(dataset)
    for attempt in (each for each in attempts if not each.is_fine):
        print(attempt.partition, attempt.outcome, *(cause.message for cause in attempt.causes))
    found = pl.DataFrame(DeltaTable(dataset.curated_url).scan()).drop("_dq_partition", strict=False)
    seconds = time.monotonic() - began
    print(f"by {unit}: {len(attempts):,} attempts in {seconds:.0f} s, {found.height:,} rows")
    return found.select(sorted(found.columns)).sort(pl.all())


def compare_rows(days: int, deliveries: int, seed: int) -> bool:
    hours = [
        each for each in flights_by_hour(flights()).items() if (each[0].date - FIRST).days < days
    ]
    random.Random(seed).shuffle(hours)
    parts = [dict(hours[start::deliveries]) for start in range(deliveries)]
    print(f"{sum(rows.height for _, rows in hours):,} flights in {len(hours):,} hours")
    with tempfile.TemporaryDirectory() as folder:
        by_day, *others = (curated_by(u, parts, Path(folder, u)) for u in ("day", "hour", "file"))
    is_same = by_day.height > 0 and all(map(by_day.equals, others))
    print("The rows are the same." if is_same else "The rows differ.")
    return is_same


def judge(rows: pl.DataFrame) -> list[tuple[int, bool, bool]]:
    """For each hour: its rows, whether half of them is caught, and whether all are flagged."""
    points = [Point(at.date, float(len(r)), None, at) for at, r in flights_by_hour(rows).items()]
    judged = []
    for place, point in enumerate(points):
        if point.day >= FIRST + WARM_UP:
            band = forecast(points[max(0, place - DEPTH["hour"]) : place], point.partition)
            values = point.value // 2, point.value
            caught, flagged = (bool(band and not band.contains(value)) for value in values)
            judged.append((int(point.value), caught, flagged))
    return judged


def report_bands() -> None:
    print("| Hours | Count | Cut by half: caught | Untouched: flagged |\n|---|---|---|---|")
    every, jfk = judge(rows := flights()), judge(rows.filter(origin="JFK"))
    busy = [each for each in every if each[0] >= BUSY]
    for name, some in {
        "All": every,
        f"With {BUSY} flights or more": busy,
        "JFK alone": jfk,
    }.items():
        counts = (sum(each[index] for each in some) for index in (1, 2))
        shares = " | ".join(f"{count:,} ({count / len(some):.1%})" for count in counts)
        print(f"| {name} | {len(some):,} | {shares} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["rows", "bands"])
    for option, default in (("--days", 365), ("--deliveries", 4), ("--seed", 1)):
        parser.add_argument(option, type=int, default=default)
    args = parser.parse_args()
    if args.what == "bands":
        report_bands()
    else:
        sys.exit(not compare_rows(args.days, args.deliveries, args.seed))
