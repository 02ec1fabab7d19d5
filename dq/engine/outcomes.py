"""Glue's rowLevelOutcomes: for each row, the rules that it passed, failed and skipped."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from dq.core.source import Batch
from dq.engine.judged import TEXTS, Judged
from dq.engine.results import RuleResult

PASS, FAIL, SKIP = "DataQualityRulesPass", "DataQualityRulesFail", "DataQualityRulesSkip"
RESULT, REASONS = "DataQualityEvaluationResult", "DataQualityReasons"
MISFITS = "misfits"


@dataclass(frozen=True)
class Outcomes:
    """Rows turn out in few different ways, so each way's lists are built once."""

    ways: pl.DataFrame
    way: pl.Series  # For each row.

    def frame(self) -> pl.DataFrame:
        return self.ways[self.way]


def outcomes(judged: Judged, rules: Sequence[RuleResult], filtered: str) -> Outcomes:
    varied = [verdict for verdict in judged.verdicts() if not verdict.all(ignore_nulls=False)]
    misfits = _misfits(judged.batch).list.join("\n").alias(MISFITS)
    rows = pl.DataFrame([misfits, *varied])
    ways = rows.unique()
    numbered = ways.with_row_index("way")
    way = rows.join(numbered, ways.columns, "left", nulls_equal=True, maintain_order="left")["way"]
    lists = ways.with_columns(**_lists(set(ways.columns), rules, filtered)).select(PASS, FAIL, SKIP)
    result = pl.when(pl.col(FAIL).list.len() > 0).then(pl.lit("Failed")).otherwise(pl.lit("Passed"))
    return Outcomes(lists.with_columns(result.alias(RESULT)), way)


def reasons(judged: Judged) -> pl.Series:
    """For each row, one for each entry of its Fail list."""
    failed = judged.failed
    why = judged.failures(failed, every_rule=True).with_columns(
        _misfits(judged.batch).filter(failed).fill_null([]).alias(MISFITS)
    )
    listed = why.select(pl.concat_list(MISFITS, "reasons").alias(REASONS)).to_series()
    return listed.extend(pl.Series([[]], dtype=TEXTS)).gather(
        pl.select(pl.when(failed).then(failed.cum_sum() - 1).otherwise(why.height)).to_series()
    )


def _misfits(batch: Batch) -> pl.Series:
    """Each row's complaints about its types, or NULL."""
    if batch.misfits is None:
        return pl.Series(dtype=TEXTS).clear(batch.rows.height)
    complaints = batch.misfits.group_by("index").agg(
        pl.concat_str("column", "reason", separator=" ").str.replace_all("\n", " ").alias(MISFITS)
    )
    index = pl.int_range(batch.rows.height, dtype=pl.UInt32, eager=True).to_frame("index")
    return index.join(complaints, "index", "left", maintain_order="left")[MISFITS]


def _lists(varied: set[str], rules: Sequence[RuleResult], filtered: str) -> dict[str, pl.Expr]:
    none = pl.lit([], TEXTS)
    texts = {PASS: [none], FAIL: [pl.col(MISFITS).str.split("\n").fill_null(none)], SKIP: [none]}
    for position, result in enumerate(rules):
        text, verdict = pl.lit(result.rule.text), pl.col(str(position))
        if not result.has_rows:
            texts[SKIP].append(text)
        elif str(position) not in varied:
            texts[PASS].append(text)
        else:
            texts[PASS].append(pl.when(verdict.fill_null(filtered == "passed")).then(text))
            texts[FAIL].append(pl.when(~verdict).then(text))
            if filtered == "skipped":
                texts[SKIP].append(pl.when(verdict.is_null()).then(text))
    return {name: pl.concat_list(each).list.drop_nulls() for name, each in texts.items()}
