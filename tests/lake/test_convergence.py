import pytest
from support import change_machine
from support.machine import drive


@pytest.mark.parametrize(
    ("feed", "envelope", "table", "unit"),
    [
        ("changes", True, "delta", "day"),
        pytest.param("appends", False, "delta", "folder", marks=pytest.mark.slow),
        pytest.param("upserts", False, "delta", "file", marks=pytest.mark.slow),
        pytest.param("snapshots", False, "delta", "day", marks=pytest.mark.slow),
        pytest.param("changes", False, "iceberg", "file", marks=pytest.mark.slow),
        pytest.param("snapshots", True, "iceberg", "hour", marks=pytest.mark.slow),
    ],
)
def test_the_lake_equals_the_model_after_every_kind_of_step(feed, envelope, table, unit):
    drive(feed, seed=1, count=30, envelope=envelope, unit=unit, format=table)


@pytest.mark.slow
def test_debeziums_placeholders_converge_in_any_order():
    change_machine.drive(seed=4, count=12)
