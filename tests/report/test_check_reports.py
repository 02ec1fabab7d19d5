import subprocess
import sys
from xml.etree import ElementTree

import polars as pl
import pytest
from support.browser import chromium

import dq
from dq import report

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


def test_junit_fails_on_a_record_that_cannot_be_parsed(tmp_path):
    (path := tmp_path / "a.csv").write_text("a,b\n1,2\n3,4\n5,6,7\n8,9\n")
    text = report.junit_xml(dq.evaluate(path, "Rules = [RowCount > 0]"), "a.csv")
    [failed] = ElementTree.fromstring(text).findall(".//testcase[failure]")
    assert failed.get("name") == "Records can be parsed"


def test_the_page_in_a_browser(tmp_path):
    rules = ", ".join(rule for rule, _ in CASES.values())
    page = report.check_html(dq.evaluate(DATA, f"Rules = [{rules}]"), NAME)
    own_part = page[: page.index("<footer>")]
    assert "marker@" not in own_part and "73519" not in own_part
    (out := tmp_path / "check.html").write_text(page, encoding="utf-8")
    with chromium() as browser:
        browser.page.goto(out.as_uri())
        verdicts = browser.page.locator(".badge").all_inner_texts()
        assert verdicts == ["error", "failed", "failed", "warned", "warned", "passed"]
        assert browser.page.text_content("h1") == NAME
        assert NAME in browser.page.text_content("[data-figure=columns]")
        assert browser.page.evaluate("window.ran") is None
        assert (browser.errors, browser.outside) == ([], [])


def test_importing_the_package_loads_no_library():
    code = "import sys, dq.report.junit; print({'plotly', 'jinja2', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
