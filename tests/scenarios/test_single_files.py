"""Single files: copies, names, manifests, storms, drop folders, and other stores and engines."""

import gzip
import os
import re
import shlex
from datetime import UTC, datetime

import pytest
from apprise.plugins import pagerduty
from support.cluster import two_workers
from support.command import OPEN, day, parquet, table
from support.servers import http_server, s3_bucket

from dq import config, pipeline, storage
from dq.lake import Lake
from dq.pipeline.raw.due import survey

POSITIVE = 'ColumnValues "v" > 0 labels=["on_fail"="block"]'


def numbered(first, count=3, v=1):
    return table("id,v", [(n, v) for n in range(first, first + count)])


def aged(path, number, hour=12):
    os.utime(path, (datetime(2026, 3, number, hour, tzinfo=UTC).timestamp(),) * 2)
    return path


def outcomes(done):
    return re.findall(r"csv\S*  (?:would be )?(\w+)", done.text)


def suggested(done, command):
    return shlex.split(re.search(rf"`dq ({command} [^`]*)`", done.text)[1])


@pytest.fixture(autouse=True)
def by_file(p):
    p.configure(unit="file", rules=POSITIVE)


@pytest.mark.parametrize("raw", ["raw/d/dt={date}/*", "raw/d/**/*"])
def test_a_dry_run_notices_what_the_run_will(p, raw):
    p.configure(raw=raw, partition_column="on")
    files = {"a.csv": numbered(0), "b.csv.gz": gzip.compress(numbered(0).encode())}
    for name, content in (files | {"e.csv": "id,v\n", "o.csv": numbered(0, 4)}).items():
        aged(p.deliver(1, content, name), 1)
    expected = ["published", "skipped", "skipped", "blocked"]
    assert outcomes(p.dq("run", "d", "--dry-run")) == expected
    assert not [file for file in (p.folder / "lake").rglob("*") if file.is_file()]
    assert outcomes(p.dq("run", "d")) == expected


def test_the_advice_on_a_repeated_file_ends_its_block(p):
    p.gate(1, numbered(0))
    done = p.gate(1, numbered(0, 4), "it's more.csv")
    assert p.dq("wait", "d", day(1)).code == 1
    assert p.dq(*suggested(done, "retract")).code == 0
    assert p.dq("wait", "d", day(1)).code == 0 and not p.open_rows() and len(p.rows()) == 3


def test_a_moved_file_keeps_its_id_and_frees_its_name(p):
    first = p.deliver(1, numbered(0))
    p.dq("run", "d")
    first.rename(first.with_name("z.csv"))
    p.dq("run", "d")
    p.deliver(1, numbered(0, v=2), "z.csv")
    assert p.gate(1, numbered(10)).code == 0
    assert set(p.rows("v", "_dq_partition")) == {(2, f"{day(1)}/a.csv"), (1, f"{day(1)}/a.csv~2")}


@pytest.mark.parametrize("number", [1, 5, 7])
def test_an_undated_file_that_takes_a_freed_name_is_found_by_its_id(p, number):
    p.configure(raw="inbox/*")
    aged(first := p.write("inbox/a.csv", numbered(0)), 5)
    p.dq("run", "d")
    first.rename(first.with_name("z.csv"))
    p.dq("run", "d")
    aged(p.write("inbox/a.csv", numbered(10)), number)
    dataset = config.load(p.folder).dataset("d")
    [due] = survey(dataset).due
    assert pipeline.gate_date(dataset, due).outcome == "published" and len(p.rows()) == 6


def test_a_manifests_total_counts_all_of_the_dates_files(p):
    p.configure(raw="raw/d/dt={date}/*.csv", ready={"manifest": "m.json"})
    p.deliver(1, '{"rows": 6}', "m.json")
    assert p.gate(1, numbered(0)).says("promises 6 rows") and not p.rows()
    assert p.gate(1, numbered(10), "b.csv").code == 0 and len(p.rows()) == 6


NAMES = ["a b'c\"$x.csv", "-é 日本.csv", "x" * 200 + ".csv", "shop=a b/%41#?.csv"]


@pytest.mark.slow
@pytest.mark.parametrize("name", [*NAMES, "@20260301T101500Z/a.csv"], ids=lambda name: name[:9])
def test_any_name_works_in_the_suggested_command(p, alerts, name):
    p.configure(raw="raw/d/dt={date}/**/*")
    p.gate(2, numbered(0, v=-1), name)
    p.deliver(2, numbered(0), name)
    assert p.dq(*shlex.split(alerts[0].rpartition("then: dq ")[2])).code == 0
    assert p.dq("wait", "d", day(2), f"--file={name}").code == 0
    assert p.gate(3, numbered(0), name).code == 0 and len(p.rows()) == 6


def test_a_storm_over_several_runs_is_one_alert_and_one_incident(p, alerts, monkeypatch):
    with http_server() as inbox:
        for region in list(pagerduty.PAGERDUTY_API_LOOKUP):
            monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, region, inbox.url)
        p.top["notify"].append({"url": "pagerduty://routingkey@apikey"})
        p.configure()
        for v in (-1, 1):
            for first in (0, 20):
                p.deliver(1, numbered(first, v=v), f"{first}.csv")
                p.gate(1, numbered(first + 10, v=v), f"{first + 10}.csv")
        events = [(each["event_action"], each["dedup_key"]) for each in inbox.json()]
    assert events == [(action, f"dq/d/{day(1)}") for action in ("trigger", "resolve")]
    assert len(alerts) == 2 and "Files that changed curated" in alerts[1]


def test_a_name_that_is_new_each_time_may_grow_and_be_scrubbed(p):
    p.configure(raw="inbox/*", same_name="new")

    def drop(number, *ids):
        aged(p.write("inbox/e.parquet", parquet(id=ids, v=[1] * len(ids))), number)
        assert p.dq("run", "d").code == 0

    drop(1, 1, 2)
    drop(2, 1, 2, 3)
    drop(3, 4, 5, 6)
    p.erase("id=5")
    drop(4, 4, 6)
    assert p.rows("id", "dt") == [(n, day(1 if n < 4 else 3)) for n in (1, 2, 3, 4, 6)]


def test_a_stream_is_not_landed_in_a_folder_with_no_date(p):
    p.configure(
        raw="inbox/*.parquet",
        stream={"kafka": {"bootstrap.servers": "127.0.0.1:21600"}, "topic": "t"},
    )
    done = p.dq("land", "d")
    assert done.code == 2 and done.says("raw/dt={date}/*.parquet")


def test_a_folder_with_no_date_has_no_deadline(p):
    p.configure(raw="inbox/*.csv", ready={"deadline": "1h"})
    done = p.dq("run", "d")
    assert done.code == 2 and done.says("ready.every")


@pytest.mark.parametrize("hours, unit", [((8, 12, 16), "file"), ((8, 8, 8), "day")])
def test_init_gates_files_singly_if_they_came_singly(p, hours, unit):
    for number, hour in enumerate(hours):
        aged(p.deliver(1, numbered(number * 10), f"{number}.csv"), 1, hour)
    assert p.as_a_newcomer().code == 0 and len(p.rows()) == 9
    assert config.load(p.folder).dataset("d").unit == unit


FOLDERS = {
    "by prefix": (["a_1.csv", "a_2.csv", "b.csv"], ["in/a*.csv", "in/b*.csv"]),
    "by folder": (["a/1.csv", "a/2.csv", "b/1.csv"], ["in/a/*.csv", "in/b/*.csv"]),
    "folder columns": (["k=1/a.csv", "k=2/a.csv"], ["in/**/*.csv"]),
    "a percent sign": (["a 5%_1.csv", "a 5%_2.csv", "b.csv"], ["in/a 5?*.csv", "in/b*.csv"]),
}


@pytest.mark.parametrize("names, patterns", FOLDERS.values(), ids=list(FOLDERS))
def test_init_tells_a_drop_folders_datasets_apart(p, names, patterns):
    for number, name in enumerate(names):
        p.write(f"in/{name}", "other\n1\n" if name[0] == "b" else numbered(number * 10))
    assert not p.dq("init", "new", "--from", "in").says("will not")
    found = config.load(p.folder / "new").datasets.values()
    assert sorted(each.raw.removeprefix("../") for each in found) == patterns


def life_cycle(p, deliver):
    """Files come out of order, are joined, and are corrected and retracted."""
    p.configure(key=["id"], gate=OPEN, rules='ColumnValues "v" > 0')
    for name, v in (("c c.csv", 3), ("a.csv", 1), ("b%é.csv", 2)):
        deliver(name, f"id,v\n0,{v}\n{v},{v}\n{v}0,{v}\n9{v},-1\n")
        assert p.dq("run", "d").code == 0
    deliver("d.csv", "id,v\n0,3\n3,3\n30,3\n93,-1\n")
    assert p.dq("run", "d").says("copy") and p.dq("maintain", "--older-than", "0s").code == 0
    deliver("a.csv", "id,v\n0,7\n1,7\n")
    assert p.dq("run", "d").says("1 withdrawn")
    assert p.dq("retract", "d", day(1), "--file", "c c.csv", "--reason", "wrong").code == 0
    assert p.dq("verify", "d").code == 0
    files = Lake(config.load(p.folder).dataset("d")).curated.table.files()
    assert sorted(r for f in files for r in f.read().rows()) == [(0, 2), (1, 7), (2, 2), (20, 2)]


@pytest.mark.slow
def test_on_iceberg(p):
    p.configure(format="iceberg")
    life_cycle(p, lambda name, text: p.deliver(1, text, name))


@pytest.mark.slow
def test_in_a_bucket(p):
    with s3_bucket("single-files") as bucket:
        p.top["lake"] = f"{bucket}/lake"
        p.configure(raw=bucket + "/raw/dt={date}/*")
        store = storage.at(bucket)
        life_cycle(p, lambda n, text: store.write(f"{bucket}/raw/dt={day(1)}/{n}", text.encode()))


@pytest.mark.slow
def test_on_a_cluster(p):
    with two_workers() as workers:
        p.configure(dask=workers.address)
        life_cycle(p, lambda name, text: p.deliver(1, text, name))


@pytest.mark.parametrize("files", ["distinct", "all"])
def test_a_file_stays_itself_when_a_handover_gives_its_name_back_to_a_later_one(p, files):
    p.configure(raw="inbox/*", files=files)
    aged(first := p.write("inbox/a.csv", numbered(0)), 5)
    p.dq("run", "d")
    aged(p.write("inbox/a.csv", numbered(10, v=-1)), 6)
    p.dq("run", "d")
    first.rename(first.with_name("z.csv"))
    p.dq("run", "d")
    aged(p.write("inbox/a.csv", numbered(20)), 4)
    p.configure(same_name="new")
    for _ in range(2):
        p.dq("run", "d")
        assert p.rows("id") == [(n,) for n in (0, 1, 2, 20, 21, 22)]
