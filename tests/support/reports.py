"""Projects for the report's tests, and a browser's fingers."""

import json
import re
from datetime import UTC, date, datetime, timedelta

import yaml

from dq import config, report
from dq.core.partition import Partition
from dq.core.records import Attempt, Cause, ColumnScore, Rows, RuleRecord
from dq.lake.ledger.attempts import Ledger

ROW_COUNT = "Dataset.*.RowCount"


def project_of(folder, names, **settings):
    """Datasets that have rules and nothing else. `settings` are by dataset."""
    (folder / "rules.dqdl").write_text("Rules = [RowCount > 0]")
    usual = {"raw": "raw/{date}.csv", "rules": "rules.dqdl"}
    datasets = {name: usual | settings.get(name, {}) for name in names}
    text = yaml.safe_dump({"lake": "lake", "datasets": datasets}, sort_keys=False)
    (folder / "dq.yaml").write_text(text)
    return config.load(folder / "dq.yaml")


def record(dataset, partition, outcome="published", number=1, **fields):
    """Into the ledger alone, which is far quicker than gating a date."""
    day = (partition := Partition.parse(str(partition))).date
    started = datetime(day.year, day.month, day.day, 6, tzinfo=UTC) + timedelta(1)
    blocked = outcome == "blocked"
    usual = {
        "score": 1.0,
        "rows": Rows(read=100, **{"held" if blocked else "published": 100}),
        "causes": [Cause(kind="max_withdrawn", message="it would withdraw rows")] * blocked,
        "rules": [RuleRecord(rule="RowCount > 0", result="PASS")],
        "metrics": {ROW_COUNT: 100.0},
        "column_scores": {"id": ColumnScore(score=1.0)},
    }
    times = {"started": started, "finished": started, "state": "done"}
    place = {"dataset": dataset.name, "partition": partition, "number": number, "outcome": outcome}
    Ledger(dataset).amend(Attempt(**place, **(times | usual | fields)))


def dates(count, last=date(2025, 12, 31)):
    return [last - timedelta(back) for back in reversed(range(count))]


def hours(count, last=date(2025, 12, 31)):
    return [at for day in dates(count // 24, last) for at in Partition.hours_of(day, "UTC")]


def written(project, folder):
    (path := folder / "report.html").write_text(report.project_html(project), encoding="utf-8")
    return path.as_uri()


def data_of(page):
    """What the scripts get for the first dataset that has dates."""
    return json.loads(re.search(r'application/json">(.*?)</script>', page)[1])


def is_on_screen(page, part):
    box, screen = part.bounding_box(), page.viewport_size
    across = 0 <= box["x"] <= screen["width"] - box["width"]
    return across and 0 <= box["y"] <= screen["height"] - box["height"]


def overflowing(page):
    """Whatever is wider than its place, but for the calendar, which scrolls."""
    return page.evaluate(
        """[...document.querySelectorAll("html, .card, .scroll, td")]
            .filter((part) => part.scrollWidth > part.clientWidth + 1)
            .map((part) => part.outerHTML.slice(0, 120))"""
    )


def swipe(page, place, across=0, down=0):
    """One finger, from the middle of `place`; a tap if it does not move. Returns scrollY before."""
    place.evaluate("(part) => part.scrollIntoView({block: 'center'})")
    box, before = place.bounding_box(), page.evaluate("scrollY")
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    session = page.context.new_cdp_session(page)
    session.send("Emulation.setTouchEmulationEnabled", {"enabled": True})

    def touch(kind, *fingers):
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": list(fingers)})

    touch("touchStart", {"x": x, "y": y})
    if across or down:
        for step in range(1, 6):
            touch("touchMove", {"x": x + across * step / 5, "y": y + down * step / 5})
        page.wait_for_timeout(150)  # A finger that rests before it lifts starts no fling.
    touch("touchEnd")
    return before
