"""Folders such as region=eu are columns in the gate, unless they only say when a file came."""

import gzip

import polars as pl
import pytest
from support.project import OPEN_GATE, Project
from support.reading import as_if_large, options, read, write

from dq.config.raw_folders import RawFolders
from dq.ingest import open_files, read_once

RAW = "raw/dt={date}/**/*.parquet"


def deliver(folder, day, ids):
    """`ids` has a file's one id, by its folders."""
    path = f"raw/dt=2026-06-0{day}/{{}}/a.parquet"
    return write(folder, {path.format(at): pl.DataFrame({"id": [n]}) for at, n in ids.items()})


def outcomes(project):
    return [a.causes[0].message if a.causes else a.outcome for a in project.run()]


@pytest.mark.parametrize("ids", [{"region=eu": 1}, {"region=eu": 1, "region=us/hour=07": 2}])
def test_the_gate_keeps_a_folders_column(ids, tmp_path):
    project = Project(tmp_path, 'IsComplete "region"', raw=RAW)
    deliver(tmp_path, 1, ids)
    assert outcomes(project) == ["published"]
    rows = project.curated().sort("id").drop("dt").rows()
    assert rows == [(1, "eu"), (2, "us")][: len(ids)]


LAYOUTS = {
    "raw/dt={date}/*.parquet": ("raw/dt=2026-06-01/hour=07/min=30", []),
    "raw/dt={date}/**": ("raw/dt=2026-06-01/at=2026-06-01T07/month=06/store=12", ["at", "store"]),
    "raw/{date}/**": ("raw/2026-06-01/due=2026-06-02/month=7/time=late", ["due", "month", "time"]),
    "raw/y={date:%Y/m=%m/d=%d/slot=%H}/*": ("raw/y=2026/m=06/d=01/slot=07", []),
    "raw/app=x/shop=*/day={date}/*": ("raw/app=x/shop=7/day=2026-06-01", ["shop"]),
}


@pytest.mark.parametrize("raw", LAYOUTS)
def test_the_date_and_its_time_are_no_columns(raw, tmp_path):
    folder, names = LAYOUTS[raw]
    files = write(tmp_path, {f"{folder}/a.parquet": pl.DataFrame({"id": [1]})})
    source = open_files(files, Project(tmp_path, raw=raw).dataset.read_options())
    assert list(source.schema) == ["id", *names]


def test_a_row_that_comes_in_two_hours_is_one_row(tmp_path):
    project = Project(tmp_path, raw=RAW, key=["id"], files="all")
    deliver(tmp_path, 1, {"hour=01": 1, "hour=02": 1})
    assert outcomes(project) == ["published"]
    assert project.curated().drop("dt").rows() == [(1,)] and project.open_rows().is_empty()


def test_a_declared_hour_is_kept(tmp_path):
    project = Project(tmp_path, raw=RAW, columns={"hour": "long"})
    deliver(tmp_path, 1, {"hour=07": 1})
    assert outcomes(project) == ["published"]
    assert project.curated()["hour"].to_list() == [7]


def test_a_folders_type_follows_the_stored_one(tmp_path):
    project = Project(tmp_path, raw=RAW)
    for day, shop in enumerate(["A1", "12", "true"], 1):
        deliver(tmp_path, day, {f"shop={shop}": day})
    assert outcomes(project) == ["published"] * 3
    assert project.curated().sort("id")["shop"].to_list() == ["A1", "12", "true"]


@pytest.mark.parametrize("select", [None, "* except (region)"])
def test_a_lake_from_before_folders_were_columns(select, tmp_path, monkeypatch):
    project = Project(tmp_path, raw=RAW, gate=OPEN_GATE)
    deliver(tmp_path, 1, {"region=eu": 1})
    with monkeypatch.context() as patch:
        patch.setattr(RawFolders, "spells_date", lambda *_: True)
        project.run()
    if select:
        project.configure(select=select, schema={"compatibility": "DISABLED"})
    deliver(tmp_path, 2, {"region=us": 2})
    assert set(outcomes(project)) == {"published"}
    if select:
        assert project.curated().sort("id").drop("dt").rows() == [(1,), (2,)]
        return
    assert project.curated().sort("id")["region"].to_list() == [None, "us"]
    project.reprocess("2026-06-01")
    assert project.curated().sort("id")["region"].to_list() == ["eu", "us"]


def test_a_repair_that_does_not_name_the_column_keeps_it(tmp_path):
    [file] = deliver(tmp_path, 1, {"region=eu": 1})
    given = options(more={"folders": RawFolders(RAW, str(tmp_path / "raw"))})
    found = read(open_files([file], given, {file.url: {1: {"id": "5"}}}))
    assert found.rows.rows() == [(5, "eu")]


@pytest.mark.parametrize(
    "folder", ["lead_time=7", "rush_hour=10", "min=5", "time=7", "birth_month=6", "due=2026-06-01"]
)
def test_a_folder_is_a_column_whatever_its_values(folder, tmp_path):
    files = deliver(tmp_path, 1, {folder: 1})
    source = open_files(files, options(more={"folders": RawFolders(RAW, str(tmp_path / "raw"))}))
    name, _, value = folder.partition("=")
    assert read(source).rows[name].cast(pl.String).to_list() == [value]


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.csv.gz"])
def test_text_files_gain_the_column_too(name, large, tmp_path, monkeypatch):
    if large:
        as_if_large(monkeypatch, 16)
    text = "".join(f'{{"id": {n}}}\n' if "json" in name else f"{n}\n" for n in range(30))
    text = text if "json" in name else "id\n" + text
    content = gzip.compress(text.encode()) if name.endswith(".gz") else text
    write(tmp_path, {f"store={store}/{name}": content for store in (1, 2)})
    rows = read_once(tmp_path, None, read).rows.rows()
    assert rows == [(n, store) for store in (1, 2) for n in range(30)]
