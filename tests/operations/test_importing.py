"""tests/stress/import_peers.py holds the translations to the tools that they come from."""

import polars as pl
import pytest
import yaml
from support import imported_tests as cases

import dq
from dq.core.errors import ConfigError
from dq.operations.importing import import_rules
from dq.operations.importing.dbt_tests import TESTS


@pytest.fixture
def load(tmp_path):
    def run(text, model=None, dialect=None):
        (path := tmp_path / "source.yml").write_text(text)
        return import_rules(str(path), model, [], dialect)

    return run


def column(test, name="x"):
    return yaml.safe_dump(
        {"models": [{"name": "d", "columns": [{"name": name, "tests": [yaml.safe_load(test)]}]}]}
    )


def failing(model, **columns):
    data = pl.DataFrame(columns).with_row_index("n")
    result = dq.evaluate(data, model.ruleset("a\nb"), references={"d": data.clear()})
    assert not model.untranslated and all(rule.status != "ERROR" for rule in result.rules)
    return result.failed_rows()["n"].to_list()


DBT = {
    "unique": [None, None, 1, 2, 2],
    "accepted_values: {values: [NO, 007, null]}": ["NO", "007", None, "7", "False"],
    "accepted_values: {values: ['2026-01-01', \"a\\nb\"]}": ["2026-01-01", "a\nb", None, "2026-01-01 00:00", "a"],
    "{test_name: dbt_utils.accepted_range, name: mine, min_value: 1e2, inclusive: no}": [101, 200, None, 100, 0],
    "dbt_utils.expression_is_true: {expression: '> 0 -- a remark', where: x < 5 or x = 9}": [1, 7, None, 0, -1],
    "dbt_expectations.expect_column_values_to_be_in_set: {value_set: [a, b]}": ["a", "b", "a", None, "c"],
    "dbt_expectations.expect_column_values_to_match_regex: {regex: '^a|b$'}": ["a\n", "\nb", None, "b\n", "ca"],
}  # fmt: skip
OPTIONS = {
    "{minimum: 1, exclusiveMinimum: true}": [2, 3, None, 1, 0],
    "{minimum: 1, exclusiveMinimum: false}": [1, 3, None, 0, -1],
    "{multipleOf: 0.1}": [0.3, -0.7, None, 0.35, 0.01],
    "{format: email}": ["a@b", "a.b@c.de", None, "a b@c", "a"],
    "{format: ipv4}": ["0.0.0.0", "255.1.10.199", None, "256.1.1.1", "1.1.1"],
    "{format: uuid}": ["0" * 8 + "-abcd" * 3 + "-" + "F" * 12] * 2 + [None, "0" * 32, ""],
}  # fmt: skip


@pytest.mark.parametrize("test", DBT)
def test_the_last_two_values_fail_a_dbt_test(load, test):
    text = f"sources: [{{name: s, tables: [{{name: d, columns: [{{name: x, tests: [{test}]}}]}}]}}]"
    assert failing(load(text, "d"), x=DBT[test]) == [3, 4]


@pytest.mark.parametrize("options", OPTIONS)
def test_the_last_two_values_fail_an_option(load, options):
    said = {"name": "x", "logicalTypeOptions": yaml.safe_load(options)}
    assert failing(load(cases.contract(said), "d"), x=OPTIONS[options]) == [3, 4]


@pytest.mark.slow
def test_the_cases_for_the_real_tools_cover_every_kind_and_have_faults(tmp_path):
    tests = [test for test, *_ in cases.DBT]
    kinds = {name for test in tests + cases.DBT_VERDICTS for name in test}
    assert set(TESTS) - kinds == {"dbt_expectations.expect_column_values_to_be_of_type"}  # No rule.
    sound, data = [], cases.orders(1)
    for text in [*map(cases.properties_file, tests), *map(cases.contract, cases.ODCS)]:
        (path := tmp_path / "a.yml").write_text(text)
        sound.append(data.height - len(cases.judged(path, data)[1]))
    assert 0 not in sound and sound.count(data.height) == 2  # `id` is unique, in each source.


@pytest.mark.parametrize(
    "text", ['a"b', "a\\b", "it's", "a`b", "a\nb", "select", '"], RowCount = 0 #', "é $x"]
)
def test_names_and_values_stay_text(load, text):
    value = text.replace("'", "''")
    tests = [
        "unique",
        {"accepted_values": {"values": [value]}},
        {"accepted_values": {"values": [value, "\t"]}},
    ]
    model = {"name": "d", "columns": [{"name": text, "quote": True, "tests": tests}]}
    assert failing(load(yaml.safe_dump({"models": [model]})), **{text: [text, None, "z"]}) == [2]


NO_EQUAL = {
    "dbt_utils.accepted_range: {min_value: \"{{ var('low') }}\"}": "min_value is Jinja",
    "not_null: {config: {severity: \"{{ 'warn' }}\"}}": "severity is Jinja",
    "accepted_values: {values: [\"{{ var('a') }}\"]}": "values is Jinja",
    "relationships: {to: \"{{ ref(var('a')) }}\", field: id}": "not a plain ref()",
    "relationships: {to: \"ref('a')\", field: id, where: nope(x)}": "nope",
    "not_null: {where: '\"Status\" = 1'}": "--dialect",
    "not_null: {where: 'true) or (true'}": "not one statement",
    "not_null: {where: x in (select x from y)}": "other rows",
    "not_null: {enabled: false}": "disabled",
    "not_null: {config: {fail_calc: sum(x)}}": "fail_calc",
    "dbt_utils.at_least_one: {group_by_columns: [a]}": "group_by_columns has no equal",
    "dbt_utils.accepted_range: {min_value: 2026-01-01}": "subtraction",
    "accepted_values: {}": "it has no values",
    "accepted_values: {values: a}": "valid list",
    "dbt_expectations.expect_column_values_to_match_regex: {regex: '[[:alpha:]]'}": "no classes",
    "dbt_expectations.expect_column_values_to_match_regex: {regex: '(a'}": "regex",
}  # fmt: skip


@pytest.mark.parametrize("test, reason", NO_EQUAL.items())
def test_what_has_no_equal_is_listed_and_kept_as_a_comment(load, test, reason):
    model = load(f"models:\n- name: d\n  columns:\n  - name: x\n    tests:\n    - {test}")
    [left] = model.untranslated
    assert reason in left.reason and left.line == 6 and not model.settings()
    assert f"# Line 6: NOT TRANSLATED: {test.partition(':')[0]} on x" in model.ruleset("")
    assert [rule.text for rule in dq.parse(model.ruleset("")).rules] == ["RowCount > 0"]


def test_a_dialect_settles_quotes_and_backslashes(load):
    regex = r"""dbt_expectations.expect_column_values_to_match_regex: {regex: '\\d', where: '"y"::int = 1'}"""
    assert failing(
        load(column(regex), dialect="snowflake"), x=["1", "a", "a"], y=["1", "1", "2"]
    ) == [1]


def test_a_tolerated_count_only_warns_and_is_listed(load):
    model = load(column("not_null: {error_if: '>10'}"))
    assert [rule.on_fail for rule in dq.parse(model.ruleset("")).rules] == ["warn"]
    assert "error_if >10" in model.untranslated[0].test


def test_anchors_versions_constraints_and_enforced_types(load):
    model = load("""
shared:
  - &base {name: a, data_type: bigint, tests: [not_null]}
  - &x {<<: *base, name: x, data_type: "numeric(5,1)"}
models:
  - name: d
    config: {contract: {enforced: true}}
    constraints: [{type: check, expression: x > 0}]
    columns: [*base, *x]
    latest_version: 2
    versions:
      - {v: 3}
      - v: 2
        columns:
          - {include: all, exclude: [a]}
          - {name: id, data_type: text, constraints: [{type: primary_key}]}
""")
    assert model.settings() == {"key": ["id"], "columns": {"x": "decimal(5,1)", "id": "string"}}
    assert failing(model, x=[1, None, 0, 1, 1, 1], id=["a", "b", "c", None, "d", "d"]) == [
        1,
        2,
        3,
        4,
        5,
    ]


def test_a_contract_drops_nothing_in_silence(load):
    quality = [{"type": "custom", "engine": "soda"}, {"metric": "nullValues"}, {"rule": "minCheck"}]
    said = {"name": "x", "requried": True, "quality": quality, "logicalType": "vector"}
    said |= {"logicalTypeOptions": {"pattern": "${P}"}, "relationships": [{"to": "b.yaml#t.id"}]}
    model = load(cases.contract(said, slaProperties=[{"property": "latency"}]), "d")
    assert len(model.untranslated) == 8


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9))
MERGES = "<<: [&a0 {a: b}," + "".join(f"&a{n + 1} {{<<: [*a{n}, *a{n}]}}," for n in range(60)) + "]"
REFUSED = {
    "models: [{name: a}, {name: b}]": "choose one with --model: a, b",
    "models: {a: b}": "source.yml:1:1: models must be a list",
    "models: [{name: a, tests: [{unique: null, where: x}]}]": "indent its arguments",
    "models: [{name: a, tests: [unique], tests: []}]": "given twice",
    "models: [": "not valid YAML",
    "": "neither",
    "apiVersion: v2.2.0": "version 3",
    "apiVersion: v3.0.0\nschema: [{name: a, properties: [{name: b, required: maybe}]}]": ":2:43: not what",
    "&a [*a]": "too deep",
    MERGES: "neither",
    "#" * 5_000_001: "over 5,000,000 bytes",
}  # fmt: skip


@pytest.mark.parametrize(
    "text, message", [*REFUSED.items(), (BOMB, "too large")], ids=lambda text: text[:20]
)
def test_a_file_that_cannot_be_imported_is_refused_with_the_cause(load, text, message):
    with pytest.raises(ConfigError, match=message):
        load(text)
