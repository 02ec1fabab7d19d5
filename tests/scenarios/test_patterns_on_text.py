"""SQL's patterns see the file's text, as `matches` does."""

import pytest
from support.command import OPEN

import dq

FILE = "id,sold,price,paid\n1,25/02/2026,1.50,Yes\n2,25/02/2026,2.00,Yes\n3,2026-02-26,3.5,no\n"


def test_a_pattern_in_sql_sees_the_files_text(p):
    rule = "CONSTRAINT c EXPECT (sold like '__/__/____') ON VIOLATION DROP ROW"
    p.configure(rules=rule, gate=OPEN)
    p.gate(1, FILE)
    assert p.rows("id") == [(1,), (2,)]


@pytest.mark.parametrize(
    "rest",
    [
        "primary where price rlike '[.][0-9]{2}$' and price > 1",
        "primary where paid ilike 'y%'",
        "primary where upper(trim(paid)) like 'YES'",
        "primary where regexp_extract(sold, '^([0-9]+)/') = '25'",
        "primary where startswith(sold, '25/') and length(price) = 4",
        "primary where cast(sold as string) like '2026-02-25'",
        "(select * from (select id, sold as s from primary order by id)) where s like '25/%'",
        "(with t as (select sold, id from primary) select * from t) where sold like '25/%'",
        "(select price from primary group by price having price like '%0')",
        "(select price, count(*) from primary group by 1) where price like '%0'",
        "(select price like '%0' from primary group by price like '%0')",
    ],
)
def test_patterns_in_a_query(tmp_path, rest):
    (path := tmp_path / "a.csv").write_text(FILE)
    [rule] = dq.evaluate(path, f'Rules = [CustomSql "select count(*) from {rest}" = 2]').rules
    assert (rule.status, rule.message) == ("PASS", "")
