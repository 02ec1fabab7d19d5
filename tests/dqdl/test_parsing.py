import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dq
from dq.dqdl import combine, syntax
from dq.dqdl.traps import traps
from dq.engine.diagnosis import unrunnable
from dq.rules.registry import rule_types


def rules(text):
    return dq.parse(f"Rules = [{text}]").rules


def mistakes(text):
    with pytest.raises(dq.RulesetError) as raised:
        dq.parse(text, "a.dqdl")
    return raised.value.mistakes


NORMALISED = {
    'ColumnValues  "a"\r\n in [ "x" , null ]': 'ColumnValues "a" in ["x",NULL]',
    "(RowCount>1) or (RowCount<9) and (RowCount ! = 5)": "(RowCount > 1) OR ((RowCount < 9) AND (RowCount != 5))",
    'IsComplete "a" and (RowCount > 0)': '(IsComplete "a") AND (RowCount > 0)',
    "RowCount between 1 AND (2+3)*avg(last( 3 ))": "RowCount between 1 and (2 + 3) * avg(last(3))",
    'IsComplete days labels=["a"=""]': "IsComplete days",
    "FileSize > 2MB with recentFiles=1": "FileSize > 2 MB with recentFiles = 1",
    'CustomSQL "select 1" = "1.0"': 'CustomSql "select 1" = "1.0"',
    "constraint c expect ( a = ')' ) on violation drop  row": "CONSTRAINT c EXPECT (a = ')') ON VIOLATION DROP ROW",
}  # fmt: skip


@pytest.mark.parametrize("written, text", NORMALISED.items())
def test_text_is_normalised(written, text):
    assert [rule.text for rule in rules(written)] == [text] == [rule.text for rule in rules(text)]


HINTS = {
    "Completness \"a\" > 1": ("Completness", "did you mean Completeness?"),
    "IsComplete 'a'": ("'a'", 'did you mean "a"?'),
    "IsComplete “a”": ("“a”", 'did you mean "a"?'),
    "RowCount > 0, ": (",", "remove it"),
    'ColumnValues "a" IN ["x"]': ("IN", "did you mean in?"),
    'Mean "a" > 1 WHERE "b"': ("WHERE", "did you mean where?"),
    "RowCount > 0 ColumnCount > 0": ("ColumnCount", "is a comma missing before it?"),
    'IsUnique "a" and IsUnique "b"': ("IsUnique", "separate rules with a comma, or write (A) and (B)"),
    'DataFreshness "a" < 1 day': ("day", "did you mean days?"),
    'Completeness "a" > 95%': ("%", "write a share from 0 to 1, such as 0.95"),
    'RowCount > 0 labels=["on_fail"="blok"]': ('"blok"', 'did you mean "block"?'),
    'ColumnValues "a" > 1 with treshold > 0.5': ("treshold", "did you mean threshold?"),
    "CONSTRAINT c EXPECT (a) ON VIOLATION DROP": ("ON VIOLATION DROP", 'did you mean "DROP ROW"?'),
}  # fmt: skip


@pytest.mark.parametrize("written, expected", HINTS.items())
def test_a_mistake_is_underlined_with_its_fix(written, expected):
    [found] = mistakes(f"Rules = [{written}]")
    assert (found.excerpt[found.underline.start : found.underline.stop], found.hint) == expected


def test_all_mistakes_are_reported_at_once():
    found = mistakes(
        """Rules = [
    Completness "email" > 0.95,
    ColumnValues "a" in ['x', 'y'],
    RowCount > avg(last(3),
    IsComplete "fine",
    Mean "a",
]
Analyzers = [ Median "a" ]"""
    )
    assert [each.line for each in found] == [2, 3, 5, 6, 6, 8]
    assert str(found[0]) == (
        "a.dqdl:2:5: unknown rule type Completness\n"
        '  2 |     Completness "email" > 0.95,\n'
        "    |     ^^^^^^^^^^^ did you mean Completeness?"
    )


def test_what_a_failing_rule_does():
    ruleset = dq.parse(
        """DefaultLabels = ["on_fail"="block"]
        CONSTRAINT a EXPECT (x > 0);
        Rules = [ RowCount > 0, RowCount > 1 labels=["on_fail"="warn"] ]
        CONSTRAINT b EXPECT (x > 0) ON VIOLATION DROP ROW
        CONSTRAINT `c d` EXPECT (x > 0) ON VIOLATION FAIL UPDATE"""
    )
    assert [(rule.name, rule.on_fail, rule.scored) for rule in ruleset.rules] == [
        ("a", "warn", False),
        (None, "block", True),
        (None, "warn", False),
        ("b", "quarantine", False),
        ("c d", "block", True),
    ]


def test_files_combine_but_keep_their_own_defaults():
    first = dq.parse('DefaultLabels = ["on_fail"="warn"] Rules = [RowCount > 0]')
    both = combine([first, dq.parse("Rules = [RowCount > last()]")])
    assert [rule.on_fail for rule in both.rules] == ["warn", "quarantine"]
    assert (first.dynamic, both.dynamic) == (False, True)
    assert pickle.loads(pickle.dumps(both)) == both


REFUSED = {
    "at most 2,000 rules": f"Rules = [{', '.join(['RowCount > 0'] * 2001)}]",
    "nest more than 32": f"Rules = [{'(' * 50_000}RowCount > 0{')' * 50_000}]",
    "at most 2,000,000 characters": "#" * 2_000_001,
    "too many digits": f"Rules = [RowCount > {'9' * 5000}]",
    "already a constraint": "CONSTRAINT a EXPECT (x) CONSTRAINT a EXPECT (y)",
    "never closed": "CONSTRAINT a EXPECT (x = ')",
    "out of place": "Analyzers = [RowCount] Rules = [RowCount > 0]",
    "unexpected ,": "Rules = [RowCount > 0], RowCount > 1]",
    "operand cannot have labels": 'Rules = [(RowCount > 0) or (RowCount > 1) labels=["a"="b"]]',
    "not a Unicode character": 'Rules = [IsComplete "\ud800"]',
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(message):
    assert message in mistakes(REFUSED[message])[0].message


def test_text_after_the_last_section_is_ignored_with_a_warning():
    ruleset = dq.parse("Rules = [RowCount > 0]\nRules = [RowCount > 1]")
    assert (len(ruleset.rules), [each.line for each in ruleset.warnings]) == (1, [2])


WORDS = [
    "Rules",
    "Analyzers",
    "DefaultLabels",
    "Metadata",
    "=",
    "[",
    "]",
    "(",
    ")",
    "{",
    "}",
    ",",
    ":",
    ";",
    '"a"',
    '"2027-01-31"',
    '"9:30',
    'AM"',
    "$v",
    "v",
    "1",
    "0.5",
    "-",
    "*",
    "/",
    ">",
    "!=",
    "in",
    "not",
    "between",
    "and",
    "or",
    "of",
    "matches",
    "where",
    "with",
    "threshold",
    "labels",
    "NULL",
    "EMPTY",
    "now()",
    "last()",
    "last(2)",
    "avg(",
    "index(",
    "days",
    "KB",
    "RowCount",
    "ColumnValues",
    "IsUnique",
    "CustomSql",
    "FileSize",
    "FileMatch",
    "DataFreshness",
    "ColumnDataType",
    "DetectAnomalies",
    "Distribution",
    "AggregateMatch",
    "CONSTRAINT",
    "c",
    "EXPECT",
    "ON",
    "VIOLATION",
    "WARN",
    '"',
    "'",
    "#",
    "\\",
]
SOUND = [kind.example.split() for kind in rule_types().values()]
words = st.lists(st.sampled_from(WORDS), max_size=8)


@st.composite
def nearly_rules(draw):
    sound = draw(st.sampled_from(SOUND))
    start = draw(st.integers(0, len(sound)))
    damaged = sound[:start] + draw(words) + sound[start + draw(st.integers(0, 3)) :]
    return f'v = "x" {draw(st.sampled_from(["Rules", "Analyzers"]))} = [{" ".join(damaged)}]'


@settings(max_examples=600)
@given(st.one_of(nearly_rules(), nearly_rules(), words.map(" ".join), st.text()))
def test_any_text_gives_a_ruleset_or_a_ruleset_error(text):
    try:
        ruleset = dq.parse(text)
    except dq.RulesetError as error:
        assert error.mistakes
    else:
        assert ruleset.rules or ruleset.analyzers
        assert all(each.line > 0 for each in [*traps(ruleset), *unrunnable(ruleset)])


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_comment_ends_with_any_kind_of_line(end):
    assert len(dq.parse(f"Rules = [ # why{end} RowCount > 0 ]").rules) == 1


@pytest.mark.parametrize("cache", ["new", "damaged", "not a folder", "relative"])
def test_rules_parse_whatever_the_state_of_the_cache(cache, tmp_path, monkeypatch):
    home = tmp_path / "cache"
    if cache == "damaged":
        (home / "dq").mkdir(parents=True)
        (home / "dq/grammar").write_bytes(b"cut off")
    if cache == "not a folder":
        home.touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", "cache" if cache == "relative" else str(home))
    for turn in ("built", "loaded"):
        syntax._grammar.cache_clear()
        assert len(rules(f'RowCount > 1, IsComplete "{cache} {turn}"')) == 2
    kept = [file.stat().st_size > 1000 for file in tmp_path.rglob("grammar")]
    assert kept == [True] * (cache in ("new", "damaged"))
