import pickle
import random

import polars as pl
import pytest
from support.sql_tables import recorded

from dq.sql import patterns
from dq.sql.patterns import PatternError, matching, templates

# The first line has the values. The others: a regex, those that Java matches whole, and in part.
VALUES, *JAVA = recorded("regexes")
REFUSED = {"a{1}{2}b"}


@pytest.fixture(autouse=True)
def learning_at_once(monkeypatch):
    monkeypatch.setattr(templates, "WORTH_LEARNING", 0)


def matches(regex, values):
    frame = pl.LazyFrame({"x": values}, schema={"x": pl.String})
    test = patterns.full_match(pl.col("x"), regex)
    return frame.select(test).collect(engine="streaming").to_series().to_list()


@pytest.mark.parametrize("regex, whole, in_part", JAVA, ids=[case[0] for case in JAVA])
def test_both_engines_agree_with_java(regex, whole, in_part):
    if whole is None or regex in REFUSED:
        with pytest.raises(PatternError):
            patterns.full_match(pl.col("x"), regex)
        return
    assert matches(regex, [*VALUES, None]) == [*(value in whole for value in VALUES), None]
    assert pl.Series(VALUES).filter(matching.search(pl.Series(VALUES), regex)).to_list() == in_part
    assert list(filter(patterns.compile(regex).fullmatch, VALUES)) == whole
    assert list(filter(patterns.compile(regex).search, VALUES)) == in_part


def test_nested_repeats_are_harmless_without_lookaround():
    assert matches("(a+)+$", ["a" * 5000 + "!", "aa"]) == [False, True]


def test_catastrophic_regex_is_stopped_without_quoting_the_value(monkeypatch):
    monkeypatch.setattr(matching, "TIME_LIMIT_SECONDS", 0.05)
    with pytest.raises(PatternError, match="takes too long") as raised:
        matches(r"(?=a)(a|aa)+\1$", ["a" * 80 + "secret"])
    assert "secret" not in str(raised.value)
    with pytest.raises(PatternError, match=r"as in \(a\+\)\+\Z"):
        pl.DataFrame({"x": ["a" * 80 + "!"]}).select(
            ~patterns.full_match(pl.col("x"), r"(a|aa)+\1")
        )


def test_many_slow_values_share_one_limit(monkeypatch):
    monkeypatch.setattr(matching, "TIME_LIMIT_SECONDS", 0.1)
    with pytest.raises(PatternError, match="takes too long"):
        matches(r"(?=a)(a|aa)+\1$", ["a" * 20 + f"!{i}" for i in range(1000)])


@pytest.mark.parametrize(
    "regex, message",
    [
        ("(" * 500 + ")" * 500, "nested"),
        ("[" * 500 + "a" + "]" * 500, "nested"),
        ("((a{1000}){1000}){1000}", "repeats"),
        ("a" * 30_000, "at most"),
    ],
    ids=["groups", "classes", "repeats", "length"],
)
def test_absurd_regex_is_refused(regex, message):
    with pytest.raises(PatternError, match=message):
        patterns.compile(regex)


def test_regex_too_large_for_polars_still_runs():
    assert matches(r"\p{L}{2000}", ["é" * 2000, "é"]) == [True, False]


def test_backtracking_expression_survives_pickling():
    test = pickle.loads(pickle.dumps(patterns.full_match(pl.col("x"), r"(.)\1")))
    assert pl.DataFrame({"x": ["aa", "ab", "aa"]}).select(test)["x"].to_list() == [
        True,
        False,
        True,
    ]


@pytest.mark.parametrize(
    "regex, usual",
    [
        ("^[A-Z]{3}-[0-9]{5}$", "KLM-12345"),
        (r"[0-9a-f]{4}-(4|7)\d\w", "0a9f-41_"),
        ("(?i)a[^b-d]x|a.y", "AEx"),
        (r"[a-z&&[^m]]+@\p{Alpha}\.?\S", "an@B.~"),
        ("(ab|cd)+é?", "abcdé"),
        ("(?s).{3}\\R", "a b\n"),
    ],
)
def test_a_template_agrees_with_the_regex_on_every_change_of_one_character(
    regex, usual, monkeypatch
):
    characters = [*map(chr, range(130)), "", "aa", "é", "名"]
    changed = [usual[:n] + c + usual[n + 1 :] for n in range(len(usual)) for c in characters]
    values = [usual] * 16_000 + changed + [None] + [usual] * 30_000
    used, misses = [], templates.Template.misses
    monkeypatch.setattr(templates.Template, "misses", lambda *a: used.append(a) or misses(*a))
    found = pl.DataFrame({"x": values}).select(patterns.full_match(pl.col("x"), regex))
    answers = {v: bool(patterns.compile(regex).fullmatch(v)) for v in {usual, *changed}}
    assert found.to_series().to_list() == [answers.get(value) for value in values]
    assert used


@pytest.mark.parametrize(
    "regex, usual",
    [
        (r"[a-z0-9._]+@[a-z0-9.]+[.][a-z]+", ["u.12@a.org", "u.123@a.org", "u.1@mail.a.net"]),
        ("INV[1-9][0-9]*", ["INV7", "INV70", "INV700", "INV7000"]),
        ("[0-9a-f]{3}-[0-9a-f]", ["0a9-8", "f0a-b", "a1c-9"]),
        ("a[0-9]x|[0-9]ay", ["a1x", "a2x", "1ay"]),
        ("[a-ce-g][a-c]|[x-z]", ["ab", "eb", "x"]),
    ],
)
def test_templates_for_several_shapes_agree_with_the_regex(regex, usual, monkeypatch):
    characters = [*map(chr, range(130)), "", "aa", "é"]
    changed = [u[:n] + c + u[n + 1 :] for u in usual for n in range(len(u)) for c in characters]
    values = random.Random(1).choices(usual, k=40_000)
    values[20_000:20_000] = [*changed, None]
    used, misses = [], templates.Template.misses
    monkeypatch.setattr(templates.Template, "misses", lambda *a: used.append(a) or misses(*a))
    found = pl.DataFrame({"x": values}).select(patterns.full_match(pl.col("x"), regex))
    answers = {v: bool(patterns.compile(regex).fullmatch(v)) for v in {*usual, *changed}}
    assert found.to_series().to_list() == [answers.get(value) for value in values]
    assert {template.length for template, _ in used} >= {len(value) for value in usual}


def test_templates_are_kept_until_the_values_change(monkeypatch):
    learnt, usual = [], templates._usual
    monkeypatch.setattr(templates, "_usual", lambda *a: learnt.append(a[0][0]) or usual(*a))
    matches = patterns.full_match(pl.col("x"), "[A-Z]+-[0-9]+")
    for value in ["AB-1", "CD-2", "XYZ-77", "XYZ-88", "XYZ-99"]:
        found = pl.DataFrame({"x": [value] * 30_000 + ["ab-1", None]}).select(matches)
        assert found.to_series().to_list() == [True] * 30_000 + [False, None]
    assert learnt == ["AB-1", "XYZ-88"]
