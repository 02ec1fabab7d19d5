"""The paths that only many or large files take give the same rows as the plain ones."""

import hashlib
import random
import threading
from datetime import date, timedelta

import polars as pl
import pytest
from support.project import OPEN_GATE, Project, around

import dq
from dq import pipeline, storage
from dq.lake.merge import key_index
from dq.pipeline.raw import checksums

DAY = date(2026, 6, 1)


@pytest.mark.parametrize("rule, rest", [("RowCount > 0", None), ("RowCount < 0", "held")])
def test_rows_of_many_small_files_keep_their_places(tmp_path, rule, rest):
    rules = f'{rule} labels=["on_fail"="block"], ColumnValues "v" > 0'
    project = Project(tmp_path, rules, columns={"v": "long"}, key=["id"], gate=OPEN_GATE)
    endings = ["0", "junk", "1", "1,extra", "1", "0"]  # Rule, type, fine, unparsed, fine, rule.
    for n, ending in enumerate(endings):
        project.deliver(DAY, f"id,v\n{n}0,1\n{n}1,{ending}\n{n}2,1\n", f"{n}.csv")
    [attempt] = project.run()
    places = {(n, row): rest for n in range(6) for row in (1, 2, 3)}
    places |= {(n, 2): "failed" for n in (0, 1, 3, 5)}
    found = project.open_rows().select("_dq_source_file", "_dq_source_row", "_dq_status", "id")
    assert sorted(found.rows()) == [
        (f"raw/dt={DAY}/{n}.csv", row, status, None if (n, row) == (3, 2) else f"{n}{row - 1}")
        for (n, row), status in places.items()
        if status
    ]
    assert (attempt.rows.read, project.curated().height) == (18, 0 if rest else 14)


@pytest.mark.parametrize("room", [key_index.MOST_KEYS, 25, 0])
def test_random_keys_in_many_small_files_merge(tmp_path, monkeypatch, room):
    monkeypatch.setattr(key_index, "MOST_KEYS", room)
    project, rng, newest = Project(tmp_path, key=["id"]), random.Random(1), {}
    for day in (DAY + timedelta(n) for n in range(10)):
        # Every file's bounds take in the others' keys.
        keys = [f"a{day}", f"z{day}", *(f"k{n}" for n in rng.sample(range(150), 8))]
        project.deliver(day, "\n".join(["id", *keys]))
        newest |= dict.fromkeys(keys, str(day))
    project.run()
    assert sorted(project.curated().select("id", "dt").rows()) == sorted(newest.items())


def test_a_checksum_taken_in_the_background_is_of_the_bytes_that_were_judged(tmp_path, monkeypatch):
    monkeypatch.setattr(checksums, "LARGE_BYTES", 0)
    project = Project(tmp_path)
    project.deliver(DAY, "id\n1\n")
    opened, checksum = threading.Event(), storage.checksum

    def late(file):
        opened.wait(60)
        project.deliver(DAY, "id\n2\n")
        return checksum(file)

    step = around("evaluate", lambda evaluate: opened.set() or evaluate())
    with monkeypatch.context() as patch:
        patch.setattr(storage, "checksum", late)
        assert pipeline.gate_date(project.dataset, DAY, step=step).outcome == "not_ready"
    [attempt] = project.run()
    assert attempt.files[0].sha256 == hashlib.sha256(b"id\n2\n").hexdigest()
    assert project.curated()["id"].to_list() == [2]


@pytest.mark.parametrize("step", [1, -3, 2**40])
def test_repeats_among_many_keys(step):
    keys = pl.int_range(300_000, eager=True) * step
    data = pl.DataFrame({"id": pl.concat([keys, keys[[0, 7, 7, 299_998]]])})
    failed = dq.evaluate(data, 'Rules = [ IsUnique "id" ]').failed_rows()["id"]
    assert sorted(failed) == sorted(n * step for n in (0, 0, 7, 7, 7, 299_998, 299_998))
