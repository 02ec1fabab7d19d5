"""`dq verify` finds each kind of outside damage, and the cure that it names works."""

import re
import shutil
from datetime import date

import polars as pl
import pytest
from deltalake import DeltaTable, write_deltalake
from support.project import OPEN_GATE, Project

from dq.lake import Lake
from dq.operations.standing import standing
from dq.operations.verify import verify

FIRST, SECOND = "2026-03-01", "2026-03-02"


def table(project, area):
    return DeltaTable(project.folder / "lake" / area / "d")


def a_file(project, area):
    tables = Lake(project.dataset)
    found = getattr(tables, area).table.files()
    return project.folder / next(file.url for file in found if file.partition == FIRST)


def flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[30] ^= 1
    file.write_bytes(content)


def append_a_copy(project):
    rows = project.curated().filter(dt=FIRST).to_arrow()
    write_deltalake(table(project, "curated"), rows, mode="append")


def hidden_by_a_later_run(area, condition):
    def damage(project):
        table(project, area).delete(condition)
        project.deliver("2026-03-03", "id,n\n3,3\n9,-1\n")
        assert project.run()[0].outcome == "published"

    return damage


def lose_a_record(project):
    (project.folder / f"lake/audit/d/attempts/{FIRST}.000001.json").unlink()


DAMAGE = {
    "rows deleted": lambda p: table(p, "curated").delete("id = 2"),
    "rows updated": lambda p: table(p, "curated").update({"n": "99"}, predicate="id = 2"),
    "rows appended": append_a_copy,
    "file deleted": lambda p: a_file(p, "curated").unlink(),
    "file truncated": lambda p: a_file(p, "curated").write_bytes(b"PAR1"),
    "bit flipped": lambda p: flip_a_bit(a_file(p, "curated")),
    "versions file deleted": lambda p: a_file(p, "versions").unlink(),
    "versions deleted": hidden_by_a_later_run("versions", f"dt = '{FIRST}'"),
    "quarantine file deleted": lambda p: a_file(p, "quarantine").unlink(),
    "quarantine rows deleted": hidden_by_a_later_run("quarantine", f"dt = '{FIRST}'"),
    "ledger record lost": lose_a_record,
    "quality rows deleted": lambda p: DeltaTable(p.folder / "lake/quality/dates").delete(
        f"dt = '{FIRST}'"
    ),
    "quality tables lost": lambda p: shutil.rmtree(p.folder / "lake/quality"),
}


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path, 'ColumnValues "n" > 0', key="id", gate=OPEN_GATE)
    project.deliver(FIRST, "id,n\n1,1\n2,1\n5,-1\n")
    project.deliver(SECOND, "id,n\n1,2\n3,2\n")
    project.run()
    assert verify(project.dataset) == []
    return project


@pytest.mark.parametrize("kind", DAMAGE)
def test_damage_is_found_and_cured(project, kind):
    DAMAGE[kind](project)
    found = [each for each in verify(project.dataset) if each.partition == FIRST]
    assert found and project.dq("verify") == 1
    for cure in dict.fromkeys(each.cure for each in found):
        command = re.fullmatch("`dq (.*)`", cure)[1].split()
        assert project.dq(*command, *["--no-prefect"] * (command[0] == "reprocess")) == 0
    assert verify(project.dataset) == []
    assert {(1, 2, SECOND), (2, 1, FIRST)} == set(
        project.curated().filter(pl.col("id") != 3).rows()
    )
    assert project.open_rows().filter(dt=FIRST).height == 1


def test_rows_under_a_date_that_never_came_are_cured_by_retracting_it(project):
    stray = project.curated().head(1).with_columns(id=pl.lit(8, pl.Int64), dt=pl.lit("2020-01-01"))
    write_deltalake(table(project, "curated"), stray.to_arrow(), mode="append")
    [found] = verify(project.dataset)
    assert "dq retract d 2020-01-01" in found.cure
    assert project.dq("retract", "d", date(2020, 1, 1), "--reason", "a stray row") == 0
    assert verify(project.dataset) == [] and project.curated().height == 3


def test_status_calls_a_dataset_broken_whose_runs_would_stop(project):
    table(project, "curated").delete("id = 2")
    found = standing(project.dataset)
    assert (found.state, found.command) == ("broken", f"dq reprocess d {FIRST}")


def test_another_programs_compaction_is_no_damage(project):
    table(project, "curated").optimize.compact()
    assert verify(project.dataset) == []


def test_a_lost_schema_is_cured_by_a_rebuild(project, capsys):
    shutil.rmtree(project.folder / "lake/audit/d/schemas")
    assert project.dq("verify") and "dq rebuild" in "".join(capsys.readouterr())
    assert project.dq("rebuild", "d") == 0
    assert verify(project.dataset) == [] and project.curated().height == 3


def test_an_idle_run_rewrites_quality_tables_that_were_deleted_after_the_first(project):
    shutil.rmtree(project.folder / "lake/quality")
    assert project.run() == [] and verify(project.dataset) == []
