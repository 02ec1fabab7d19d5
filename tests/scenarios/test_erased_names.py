"""Under `unit: file` a partition's id holds a file's name, and that may hold an erased value."""

import itertools
import random
import shutil

import pytest
from support.command import OPEN, day
from support.faults import Killed, at_write, raising

from dq.core.partition import Partition
from dq.pipeline.erasure import stand_ins

MAIL = "kim@example.com"
HEADER = "id,mail,v\n"


def deliver(p, **settings):
    """The person's file wins key 1 from the file before it, and loses key 2 to the one after."""
    p.configure(unit="file", key=["id"], gate=OPEN, rules='ColumnValues "v" > 0', **settings)
    p.deliver(1, HEADER + "1,a,1\n", "jo.csv")
    own = p.deliver(1, HEADER + f"1,b,2\n2,b,2\n3,{MAIL},2\n4,b,-1\n5,b,-1\n", f"{MAIL}.csv")
    p.gate(1, HEADER + "2,c,3\n", "lee.csv")
    return own


def assert_it_kept_its_place(p):
    assert p.dq("verify", "d").code == 0 and p.dq("run", "d").says("nothing new")
    p.dq("retract", "d", day(1), "--file", "lee.csv", "--reason", "wrong")
    p.dq("reprocess", "d", day(1), "--file", "jo.csv")
    assert p.rows("id", "v") == [(1, 2), (2, 2)]


def test_a_name_stands_until_its_file_is_gone(p, alerts):
    own, its = deliver(p), (day(1), "--file", f"{MAIL}.csv")
    assert p.repair("4,b,-1", "1,b,-2").code == 0
    p.gate(1, own.read_text(), "z copy.csv")
    assert p.dq("waive", "d", *its, "--rule", "ColumnValues", "--reason", "fine").code == 0
    assert p.dq("history", "d", "--exclude", *its, "--reason", "odd").code == 0
    p.dq("run", "d")
    p.dq("maintain", "--older-than", "0s")
    done = p.erase(f"mail={MAIL}")
    assert done.code == 1 and done.says("a file's id", "markers/", "quality/")
    own.unlink()
    failed = len(p.open_rows())
    assert p.erase(f"mail={MAIL}").code == 0 and not p.holding(MAIL)
    assert len(p.open_rows()) == failed > 0
    assert_it_kept_its_place(p)
    assert ["is blocked" in each for each in alerts] == [True]


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"format": "iceberg"}, {"mode": "snapshot"}], ids=str)
def test_a_drop_folder_forgets_a_folders_name(p, settings):
    p.configure(raw="inbox/**/*.csv", key=["id"], gate=OPEN | {"max_deleted": 1}, **settings)
    for number, name in enumerate(("jo@example.com", MAIL, "lee@example.com")):
        p.write(f"inbox/mail={name}/a.csv", f"id\n{number}\n")
        assert p.dq("run", "d").code == 0
    shutil.rmtree(p.folder / f"inbox/mail={MAIL}")
    assert p.erase(f"mail={MAIL}").code == 0 and not p.holding(MAIL)
    assert p.dq("verify", "d").code == 0 and p.dq("run", "d").says("nothing new")


@pytest.mark.slow
def test_a_file_that_was_renamed_in_raw_is_still_itself(p):
    own = deliver(p)
    own.rename(own.with_name("k.csv"))
    p.dq("run", "d")
    assert p.erase(f"mail={MAIL}").code == 0 and not p.holding(MAIL)
    assert_it_kept_its_place(p)


@pytest.mark.slow
def test_a_file_that_was_never_read_is_forgotten_too(p):
    deliver(p).unlink()
    p.configure(ready={"marker": "_SUCCESS"})
    p.gate(2, HEADER + "1,a,1\n", "export_ann@example.com_1.csv")
    assert p.erase("mail=ann@example.com").code == 1
    shutil.rmtree(p.folder / f"raw/d/dt={day(2)}")
    assert p.erase("mail=ann@example.com").code == 0 and not p.holding("ann@")


@pytest.mark.slow
def test_a_renaming_that_is_cut_short_is_finished(p):
    deliver(p).unlink()
    lake, saved = p.folder / "lake", shutil.copytree(p.folder / "lake", p.folder / "saved")
    for write in itertools.count(0, 37):
        shutil.rmtree(lake)
        shutil.copytree(saved, lake)
        try:
            with at_write(write, raising(Killed())):
                p.erase(f"mail={MAIL}")
            break
        except Killed:
            if write % 2:
                assert p.dq("run", "d").code == 0
        assert p.erase(f"mail={MAIL}").code == 0 and not p.holding(MAIL), write
        assert_it_kept_its_place(p)
    assert write > 50


def test_new_ids_keep_the_order():
    chance = random.Random(1)

    def in_path(name):
        return [part for part in name.split("/") if "q" in part]

    for _ in range(300):
        names = {"".join(chance.choices("pq ~/az", k=chance.randint(1, 5))) for _ in range(12)}
        known = sorted(Partition(f"{day(1)}/{name}.csv") for name in names)
        ids = stand_ins.for_ids({at for at in known if in_path(at.file)}, known, in_path, "key")
        after = [ids.get(at.id, at.id) for at in known]
        assert after == sorted(set(after))
