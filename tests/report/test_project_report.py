import json
import os
import re
from datetime import date, timedelta

import boto3
import pytest
from support.browser import chromium
from support.project import OPEN_GATE, Project
from support.servers import s3_bucket

from dq import config, report
from dq.core.series import Point
from dq.lake.ledger import Ledger
from dq.report import bands
from dq.report.wording import percent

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
    data = json.loads(re.search(r'application/json">(.*?)</script>', page)[1])
    drawn = {trace["name"]: trace["y"] for trace in data["figures"]["rows"]["data"]}
    assert drawn == {
        "published": [38] * 4,
        "superseded": [],
        "quarantined": [2] * 5,
        "held": [2],
    }
    flagged = data["metrics"][0]["data"][-1]
    assert (flagged["x"], flagged["y"]) == (["2026-01-02"], [4])
    # A row with several reasons is still one row of the backlog.
    assert "<span>Open backlog</span><b>12</b>" in page


def test_in_a_browser(project, tmp_path):
    out = tmp_path / "report.html"
    assert project.dq("report", "--out", out) == 0
    with chromium() as browser:
        page = browser.page
        page.goto(out.as_uri())
        assert page.locator(".js-plotly-plot").count() == 7
        assert page.inner_text(".day h2") == "Rules of 2026-01-02 blocked"
        for place in (".rules", ".backlog", "[data-figure=reasons]"):
            assert HOSTILE in page.text_content(place)
        assert HOSTILE[:25] in page.text_content("[data-figure=columns]")

        # Monday 29 December is the top square of the 53rd week, of 54.
        year = page.locator("[data-figure=year-0] .nsewdrag").bounding_box()
        square = year["x"] + year["width"] * 52.5 / 54, year["y"] + year["height"] / 14
        page.mouse.move(*square)
        page.wait_for_selector(".hovertext")
        page.mouse.click(*square)
        page.wait_for_selector("text=Rules of 2025-12-29")
        page.click("[aria-label='Next date']")
        assert page.inner_text(".day h2") == "Rules of 2025-12-30 published"
        page.select_option("select.metric", index=1)

        page.click("nav >> text=unused")
        page.wait_for_selector("text=No date has been gated yet")
        assert page.evaluate("window.ran") is None
        assert (browser.errors, browser.outside) == ([], [])


def test_the_number_of_forecasts_is_bounded_and_each_sees_only_the_past(monkeypatch):
    calls = []
    monkeypatch.setattr(bands, "forecast", lambda seen, on, _: calls.append(len(seen)))
    days = [date(2024, 1, 1) + timedelta(offset) for offset in range(1000)]
    names = [*map(str, range(50)), bands.ROW_COUNT]
    points = [Point(day, 1.0) for day in days]
    values = dict.fromkeys(names, [bands.BandedPoint(day, 1.0) for day in days])
    bands.readings_of(values, dict.fromkeys(names, points), "LINEAR")
    assert calls[:1000] == list(range(1000))
    assert len(calls) <= 1000 + bands.MOST_BANDS


@pytest.mark.parametrize(
    "share, text",
    [(None, "–"), (0, "0%"), (1e-5, "<0.1%"), (0.125, "12.5%"), (0.99999, ">99.9%"), (1, "100%")],
)
def test_percent(share, text):
    assert percent(share) == text


def test_dates_that_were_never_judged(tmp_path):
    project = Project(tmp_path)
    assert project.reprocess("2026-01-01").outcome == "missing"
    project.deliver("2026-01-02", b"not Parquet", "part.parquet")
    assert project.reprocess("2026-01-02").outcome == "error"
    Ledger(project.dataset).claim(date(2026, 1, 3), "run")
    page = report.project_html(config.load(project.path))
    assert re.findall(r'data-word="(\w+)">', page) == ["unfinished", "error", "missing"]
