"""A cell reads the same far down a sheet, where calamine may parse it, as at its top."""

import io
import zipfile
from datetime import datetime, time, timedelta

import openpyxl
import pytest
from support.reading import read_files

from dq.core.errors import UnreadableFile
from dq.ingest.formats import xlsx, xlsx_bulk

LONG = xlsx.FIRST_ROWS + 5
STRINGS = """<sst xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main">{}</sst>"""
READING = '<si><r><t>a</t></r><r><t>b</t></r><rPh sb="0" eb="1"><t>z</t></rPh></si>'
DECLARED = (
    b'<Override PartName="/xl/sharedStrings.xml" ContentType="application/vnd.openxmlformats-'
    b'officedocument.spreadsheetml.sharedStrings+xml"/></Types>'
)


def inline(text, marked=""):
    return f't="inlineStr"><is><t{marked}>{text}</t></is>'


def workbook(cell, at, style="0.00", shared="x", before="", margin=0, top=0, more=""):
    """Styles 1 to 4 are a date, a time, a duration and `style`. Record `at` has the cell."""
    book, plain, saved = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    book.active.append([datetime(2020, 1, 1, 1), time(1), timedelta(1), 1])
    book.active["D1"].number_format = style
    book.save(plain)
    a, b = "ABCD"[margin : margin + 2]
    cells = [(inline("id"), inline("v"))]
    cells += [(f"><v>{n}</v>", cell if n == at else inline("x")) for n in range(1, LONG + 1)]
    rows = "".join(
        f'<row r="{n}"><c r="{a}{n}" {first}</c><c r="{b}{n}" {second}</c></row>'
        for n, (first, second) in enumerate(cells, 1 + top)
    )
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(saved, "w") as new:
        for name in set(old.namelist()) - {"xl/sharedStrings.xml"}:
            part = old.read(name)
            if name.endswith("sheet1.xml"):
                start, end = part.index(b"<row"), part.index(b"</sheetData>")
                part = part[:start] + (rows + more).encode() + part[end:]
            new.writestr(name, part.replace(b"</Types>", DECLARED))
        new.writestr("xl/sharedStrings.xml", STRINGS.format(f"{before}<si><t>{shared}</t></si>"))
    return {"a.xlsx": saved.getvalue()}


@pytest.fixture
def in_bulk(monkeypatch):
    """For each sheet that was read, whether calamine gave its further rows."""
    taken, real = [], xlsx_bulk.rows_after

    def noting(*arguments):
        taken.append((rows := real(*arguments)) is not None)
        return rows

    monkeypatch.setattr(xlsx_bulk, "rows_after", noting)
    return taken


CELLS = {
    "a whole number":     ("><v>12</v>", {}, "12", True),
    "a formula's noise":  ("><f>1.1+2.2</f><v>3.3000000000000003</v>", {}, "3.3", True),
    "no saved result":    ("><f>1+1</f><v></v>", {}, None, True),
    "17 digits":          ("><v>12345678901234567</v>", {}, "12345678901234567", False),
    "an error":           ('t="e"><v>#DIV/0!</v>', {}, "#DIV/0!", True),
    "a boolean":          ('t="b"><v>1</v>', {}, "true", True),
    "marked spaces":      (inline(" a ", ' xml:space="preserve"'), {}, " a ", True),
    "a space before":     (inline(" a"), {}, " a", False),
    "a space after":      (inline("a "), {}, "a ", False),
    "a shared string":    ('t="s"><v>0</v>', {"shared": "a &amp; b"}, "a & b", True),
    "shared spaces":      ('t="s"><v>0</v>', {"shared": "a "}, "a ", False),
    "after empty ones":   ('t="s"><v>2</v>', {"shared": "a", "before": "<si/><si><t/></si>"}, "a", None),
    "with its reading":   ('t="s"><v>0</v>', {"before": READING}, "ab", None),
    "no shared string":   ('t="s"><v></v>', {}, None, None),
    "no boolean":         ('t="b"><v></v>', {}, None, None),
    "no error":           ('t="e"><v/>', {}, None, None),
    "no date":            ('s="1" t="n"><v/>', {}, None, None),
    "a padded number":    ("><v> 12 </v>", {}, "12", None),
    "a formula's text":   ('t="str"><f>A1</f><v>a&#10;b\r\nc</v>', {}, "a\nb\nc", None),
    "escapes":            (inline("a_x000D_b_x005F_x000D_"), {}, "a\rb_x000D_", True),
    "half an emoji":      (inline("a_xD83D_"), {}, "a\ufffd", False),
    "a date":             ('s="1"><v>45000</v>', {}, "2023-03-15", True),
    "a timestamp":        ('s="1"><v>45000.123456789</v>', {}, "2023-03-15T02:57:46.667000", True),
    "the last date":      ('s="1"><v>2958465</v>', {}, "9999-12-31", True),
    "past it":            ('s="1"><v>2958466</v>', {}, "#VALUE!", False),
    "before 1900":        ('s="1"><f>A1</f><v>-1</v>', {}, "1899-12-29", False),
    "ISO 8601":           ('t="d"><v>2020-01-01T00:00:00Z</v>', {}, "2020-01-01", False),
    "a time":             ('s="2"><v>0.5</v>', {}, "12:00:00", True),
    "a duration":         ('s="3"><v>1.5</v>', {}, "1 day, 12:00:00", True),
    "a unit":             ('s="4"><v>45000</v>', {"style": '0 "days"'}, "45000", True),
    "a date's section":   ('s="4"><v>45000</v>', {"style": "0;yyyy"}, "45000", None),
    "a margin":           ("><v>12</v>", {"margin": 2, "top": 3}, "12", True),
}  # fmt: skip


@pytest.mark.filterwarnings("ignore:Cell B")
@pytest.mark.parametrize("cell, layout, text, quick", CELLS.values(), ids=list(CELLS))
def test_a_cell_reads_the_same_anywhere(tmp_path, in_bulk, cell, layout, text, quick):
    for at in (2, LONG - 1):
        rows = read_files(tmp_path, workbook(cell, at, **layout)).rows
        assert rows.rows() == [(n, text if n == at else "x") for n in range(1, LONG + 1)]
    assert quick is None or in_bulk == [quick, quick]


def test_a_stray_cell_in_the_far_corner_is_one_reject(tmp_path, in_bulk):
    stray = '<row r="20000"><c r="XFD20000"><v>1</v></c></row>'
    found = read_files(tmp_path, workbook("><v>1</v>", 1, more=stray))
    assert (found.rows.height, len(found.rejects), in_bulk) == (LONG, 1, [False])


def test_a_string_that_is_not_there_is_an_error(tmp_path):
    with pytest.raises(UnreadableFile, match="cannot be read as an xlsx"):
        read_files(tmp_path, workbook('t="s"><v>7</v>', LONG))
