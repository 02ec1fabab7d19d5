"""Rows go out to a spreadsheet and come back. tests/stress/libreoffice.py does it with a real one."""

from datetime import UTC, date, datetime
from decimal import Decimal

import openpyxl
import pytest
from support.awkward_rows import TEXTS, quarantine
from support.command import OPEN, table

from dq.operations import export, workbook


class Sheet:
    def __init__(self, p):
        self.p, self.book = p, openpyxl.load_workbook(p.folder / "fix.xlsx")
        names, *rows = self.book.worksheets[0].iter_rows()
        self.rows = [{n.value: cell for n, cell in zip(names, row, strict=True)} for row in rows]

    def hand_in(self, *options):
        self.book.save(self.p.folder / "fix.xlsx")
        return self.p.dq("repair", "d", "fix.xlsx", *options)


def exported(p, raw, rules='ColumnValues "v" > 0', **settings):
    p.configure(rules=rules, **{"gate": OPEN, "key": ["id"]} | settings)
    p.gate(1, raw)
    assert p.dq("quarantine", "d", "--export", "fix.xlsx").code == 0
    return Sheet(p)


def test_a_workbook_goes_out_and_comes_back(p):
    sheet = exported(p, "id,zip,note,v\n1,00123,ok,1\n2,00124,=1+1,-2\n")
    [cells] = sheet.rows
    assert cells["note"].data_type == "s" and cells["zip"].value == "00124"
    cells["v"].value = 2
    sheet.book.active.cell(1, len(cells) + 1, "My notes")
    sheet.book.active.cell(2, len(cells) + 2, "under no heading")
    sheet.book.active.cell(4, len(cells) + 1, "beside no row")
    sheet.book.create_sheet("Read me", 0).append(["Ask Sales", "by Friday"])
    assert sheet.hand_in().says("ignored as notes: My notes", "1 corrected")
    assert p.rows("id", "zip", "note", "v")[1] == (2, "00124", "=1+1", 2)


def test_text_stays_text_and_typed_values_are_what_was_meant(p):
    quarantine(p)
    assert p.dq("repair", "d", "fix.xlsx").says(f"{len(TEXTS)} unchanged")
    sheet = Sheet(p)
    first = sheet.rows[0]
    assert {row["note"].data_type for row in sheet.rows if row["note"].value} == {"s"}
    as_text = [
        name
        for name in ("note", "zip", "serial", "amount", "day")
        if first[name].number_format == "@"
    ]
    assert as_text == ["note", "zip", "serial"] and first["amount"].quotePrefix
    for row in sheet.rows:
        row["amount"].value = 2.551
        if "_x000D_" in (row["note"].value or ""):  # A spreadsheet has one kind of line break.
            row["note"].value = "a\nb"
    sheet.rows[-1]["note"]._value = workbook._escaped(TEXTS[-1])  # openpyxl cuts escapes short.
    first["day"].value, first["at"].value = date(2026, 3, 4), datetime(2026, 3, 4)
    first["ok"].value, first["zip"].value = False, "'s-00"
    assert sheet.hand_in().code == 0
    assert p.rows("id", "note")[1:] == list(enumerate(TEXTS))
    meant = Decimal("2.551"), date(2026, 3, 4), datetime(2026, 3, 4, tzinfo=UTC), False, "'s-00"
    assert p.rows("id", "amount", "day", "at", "ok", "zip")[1][1:] == meant


def test_the_failing_cells_are_marked_and_say_why(p):
    rules = 'ColumnValues "V" > 0, CustomSql "select id from primary where a < b"'
    raw = "id,a,b,v\n1,1,2,-1\n2,3,2,1\n3,1,2,many\n,1,2,1\n5,1,2,1,1\n"
    sheet = exported(p, raw, rules, columns={"v": "long"})
    marked = [{n for n, cell in row.items() if cell.fill.fill_type} for row in sheet.rows]
    assert marked[0] == marked[2] == {"v"} and {"a", "b"} <= marked[1]
    assert "id" in marked[3] and marked[4] == {"_dq_record"}
    first = sheet.rows[0]
    assert (
        first["v"].comment.text == first["_dq_reasons"].value and first["_dq_reasons"].column == 2
    )


def test_a_mark_goes_to_the_column_that_select_read(p):
    sheet = exported(p, "id,cents\n1,1\n2,-5\n", select=["id", "cents / 100 as v"])
    assert [name for name, cell in sheet.rows[0].items() if cell.fill.fill_type] == ["cents"]


def test_a_number_means_the_same_in_a_dataset_of_decimal_commas(p):
    raw = "id;v;day\n1;1,5;25.03.2026\n2;-1.500;26.03.2026\n"
    sheet = exported(p, raw, columns={"day": {"type": "date", "format": "%d.%m.%Y"}})
    [cells] = sheet.rows
    cells["v"].value, cells["day"].value = "1.500", date(2026, 3, 4)  # Only the minus is deleted.
    assert sheet.hand_in().says('"v"', "--decimal", "Nothing was repaired")
    cells["v"].value = 1.501
    assert sheet.hand_in().code == 0 and p.rows("v", "day")[1] == (1.501, date(2026, 3, 4))


def test_what_a_spreadsheet_has_lost_is_refused(p):
    sheet = exported(p, table("id,v,note", [(1, 1, "a"), (2, -1, "x" * 40_000)]))
    [cells] = sheet.rows
    cells["v"].value = "=1+1"
    assert sheet.hand_in().says('"v"', "formula with no result")
    cells["v"].value = 1.23456789012346e18
    assert sheet.hand_in().says('"v"', "apostrophe")
    cells["v"].value, cut = "1234567890123456000", cells["note"].value
    cells["note"].value = "y" + cut[1:]
    assert sheet.hand_in().says('"note"', "too long", ".csv")
    cells["note"].value = cut
    assert sheet.hand_in().code == 0
    assert p.rows("v", "note")[1] == (1234567890123456000, "x" * 40_000)


def test_too_many_rows_are_refused(p, monkeypatch):
    exported(p, "id,v\n1,-1\n2,-1\n")
    monkeypatch.setattr(export, "MOST_EDITS", 1)
    assert p.dq("quarantine", "d", "--export", "more.xlsx").says("limit of 1", ".csv")
    assert not (p.folder / "more.xlsx").exists()


@pytest.mark.parametrize(
    "heading, said", [("Comment", "1 corrected"), ("", "1 corrected"), ("amout", "did you mean")]
)
def test_notes_in_a_csv_are_ignored_but_a_typo_is_not(p, heading, said):
    [cells] = exported(p, "id,v,amount\n1,1,1\n2,-1,1\n").rows
    p.write("fix.csv", f"_dq_id,v,{heading}\n{cells['_dq_id'].value},3,7\n")
    assert p.dq("repair", "d", "fix.csv").says(said)


def test_a_repair_is_changed_in_a_workbook_too(p):
    sheet = exported(p, "id,v\n1,1\n2,-1\n3,-1\n")
    sheet.rows[0]["v"].value, sheet.rows[1]["_dq_discard"].value = 2, "a test"
    assert sheet.hand_in().says("1 corrected, 1 discarded")
    assert p.dq("quarantine", "d", "--export", "fix.xlsx").says("Wrote 0")
    assert p.dq("repair", "d", "fix.xlsx").says("0 corrected")
    p.dq("quarantine", "d", "--status", "repaired", "--export", "fix.xlsx")
    (sheet := Sheet(p)).rows[0]["v"].value = 3
    assert sheet.hand_in().says("1 corrected, 0 discarded") and p.rows("v") == [(1,), (3,)]
