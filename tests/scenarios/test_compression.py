"""A raw file is its content: compressing or unpacking it in place changes nothing."""

import bz2
import gzip
import io
import lzma
import os
import shutil
import zipfile

import pytest
from support.command import OPEN, day, parquet, table

from dq import storage
from dq.ingest.files import archives
from dq.pipeline.raw import learning

GOOD = table("id,v", [(n, -5 if n == 7 else 1) for n in range(40)]).encode()


def zipped(**members):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(f"{name}.csv", content)
    return out.getvalue()


FORMS = {
    "plain": ("a.csv", bytes),
    "gzip": ("a.csv.gz", gzip.compress),
    "gzip again": ("a.csv.gz", lambda b: gzip.compress(b[:9], 1) + gzip.compress(b[9:], 1)),
    "zstd": ("a.csv.zst", archives.zstd.compress),
    "bzip2": ("a.csv.bz2", bz2.compress),
    "xz": ("a.csv.xz", lzma.compress),
    "zip": ("a.zip", lambda b: zipped(a=b)),
    "gzip under the plain name": ("a.csv", gzip.compress),
    "plain again": ("a.csv", bytes),
}


def folder(p, number):
    return p.folder / f"raw/d/dt={day(number)}"


def store(p, number, content, form):
    shutil.rmtree(folder(p, number), ignore_errors=True)
    name, pack = FORMS[form]
    return p.deliver(number, pack(content), name)


def is_idle(p):
    return p.dq("run", "d").says("nothing new")


def retracted(p, form="plain"):
    p.configure(key=["id"])
    p.gate(1, "id,v\n1,good\n2,good\n")
    store(p, 2, b"id,v\n1,bad\n2,bad\n", form)
    p.dq("run", "d")
    p.dq("retract", "d", day(2), "--reason", "wrong")


@pytest.fixture
def reads(monkeypatch):
    """The files whose bytes are read for a checksum."""
    found, checksum = [], storage.checksum
    monkeypatch.setattr(storage, "checksum", lambda file: found.append(file) or checksum(file))
    return found


def test_no_date_is_due_through_every_form(p):
    retracted(p)
    p.configure(rules='RowCount > 1 labels=["on_fail"="block"]')
    assert p.gate(3, "id,v\n3,few\n").code == 1
    dates = {n: (folder(p, n) / "a.csv").read_bytes() for n in (1, 2, 3)}
    for form in FORMS:
        for number, content in dates.items():
            store(p, number, content, form)
        assert is_idle(p), form
    assert p.rows("v") == [("good",)] * 2 and not p.dq("status").says("expired")


@pytest.mark.parametrize("first, then", [("gzip", "plain"), ("plain", "zip"), ("xz", "zstd")])
def test_a_repair_and_a_waiver_outlast_it(p, first, then):
    few = 'RowCount > 99 labels=["on_fail"="block"]'
    p.configure(key=["id"], rules=f'ColumnValues "v" > 0 with threshold > 0.5, {few}')
    store(p, 1, GOOD, first)
    p.dq("waive", "d", day(1), "--rule", "RowCount", "--reason", "a holiday")
    p.dq("run", "d")
    assert p.repair(",-5", ",5").code == 0
    store(p, 1, GOOD, then)
    assert is_idle(p)
    done = p.dq("reprocess", "d", day(1))
    assert done.code == 0 and not done.says("set aside") and (7, 5) in p.rows("id", "v")


def test_an_export_outlasts_it(p):
    p.configure(key=["id"], rules='ColumnValues "v" > 0 with threshold > 0.5')
    p.gate(1, GOOD)
    p.dq("quarantine", "d", "--export", "old.csv")
    store(p, 1, GOOD, "gzip")
    p.dq("reprocess", "d", day(1))
    p.write("old.csv", (p.folder / "old.csv").read_text().replace(",-5", ",5"))
    assert p.dq("repair", "d", "old.csv").code == 0 and (7, 5) in p.rows("id", "v")


def test_other_content_in_another_form_is_a_new_delivery(p):
    retracted(p, "gzip")
    store(p, 2, b"id,v\n1,better\n", "bzip2")
    assert p.dq("run", "d").code == 0 and p.rows("v") == [("better",), ("good",)]


@pytest.mark.parametrize("first, then", [("plain", "gzip"), ("gzip", "plain"), ("plain", "zip")])
def test_both_forms_may_be_there_while_one_is_written(p, first, then):
    retracted(p, first)
    name, pack = FORMS[then]
    whole = pack(b"id,v\n1,bad\n2,bad\n")
    for size in (0, len(whole) - 5, len(whole)):
        p.deliver(2, whole[:size], name)
        assert is_idle(p), size
    (folder(p, 2) / FORMS[first][0]).unlink()
    assert is_idle(p) and p.rows("v") == [("good",)] * 2


def test_half_an_archive_that_stays_is_reported(p):
    p.gate(1, GOOD)
    os.utime(p.deliver(1, gzip.compress(GOOD)[:-9], "a.csv.gz"), (0, 0))
    assert p.dq("run", "d").says("cut off")


def test_both_forms_do_not_double_rows_where_every_file_counts(p):
    p.configure(files="all")
    p.gate(1, GOOD)
    p.deliver(1, gzip.compress(GOOD), "a.csv.gz")
    assert p.dq("reprocess", "d", day(1)).says("remove one") and len(p.rows()) == 40


def test_compressing_a_replaced_file_does_not_make_it_the_newest(p):
    p.configure(files="newest", gate=OPEN)
    os.utime(p.deliver(1, "v\nold\n"), (0, 0))
    p.dq("run", "d")
    os.utime(p.deliver(1, "v\nnew\n", "b.csv"), (9, 9))
    p.dq("run", "d")
    (folder(p, 1) / "a.csv").unlink()
    p.gate(1, gzip.compress(b"v\nold\n"), "a.csv.gz")
    assert p.rows("v") == [("new",)]


def test_a_dates_files_may_go_into_one_zip(p):
    p.deliver(1, "id\n1\n")
    p.gate(1, "id\n2\n", "b.csv")
    shutil.rmtree(folder(p, 1))
    p.deliver(1, zipped(a="id\n1\n", b="id\n2\n"), "all.zip")
    assert is_idle(p)


def test_a_manifest_still_names_a_compressed_file(p):
    p.configure(ready={"manifest": "_manifest.json"})
    store(p, 1, GOOD, "gzip")
    assert p.gate(1, '{"files": {"a.csv": 40}}', "_manifest.json").says("40 published")


def test_idle_runs_read_a_compressed_file_once(p, reads):
    p.gate(1, GOOD)
    store(p, 1, GOOD, "gzip")
    assert is_idle(p) and reads
    reads.clear()
    assert is_idle(p) and p.dq("status").code == 0 and not reads


def test_a_large_archive_is_learnt_by_the_next_run(p, monkeypatch):
    monkeypatch.setattr(learning, "AT_ONCE_BYTES", 0)
    store(p, 1, GOOD, "gzip")
    p.dq("run", "d")
    assert not (p.folder / "lake/audit/d/contents").exists() and is_idle(p)
    store(p, 1, GOOD, "plain")
    assert is_idle(p)


def test_a_retraction_stands_if_the_archive_was_never_learnt(p):
    retracted(p, "gzip")
    shutil.rmtree(p.folder / "lake/audit/d/contents")  # As in a lake of an earlier release.
    store(p, 2, b"id,v\n1,bad\n2,bad\n", "plain")
    assert p.dq("run", "d").says("stays retracted") and p.rows("v") == [("good",)] * 2


def test_unpacking_cures_an_archive_that_is_refused(p, monkeypatch):
    monkeypatch.setattr(archives.limits, "FREE_INFLATION", 10)
    monkeypatch.setattr(archives.limits, "MAX_INFLATION", 1)
    store(p, 1, GOOD, "gzip")
    assert p.dq("run", "d").says("deliver it unpacked") and is_idle(p)
    store(p, 1, GOOD, "plain")
    assert p.dq("run", "d").code == 0 and len(p.rows()) == 40


@pytest.mark.slow
@pytest.mark.parametrize("first, then", [("plain", "plain"), ("gzip", "gzip"), ("plain", "gzip")])
def test_scrubbing_does_not_bring_a_retracted_date_back(p, first, then):
    retracted(p, first)
    p.erase("id=2")
    store(p, 2, b"id,v\n1,bad\n", then)
    assert p.dq("run", "d").says("stays retracted") and p.rows("v") == [("good",)]
    assert p.dq("reprocess", "d", day(2)).code == 0 and p.rows("v") == [("bad",)]


def test_a_file_that_no_erasure_listed_brings_it_back(p):
    retracted(p)
    p.gate(3, "id,v\n3,good\n")
    p.erase("id=3")
    p.gate(2, "id,v\n1,better\n")
    assert p.rows("v") == [("better",), ("good",)]


def test_equal_files_under_two_folder_values_are_different_rows(p):
    p.configure(key=["store", "sku"], raw="raw/d/dt={date}/**/*.parquet")
    for name in "ab":
        p.deliver(1, parquet(sku=range(20), price=[1] * 20), f"store={name}/a.parquet")
    assert p.dq("run", "d").code == 0 and len(p.rows()) == 40
    assert p.gate(1, parquet(sku=range(20), price=[1] * 20), "store=b/b.parquet").says("identical")


def test_a_repair_stays_with_its_store(p):
    p.configure(rules='ColumnValues "v" > 0 with threshold > 0.5', raw="raw/d/dt={date}/**/*.csv")
    p.configure(files="all")
    p.deliver(1, GOOD, "store=a/a.csv")
    p.dq("run", "d")
    p.repair(",-5", ",5")
    p.deliver(1, GOOD, "store=b/a.csv")
    p.gate(1, GOOD + b"40,1\n", "store=a/a.csv")
    assert (5,) not in p.rows("v") and len(p.rows()) == 79


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_a_new_delivery_is_no_expiry_whether_or_not_it_is_compressed(p, name):
    p.configure(key=["id"])
    other = p.deliver(1, "id,v\n2,1\n", "b.csv")
    p.gate(1, "id,v\n1,1\n")
    other.unlink(), other.with_name("a.csv").unlink()
    content = b"id,v\n1,5\n2,5\n"
    assert p.gate(1, content if name == "a.csv" else gzip.compress(content), name).code == 0
    assert p.rows("id", "v") == [(1, 5), (2, 5)]
