"""A number that was written as a decimal is judged as written."""

import math
import operator
import random
from decimal import Decimal, localcontext

import polars as pl
import pytest
import yaml
from support.command import OPEN, parquet, table
from support.sql_tables import NOW

import dq
from dq import sql
from dq.ingest import open_data

COMPARISONS = {"=": operator.eq, "<": operator.lt, ">=": operator.ge, "<>": operator.ne}


def written(folder, kind, names, rows):
    path = folder / f"a.{kind}"
    if kind == "csv":
        path.write_text(table(",".join(names), rows))
    else:
        fields = (", ".join(f'"{n}": {v}' for n, v in zip(names, row, strict=True)) for row in rows)
        path.write_text("".join(f"{{{each}}}\n" for each in fields))
    return path


def statuses(data, *rules, **options):
    return [
        rule.status for rule in dq.evaluate(data, f"Rules = [{', '.join(rules)}]", **options).rules
    ]


def answers(path, query):
    return sql.query(query, {"primary": open_data(path)}, NOW).rows()


def test_a_column_adds_up_as_written(p):
    p.configure(rules='Sum "amount" = 0 labels=["on_fail"="block"]')
    assert p.gate(1, "account,amount\na,10.10\nb,20.20\nc,-30.30\n").code == 0
    assert p.gate(2, "account,amount\na,10.10\nb,20.20\nc,-30.31\n").code == 1
    assert p.rows("amount") == [(-30.3,), (10.1,), (20.2,)]


def test_a_row_adds_up_as_written(p):
    p.configure(rules="CONSTRAINT c EXPECT (net + tax = gross) ON VIOLATION DROP ROW", gate=OPEN)
    p.gate(1, "id,net,tax,gross\n1,1.10,2.20,3.30\n2,10.00,2.00,12.00\n3,1.00,1.00,2.01\n")
    assert p.rows("id") == [(1,), (2,)]


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_every_rule_sees_the_same_numbers(tmp_path, kind):
    path = written(tmp_path, kind, "ab", [("0.10", "1.10"), ("0.20", "2.20"), ("0.30", "3.30")])
    rules = [
        *('Sum "a" = 0.6', 'Sum "a" = 0.4 + 0.2', 'Mean "a" = 0.2', 'Range "b" = 2.2'),
        'Sum "a" = 0.3 where "a * 3 <= 0.6"',
        'AggregateMatch "sum(b)" "sum(a)" = 11',
        'CustomSql "select sum(a) from primary" = 0.6',
        'CustomSql "select avg(a) from primary" = 0.2',
        'CustomSql "select sum(distinct a * b) from primary" = 1.54',
        'CustomSql "select median(b) from primary where a < 0.3" = 1.65',
        'CustomSql "select max(s) from (select sum(a) over (order by a) s from primary)" = 0.6',
        'CustomSql "select count(*) from primary x join primary y on x.a + 0.1 = y.a" = 2',
        'CustomSql "select (a + b) * 3 from primary group by a + b having a + b = 1.2" = 3.6',
        'CustomSql "select a + b as x from primary group by x having x * 3 = 3.6" = 1.2',
        'CustomSql "select a + b from primary group by all having a + b = 1.2" = 1.2',
        'CustomSql "select count(*) from primary where b / 11 = a and b % 1.1 = 0" = 3',
        'CustomSql "select count(*) from primary where round(a * 7.25, 2) in (0.73, 2.18)" = 2',
    ]
    assert dict(zip(rules, statuses(path, *rules), strict=True)) == dict.fromkeys(rules, "PASS")


def test_nested_numbers_and_numbers_in_quotes(tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_text('{"o": {"n": 0.1, "t": [0.2]}, "s": "0.10"}\n{"o": {"n": 0.2}, "s": "0.20"}\n')
    rules = [
        'Sum "o.n" = 0.3',
        'CustomSql "select max(o.n + o.t[0]) from primary" = 0.3',
        'CustomSql "select sum(s) from primary" = 0.3',
        'CustomSql "select max(s + 0.1) from primary" = 0.3',
    ]
    assert statuses(path, *rules) == ["PASS"] * 4


def test_real_doubles_are_added_as_in_spark(tmp_path):
    (path := tmp_path / "a.parquet").write_bytes(parquet(a=[0.1, 0.2]))
    rules = 'Sum "a" = 0.3', 'CustomSql "select max(a + 0.1) from primary" = 0.3'
    assert statuses(path, *rules) == ["FAIL", "FAIL"]


def test_a_query_takes_a_references_doubles_as_it_takes_the_files(tmp_path):
    path, ledger = (
        written(tmp_path, "csv", "a", [["0.1"], ["0.2"]]),
        pl.DataFrame({"a": [0.1, 0.2]}),
    )
    rule = 'CustomSql "select sum(a) - (select sum(a) from ledger) from primary" = 0'
    assert statuses(path, rule, references={"ledger": ledger}) == ["PASS"]


def test_numbers_that_no_decimal_holds(tmp_path):
    rows = [(1, "1e308"), (2, "1e-300"), (3, "inf"), (4, ""), (5, "0.0"), (6, "NaN")]
    path = written(tmp_path, "csv", ["id", "a"], rows)
    found = answers(path, "select a * 10, 1 / a, a + 1 > 1, a * 1 = a from primary where id < 6")
    assert found == [
        (math.inf, 1e-308, True, True),
        (1e-299, 1e300, True, True),
        (math.inf, 0.0, True, True),
        (None, None, None, None),
        (0.0, None, False, True),
    ]
    sums = answers(path, "select sum(a) from primary group by id order by id")
    assert str(sums) == "[(1e+308,), (1e-300,), (inf,), (None,), (0.0,), (nan,)]"
    assert statuses(path, 'Sum "a" > 0 where "id = 2"', 'Sum "a" > 0') == ["PASS", "FAIL"]


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
@pytest.mark.parametrize("digits, places", [(4, 2), (9, 2), (13, 2), (9, 5), (15, 8), (19, 2)])
def test_generated_amounts_get_the_verdicts_of_decimal(tmp_path, kind, digits, places):
    chance, unit = random.Random(digits * places), Decimal(1).scaleb(-places)
    with localcontext(prec=100):
        rows = []
        for _ in range(60):
            a, b = (chance.randrange(-(10**digits), 10**digits) * unit for _ in "ab")
            rate, off = chance.randrange(1, 9999) * Decimal("0.001"), chance.choice([-1, 0, 0, 1])
            rows.append((a, b, rate, a + b + off * unit, a * rate + off * unit / 1000))
        texts = [[f"{value:f}" for value in row] for row in rows]
        path = written(tmp_path, kind, ["a", "b", "rate", "plus", "times"], texts)
        sides = {
            ("a + b", "plus"): [(a + b, plus) for a, b, _, plus, _ in rows],
            ("plus - a - b", "0"): [(plus - a - b, 0) for a, b, _, plus, _ in rows],
            ("a * rate", "times"): [(a * rate, times) for a, _, rate, _, times in rows],
            ("(a + b) * rate", "times + b * rate"): [
                ((a + b) * rate, times + b * rate) for a, b, rate, _, times in rows
            ],
        }
        expected = {
            f"{left} {sign} {right}": tuple(test(*pair) for pair in pairs)
            for (left, right), pairs in sides.items()
            for sign, test in COMPARISONS.items()
        }
        total = sum(row[0] for row in rows)
        sums = [f'Sum "a" = {total + off * unit:f}' for off in (0, 1, -1)]
        sums += [
            f'CustomSql "select sum(a) = {total + n * unit:f} from primary" = 1' for n in (0, 1)
        ]
    found = zip(*answers(path, f"select {', '.join(expected)} from primary"), strict=True)
    assert dict(zip(expected, found, strict=True)) == expected
    assert statuses(path, *sums) == ["PASS", "FAIL", "FAIL", "PASS", "FAIL"]


def test_the_printed_metric_agrees_with_the_verdict(p):
    p.write("a.parquet", parquet(a=[0.1, 0.2]))
    p.write("a.csv", "a\n12345678.01\n0.01\n")
    p.configure(rules='Sum "a" = 0.3')
    assert p.dq("check", "a.parquet", "--rules", "d.dqdl").says("FAIL", "Sum 0.30000000000000004")
    p.configure(rules='Sum "a" = 12345678.01')
    assert p.dq("check", "a.csv", "--rules", "d.dqdl").says("FAIL", "Sum 12,345,678.02")


def test_init_declares_decimals_for_amounts_only(p):
    rows = [(n, f"{n}.5", f"{n}.10", f"0.{n}255", f"48.{n}") for n in range(1, 9)]
    p.deliver(1, table("id,amount,betrag,UnitPrice,latitude", rows))
    assert p.as_a_newcomer().code == 0
    settings = yaml.safe_load((p.folder / "dq.yaml").read_text())
    assert settings["datasets"]["d"]["columns"] == {
        **{"id": "long", "amount": "decimal(18,2)", "betrag": "decimal(18,2)"},
        **{"UnitPrice": "decimal(18,4)", "latitude": "double"},
    }
    assert p.rows("betrag")[0] == (Decimal("1.10"),)


def test_aggregate_match_takes_a_references_doubles_as_it_takes_the_files(tmp_path):
    path = written(tmp_path, "csv", "a", [["0.1"], ["0.2"]])
    rules = [f'AggregateMatch "{each}(a)" "{each}(ledger.a)" = 1' for each in ("sum", "avg")]
    ledger = pl.DataFrame({"a": [0.1, 0.2]})
    assert statuses(path, *rules, references={"ledger": ledger}) == ["PASS", "PASS"]
