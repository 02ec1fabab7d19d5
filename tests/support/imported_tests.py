"""A case of every kind of test that `dq import` translates, and data with faults for them."""

import random
from datetime import date

import polars as pl
import yaml

import dq
from dq.operations.importing import import_rules

# A dbt test of the model d. After it, the columns by which dbt names failing rows, if it does.
DBT = yaml.safe_load(r"""
- [not_null: {column_name: status}]
- [not_null: {column_name: status, config: {where: "amount > 0 or qty = 1 /* a remark */"}}]
- [not_null: {column_name: "coalesce(status, zip)", severity: warn}]
- [unique: {column_name: code}, code]
- [unique: {arguments: {column_name: code}, config: {where: "status = 'placed'"}}, code]
- [unique: {column_name: "code || '-' || qty"}]
- [unique: {column_name: id}, id]
- [accepted_values: {column_name: status, values: [placed, "it''s back", 'a\b', 'say "hi"', ""]}, status]
- [accepted_values: {column_name: qty, values: [1, 2]}, qty]
- [accepted_values: {column_name: qty, values: [1, 2], quote: false}, qty]
- [accepted_values: {column_name: paid, values: [true]}, paid]
- [accepted_values: {column_name: sold, values: ["2026-01-01", "2026-01-02"]}, sold]
- [relationships: {column_name: customer, to: "ref('customers')", field: id}, customer]
- [relationships: {column_name: customer, to: "ref('customers')", field: id, config: {where: qty > 1}}, customer]
- [relationships: {column_name: parent, to: "ref('d')", field: id}, parent]
- [dbt_utils.relationships_where: {column_name: customer, to: "ref('customers')", field: id, from_condition: qty > 1, to_condition: qty = 1}, customer]
- [dbt_utils.accepted_range: {column_name: amount, min_value: 0, max_value: 99.5}]
- [dbt_utils.accepted_range: {column_name: amount, min_value: 0, inclusive: false, config: {where: "status = 'placed'"}}]
- [dbt_utils.accepted_range: {column_name: amount, max_value: qty * 10}]
- [dbt_utils.accepted_range: {column_name: sold, min_value: "'2026-01-02'"}]
- [dbt_utils.not_accepted_values: {column_name: status, values: [lost, ""]}, status]
- [dbt_utils.expression_is_true: {expression: "amount / qty > 0.4 or status = 'lost'"}]
- [dbt_utils.expression_is_true: {column_name: qty, expression: "!= 2", config: {where: paid}}]
- [dbt_utils.unique_combination_of_columns: {combination_of_columns: [code, qty]}, code, qty]
- [dbt_utils.unique_combination_of_columns: {combination_of_columns: [status, paid], config: {where: id < 60}}, status, paid]
- [dbt_utils.not_empty_string: {column_name: status}]
- [dbt_utils.not_empty_string: {column_name: status, trim_whitespace: false}]
- [dbt_expectations.expect_column_values_to_not_be_null: {column_name: zip, row_condition: qty = 1}]
- [dbt_expectations.expect_column_values_to_be_null: {column_name: zip}]
- [dbt_expectations.expect_column_values_to_be_unique: {column_name: code}, code]
- [dbt_expectations.expect_compound_columns_to_be_unique: {column_list: [status, paid]}, status, paid]
- [dbt_expectations.expect_compound_columns_to_be_unique: {column_list: [code, qty], ignore_row_if: any_value_is_missing}, code, qty]
- [dbt_expectations.expect_column_values_to_be_in_set: {column_name: status, value_set: [placed]}, status]
- [dbt_expectations.expect_column_values_to_be_in_set: {column_name: qty, value_set: [1], quote_values: false}, qty]
- [dbt_expectations.expect_column_values_to_not_be_in_set: {column_name: status, value_set: [lost]}, status]
- [dbt_expectations.expect_column_values_to_be_between: {column_name: amount, min_value: 0, max_value: 99.5, strictly: true}]
- [dbt_expectations.expect_column_value_lengths_to_be_between: {column_name: zip, min_value: 4, max_value: 5}]
- [dbt_expectations.expect_column_value_lengths_to_equal: {column_name: zip, value: 5}]
- [dbt_expectations.expect_column_values_to_match_regex: {column_name: zip, regex: '^\d{5}$'}]
- [dbt_expectations.expect_column_values_to_match_regex: {column_name: zip, regex: '^a|3$', flags: i}]
- [dbt_expectations.expect_column_values_to_not_match_regex: {column_name: status, regex: '"|\s'}]
- [dbt_expectations.expect_column_pair_values_A_to_be_greater_than_B: {column_A: amount, column_B: qty, or_equal: true}]
""")
# Those that judge the table as a whole.
DBT_VERDICTS = yaml.safe_load("""
- dbt_utils.not_null_proportion: {column_name: zip, at_least: 0.5}
- dbt_utils.not_null_proportion: {column_name: zip, at_least: 0.99}
- dbt_utils.at_least_one: {column_name: zip}
- dbt_utils.at_least_one: {column_name: zip, config: {where: zip is null}}
- dbt_expectations.expect_column_to_exist: {column_name: zip}
- dbt_expectations.expect_column_to_exist: {column_name: absent}
- dbt_expectations.expect_table_row_count_to_be_between: {min_value: 200, max_value: 200}
- dbt_expectations.expect_table_row_count_to_be_between: {min_value: 200, row_condition: paid}
- dbt_expectations.expect_column_mean_to_be_between: {column_name: qty, min_value: 1, max_value: 3}
- dbt_expectations.expect_column_mean_to_be_between: {column_name: qty, min_value: 3}
- dbt_expectations.expect_column_mean_to_be_between: {column_name: qty, min_value: 3, row_condition: qty is null}
- dbt_expectations.expect_column_sum_to_be_between: {column_name: qty, min_value: 1}
- dbt_expectations.expect_column_sum_to_be_between: {column_name: qty, max_value: 1}
- dbt_expectations.expect_column_min_to_be_between: {column_name: qty, min_value: 1}
- dbt_expectations.expect_column_min_to_be_between: {column_name: qty, min_value: 1, strictly: true}
- dbt_expectations.expect_column_max_to_be_between: {column_name: sold, max_value: "'2026-01-03'"}
- dbt_expectations.expect_column_max_to_be_between: {column_name: qty, max_value: 2}
- dbt_expectations.expect_column_quantile_values_to_be_between: {column_name: id, quantile: .5, min_value: 99.5, max_value: 99.5}
- dbt_expectations.expect_column_quantile_values_to_be_between: {column_name: id, quantile: .9, max_value: 179}
- dbt_utils.recency: {field: sold, datepart: year, interval: 500}
- dbt_utils.recency: {field: sold, datepart: hour, interval: 24, ignore_time_component: true}
""")

# What a contract says of the table d. A bare property stands for `properties: [it]`.
ODCS = yaml.safe_load(r"""
- {name: status, required: true}
- {name: code, unique: true}
- {name: id, primaryKey: true}
- {name: order_code, physicalName: code, primaryKey: true}
- properties: [{name: id, primaryKey: true}, {name: qty, primaryKey: true}]
- {name: status, enum: [{value: placed}, {value: "it's back"}, {value: 'a\b'}]}
- {name: zip, logicalType: string, logicalTypeOptions: {minLength: 4}}
- {name: zip, logicalType: string, logicalTypeOptions: {maxLength: 5}}
- {name: zip, logicalType: string, logicalTypeOptions: {pattern: '^\d{5}$'}}
- {name: zip, logicalType: string, logicalTypeOptions: {pattern: '23$|^A'}}
- {name: amount, logicalType: number, logicalTypeOptions: {minimum: 0}}
- {name: amount, logicalType: number, logicalTypeOptions: {maximum: 99.5}}
- {name: amount, logicalType: number, logicalTypeOptions: {exclusiveMinimum: 0}}
- {name: amount, logicalType: number, logicalTypeOptions: {exclusiveMaximum: 99.5}}
- {name: sold, logicalType: date, logicalTypeOptions: {minimum: "2026-01-02"}}
- {name: tags, logicalType: array, logicalTypeOptions: {minItems: 1}}
- {name: tags, logicalType: array, logicalTypeOptions: {maxItems: 1}}
- {name: tags, logicalType: array, logicalTypeOptions: {uniqueItems: true}}
- {name: address, logicalType: object, properties: [{name: city, required: true}]}
- {name: address, logicalType: object, properties: [{name: city, logicalType: string, logicalTypeOptions: {minLength: 2}}]}
- {name: tags, logicalType: array, items: {logicalType: string, logicalTypeOptions: {pattern: ^a}}}
- {name: lines, logicalType: array, items: {logicalType: object, properties: [{name: sku, required: true}]}}
- {name: customer, relationships: [{to: customers.id}]}
- {properties: [{name: id}, {name: parent, relationships: [{to: d.id}]}]}
- {properties: [{name: customer}, {name: qty}], relationships: [{from: [d.customer, d.qty], to: [customers.id, customers.qty]}]}
- {name: zip, quality: [{metric: nullValues, mustBe: 0}]}
- {name: status, quality: [{metric: missingValues, arguments: {missingValues: [null, "", lost]}, mustBe: 0}]}
- {name: status, quality: [{metric: invalidValues, arguments: {validValues: [placed, lost]}, mustBe: 0, severity: warning}]}
- {name: zip, quality: [{metric: invalidValues, arguments: {pattern: "^0"}, mustBeLessThan: 1}]}
- {name: code, quality: [{metric: duplicateValues, mustBe: 0}]}
- {properties: [{name: code}, {name: qty}], quality: [{metric: duplicateValues, arguments: {properties: [code, qty]}, mustBe: 0}]}
- {name: amount, quality: [{type: sql, query: "SELECT COUNT(*) FROM {object} WHERE {property} < qty", mustBe: 0}]}
""")
ODCS_VERDICTS = yaml.safe_load("""
- {name: zip}
- {name: absent}
- {name: zip, quality: [{metric: nullValues, mustBeLessThan: 50, unit: percent}]}
- {name: zip, quality: [{metric: nullValues, mustBeLessOrEqualTo: 2}]}
- {name: status, quality: [{metric: missingValues, arguments: {missingValues: [lost]}, mustBeLessThan: 5, unit: percent}]}
- {name: status, quality: [{metric: missingValues, arguments: {missingValues: [lost]}, mustBeLessThan: 150}]}
- {name: zip, quality: [{metric: invalidValues, arguments: {pattern: "^0"}, mustBeGreaterThan: 5}]}
- {name: zip, quality: [{metric: invalidValues, arguments: {validValues: ["00123"]}, mustBeLessThan: 5}]}
- {name: qty, quality: [{metric: duplicateValues, mustBe: 3}]}
- {name: qty, quality: [{metric: duplicateValues, mustNotBe: 3}]}
- quality: [{metric: rowCount, mustBeBetween: [1, 200]}]
- quality: [{metric: rowCount, mustNotBeBetween: [1, 200]}]
- quality: [{metric: rowCount, mustNotBeBetween: [1, 199]}]
- quality: [{metric: rowCount, mustBeGreaterOrEqualTo: 201}]
- quality: [{type: sql, query: "select max(d.qty) from d", mustBe: 3}]
- quality: [{type: sql, query: "select count(*) from ${table} a left join customers c on a.customer = c.id where c.id is null", mustBe: 0}]
- {name: qty, quality: [{type: sql, query: "with t as (select {field} as n from {model}) select avg(n) from t", mustBeBetween: [1, 3]}]}
""")
CUSTOMERS = pl.DataFrame({"id": [1, 2, 3, None], "qty": [1, 1, 2, 1]})


def orders(seed):
    chance = random.Random(seed)
    values = {
        "code": [f"c{n}" for n in range(150)] + [None] * 20,
        "status": ["placed", "placed", "lost", "it's back", "a\\b", 'say "hi"', "", "  ", "Placed"],
        "zip": ["00123", "00123", "123", "001234", "00123\n", "Ab123", "äöüßé"],
        "amount": [-5.0, 0.0, 0.5, 2.0, 20.0, 99.5, 100.0],
        "qty": [1, 2, 3],
        "paid": [True, False],
        "sold": [date(2026, 1, n) for n in (1, 2, 3)],
        "customer": [1, 2, 3, 9],
        "parent": [0, 1, 198, 199, 500],
        "tags": [[], ["a"], ["a", "a"], ["a", "b"]],
        "lines": [[], [{"sku": "a"}], [{"sku": "a"}, {"sku": None}]],
        "address": [{"city": "Oslo"}, {"city": "Y"}, {"city": None}],
    }
    columns = {name: chance.choices([*some, None], k=200) for name, some in values.items()}
    return pl.DataFrame({"id": range(200), **columns})


def properties_file(*tests):
    return yaml.safe_dump({"version": 2, "models": [{"name": "d", "data_tests": list(tests)}]})


def contract(said, **more):
    table = {"properties": [said]} if "name" in said else said
    customers = {"name": "customers", "properties": [{"name": "id"}, {"name": "qty"}]}
    head = {
        "apiVersion": "v3.2.0",
        "kind": "DataContract",
        "id": "c",
        "version": "1",
        "status": "active",
    }
    return yaml.safe_dump(head | {"schema": [{"name": "d", **table}, customers]} | more)


def judged(path, data):
    """The imported rules' verdict, and the ids of the rows that fail.

    Those must be the same if the rows come on two dates.
    """
    model = import_rules(str(path), "d", [], None)
    assert all(each.test.startswith("the type") for each in model.untranslated), model.untranslated

    def on(rows, others):
        result = dq.evaluate(
            rows, model.ruleset(""), references={"d": others, "customers": CUSTOMERS}
        )
        assert all(r.status != "ERROR" for r in result.rules), [
            (r.rule.text, r.message) for r in result.rules
        ]
        return result, set(result.failed_rows()["id"])

    result, failed = on(data, data.clear())
    if "d" in model.references:
        assert on(data[:50], data[50:])[1] | on(data[50:], data[:50])[1] == failed
    has_failed = any(rule.status == "FAIL" for rule in result.rules)
    return ("warn" if result.passed else "fail") if has_failed else "pass", failed
