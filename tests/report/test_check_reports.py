import html
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import polars as pl
import pytest
from support.browser import chromium
from support.reports import overflowing

import dq
from dq import report
from dq.cli import main

NAME = "<script>window.ran=1</script> **x** & \x01名前"
DATA = pl.DataFrame({NAME: ["marker@example.org", None], "n": [1, 73519]})
WARN = 'labels=["on_fail"="warn"]'
CASES = {
    "passing":         ("RowCount = 2",                              []),
    "failing":         ('ColumnValues "n" < 10',                     ["failure"]),
    "a warning":       (f'Mean "n" < 10 {WARN}',                     ["skipped"]),
    "unable to run":   ('IsComplete "absent"',                       ["error"]),
    "a broken warning": (f'IsComplete "absent" {WARN}',              ["skipped"]),
    "an awkward name": (f'ColumnValues "{NAME}" in ["a"]',           ["failure"]),
}  # fmt: skip


@pytest.mark.parametrize("rule, outcomes", CASES.values(), ids=list(CASES))
def test_junit(rule, outcomes):
    result = dq.evaluate(DATA, f"Rules = [{rule}]")
    text = report.junit_xml(result, "<a>.csv")
    [suite] = ElementTree.fromstring(text.encode())
    [case] = suite
    assert [outcome.tag for outcome in case] == outcomes
    assert case.get("name") == result.rules[0].rule.text.replace("\x01", "\\x01")
    assert (suite.get("name"), suite.get("tests")) == ("<a>.csv", "1")
    assert (suite.get("failures") == suite.get("errors") == "0") == result.passed
    assert "marker@" not in text and "73519" not in text


def test_what_cannot_be_read_is_named_as_in_the_terminal(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text("a,b\n1,2\nmarker@,4\n5,6,marker@\n8,marker@\n")
    Path("r.dqdl").write_text("Rules = [RowCount > 0]")
    words = "check a.csv --rules r.dqdl --column a=long --column b=long --html h --junit j"
    assert main(words.split()) == 1
    printed = capsys.readouterr().out.splitlines()[-3:]
    assert printed == [
        'Column "a": 1 of its values do not fit its type: line 3.',
        'Column "b": 1 of its values do not fit its type: line 5.',
        "1 of the records could not be parsed: line 4. "
        "The first is record 3 of a.csv: line 4 has 3 field(s) where the header has 2",
    ]
    failed = ElementTree.parse("j").findall(".//testcase[failure]")
    assert {case.get("name"): case[0].get("message") for case in failed} == {
        "Values fit their types": "\n".join(printed[:2]),
        "Records can be parsed": printed[2],
    }
    page = html.unescape(Path("h").read_text(encoding="utf-8"))
    assert all(line in page for line in printed)
    assert "marker@" not in page + Path("j").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("width", [390, 1280])
def test_the_page_in_a_browser(width, tmp_path):
    rules = ", ".join(rule for rule, _ in CASES.values())
    page = report.check_html(dq.evaluate(DATA, f"Rules = [{rules}]"), NAME)
    assert "marker@" not in page and "73519" not in page
    (out := tmp_path / "check.html").write_text(page, encoding="utf-8")
    with chromium(width) as browser:
        browser.page.goto(out.as_uri())
        verdicts = browser.page.locator(".badge").all_inner_texts()
        assert verdicts == ["error", "failed", "failed", "warned", "warned", "passed"]
        assert browser.page.text_content("h1") == NAME
        assert NAME in browser.page.text_content(".ranking:last-child")
        assert overflowing(browser.page) == []
        assert browser.page.evaluate("window.ran") is None
        assert (browser.errors, browser.outside) == ([], [])


@pytest.mark.slow
@pytest.mark.parametrize("width", [390, 1280])
def test_the_page_says_where_and_why_it_could_not_run(width, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("r.dqdl").write_text('Rules = [ColumnValues "v" > 0, IsComplete "id"]')
    Path("in").mkdir()
    long = Path("in", "<b>" + "orders_" * 12 + ".csv")
    long.write_text("id,v\n1,-1\n\n2,many\n3,1,1\n")
    Path("in/z.csv").write_text("id,v\n" + "4,-1\n" * 9)
    words = ["check", "in", "--rules", "r.dqdl", "--column", "v=long", "--html", "c.html"]
    with chromium(width) as browser:

        def shown(code):
            assert main(words) == code
            browser.page.goto((tmp_path / "c.html").as_uri())
            browser.page.screenshot(path=f"exit-{code}.png", full_page=True)
            assert overflowing(browser.page) == []
            return browser.page.inner_text("body")

        text = shown(1)
        assert f"See lines 2, 4 of {long.name}; lines 2, 3, 4 of z.csv and 6 more." in text
        assert f"its type: line 4 of {long.name}." in text
        assert f"be parsed: line 5 of {long.name}." in text
        long.write_text('id,v\n1,1\n2,"1\n3,1\n')
        text = shown(2)
        assert "Could not run" in text and f"{long.name}, line 3" in text
        assert (browser.errors, browser.outside) == ([], [])


def test_importing_the_package_loads_no_library():
    code = "import sys, dq.report.junit; print({'plotly', 'jinja2', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
