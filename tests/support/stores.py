"""What every store must do. The tests run these on some stores, and a long check on the rest."""

import os
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from unittest import mock

import polars as pl
import pytest
from support.project import OPEN_GATE, Project

from dq import storage
from dq.core.errors import NotFound
from dq.lake import Lake
from dq.lake.maintenance import maintain

NAMES = ["a b#?.csv", "a%20b", "a+é&=~[1].csv", "b.c", "b/1", "b/2/x", "b0", "c"]


def files_are_kept_and_listed(base, folder):
    store, urls = storage.at(base), [storage.join(base, name) for name in NAMES]
    for name, url in zip(NAMES, urls, strict=True):
        store.write(url, name.encode())
    store.write(base + "-beside/x", b"")
    assert [store.read(url).decode() for url in urls] == NAMES
    listed = {file.url: (file.size, file.stamp) for file in store.walk(base)}
    assert listed == {file.url: (file.size, file.stamp) for file in map(store.stat, urls)}
    assert store.children(base) == sorted({name.partition("/")[0] for name in NAMES})
    for after in [*NAMES, "b", "b/2", "0"]:
        later = sorted(file.url for file in store.walk(base, after))
        assert later == [storage.join(base, name) for name in NAMES if name > after], after
    assert store.stat(base + "/b") is store.stat(base + "/none") is None
    assert store.walk(base + "/none") == store.children(base + "/none") == []
    with pytest.raises(NotFound):
        store.read(base + "/none")

    store.copy(urls[2], base + "/b/copy")
    assert store.read(base + "/b/copy").decode() == NAMES[2]
    for _ in range(2):
        store.delete(urls[-1])
        store.delete_folder(base + "/b")
    assert sorted(file.url for file in store.walk(base)) == [*urls[:4], urls[6]]


def one_of_racing_creations_wins(base, folder):
    store, url = storage.at(base), base + "/claim"
    with ThreadPoolExecutor(6) as pool:
        won = list(pool.map(lambda _: store.create(url, b"the same"), range(6)))
    assert sum(won) == 1 and not store.create(url, b"other") and store.read(url) == b"the same"


def large_files_arrive_whole(base, folder):
    store, content = storage.at(base), random.Random(1).randbytes(5 * 2**20 + 1)
    with mock.patch("dq.storage.objects.PART_BYTES", 5 * 2**20):
        for size in (0, 1, len(content) - 1, len(content)):
            (path := folder / "large").write_bytes(content[:size])
            store.put(str(path), url := f"{base}/{size}")
            copy = store.local_copy(store.stat(url))
            assert Path(copy).read_bytes() == content[:size] and not os.path.exists(path)


def dates_are_gated(base, folder, **settings):
    for form in ("delta", "iceberg"):
        top, raw = {"lake": f"{base}/{form} lake"}, base + "/raw/dt={date}/*"
        project = Project(folder / form, 'ColumnValues "v" > 0', top, raw=raw, format=form)
        project.configure(key=["id"], gate=OPEN_GATE, **settings)
        if form == "delta":
            project.deliver("2026-06-01", "id,v\n1,1\n2,1\n3,-1\n")
            project.deliver("2026-06-02", pl.DataFrame({"id": [1], "v": [2]}), "a.parquet")
        ended = [(attempt.outcome, attempt.causes) for attempt in project.run()]
        assert ended == [("published", [])] * 2, ended
        assert maintain(Lake(project.dataset), timedelta(0)).files_vacuumed
        lake = Lake(project.dataset)
        rows = pl.concat(file.read() for file in lake.curated.table.files())
        assert sorted(rows.rows()) == [(1, 2), (2, 1)] and project.run() == []
        assert lake.quarantine.scan().collect()["id"].to_list() == ["3"]


CONTRACT = [
    files_are_kept_and_listed,
    one_of_racing_creations_wins,
    large_files_arrive_whole,
    dates_are_gated,
]
