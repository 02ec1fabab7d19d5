from datetime import date

import pytest

from dq import config, pipeline
from dq.cli import main
from dq.core.errors import ConfigError
from dq.operations.recommend import project_from

LAYOUTS = {  # A file's path, and the dataset's name and pattern.
    "hive":     ("orders/dt={:%Y-%m-%d}/a.csv",             "orders", "orders/dt={date}/*.csv"),
    "folders":  ("orders/{:%Y/%m/%d}/07/a.csv",             "orders", "orders/{date:%Y/%m/%d}/**/*.csv"),
    "named":    ("year={0:%Y}/month={0.month}/day={0.day}/a.csv", "shop", "year={date:%Y/month=%m/day=%d}/*.csv"),
    "flat":     ("sales_{:%Y%m%d}0600.csv",                 "sales",  "sales_{date:%Y%m%d}*.csv"),
    "by shop":  ("orders/shop=7/{:%Y-%m-%d}.csv",           "orders", "orders/shop=*/{date}*.csv"),
}  # fmt: skip  # noqa: E501


def deliver(path, first=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = (f"{first + n},0{n % 3},{n if n % 7 else 'NA'},x\n" for n in range(30))
    path.write_text("id,code,amount,dt\n" + "".join(rows))


def published(folder, name):
    attempts = pipeline.run_dataset(config.load(folder).dataset(name))
    return [(attempt.outcome, attempt.rows.published) for attempt in attempts]


@pytest.mark.parametrize("layout, name, pattern", LAYOUTS.values(), ids=list(LAYOUTS))
def test_raw_files_become_a_project_that_publishes_them(tmp_path, layout, name, pattern):
    for day in (1, 2):
        deliver(tmp_path / "shop" / layout.format(date(2026, 6, day)), day * 100)
    written = project_from(tmp_path / "shop", tmp_path / "project")
    assert [path.name for path in written] == ["dq.yaml", f"{name}.dqdl"]

    dataset = config.load(tmp_path / "project").dataset(name)
    assert dataset.raw == f"../shop/{pattern}"
    assert dataset.csv.null_values == ("NA",)
    assert [dataset.columns[c].type for c in ("code", "amount")] == ["string", "long"]
    assert published(tmp_path / "project", name) == [("published", 30)] * 2


@pytest.mark.parametrize(
    "layout", ["sales_{:%d-%m-%Y}.csv", "sales_{:%m%d%Y}_10_30.csv", "sales/{:%d.%m.%Y}/a.csv"]
)
def test_dates_that_end_in_their_year(tmp_path, layout):
    days = [date(2026, 6, day) for day in (1, 21, 22)]
    for day in days:
        deliver(tmp_path / "in" / layout.format(day))
    project_from(tmp_path / "in", tmp_path / "project")
    attempts = pipeline.run_dataset(config.load(tmp_path / "project").dataset("sales"))
    assert [(a.partition.date, a.outcome) for a in attempts] == [(day, "published") for day in days]


def test_a_pattern_says_whether_the_day_comes_first(tmp_path):
    deliver(tmp_path / "in" / "sales_01-06-2026.csv")
    with pytest.raises(ConfigError, match="day or the month") as raised:
        project_from(tmp_path / "in", tmp_path / "project")
    project_from(str(raised.value).split("'")[3], tmp_path / "project")
    [attempt] = pipeline.run_dataset(config.load(tmp_path / "project").dataset("sales"))
    assert (attempt.partition.date, attempt.outcome) == (date(2026, 1, 6), "published")


def test_dates_that_are_not_recognised_are_pointed_out(tmp_path):
    for day in (21, 22):
        deliver(tmp_path / "in" / f"sales_2606{day}.csv", day * 100)
    project_from(tmp_path / "in", tmp_path / "copied", tell=(notes := []).append)
    assert "give --from a pattern" in notes[0]
    assert list(config.load(tmp_path / "copied").datasets) == ["sales"]
    project_from(tmp_path / "in" / "sales_{date:%y%m%d}.csv", tmp_path / "project")
    assert published(tmp_path / "project", "sales") == [("published", 30)] * 2


def test_files_without_dates_are_watched_by_their_columns(tmp_path):
    deliver(tmp_path / "in" / "orders_a.csv")
    deliver(tmp_path / "in" / "orders_b.csv", 100)
    (tmp_path / "in" / "shops.jsonl").write_text('{"shop": 1, "at": {"city": "Oslo"}}\n')
    project_from(tmp_path / "in", tmp_path / "project")
    assert published(tmp_path / "project", "orders") == [("published", 30)] * 2
    assert published(tmp_path / "project", "shops") == [("published", 1)]
    deliver(tmp_path / "in" / "orders_c.csv", 200)
    assert published(tmp_path / "project", "orders") == [("published", 30)]
    assert not (tmp_path / "project" / "raw").exists()


def test_nothing_is_overwritten_or_left_half_made(tmp_path):
    with pytest.raises(ConfigError, match="no CSV"):
        project_from(tmp_path / "absent", tmp_path / "project")
    deliver(tmp_path / "orders" / "2026-06-01.csv")
    (tmp_path / "orders.dqdl").write_text("mine")
    with pytest.raises(ConfigError, match="already exists"):
        project_from(tmp_path / "orders", tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["orders", "orders.dqdl"]


AWKWARD = {  # Two dates' files.
    "codes among numbers": ["id,v\n" + "".join(f"{n},{n}{'a' * (n < 4)}\n" for n in range(30))] * 2,
    "a column that goes": ["id,v\n1,x\n", "id\n2\n"],
    "a mark that comes late": ["id;v\n1;1.250\n", "id;v\n2;7,25\n"],
    "an order that comes late": ["id,v\n1,01/02/2026\n", "id,v\n2,13/02/2026\n"],
    "a name of the lake's": ["id,_dq_status\n1,x\n"] * 2,
    "a short row": ["id,v\n" + "".join(f"{n},x\n" for n in range(20)) + "5\n"] * 2,
}


@pytest.mark.parametrize("files", AWKWARD.values(), ids=list(AWKWARD))
def test_every_date_that_it_learnt_from_is_published(files, tmp_path):
    (tmp_path / "in").mkdir()
    for day, content in enumerate(files, 1):
        (tmp_path / f"in/a_2026-06-0{day}.csv").write_text(content)
    project_from(tmp_path / "in", tmp_path / "project", tell=pytest.fail)
    rows = [sum(line != "5" for line in content.splitlines()[1:]) for content in files]
    assert published(tmp_path / "project", "a") == [("published", count) for count in rows]


def test_it_takes_read_options_and_names_what_it_leaves_out(tmp_path, capsys):
    files = {"2026-06-01.txt": "1~$5\n2~$6\n", "2026-06-02.txt": "3\n3~$7\n", "old.txt": "9~$1\n"}
    (tmp_path / "sales").mkdir()
    for name, content in (files | {"2026-06-03.xls": "x", "_SUCCESS": ""}).items():
        (tmp_path / "sales" / name).write_text(content)
    flags = ["--header=id,x", "--delimiter=~", "--column=x=long", "--column-format=x=currency"]
    assert main(["init", str(tmp_path / "project"), "--from", str(tmp_path / "sales"), *flags]) == 0
    said = capsys.readouterr().out
    assert said.count("left out") == 2 and "old.txt: its path" in said and ".xls format" in said
    assert "sales 2026-06-02 will not be published: 1 of 2 rows" in said
    assert published(tmp_path / "project", "sales") == [("published", 2), ("blocked", 0)]
