"""Gates the flights year into Delta and into Iceberg: `python tests/stress/iceberg_year.py [FROM TO]`.

Exits non-zero unless outcomes and curated rows are the same, and prints what a date costs as the
year goes on. Iceberg is read by pyiceberg and by Polars, not by dq.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.iceberg import rows_of, table_of  # noqa: E402
from support.project import read_delta  # noqa: E402

from dq import config, pipeline  # noqa: E402

MAKE_PROJECT = Path(__file__).parents[2] / "examples" / "flights" / "make_project.py"


def dataset_in(folder, kind):
    text = (folder / "dq.yaml").read_text().replace("lake: lake", f"lake: {kind}")
    (folder / f"{kind}.yaml").write_text(f"{text}    format: {kind}\n")
    return config.load(folder / f"{kind}.yaml").dataset("flights")


def gated(dataset):
    """Each date's outcome and counts. Prints the cost of a date."""
    results, seconds = [], []
    for day in (each.date for each in pipeline.survey(dataset, None, None).due):
        began = time.process_time()
        attempt = pipeline.gate_date(dataset, day)
        seconds.append(time.process_time() - began)
        results.append((day, attempt.outcome, attempt.rows))
    parts = [statistics.median(seconds[start : start + 61]) for start in range(0, len(seconds), 61)]
    print(f"{dataset.format}: median CPU ms a date, by 61:", *(f"{t * 1000:.0f}" for t in parts))
    return results


def compare(folder):
    delta, iceberg = (dataset_in(folder, kind) for kind in ("delta", "iceberg"))
    assert (results := gated(iceberg)) == gated(delta)
    blocked = {
        f"staging_{day:%Y_%m_%d}_1": rows.read for day, end, rows in results if end == "blocked"
    }
    table, expected = table_of(iceberg), read_delta(delta.curated_url).sort(delta.key)
    for found in (rows_of(table), pl.scan_iceberg(table).collect()):
        assert_frame_equal(found.sort(delta.key), expected, check_exact=True)
    assert {name: rows_of(table, name).height for name in blocked} == blocked
    print(f"{expected.height:,} equal rows; {len(blocked)} blocked dates whole on their branches")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="dq-stress-") as folder:
        subprocess.run([sys.executable, MAKE_PROJECT, folder, *sys.argv[1:]], check=True)
        compare(Path(folder))
