"""February 2013 of the real flights, which holds two blocked dates, against expected.csv."""

import subprocess
import sys
from pathlib import Path

import polars as pl
from support.project import read_delta

from dq import config, pipeline

EXAMPLE = Path(__file__).parents[2] / "examples" / "flights"


def test_real_dates_get_the_outcomes_that_pandas_computed(tmp_path):
    days = ["2013-02-01", "2013-02-28"]
    subprocess.run([sys.executable, EXAMPLE / "make_project.py", tmp_path, *days], check=True)
    dataset = config.load(tmp_path).dataset("flights")
    expected = pl.read_csv(EXAMPLE / "expected.csv")
    expected = expected.filter(pl.col("partition").str.starts_with("2013-02"))

    assert expected.rows() == [
        (
            str(a.partition),
            a.outcome,
            a.rows.read,
            a.rows.published,
            a.rows.quarantined,
            a.rows.held,
        )
        for a in pipeline.run_dataset(dataset)
    ]
    assert read_delta(dataset.curated_url).height == expected["published"].sum()
    statuses = dict(read_delta(dataset.quarantine_url)["_dq_status"].value_counts().rows())
    assert statuses == {"failed": expected["quarantined"].sum(), "held": expected["held"].sum()}
    assert pipeline.run_dataset(dataset) == []
