"""A formula's result is the number that the sheet shows."""

import zipfile

import openpyxl

import dq


def test_a_sheet_adds_up(tmp_path):
    book = openpyxl.Workbook()
    for row in ("net", "tax", "gross"), (1.1, 2.2, 77.5), (1.1, 2.2, 3.31):
        book.active.append(row)
    book.save(plain := tmp_path / "plain.xlsx")
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(path := tmp_path / "a.xlsx", "w") as new:
        for name in old.namelist():  # Excel saves 17 digits, and openpyxl does not.
            new.writestr(name, old.read(name).replace(b">77.5<", b">3.3000000000000003<"))
    [rule] = dq.evaluate(path, "CONSTRAINT adds_up EXPECT (net + tax = gross)").rules
    assert (rule.passed, rule.failed) == (1, 1)
