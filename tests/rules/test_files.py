import hashlib
import os
from datetime import timedelta

import pytest
from support.judging import NOW, evaluate

FILES = {  # Content, and age in hours.
    "drop/a.csv": ("x\n1\n", 1),
    "drop/b.csv": ("x\n1\n", 5),
    "drop/c.tmp": ("x" * 2048, 48),
    "copy/renamed.csv": ("x\n1\n", 1),
}
MD5, SHA = (hashlib.new(name, b"x\n1\n").hexdigest() for name in ("md5", "sha256"))
CASES = {
    'FileFreshness "drop" > (now() - 24 hours)': "FAIL",
    'FileFreshness "drop" > (now() - 24 hours) with threshold > 0.6': "PASS",
    'FileFreshness "drop" > (now() - 24 hours) with recentFiles = 2': "PASS",
    'FileFreshness "drop/a.csv" between "10:30" and "11:30 AM"': "PASS",
    'FileFreshness "drop/a.csv" > "7:30 PM" with timeZone = "Asia/Seoul"': "PASS",
    'FileFreshness "drop/a.csv" > "8:30 PM" with timeZone = "Asia/Seoul"': "FAIL",
    'FileFreshness "drop" > "2027-01-01" with timeZone = "Mars"': "ERROR",
    'FileSize "drop/c.tmp" = 2 KB': "PASS",
    "FileSize = 4": "PASS",
    'FileSize "nowhere" > 0': "FAIL",
    r'FileSize "drop" < 1 KB with uriRegex = "(?!.*\.tmp$).*"': "PASS",
    'FileSize "drop" > 1 KB with uriRegex = "tmp$" with recentFiles = 1': "FAIL",
    'FileSize "drop" > 1 KB with uriRegex = "tmp$" with recentFiles = 1'
    ' with filterOrder = ["uriRegex", "recentFiles"]': "PASS",
    'FileSize "drop" > 0 with filterOrder = ["uriRegex"]': "ERROR",
    'FileSize "drop" > 0 with recentFiles = 0': "ERROR",
    'FileSize "drop" > 1 KB with threshold > 0.3': "PASS",
    'FileSize "drop" > 1 KB with threshold > 0.3 with failFast = "true"': "FAIL",
    'FileUniqueness "drop" between 0.3 and 0.4': "PASS",
    f'FileMatch "drop/a.csv" in ["{SHA.upper()}"]': "PASS",
    f'FileMatch in ["{MD5}"] with hashAlgorithm = "MD5"': "PASS",
    f'FileMatch "drop" in ["{SHA}"]': "FAIL",
    'FileMatch "drop/a.csv" "copy"': "PASS",
    'FileMatch "drop/a.csv" "copy" with matchFileName = "true"': "FAIL",
    'FileMatch "drop" "copy"': "FAIL",
    'FileMatch "drop"': "ERROR",
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, (content, hours) in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
        os.utime(name, ((NOW - timedelta(hours=hours)).timestamp(),) * 2)


@pytest.mark.parametrize("rule, status", CASES.items())
def test_file_rule(rule, status):
    assert evaluate("drop/a.csv", rule).rules[0].status == status


def test_a_failure_names_the_files():
    [result] = evaluate("drop/a.csv", 'FileSize "drop" < 1 KB').rules
    assert result.message == "1 of 3 files fail: c.tmp"
    assert result.metrics == {
        "Dataset.*.FileSize.Compliance": 2 / 3,
        "Dataset.*.FileCount": 3,
        "Dataset.*.MinimumFileSize": 4,
        "Dataset.*.MaximumFileSize": 2048,
    }
