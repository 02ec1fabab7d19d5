"""A repair is read as its spreadsheet meant it, or refused. It never becomes another value."""

from datetime import date

import pytest
from support.command import OPEN, lines, table
from support.exports import workbook

pytestmark = pytest.mark.slow

POINTS, COMMAS = "id,v\n1,1.5\n2,-1\n3,-2\n", "id;v\n1;1,5\n2;-1\n3;-2\n"
AMERICAN = "id,v\n1,03/25/2026\n2,01/01/1900\n3,01/02/1900\n"
MARCH = date(2026, 3, 25)


def ids(p, raw, name="a.csv", gate=OPEN, rule="v > 0"):
    p.configure(rules=f"CONSTRAINT holds EXPECT ({rule}) ON VIOLATION DROP ROW", gate=gate)
    p.gate(1, raw, name)
    p.dq("quarantine", "d", "--export", "fix.csv")
    rows = (p.folder / "fix.csv").read_text("utf-8-sig").splitlines()[1:]
    return [row.partition(",")[0] for row in rows][-2:]


def repair(p, rows, cells, *options, delimiter=",", name="v"):
    pairs = [("_dq_id", name), *zip(rows, cells, strict=True)]
    p.write("fix.csv", "".join(f'{row}{delimiter}"{cell}"\n' for row, cell in pairs))
    return p.dq("repair", "d", "fix.csv", *options)


def values(p):
    return [value for _, value in p.rows("id", "v")]


NUMBERS = {
    "decimal commas": (POINTS, ";", ["2,551", "11.062,06"], [2.551, 11062.06]),
    "thousands beside a decimal comma": (POINTS, ";", ["2.550", "1,5"], [2550, 1.5]),
    "thousands beside a point": (POINTS, ",", ["2,550", "1.25"], [2550, 1.25]),
    "points for a file of commas": (COMMAS, ",", ["2.551", "1,234.5"], [2.551, 1234.5]),
    "commas for a file of commas": (COMMAS, ";", ["2,550", "1 234"], [2.55, 1234]),
}


@pytest.mark.parametrize("raw, delimiter, cells, meant", NUMBERS.values(), ids=list(NUMBERS))
def test_a_number_is_what_the_spreadsheet_meant(p, raw, delimiter, cells, meant):
    rows = ids(p, raw)
    assert repair(p, rows, cells, delimiter=delimiter).code == 0
    assert values(p) == [1.5, *meant]


def test_a_file_that_is_handed_in_twice_changes_nothing(p):
    rows = ids(p, POINTS)
    for said in ("2 corrected", "0 corrected"):
        assert repair(p, rows, ["2,551", "1,5"], delimiter=";").says(said)


def test_a_column_that_has_no_type_yet(p):
    rows = ids(p, "id,v,w\n2,,1.5\n3,,2.5\n", rule="v is not null")
    repair(p, rows, ["2,550", "3"], delimiter=";")
    assert values(p) == [2.55, 3]


def test_the_same_for_json_and_from_a_workbook(p):
    first, second = ids(p, lines(*({"id": n, "v": 2.5 - 2 * n} for n in (1, 2, 3))), "a.jsonl")
    repair(p, [first], ["2,551"], delimiter=";")
    p.write("fix.xlsx", workbook(["_dq_id", "v"], [second, 3.125])["a.xlsx"])
    p.dq("repair", "d", "fix.xlsx", "--decimal", ",")
    assert values(p) == [0.5, 2.551, 3.125]


def test_a_date_that_was_never_published_has_its_marks_too(p):
    rows = ids(p, "id,v\n1,1.5\n2,-1.5\n3,-2.5\n", gate=None)
    assert not p.rows() and repair(p, rows, ["2,550", "3"], delimiter=";").code == 0
    assert values(p) == [1.5, 2.55, 3]


@pytest.mark.parametrize("delimiter, cell, meant", [(",", "2,550", 2.55), (";", "2.550", 2550)])
def test_a_number_with_two_readings_is_refused(p, delimiter, cell, meant):
    rows = ids(p, POINTS)
    done = repair(p, rows, [cell, "3"], delimiter=delimiter)
    assert done.code == 2 and done.says(rows[0], '"v"', "--decimal") and not done.says(cell)
    assert repair(p, rows, ["1,23457E+11", "3"]).says("all of its digits")
    assert values(p) == [1.5]
    repair(p, rows, [cell, "3"], "--decimal", ",", delimiter=delimiter)
    assert values(p) == [1.5, meant, 3]


@pytest.mark.parametrize(
    "cells, options",
    [
        (["04.03.2026", "25.03.2026"], []),
        (["04/03/2026", "25/03/2026"], []),
        (["3/4/2026", "3/25/2026"], []),
        (["4/3/26", "2026-03-25"], ["--date-format", "%d/%m/%y"]),
        (["04/03/2026", "2026-03-25"], ["--date-format", "%d/%m/%Y"]),
    ],
)
def test_a_date_is_what_the_spreadsheet_meant(p, cells, options):
    rows = ids(p, AMERICAN, rule="year(v) > 2000")
    if options:
        assert repair(p, rows, cells).says("--date-format") and values(p) == [MARCH]
    assert repair(p, rows, cells, *options).code == 0
    assert values(p) == [MARCH, date(2026, 3, 4), MARCH]


def test_a_boolean_in_the_spreadsheets_language(p):
    rows = ids(p, "id,v\n1,true\n2,\n3,\n", rule="v is not null")
    repair(p, rows, ["WAHR", "FALSCH"], delimiter=";")
    assert values(p) == [True, True, False]


def test_only_a_yes_or_a_reason_discards(p):
    answers = ["no", "FALSE", "FALSCH", "0", "Nein", "-", "TRUE", "WAHR", "1", "no such order"]
    ids(p, table("id,v", [(n, -1) for n in range(len(answers))]))
    exported = (p.folder / "fix.csv").read_text("utf-8-sig").splitlines()[1:]
    done = repair(p, [row.partition(",")[0] for row in exported], answers, name="_dq_discard")
    assert done.says("4 discarded", "6 unchanged")
    assert sorted(row["id"] for row in p.open_rows()) == list("012345")
