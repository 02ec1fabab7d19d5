"""The served report does again only what a change calls for, and always equals a fresh one."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from support.command import OPEN, Project, day
from support.project import as_partition

from dq import config, report
from dq.lake.ledger.attempts import Ledger
from dq.operations import standing
from dq.report import dataset_page, section_cache
from dq.report.live import LiveReport


@pytest.fixture
def p(tmp_path):
    p = Project(tmp_path)
    p.write("c.csv", "id\n1\n")
    p.configure(rules='IsComplete "v"', gate=OPEN, references={"c": "c.csv"})
    p.configure("other", rules="RowCount > 0")
    p.gate(1, "id,v\n1,1\n2,\n")
    return p


@pytest.fixture
def made(monkeypatch):
    """The names of the datasets whose sections were made."""
    names = []

    def section_of(dataset, *rest):
        names.append(dataset.name)
        return dataset_page.section_of(dataset, *rest)

    monkeypatch.setattr(section_cache, "section_of", section_of)
    return names


def timeless(page):
    body = page[page.index("<body>") : page.index("<footer>")]
    return re.sub("Data quality at [^<]*", "", body)


def test_each_change_shows_and_costs_only_its_dataset(p, made, monkeypatch):
    live = LiveReport(str(p.folder / "dq.yaml"))
    exclusion = "history", "d", "--exclude", day(1), "--reason", "odd"
    changes = {
        "a run": lambda: p.gate(2, "id,v\n3,1\n"),
        "a raw file": lambda: p.deliver(3, "id,v\n4,1\n"),
        "a repair": lambda: p.repair(",2,", ",2,5"),
        "an exclusion": lambda: p.dq(*exclusion),
        "a retraction": lambda: p.dq("retract", "d", day(2), "--reason", "wrong"),
        "a reference": lambda: (p.folder / "c.csv").unlink(),
        "the rules": lambda: p.write("d.dqdl", "Rules = ["),
    }
    first = live.html(None)
    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "_read", None)
        assert timeless(live.html(None)) == timeless(first) and made == ["d", "other"]
    for what, change in changes.items():
        made.clear()
        change()
        fresh = report.project_html(config.load(p.folder))
        assert timeless(live.html(None)) == timeless(fresh) and made == ["d"], what


def test_a_change_of_the_settings_shows(p):
    live = LiveReport(str(p.folder / "dq.yaml"))
    assert "missing" not in timeless(live.html("d")).partition("application/json")[0]
    p.configure(ready={"deadline": "1h"})
    assert 'data-word="missing"' in timeless(live.html("d")) and live.html("absent") is None


@pytest.mark.parametrize("state", ["missing", "error"])
def test_a_date_becomes_missing_or_stuck_though_no_file_changes(tmp_path, monkeypatch, state):
    p, now = Project(tmp_path), datetime.now(UTC)
    if state == "missing":
        p.configure(ready={"deadline": "1m", "since": str(now.date())})
    else:
        p.deliver(1, "id\n1\n")
        Ledger(config.load(p.folder).dataset("d")).claim(as_partition(day(1)), "run")
    dataset = config.load(p.folder).dataset("d")
    due = dataset.deadline_of(as_partition(now.date())) or now + dataset.stuck_after
    live = LiveReport(str(p.folder / "dq.yaml"))
    assert f'data-word="{state}"' not in timeless(live.html("d"))

    class Later(datetime):
        @classmethod
        def now(cls, zone):
            return due + timedelta(minutes=1)

    for module in (standing, section_cache, dataset_page):
        monkeypatch.setattr(module, "datetime", Later)
    assert f'data-word="{state}"' in timeless(live.html("d"))
