"""A column or field that nobody asked for costs no row."""

import io
import json
from datetime import timedelta

import fastavro
import pyarrow as pa
import pytest
from support.command import OPEN, lines, parquet, table
from support.reading import as_if_large

pytestmark = pytest.mark.slow


@pytest.fixture(params=["small", "large"])
def size(request, monkeypatch):
    if request.param == "large":
        as_if_large(monkeypatch, 256)


def values_of(p, name):
    assert not p.open_rows()
    return [value for number, value in p.rows("id", name) if number]


ODD = {
    "a remark": ("1901", "2013 (1888)"),
    "no such day": ("2026-02-03", "2026-02-30"),
    "a maybe": ("true", "maybe"),
    "past a double": ("1.5", "1e999"),
    "the other decimal mark": ("1.5", '"2,5"'),
    "day or month first": ("01/02/2026", "03/04/2026"),
    "a time that the clocks skip": ("2026-03-01 02:30:00", "2026-03-29 02:30:00"),
}


@pytest.mark.parametrize(("usual", "odd"), ODD.values(), ids=list(ODD))
def test_one_odd_value_makes_an_added_column_text(p, size, usual, odd):
    p.configure(timezone="Europe/Berlin")
    p.gate(1, "id\n0\n")
    values = [*[usual] * 40, odd]
    assert p.gate(2, table("id,added", enumerate(values, 1))).code == 0
    assert values_of(p, "added") == [value.strip('"') for value in values]


def test_an_added_column_is_typed_if_all_values_fit_and_then_keeps_its_type(p, size):
    p.configure(gate=OPEN)
    p.gate(1, "id\n0\n")
    p.gate(2, "id,added\n1,7\n2,N/A\n")
    assert values_of(p, "added") == [7, None]
    p.gate(3, "id,added\n3,8\n4,9\n5,soon\n")
    assert len(p.open_rows()) == 1


def test_a_column_that_was_only_null_is_as_good_as_added(p):
    p.gate(1, "id,added\n0,\n")
    p.gate(2, "id,added\n1,7\n2,8\n3,soon\n")
    assert values_of(p, "added") == ["7", "8", "soon"]


def test_a_declared_column_still_has_misfits(p):
    p.configure(gate=OPEN, columns={"added": "long"})
    p.gate(1, "id\n0\n")
    p.gate(2, "id,added\n1,7\n2,8\n3,soon\n")
    assert len(p.open_rows()) == 1


def avro(values):
    fields = [{"name": "id", "type": "long"}, {"name": "added", "type": ["long", "string"]}]
    records = [{"id": number, "added": value} for number, value in enumerate(values, 1)]
    fastavro.writer(out := io.BytesIO(), {"type": "record", "name": "r", "fields": fields}, records)
    return out.getvalue()


SEVEN = parquet(id=[1], added=[7])
FILES = {
    "JSON": (
        {"a.jsonl": lines(*({"id": n, "added": v} for n, v in enumerate([[1], [2], 3], 1)))},
        ["[1]", "[2]", "3"],
    ),
    "an Avro union": ({"a.avro": avro([7, 8, "soon"])}, ["7", "8", "soon"]),
    "Parquet and CSV": ({"a.parquet": SEVEN, "b.csv": "id,added\n2,soon\n"}, ["7", "soon"]),
    "a number and text": (
        {"a.parquet": SEVEN, "b.parquet": parquet(id=[2], added=["soon"])},
        ["7", "soon"],
    ),
    "a number and a boolean": (
        {"a.parquet": SEVEN, "b.parquet": parquet(id=[2], added=[True])},
        ["7", "true"],
    ),
    "a long that no double holds": (
        {
            "a.parquet": parquet(id=[1], added=[2**53 + 1]),
            "b.parquet": parquet(id=[2], added=[0.5]),
        },
        [str(2**53 + 1), "0.5"],
    ),
    "nanoseconds": (
        {"a.parquet": parquet(id=[1], added=pa.array([1], pa.timestamp("ns", "UTC")))},
        ["1970-01-01T00:00:00.000000001Z"],
    ),
    "a duration": ({"a.parquet": parquet(id=[1], added=[timedelta(seconds=5)])}, ["PT5S"]),
}


@pytest.mark.parametrize(("files", "expected"), FILES.values(), ids=list(FILES))
def test_in_every_format(p, files, expected):
    p.gate(1, "id\n0\n")
    for name, content in files.items():
        p.deliver(2, content, name)
    assert p.dq("run", "d").code == 0
    assert values_of(p, "added") == expected


@pytest.mark.parametrize("before", [{}, {"added": None}], ids=["absent", "null"])
@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        ("1", '"soon"'),
        ("0.5", str(2**53 + 1)),
        (str(2**53 + 1), "0.5"),
        ("0.5", "1e999"),
        ("[1]", "2"),
    ],
)
def test_one_odd_value_makes_an_added_field_text(p, size, before, usual, odd):
    p.gate(1, lines({"id": 0, "o": {"a": 1, **before}}), "a.jsonl")
    values = [*[usual] * 120, odd]
    text = "".join(f'{{"id":{n},"o":{{"a":1,"added":{v}}}}}\n' for n, v in enumerate(values, 1))
    assert p.gate(2, text, "a.jsonl").code == 0
    assert [o["added"] for o in values_of(p, "o")] == [value.strip('"') for value in values]


def test_one_value_of_another_shape_does_not_hide_the_others_new_field(p, size):
    p.configure(gate=OPEN)
    p.gate(1, lines({"id": 0, "o": {"tags": {"a": 1}}}), "a.jsonl")
    records = [{"id": n, "o": {"tags": {"a": 1, "added": 2}}} for n in range(1, 9)]
    p.gate(2, lines(*records, {"id": 9, "o": {"tags": "none"}}), "a.jsonl")
    assert [row["id"] for row in p.open_rows()] == ["9"]


def test_a_field_that_changes_shape_names_a_cure_that_works(p):
    p.gate(1, lines({"id": 1, "request": {"tags": {"team": "a"}}}), "a.jsonl")
    done = p.gate(2, lines({"id": 2, "request": {"tags": [{"key": "team"}]}}), "a.jsonl")
    assert p.told(done, "`columns: {request: string}`")
    p.configure(columns={"request": "string"})
    assert p.dq("reprocess", "d", "2026-03-02").code == 0
    tags = [json.loads(request)["tags"] for _, request in p.rows("id", "request")]
    assert tags == [{"team": "a"}, [{"key": "team"}]]
