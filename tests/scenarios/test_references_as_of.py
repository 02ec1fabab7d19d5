"""A reference to a dataset is read as of the date that is judged."""

import gzip

import pytest
from support.command import LOOSE, OPEN, day, table

pytestmark = pytest.mark.slow

IN_C = 'ReferentialIntegrity "customer" "c.id" > 0.5'
ORDERS = "id,customer\n10,1\n11,2\n12,3\n13,4\n"
FIRST_THREE = [(10,), (11,), (12,)]


def two_datasets(p, rule=IN_C, reference=None, **settings):
    usual = {"key": ["id"], "mode": "snapshot", "gate": LOOSE}
    p.configure("c", rules="RowCount > 0", **usual | settings)
    references = {"c": {"dataset": "c", **(reference or {})}}
    p.configure(rules=rule, key=["id"], references=references, gate=OPEN)


def customers(p, number, *keys, header="id"):
    p.deliver(number, table(header, [[key] for key in keys]), dataset="c")


@pytest.mark.parametrize("table_format", ["delta", "iceberg"])
def test_a_backfill_sees_each_dates_own_reference(p, table_format):
    two_datasets(p, format=table_format)
    customers(p, 1, 1, 2, 3)
    customers(p, 20, 2, 3, 4)
    p.deliver(1, ORDERS)
    p.dq("run")
    assert p.rows("id") == FIRST_THREE
    assert p.dq("rebuild", "c").code == p.dq("rebuild", "d").code == 0
    assert p.dq("reprocess", "d", day(1), "--dry-run").says("3 published")
    assert p.rows("id") == FIRST_THREE


def test_as_of_now_reads_the_table_as_it_is(p):
    two_datasets(p, reference={"as_of": "now"})
    customers(p, 1, 1, 2, 3)
    customers(p, 20, 2, 3, 4)
    p.deliver(1, ORDERS)
    p.dq("run")
    assert p.rows("id") == [(11,), (12,), (13,)]


@pytest.mark.parametrize(
    "rule",
    [
        'RowCountMatch "c" = 1',
        'AggregateMatch "sum(id)" "sum(c.id)" = 1',
        'CustomSql "select (select count(*) from c) - count(*) from primary" = 0',
        'DatasetMatch "c" "id" = 1',
    ],
)
def test_other_rules_see_no_later_row(p, rule):
    two_datasets(p, f'{rule} labels=["on_fail"="block"]')
    for number, keys in {1: (1, 2), 2: (1, 2, 3)}.items():
        customers(p, number, *keys)
        p.deliver(number, table("id", [[key] for key in keys]))
    assert p.dq("run").code == 0 and len(p.rows()) == 3


@pytest.mark.parametrize("settings", [{}, {"mode": None}, {"mode": None, "key": None}])
def test_a_key_may_come_seven_days_late_and_no_later(p, settings):
    two_datasets(p, **settings)
    customers(p, 1, 1, 2)
    customers(p, 8, 1, 3)
    customers(p, 9, 1, 4)
    p.deliver(1, ORDERS)
    p.dq("run")
    assert p.rows("id") == FIRST_THREE


def test_a_key_that_returns_is_not_late(p):
    two_datasets(p)
    for number, keys in {1: (1, 2, 3, 4), 2: (1, 2), 3: (1, 2, 4, 5)}.items():
        customers(p, number, *keys)
    p.deliver(2, ORDERS + "14,5\n")
    p.dq("run")
    assert p.rows("id") == [(10,), (11,), (14,)]


def test_an_old_row_is_read_under_todays_name_and_type(p):
    two_datasets(p, 'ReferentialIntegrity "customer" "c.code" > 0.5')
    p.deliver(1, "id,number\n1,1\n2,2\n3,3\n", dataset="c")
    p.deliver(2, "id,number\n2,2\n", dataset="c")
    p.dq("run", "c")
    p.configure("c", columns={"code": {"aliases": ["number"]}})
    p.deliver(20, "id,code\n4,4\n5,5.5\n", dataset="c")
    p.deliver(1, ORDERS)
    assert p.dq("run").code == 0 and p.rows("id") == FIRST_THREE


@pytest.mark.parametrize("mode", ["snapshot", "merge"])
def test_an_erased_key_is_in_no_earlier_date_either(p, mode):
    two_datasets(p, mode=mode)
    customers(p, 1, 1, 2, 3, 4)
    customers(p, 2, 1, 2)
    customers(p, 20, 4, 5)
    p.dq("run", "c")
    assert p.dq("erase", "c", "--match", "id=4", "--reason", "a request").code == 0
    assert p.gate(1, ORDERS).code == 0 and p.rows("id") == FIRST_THREE


def test_a_month_counts_from_its_start(p):
    two_datasets(p, raw="raw/c/{date:%Y%m}.csv")
    p.write("raw/c/202602.csv", "id\n4\n")
    p.write("raw/c/202604.csv", "id\n4\n")
    p.deliver(2, ORDERS)
    assert p.dq("run").says("waits for c to publish 2026-03-01")
    p.write("raw/c/202603.csv", "id\n1\n2\n3\n")
    assert p.dq("run").code == 0 and p.rows("id") == FIRST_THREE


def test_a_date_that_ends_later_in_its_zone_is_not_seen(p):
    two_datasets(p, 'RowCountMatch "c" = 4 labels=["on_fail"="block"]', timezone="America/Lima")
    customers(p, 1, 1)
    customers(p, 2, 1, 2)
    p.deliver(2, ORDERS)
    assert p.dq("run").code == 0 and len(p.rows()) == 4


def test_before_the_first_date_the_first_is_waited_for_and_read(p):
    two_datasets(p)
    customers(p, 15, 1, 2, 3)
    customers(p, 16, 4)
    p.dq("run", "c", "--from", day(16))
    assert p.gate(1, ORDERS).says(f"waits for c to publish {day(15)}")
    assert p.dq("run").code == 0 and p.rows("id") == FIRST_THREE


def test_nothing_waits_for_a_retracted_date(p):
    two_datasets(p)
    customers(p, 1, 1, 2)
    customers(p, 2, 9)
    p.dq("run", "c")
    p.dq("retract", "c", day(2), "--reason", "cut short")
    assert p.gate(2, "id,customer\n10,1\n").code == 0 and p.rows("id") == [(10,)]


def test_a_late_key_releases_its_row_and_withdraws_no_other(p):
    two_datasets(p)
    customers(p, 1, 1, 2, 3)
    p.deliver(1, ORDERS)
    p.dq("run")
    customers(p, 2, 2, 3, 4)
    p.dq("run")
    assert len(p.rows()) == 4
    p.dq("reprocess", "d", day(1))
    assert len(p.rows()) == 4


def test_a_date_of_any_age_is_retried_but_only_for_what_it_sees(p):
    two_datasets(p)
    customers(p, 1, 1, 2, 3)
    p.deliver(1, ORDERS)
    p.dq("run")
    customers(p, 25, 1, 4)
    p.deliver(25, "id,customer\n20,1\n")
    assert not p.dq("run").says(f"d {day(1)}")
    customers(p, 1, 1, 2, 3, 4)
    assert p.dq("run").code == 0 and len(p.rows()) == 5


@pytest.mark.parametrize("key", [["id"], None])
def test_a_retry_that_would_withdraw_a_row_is_left_to_reprocess(p, key):
    two_datasets(p)
    p.configure(key=key)
    customers(p, 1, 1, 2, 3)
    p.deliver(1, ORDERS)
    p.dq("run")
    customers(p, 1, 2, 3, 4)
    p.dq("run", "c")
    for options in (["--dry-run"], []):
        done = p.dq("run", "d", *options)
        assert done.code == 0 and done.says(f"`dq reprocess d {day(1)}` would withdraw 1")
    assert p.rows("id") == FIRST_THREE and not p.dq("run", "d").says("reprocess")
    assert {(r["dataset"], r["outcome"]) for r in p.read("quality/dates")} == {
        ("c", "published"),
        ("d", "published"),
    }
    assert p.dq("verify").code == 0
    customers(p, 1, 1, 2, 3, 4)
    assert p.dq("run").code == 0 and len(p.rows()) == 4


def test_retries_in_a_flow_alert_nobody(p, alerts):
    two_datasets(p, 'ReferentialIntegrity "customer" "c.id" > 0.1')
    customers(p, 1, 1, 2)
    p.deliver(1, ORDERS)
    p.dq("run")
    for keys, rows in [((2, 3), 2), ((1, 2, 3), 3)]:
        customers(p, 1, *keys)
        p.in_prefect = False
        p.dq("run", "c")
        p.in_prefect, before = True, len(alerts)
        assert p.dq("run", "d").code == 0 and len(p.rows()) == rows and len(alerts) == before


def test_a_retry_knows_its_records_in_a_file_that_was_compressed(p):
    two_datasets(p)
    customers(p, 1, 1, 2)
    path = p.deliver(1, ORDERS)
    p.dq("run")
    path.unlink()
    p.deliver(1, gzip.compress(ORDERS.encode()), "a.csv.gz")
    customers(p, 2, 3)
    assert p.dq("run").code == 0 and p.rows("id") == FIRST_THREE


def test_a_date_that_a_count_blocked_is_retried(p):
    two_datasets(p, 'RowCountMatch "c" = 1')
    p.configure(gate=None)
    customers(p, 1, 1, 2, 3)
    p.deliver(1, ORDERS)
    assert p.dq("run").code == 1
    customers(p, 1, 1, 2, 3, 4)
    assert p.dq("run").code == 0 and len(p.rows()) == 4


@pytest.mark.parametrize("table_format", ["delta", "iceberg"])
def test_a_dataset_sees_its_other_dates_less_the_keys_that_it_has(p, table_format):
    free = "select id from primary where mail not in (select mail from me)"
    p.configure(rules=f'CustomSql "{free}"', references={"me": {"dataset": "d"}}, gate=LOOSE)
    p.configure(key=["id"], delete_when="op = 'd'", format=table_format)
    assert p.gate(1, "id,mail,op\n1,a,u\n2,b,u\n3,c,u\n").says("3 published")
    assert p.gate(2, "id,mail,op\n1,a,u\n3,,d\n4,b,u\n5,c,u\n").says("1 quarantined")
    assert [row["id"] for row in p.open_rows()] == ["4"]
    assert not p.dq("run", "d").says(day(2))
    assert p.dq("rebuild", "d").code == 0 and len(p.open_rows()) == 1
    p.gate(4, "id,mail,op\n9,y,u\n")
    assert p.dq("run", "d").says(day(2), "still fail") and not p.dq("run", "d").says(day(2))
    p.gate(3, "id,mail,op\n2,z,u\n")
    assert p.dq("run", "d").code == 0 and not p.open_rows()
    assert not p.dq("run", "d").says(day(2))


def test_a_dataset_without_a_key_does_not_see_the_date_that_is_judged(p):
    p.configure(references={"me": {"dataset": "d"}})
    p.configure(rules='CustomSql "select id from primary where id not in (select id from me)"')
    assert p.gate(1, "id\n1\n").code == p.dq("reprocess", "d", day(1)).code == 0
    assert p.gate(2, "id\n1\n").code == 1 and p.rows("id") == [(1,)]
