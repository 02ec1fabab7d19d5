import os
import re
import shlex
from datetime import UTC, date, datetime, timedelta
from itertools import product

import boto3
import pytest
from support.browser import chromium
from support.project import OPEN_GATE, Project, as_partition
from support.reports import data_of, dates, overflowing, project_of, record
from support.servers import s3_bucket

from dq import config, report
from dq.core.records import ColumnScore, Rows
from dq.core.series import Point
from dq.lake.ledger.attempts import Ledger
from dq.report import bands
from dq.report.phrases import percent

HOSTILE = "</script><script>window.ran=1</script><b>**x**"
MARKER, SECRET_MAXIMUM = "marker@example.org", "73519"
RULES = f"""Rules = [
    RowCount > 5 labels=["on_fail"="block"],
    IsComplete "{HOSTILE}",
    ColumnValues "amount" < 1000,
    ColumnValues "mail" in ["ok"] labels=["on_fail"="warn"]
]"""


def rows(count):
    odd = [f"{MARKER},{MARKER},", f"ok,{SECRET_MAXIMUM},a"]
    return "\n".join([f"mail,amount,{HOSTILE}", *odd, *["ok,1,a"] * (count - 2)]) + "\n"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Four ordinary dates and a small, blocked one, across a new year; and an unused dataset."""
    project = Project(
        tmp_path_factory.mktemp("report"),
        RULES,
        gate=OPEN_GATE,
        columns={"amount": "long"},
        column_scores={HOSTILE: 0.99},
    )
    for offset, count in enumerate([40, 40, 40, 40, 4]):
        project.deliver(date(2025, 12, 29) + timedelta(offset), rows(count))
    assert [attempt.outcome for attempt in project.run()] == ["published"] * 4 + ["blocked"]
    unused = "  unused: {raw: 'none/{date}.csv', rules: rules.dqdl}\nlake:"
    project.path.write_text(project.path.read_text().replace("lake:", unused, 1))
    return project


def own_part(page):
    return page[page.index("<body>") : page.index("<footer>")]


def test_values_appear_only_when_asked_for(project, tmp_path):
    out = tmp_path / "new" / "report.html"
    assert project.dq("report", "d", "--out", out) == 0
    page = own_part(out.read_text(encoding="utf-8"))
    assert MARKER not in page and SECRET_MAXIMUM not in page

    assert project.dq("report", "d", "--out", out, "--values") == 0
    assert SECRET_MAXIMUM in own_part(out.read_text(encoding="utf-8"))


def test_a_report_can_be_written_to_s3(project, capsys):
    with s3_bucket("reports") as bucket:
        assert project.dq("report", "d", "--out", f"{bucket}/daily/d.html") == 0
        s3 = boto3.client("s3", endpoint_url=os.environ["AWS_ENDPOINT_URL"])
        page = s3.get_object(Bucket="reports", Key="daily/d.html")["Body"].read().decode()
        assert project.dq("report", "d", "--out", "s3://absent/d.html") == 2
    assert "<span>Open backlog</span><b>12</b>" in page
    assert "s3://absent/d.html" in capsys.readouterr().err


def test_figures_hold_the_ledgers_numbers(project):
    page = report.project_html(config.load(project.path), "d")
    data = data_of(page)
    drawn = {trace["name"]: trace["y"] for trace in data["figures"]["rows"]["data"]}
    assert drawn == {
        "published": [38] * 4,
        "quarantined": [2] * 5,
        "held": [2],
    }
    flagged = data["metrics"][0]["data"][-1]
    assert (flagged["x"], flagged["y"]) == (["2026-01-02"], [4])
    # A row with several reasons is still one row of the backlog.
    assert "<span>Open backlog</span><b>12</b>" in page


@pytest.mark.slow
def test_names_stay_text_in_a_browser(project, tmp_path):
    out = tmp_path / "report.html"
    assert project.dq("report", "--out", out) == 0
    with chromium(390) as browser:
        page = browser.page
        page.goto(out.as_uri() + "#d")
        assert page.inner_text(".day h2") == "Rules of 2026-01-02 blocked"
        for place in (".rules", ".backlog", ".ranking", ".columns", ".remarks", "select.metric"):
            assert HOSTILE in page.text_content(place)
        assert overflowing(page) == []

        page.click(".calendar [aria-label^='2025-12-31']")
        page.wait_for_selector("text=Rules of 2025-12-31")
        page.click("[aria-label='Next date']")
        assert page.inner_text(".day h2") == "Rules of 2026-01-01 published with warnings"
        page.select_option("select.metric", index=1)

        page.select_option("nav select", "unused")
        assert "never run" in page.inner_text("section:visible")
        page.goto(f"{out.as_uri()}#<img src=x onerror=window.ran=1>")
        assert "<img src=x" in page.inner_text(".notice")
        assert page.evaluate("window.ran") is None
        assert (browser.errors, browser.outside) == ([], [])


def test_the_number_of_forecasts_is_bounded_and_each_sees_only_the_past(monkeypatch):
    calls = []
    monkeypatch.setattr(bands, "forecast", lambda seen, on, _: calls.append(len(seen)))
    days = [date(2024, 1, 1) + timedelta(offset) for offset in range(1000)]
    names = [*map(str, range(50)), bands.ROW_COUNT]
    points = [Point(day, 1.0) for day in days]
    values = dict.fromkeys(names, [bands.BandedPoint(as_partition(day), "", 1.0) for day in days])
    bands.readings_of(values, dict.fromkeys(names, points), "LINEAR", bands.MOST_BANDS)
    assert calls[:1000] == list(range(1000))
    assert len(calls) <= 1000 + bands.MOST_BANDS


def test_more_datasets_do_not_mean_more_forecasts(monkeypatch, tmp_path):
    calls = []
    monkeypatch.setattr(bands, "forecast", lambda seen, on, _: calls.append(on.date))
    monkeypatch.setattr(bands, "MOST_BANDS", 6)
    project = project_of(tmp_path, "abc")
    for dataset, day in product(project.datasets.values(), dates(10)):
        record(dataset, day)
    report.project_html(project)
    assert calls == dates(2) * 3


@pytest.mark.parametrize(
    "share, text",
    [(None, "–"), (0, "0%"), (1e-5, "<0.1%"), (0.125, "12.5%"), (0.99999, ">99.9%"), (1, "100%")],
)
def test_percent(share, text):
    assert percent(share) == text


def test_dates_that_were_never_judged(tmp_path):
    project = Project(tmp_path)
    project.configure(ready={"deadline": "1h", "since": "2026-01-01"})
    assert project.reprocess("2026-01-01").outcome == "missing"
    project.deliver("2026-01-02", b"not Parquet", "part.parquet")
    assert project.reprocess("2026-01-02").outcome == "error"
    project.deliver("2026-01-03", b"not Parquet", "part.parquet")
    Ledger(project.dataset).claim(as_partition("2026-01-03"), "run")
    dates = data_of(report.project_html(config.load(project.path)))["dates"]
    days = [dates[f"2026-01-0{n}"] for n in (1, 2, 3)]
    assert [day["state"] for day in days] == ["missing", "error", "unfinished"]
    commands = [day["steps"][0][1] for day in days]
    assert commands == ["dq run d", "dq reprocess d 2026-01-02", "dq run d"]
    assert ["dq retract" in day["steps"][-1][1] for day in days] == [True, True, False]


def test_an_overdue_date_is_shown_before_any_run_records_it(tmp_path):
    project = project_of(tmp_path, "d", d={"ready": {"deadline": "1h"}})
    first = datetime.now(UTC).date() - timedelta(4)
    record(project.dataset("d"), first)
    days = data_of(report.project_html(project))["dates"]
    assert days[str(first + timedelta(1))]["state"] == "missing"


def test_a_retracted_date_is_neither_published_nor_open(tmp_path):
    project, (first, second) = project_of(tmp_path, "d"), dates(2)
    for day in (first, second):
        record(project.dataset("d"), day)
    record(project.dataset("d"), second, "retracted", 2, notes=["retracted by ann: a test file"])
    page = report.project_html(project)
    data = data_of(page)
    day = data["dates"][str(second)]
    assert (day["state"], day["notes"]) == ("retracted", ["retracted by ann: a test file"])
    for figure in [*data["figures"].values(), *data["metrics"]]:
        assert {x for trace in figure["data"] for x in trace["x"]} == {str(first)}
    assert "<span>Dates published</span><b>1</b>" in page and "alarm" not in own_part(page)


def test_every_count_of_rows_is_drawn(tmp_path):
    project = project_of(tmp_path, "d")
    record(project.dataset("d"), dates(1)[0], rows=Rows(**dict.fromkeys(Rows.model_fields, 1)))
    traces = data_of(report.project_html(project))["figures"]["rows"]["data"]
    assert ["read", *(trace["name"] for trace in traces)] == list(Rows.model_fields)


def test_the_columns_that_are_worst_now_come_first_and_the_rest_are_named(tmp_path):
    project, (first, second) = project_of(tmp_path, "d"), dates(2)
    usual = {f"c{n:02}": ColumnScore(score=1 - n / 1000) for n in range(13)}
    usual |= {"met": ColumnScore(score=1, target=0.9), "dipped": ColumnScore(score=1)}
    missed = {"missed": ColumnScore(score=0.998, target=0.999)}
    earlier = {"dipped": ColumnScore(score=0.5), "gone": ColumnScore(score=0.2)}
    record(project.dataset("d"), first, column_scores=usual | earlier)
    record(project.dataset("d"), second, column_scores=usual | missed)
    page = report.project_html(project)
    drawn = ["missed", *(f"c{n:02}" for n in range(12, 1, -1))]
    assert re.findall("<h3>(.*?)</h3>", page) == drawn
    assert "Not drawn: 5 more columns, whose lowest score now is 20%." in page
    rest = re.findall(r'(\w+) <span class="muted">[\d.]+%', page)
    assert rest == ["c01", "dipped", "c00", "met", "gone"]
    [line] = data_of(page)["figures"]["column-1"]["data"]
    assert (line["x"], line["y"]) == ([str(first), str(second)], [0.988, 0.988])


DAMAGE = {
    "a ledger record": "lake/audit/d/attempts/*.json",
    "quarantine's log": "lake/quarantine/d/_delta_log/*.json",
    "a file of quarantine": "lake/quarantine/d/**/*.parquet",
    "the rules": "rules.dqdl",
}


@pytest.mark.parametrize("pattern", DAMAGE.values(), ids=list(DAMAGE))
def test_damage_stops_no_other_dataset(pattern, tmp_path, capsys):
    project = Project(tmp_path, 'IsComplete "a"', gate=OPEN_GATE)
    project.deliver("2026-01-01", "a,b\n1,2\n,3\n")
    project.run()
    (tmp_path / "other.dqdl").write_text("Rules = [RowCount > 0]")
    other = "  other: {raw: 'none/{date}.csv', rules: other.dqdl}\nlake:"
    project.path.write_text(project.path.read_text().replace("lake:", other, 1))
    record(config.load(project.path).dataset("other"), dates(1)[0])
    for path in tmp_path.glob(pattern):
        path.write_text("{")

    assert project.dq("report", "--out", tmp_path / "r.html") == 0
    assert capsys.readouterr().err.startswith("d is shown as broken: ")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "1 of 2 datasets is in trouble" in page and "Data quality, 2025-12-31 to" in page


BLOCKS = {
    "a critical rule": ("""ColumnValues "a" in ["it's"] labels=["on_fail"="block"]""", {}),
    "a rule that cannot run": ('IsComplete "absent"', {}),
    "two limits": ('ColumnValues "a" = "y"', {"gate": {"min_score": 1, "max_quarantined": 0}}),
}


@pytest.mark.parametrize("rule, settings", BLOCKS.values(), ids=list(BLOCKS))
def test_the_waivers_that_a_panel_offers_publish_its_date(rule, settings, tmp_path):
    project = Project(tmp_path, rule, **settings)
    project.deliver("2026-01-01", "a,b\nit's,1\ny,2\n")
    assert project.reprocess("2026-01-01").outcome == "blocked"

    def panel():
        return data_of(report.project_html(config.load(project.path)))["dates"]["2026-01-01"]

    *_, (_, *waivers, again), (_, retract) = panel()["steps"]
    assert (again, retract) == ("dq reprocess d 2026-01-01", "dq retract d 2026-01-01 --reason WHY")
    for line in waivers:
        assert project.dq(*shlex.split(line)[1:]) == 0
    project.reprocess("2026-01-01")
    assert (panel()["state"], panel()["steps"]) == ("published with a waiver", [])


def test_a_panel_names_misfits_and_the_lines_of_its_own_attempt(tmp_path):
    project = Project(tmp_path, gate=OPEN_GATE, columns={"n": "long"})
    project.deliver("2026-01-01", f"n,m\n{MARKER},1,1\n" + "1,1\n" * 30)
    project.run()
    project.deliver("2026-01-01", f"n,m\n{MARKER},1\n" + "1,1\n" * 30 + f"1,1,{MARKER}\n" * 7)
    project.run()
    page = report.project_html(config.load(project.path))
    data = data_of(page)
    day, texts = data["dates"]["2026-01-01"], data["texts"]
    lines = {texts[rule]: (texts[message], rows) for _, rule, message, _, rows in day["rules"]}
    places = [
        f"record {n} of raw/dt=2026-01-01/part.csv: "
        f"line {n + 1} has 3 field(s) where the header has 2"
        for n in range(32, 37)
    ]
    assert lines["Record can be parsed"] == ("\n".join([*places, "and 2 more"]), 7)
    assert lines['Column "n" fits its type'] == ("", 1)
    assert day["state"] == "published with warnings" and MARKER not in page


def test_a_reprocessed_date_keeps_the_counts_of_each_attempt(tmp_path):
    project = Project(tmp_path, 'IsComplete "a"', gate=OPEN_GATE, key=["b"])
    project.deliver("2026-01-01", "a,b\n1,1\n,3\n2,2\n")
    for _ in range(3):
        project.reprocess("2026-01-01")
    page = report.project_html(config.load(project.path))
    day = data_of(page)["dates"]["2026-01-01"]
    assert "Curated unchanged since attempt 1: 2 added" in day["facts"]
    assert [(number, result.partition("\n")[2]) for number, _, _, result in day["attempts"]] == [
        ("2–3", "Curated: 0 added, 0 replaced, 0 withdrawn"),
        ("1", "Curated: 2 added, 0 replaced, 0 withdrawn"),
    ]
    assert "<b>1</b><span>row, on 1 date" in page and not re.search(r"\b1 (rows|dates)", page)


MARKS, CRITICAL = 'ColumnValues "a" > 0', ' labels=["on_fail"="block"]'
REPAIRS = {
    "a critical rule that marks rows": (MARKS + CRITICAL, OPEN_GATE, True),
    "a critical rule that marks none": (f"RowCount > 9{CRITICAL}, {MARKS}", OPEN_GATE, False),
    "a score that rows can raise": (f"RowCount > 9, {MARKS}", {"min_score": 0.5}, True),
    "a score that they cannot": (f"RowCount > 9, {MARKS}", {"min_score": 0.9}, False),
}


@pytest.mark.parametrize("rules, gate, is_advised", REPAIRS.values(), ids=list(REPAIRS))
def test_a_repair_is_advised_only_where_it_can_help(rules, gate, is_advised, tmp_path):
    project = Project(tmp_path, rules, gate=gate)
    project.deliver("2026-01-01", "a\n1\n-1\n")
    assert project.reprocess("2026-01-01").outcome == "blocked"
    assert ("dq repair" in report.project_html(config.load(project.path))) == is_advised
