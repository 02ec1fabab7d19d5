"""Which of two equal files counts, and what becomes of a block whose files are gated singly."""

import gzip
import os
from contextlib import suppress

import pytest
from support.command import day, table
from support.faults import Killed, at_write, raising

from dq import config, pipeline
from dq.core.partition import Partition
from dq.lake.ledger import attempts
from dq.lake.tables.delta.delta_table import Delta
from dq.operations.retract import retract
from dq.pipeline.run_context import Request

POSITIVE = 'ColumnValues "v" > 0 labels=["on_fail"="block"]'
WAIVER = "--rule", "ColumnValues", "--publish-rows", "--reason", "refunds"
A_TIME = 1772366400  # Noon on the first day.


def numbered(first, v=1):
    return table("id,v", [(n, v) for n in range(first, first + 4)])


def dataset(p):
    return config.load(p.folder / "dq.yaml").dataset("d")


def killed_before_its_commit(work):
    with suppress(Killed), at_write(0, raising(Killed()), [(Delta, "commit")]) as killed:
        work()
    assert killed


@pytest.fixture
def p(p):
    p.configure(rules=POSITIVE)
    return p


@pytest.fixture
def drop(p):
    p.configure(raw="inbox/*.csv")

    def dropped(name, content, second=0):
        os.utime(p.write(f"inbox/{name}", content), (A_TIME + second,) * 2)
        return p.dq("run", "d")

    return dropped


def test_a_blocked_file_is_no_copy_of_its_own_blocked_copy(p):
    p.configure(unit="file", key=["id"])
    p.gate(1, numbered(0, v=-1), "a.csv")
    p.gate(1, numbered(10), "b.csv")
    assert p.gate(1, numbered(0, v=-1), "c.csv").says("may undo")
    p.dq("waive", "d", day(1), "--file", "a.csv", *WAIVER)
    p.dq("run", "d")
    assert len(p.rows()) == 8


def test_a_file_is_no_copy_of_one_whose_attempt_never_ended(p):
    p.configure(unit="file")
    p.gate(1, numbered(10), "first.csv")
    path = p.deliver(1, numbered(0), "a.csv")
    killed_before_its_commit(lambda: pipeline.run_dataset(dataset(p)))
    p.deliver(1, numbered(0), "b.csv")
    assert pipeline.gate_date(dataset(p), f"{day(1)}/b.csv").outcome == "published"
    assert p.dq("run", "d").says(path.name, "copy") and len(p.rows()) == 8


def test_a_file_is_a_copy_of_one_that_only_curated_knows_to_be_published(p):
    p.configure(unit="file")
    p.gate(1, numbered(10), "first.csv")
    p.deliver(1, numbered(0), "a.csv")
    with suppress(Killed), at_write(1, raising(Killed()), [(Delta, "commit")]):
        pipeline.run_dataset(dataset(p))
    assert len(p.rows()) == 8
    p.deliver(1, numbered(0), "b.csv")
    assert pipeline.gate_date(dataset(p), f"{day(1)}/b.csv").outcome == "skipped"


def test_a_file_is_no_copy_of_the_block_that_hands_it_over(p):
    p.gate(1, numbered(0), "a.csv")
    p.deliver(1, numbered(10), "b.csv")
    p.gate(1, numbered(20, v=-1), "c.csv")
    p.configure(unit="file")
    attempt = pipeline.gate_date(dataset(p), f"{day(1)}/b.csv", Request("reprocess"))
    assert attempt.outcome == "published" and len(p.rows()) == 8


def test_a_moved_file_is_not_taken_for_its_deleted_copy(p):
    p.configure(unit="file")
    original = p.deliver(1, numbered(0), "x.csv")
    p.dq("run", "d")
    copy = p.deliver(1, numbered(0), "x (1).csv")
    p.dq("run", "d")
    copy.unlink()
    original.rename(original.with_name("y.csv"))
    p.dq("run", "d")
    p.gate(1, numbered(0, v=2), "y.csv")
    assert p.rows("v") == [(2,)] * 4


def test_a_corrected_file_with_no_date_is_followed_when_it_moves(p, drop):
    p.configure(gate={"max_withdrawn": 1})
    drop("x.csv", numbered(0))
    drop("x.csv", numbered(0, v=2), 60)
    (p.folder / "inbox/x.csv").rename(p.folder / "inbox/y.csv")
    p.dq("run", "d")
    drop("y.csv", numbered(0, v=3), 120)
    assert p.rows("v") == [(3,)] * 4


def test_a_new_file_does_not_take_the_id_of_one_that_moved_away(p, drop):
    drop("x.csv", numbered(0))
    (p.folder / "inbox/x.csv").rename(p.folder / "inbox/y.csv")
    p.dq("run", "d")
    assert drop("x.csv", numbered(10)).code == 0 and len(p.rows()) == 8


def test_a_block_is_handed_over_to_a_new_file_that_was_compressed(p, drop):
    drop("export.csv", numbered(0))
    drop("export.csv", numbered(10), 60)
    (p.folder / "inbox/export.csv").unlink()
    p.configure(same_name="new")
    assert drop("export.csv.gz", gzip.compress(numbered(10).encode()), 60).code == 0
    assert len(p.rows()) == 8 and not p.open_rows()


def test_a_new_file_under_its_name_leaves_a_block_open(p, drop):
    p.configure(same_name="new")
    drop("export.csv", numbered(0, v=-1))
    drop("export.csv", numbered(10), 60)
    assert len(p.rows()) == 4 and len(p.open_rows()) == 4


def test_a_retracted_date_stays_out_when_its_block_is_handed_over(p):
    p.gate(1, numbered(0), "a.csv")
    p.gate(2, numbered(20))
    p.dq("retract", "d", day(1), "--reason", "wrong")
    p.gate(1, numbered(10, v=-1), "b.csv")
    p.configure(unit="file")
    for _ in range(2):
        p.dq("run", "d")
    assert p.rows("dt") == [(day(2),)] * 4 and len(p.open_rows()) == 4


def test_a_block_is_handed_over_although_its_file_was_compressed(p):
    p.gate(1, bad := numbered(0, v=-1), "a.csv")
    (p.folder / f"raw/d/dt={day(1)}/a.csv").unlink()
    p.configure(unit="file")
    p.gate(1, gzip.compress(bad.encode()), "a.csv.gz")
    assert len(p.open_rows()) == 4


def test_one_run_hands_over_a_block_and_takes_a_correction(p):
    p.gate(1, numbered(0), "a.csv")
    p.gate(1, numbered(10, v=-1), "b.csv")
    p.configure(unit="file")
    p.gate(1, numbered(0, v=2), "a.csv")
    assert p.rows("v") == [(2,)] * 4 and len(p.open_rows()) == 4


def test_the_next_run_finishes_a_handover_that_was_killed(p, drop):
    drop("export.csv", numbered(0))
    drop("export.csv", numbered(10), 60)
    p.configure(same_name="new")
    killed_before_its_commit(lambda: pipeline.run_dataset(dataset(p)))
    assert p.dq("run", "d").code == 0 and len(p.rows()) == 8 and not p.open_rows()


def test_a_date_that_was_killed_is_not_awaited_once_it_is_split(p):
    p.gate(1, numbered(0))
    p.deliver(2, numbered(10))
    killed_before_its_commit(lambda: pipeline.run_dataset(dataset(p)))
    p.configure(unit="file")
    p.dq("run", "d")
    assert len(p.rows()) == 8 and pipeline.run_dataset(dataset(p)) == []


def test_a_compressed_file_is_the_last_of_its_name_and_not_an_earlier_archive(p, drop):
    p.configure(same_name="new")
    drop("a.csv.gz", gzip.compress(numbered(0).encode()))
    (p.folder / "inbox/a.csv.gz").unlink()
    drop("a.csv", numbered(10), 5)
    (p.folder / "inbox/a.csv").unlink()
    assert drop("a.csv.gz", gzip.compress(numbered(10).encode()), 5).says("nothing new")


def test_an_archive_stays_itself_when_a_later_namesake_expires(p, drop):
    drop("a.csv.gz", gzip.compress(numbered(0).encode()))
    drop("a.csv", numbered(10), 2 * 86_400)
    before = p.rows("id")
    (p.folder / "inbox/a.csv").unlink()
    assert p.dq("run", "d").says("nothing new") and p.rows("id") == before and len(before) == 8


def test_a_retraction_that_is_killed_once_it_is_claimed_is_finished_by_the_next_run(p):
    p.configure(unit="file")
    p.gate(1, numbered(0), "a.csv")
    p.dq("run", "d")
    with pytest.raises(Killed), at_write(1, raising(Killed()), [(attempts, "create_next")]):
        retract(config.load(p.folder).dataset("d"), Partition(f"{day(1)}/a.csv"), "ann", "a test")
    assert p.dq("run", "d").says("retraction") and not p.rows("id")
