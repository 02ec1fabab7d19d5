import polars as pl

import dq

NAME = "Column.x.Distribution"


def analyzed(x, analyzer, **options):
    return dq.evaluate(pl.DataFrame({"x": x}), f"Analyzers = [{analyzer}]", **options)


def histogram(result):
    return result.to_dict()["AnalyzerResults"][0]["EvaluatedDistributions"][NAME]


def test_all_columns_means_those_that_suit():
    data = pl.DataFrame({"n": [1, 3], "s": ["a", "bcd"]})
    result = dq.evaluate(data, "Analyzers = [Mean AllColumns, ColumnValues AllColumns]")
    assert [each.metrics for each in result.analyzers] == [
        {"Column.n.Mean": 2},
        {
            "Column.n.Minimum": 1,
            "Column.n.Maximum": 3,
            "Column.s.MinimumLength": 1,
            "Column.s.MaximumLength": 3,
        },
    ]


def test_all_statistics():
    [result] = analyzed([1, 3, None], 'AllStatistics "x"').analyzers
    found = {name.rpartition(".")[2]: round(value, 2) for name, value in result.metrics.items()}
    assert found == {
        **{"RowCount": 3, "ColumnCount": 1, "Completeness": 0.67, "Uniqueness": 1, "Minimum": 1},
        **{"Maximum": 3, "Entropy": 0.69, "Mean": 2, "StandardDeviation": 1, "Sum": 4},
    }


def test_a_query_as_an_analyzer():
    [result] = analyzed([1, 3], 'CustomSql "select max(x) from primary"').analyzers
    assert result.metrics == {"Dataset.*.CustomSQL": 3}


def test_commonest_values_come_first():
    found = histogram(analyzed(["b", "a", "b", "c", None], 'Distribution "x" with bins = 2'))
    assert (found["BinEdges"], found["Count"]) == (["b", "a"], [2, 1])
    assert (found["NullCount"], found["TailCount"]) == (1, 1)


def test_edges_stay_until_three_runs_overflow_them():
    def edges_by_run(analyzer):
        result, edges = analyzed([0, 4, 5, 10, None], analyzer), []
        assert histogram(result)["Count"] == [2, 2]
        for _ in range(4):
            result = analyzed([10, 30], analyzer, distributions=result.distributions)
            edges.append((histogram(result)["BinEdges"], len(result.observations)))
        return edges

    kept = ([0, 5, 10], 1)
    assert edges_by_run('Distribution "x" with bins = 2') == [kept] * 3 + [([10, 20, 30], 0)]
    assert edges_by_run('Distribution "x" with bins = 2, rebin = false') == [kept] * 4


def test_distributions_of_nothing_and_of_a_constant():
    nothing = pl.Series([None], dtype=pl.Int64)
    assert histogram(analyzed(nothing, 'Distribution "x"'))["Count"] == []
    assert histogram(analyzed([7, 7], 'Distribution "x"'))["Count"] == [2]


def test_an_observation_suggests_a_rule_and_leaves_the_score():
    result = analyzed([500], 'Mean "x"', history={"Column.x.Mean": [50, 51, 49, 50]})
    [observation] = result.observations
    about = observation["MetricBasedObservation"]
    assert (result.score, about["MetricValues"]["ActualValue"]) == (1, 500)
    assert "500" not in observation["Description"]
    assert dq.evaluate(pl.DataFrame({"x": [50]}), f"Rules = [{about['NewRules'][0]}]").score == 1
