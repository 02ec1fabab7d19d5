import pytest
from support.machine import drive


@pytest.mark.parametrize(
    ("feed", "envelope", "table"),
    [
        ("appends", False, "delta"),
        ("upserts", False, "delta"),
        ("changes", True, "delta"),
        ("snapshots", False, "delta"),
        ("changes", False, "iceberg"),
        ("snapshots", True, "iceberg"),
    ],
)
def test_the_lake_equals_the_model_after_every_kind_of_step(feed, envelope, table):
    drive(feed, seed=1, count=30, envelope=envelope, format=table)
