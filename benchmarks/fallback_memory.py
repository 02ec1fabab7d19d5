"""Peak memory of gating the newest of N daily copies of the same keys again, with a tenth gone."""

import multiprocessing
import resource
import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

KEYS = 100_000
CONFIG = "datasets: {d: {raw: 'raw/{date}.parquet', key: id, rules: d.dqdl}}"


def gate(folder, days, rows):
    import polars as pl

    from dq import config, pipeline

    for number in days:
        day = date(2026, 1, 1) + timedelta(number)
        frame = pl.select(id=pl.int_range(rows), v=number).with_columns(text=pl.format("t{}", "id"))
        frame.write_parquet(folder / f"raw/{day}.parquet")
        [attempt] = pipeline.run_dataset(config.load(folder).dataset("d"))
        assert attempt.outcome == "published", attempt.causes
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


if __name__ == "__main__":
    for copies in map(int, sys.argv[1:] or (6, 60)):
        with tempfile.TemporaryDirectory() as name:
            (folder := Path(name)).joinpath("raw").mkdir()
            (folder / "dq.yaml").write_text(CONFIG)
            (folder / "d.dqdl").write_text("Rules = [RowCount > 0]")
            with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
                pool.apply(gate, (folder, range(copies), KEYS))
                peak = pool.apply(gate, (folder, [copies - 1], KEYS * 9 // 10))
            print(f"{copies} copies: {peak:,} MB")
