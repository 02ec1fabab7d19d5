import json
import random
from datetime import date, timedelta

import polars as pl
import pytest
from deltalake import write_deltalake

import dq
from dq.cli import main
from dq.operations.recommend.dated import of_path
from dq.operations.recommend.profile import profile
from dq.operations.recommend.sketch import Sketch
from dq.operations.recommend.writer import recommend

FIRST = date(2026, 1, 1)


def orders(number):
    day, chance = FIRST + timedelta(number), random.Random(number)
    count = chance.randint(180, 220)
    return pl.DataFrame(
        {
            "order_id": range(number * 1000, number * 1000 + count),
            "month": day.month,
            "batch": f"load {day}",
            "state": chance.choices(["new", "paid", "sent"], k=count),
            "email": [f"user{chance.randrange(4)}@example.com" for _ in range(count)],
            "note": chance.choices(["Ada Byron", "Alan Turing"], k=count),
            "amount": [round(chance.lognormvariate(3, 0.6), 2) for _ in range(count)],
            "change": [chance.gauss(0, 5) if n % 9 else None for n in range(count)],
            "placed": day,
        }
    )


def rules_for(path, **options):
    return recommend(profile(of_path(str(path), **options))).ruleset


def failures(rows, rules):
    results = dq.evaluate(rows, rules).to_dict()["RuleResults"]
    return [result["Description"] for result in results if result["Result"] != "PASS"]


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    folder = tmp_path_factory.mktemp("raw")
    for number in range(10):
        orders(number).write_parquet(
            folder / f"dt={FIRST + timedelta(number)}/0.parquet", mkdir=True
        )
    return folder


@pytest.fixture(scope="module")
def rules(raw):
    return rules_for(raw)


def test_ordinary_change_trips_nothing(rules):
    assert [failures(orders(number), rules) for number in range(0, 360, 30)] == [[]] * 12


FAULTS = {
    "gone NULL":         (lambda r: r.with_columns(state=pl.lit(None, pl.String)),   'IsComplete "state"'),
    "sparse, gone NULL": (lambda r: r.with_columns(change=pl.lit(None, pl.Float64)), 'Completeness "change"'),
    "cents":             (lambda r: r.with_columns(pl.col("amount") * 100),          'Mean "amount"'),
    "mixed signs":       (lambda r: r.with_columns(pl.col("change") / 100),          'StandardDeviation "change"'),
    "duplicates":        (lambda r: pl.concat([r, r.head(1)]),                       'IsPrimaryKey "order_id"'),
    "half missing":      (lambda r: r.head(r.height // 2),                           "RowCount >"),
    "junk":              (lambda r: r.with_columns(pl.col("state").replace("new", "?")), 'ColumnValues "state"'),
}  # fmt: skip  # noqa: E501


@pytest.mark.parametrize("damage, rule", FAULTS.values(), ids=list(FAULTS))
def test_faults_are_flagged(rules, damage, rule):
    assert any(failed.startswith(rule) for failed in failures(damage(orders(50)), rules))


def test_distributions_only_warn(rules):
    kinds = {"Mean", "StandardDeviation", "Completeness", "DetectAnomalies"}
    about = [rule for rule in dq.parse(rules).rules if rule.type in kinds or rule.threshold]
    assert {rule.on_fail for rule in about} == {"warn"}


def test_personal_values_are_never_shown(raw, rules, capsys):
    assert main(["profile", str(raw)]) == main(["profile", str(raw), "--json"]) == 0
    text = rules + capsys.readouterr().out
    assert "paid" in text
    assert "example.com" not in text
    assert "Turing" not in text


def test_a_table_is_divided_by_its_partitions_or_by_a_column(tmp_path, capsys):
    rows = pl.concat([orders(number) for number in range(4)])
    write_deltalake(tmp_path / "delta", rows.to_arrow(), partition_by=["placed"])
    rows.write_parquet(tmp_path / "all.parquet")
    for source in ([tmp_path / "delta"], [tmp_path / "all.parquet", "--by", "placed"]):
        assert main(["profile", *map(str, source), "--from", "2026-01-03", "--json"]) == 0
        found = json.loads(capsys.readouterr().out)
        assert found["dates"] == {"2026-01-03": orders(2).height, "2026-01-04": orders(3).height}
        amount = next(column for column in found["columns"] if column["name"] == "amount")
        amounts = pl.concat([orders(2), orders(3)])["amount"]
        assert (amount["mean"], amount["std"], amount["max"], amount["distinct"]) == pytest.approx(
            (amounts.mean(), amounts.std(ddof=0), amounts.max(), amounts.n_unique())
        )


AWKWARD = {
    "names": {name: [1, None, 3] for name in ["*", "^a.*$", 'a"b', "a.b", "名前", "a`b", "x\ny", "z\\", "2026-01-01"]},
    "values": {"v": ['say "hi"', "a\\d", "", " ", "$x", "# no", "2026-01-01", "x\ny", None]},
    "numbers": {"huge": [1e300, -1e300], "tiny": [1e-12, 2e-12], "odd": [float("nan"), float("inf")]},
    "big integers": {"n": [2**63 - 1, -(2**63)], "zero": [0, 0]},
    "types": {"list": [[1]], "struct": [{"a": 1}], "flag": [True], "none": [None], "bytes": [b"x"]},
}  # fmt: skip  # noqa: E501


@pytest.mark.parametrize("copies", [1, 120])
@pytest.mark.parametrize("columns", AWKWARD.values(), ids=list(AWKWARD))
def test_data_passes_the_rules_learnt_from_it(tmp_path, columns, copies):
    path = tmp_path / "rows.parquet"
    pl.DataFrame({name: values * copies for name, values in columns.items()}).write_parquet(path)
    assert failures(path, rules_for(path)) == []
    assert main(["profile", str(path)]) == main(["profile", str(path), "--json"]) == 0


def test_a_wide_table_stays_within_the_limit_on_rules(tmp_path):
    pl.DataFrame({f"c{n}": [1, 2] for n in range(700)}).write_parquet(tmp_path / "wide.parquet")
    assert 700 < len(dq.parse(rules_for(tmp_path / "wide.parquet")).rules) <= 2000


def test_a_sketch_estimates_beyond_its_size():
    sketch = Sketch()
    for start in (0, 50_000, 100_000):
        sketch.add(pl.int_range(start, start + 100_000, eager=True).hash())
    assert not sketch.exact
    assert (sketch.distinct, sketch.uniqueness) == pytest.approx((200_000, 1 / 3), rel=0.06)


def test_the_command_writes_a_new_file_and_refuses_what_it_cannot_use(raw, tmp_path, capsys):
    out = tmp_path / "new.dqdl"
    assert [main(["recommend", str(raw), "--out", str(out)]) for _ in range(2)] == [0, 2]
    assert dq.parse(out.read_text()).rules
    assert "#   amount: double" in out.read_text()

    (empty := tmp_path / "empty.csv").write_text("a,b\n")
    for wrong in (
        [empty],
        [empty, "--from", FIRST],
        [raw, "--from", "2030-01-01"],
        [raw, "--by", "x"],
    ):
        assert main(["recommend", *map(str, wrong)]) == 2


def test_data_with_nan_passes_its_own_rules(tmp_path):
    data, rules = str(tmp_path / "p.parquet"), str(tmp_path / "p.dqdl")
    pl.DataFrame({"price": [1.5, 2.5, float("nan"), float("inf"), None] * 50}).write_parquet(data)
    assert main(["recommend", data, "-o", rules]) == 0
    result = dq.evaluate(data, (tmp_path / "p.dqdl").read_text())
    assert {rule.status for rule in result.rules} == {"PASS"}
    assert any(rule.rule.type == "Mean" for rule in result.rules)
