"""A square for each date, which opens to its hours or files."""

import shlex
from datetime import UTC, datetime, timedelta

import pytest
from support.browser import chromium
from support.command import Project, day
from support.reports import data_of, hours, is_on_screen, overflowing, record, written

from dq import config, report
from dq.core.partition import Partition
from dq.lake.ledger.attempts import Ledger
from dq.operations.standing import holds_until

POSITIVE = 'ColumnValues "v" > 0 labels=["on_fail"="block"]'
HOURLY = {"raw": "raw/{date:%Y-%m-%d/%H}.csv", "unit": "hour", "rules": POSITIVE}
HOSTILE = "<img src=x onerror=window.ran=1> $(a) 'b' #%20&" + "_long" * 14 + ".csv"
SCREENS = pytest.mark.parametrize("screen", [(390, 664), (1280, 720)], ids=["phone", "laptop"])


def project_of(p):
    return config.load(p.folder)


def heading(page, text):
    found = page.locator("section:visible .day h2").filter(has_text=text)
    found.wait_for()
    assert is_on_screen(page, found)
    return found.inner_text()


def reprocess_as_advised(p, page):
    commands = map(shlex.split, page.locator("section:visible .steps code").all_inner_texts())
    return p.dq(*next(words for words in commands if words[1] == "reprocess")[1:])


@pytest.mark.slow
@SCREENS
def test_the_one_blocked_hour_of_720_is_on_the_first_screen(tmp_path, screen):
    p, bad = Project(tmp_path), "2025-12-09T13"
    p.configure(**HOURLY)
    p.configure("other", rules="RowCount > 0")
    p.write("raw/2025-12-09/13.csv", "id,v\n1,-1\n")
    p.dq("run", "d")
    dataset = project_of(p).dataset("d")
    for at in (each for each in hours(720) if each.id != bad):
        record(dataset, at)

    with chromium(*screen) as browser:
        page, url = browser.page, written(project_of(p), tmp_path)
        for address in ("#d", "#"):
            page.goto(url + address)
            link = page.locator("section:visible").get_by_role("link", name=bad).first
            assert is_on_screen(page, link) and overflowing(page) == []
            page.screenshot(path=tmp_path / f"first{address[1:]}.png", full_page=True)
        link.click()
        assert heading(page, bad) == f"Rules of {bad} blocked" and overflowing(page) == []
        page.screenshot(path=tmp_path / "hour.png")
        p.write("raw/2025-12-09/13.csv", "id,v\n1,1\n")
        assert reprocess_as_advised(p, page).code == 0 and p.rows("_dq_partition") == [(bad,)]

        page.click("[aria-label='Next hour']")
        heading(page, "2025-12-09T14")
        assert page.locator(".calendar a").count() == 30
        page.click(".calendar [aria-label='2025-12-09 blocked']")
        assert heading(page, "2025-12-09 ") == "2025-12-09 blocked"
        assert page.inner_text(".facts") == "24 hours: 1 blocked, 23 published"
        page.click(".parts [aria-label='2025-12-09T05 published']")
        heading(page, "2025-12-09T05")

        assert page.locator("[data-figure=scores]").evaluate("p => p.data[0].x.length") == 720
        dot = page.locator("[data-figure=scores] .point")
        dot.evaluate("(part) => part.scrollIntoView({block: 'center'})")
        dot.hover(force=True)
        page.wait_for_selector(".hoverlayer .legend")
        dot.click(force=True)
        page.wait_for_url(f"**#d/{bad}")
        assert (browser.errors, browser.outside) == ([], [])


@pytest.mark.slow
@SCREENS
def test_a_files_name_stays_text_and_its_command_works(tmp_path, screen):
    p = Project(tmp_path)
    p.configure(raw="inbox/*", rules=POSITIVE)
    for name, value in [("a.csv", 1), ("copy.csv", 1), (HOSTILE, -1)]:
        p.write(f"inbox/{name}", f"id,v\n1,{value}\n")
    p.dq("run", "d")
    with chromium(*screen) as browser:
        page = browser.page
        page.goto(written(project_of(p), tmp_path))
        page.screenshot(path=tmp_path / "first.png", full_page=True)
        page.click(".standing a")
        assert HOSTILE in heading(page, "blocked") and overflowing(page) == []
        page.screenshot(path=tmp_path / "file.png")
        assert page.locator(".parts span").all_inner_texts() == [HOSTILE, "a.csv", "copy.csv"]
        assert reprocess_as_advised(p, page).says(HOSTILE, "blocked")
        page.click(".parts >> text=copy.csv")
        assert heading(page, "copy.csv").endswith("skipped")
        assert "a.csv" in page.inner_text(".remarks")
        assert page.evaluate("window.ran") is None and browser.errors == []


def test_a_date_that_was_gated_whole_shows_its_late_file(tmp_path):
    p = Project(tmp_path)
    p.configure(rules=POSITIVE)
    p.gate(1, "id,v\n1,1\n")
    p.configure(unit="file")
    p.gate(1, "id,v\n2,-1\n", "late.csv")
    data = data_of(report.project_html(project_of(p)))
    whole = data["dates"][day(1)]
    assert whole["state"] == "published"
    assert whole["square"] == ["blocked", "2 partitions: 1 blocked, 1 published"]
    assert [data["parts"][key]["label"] for key in whole["parts"]] == ["late.csv"]
    assert data["figures"]["scores"]["data"][0]["x"] == [day(1), f"{day(1)} 12:00:00"]


def test_an_hours_range_comes_from_that_hour_of_earlier_dates(tmp_path):
    p = Project(tmp_path)
    p.configure(**HOURLY)
    dataset = project_of(p).dataset("d")
    for at in (each for each in hours(5 * 24) if each.hour in (3, 12)):
        record(dataset, at, metrics={"Dataset.*.RowCount": 100.0 * at.hour})
    lower, upper, *_ = data_of(report.project_html(project_of(p)))["metrics"][0]["data"]
    assert [round(sum(band) / 2) for band in zip(lower["y"], upper["y"], strict=True)] == [
        300,
        1200,
    ] * 2


def test_a_served_section_holds_until_the_next_hours_deadline_or_a_silence(tmp_path):
    p, now = Project(tmp_path), datetime.now(UTC)

    def until():
        dataset = project_of(p).dataset("d")
        return holds_until(dataset, Ledger(dataset), now)

    p.configure(**HOURLY, ready={"deadline": "0s"})
    assert until() == Partition.hour_at(now, "UTC").end("UTC")
    p.configure(raw="inbox/*", unit=None, ready={"every": "2h"})
    came = datetime.fromtimestamp(p.write("inbox/a.csv", "v\n1\n").stat().st_mtime, UTC)
    assert until() == came + timedelta(hours=2)
