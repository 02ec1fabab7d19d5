"""What `dq.evaluate` returns. Rows are judged again when asked for, so none are kept."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import polars as pl

from dq import storage
from dq.api.located_rows import located
from dq.api.places import Failures
from dq.core.errors import DqError
from dq.core.source import Source
from dq.engine import Evaluation, Judged
from dq.engine.outcomes import Outcomes, outcomes, reasons
from dq.ingest import as_text

MOST_NAMED = 20


class RulesFailed(DqError, AssertionError):
    """A rule that is not `warn` failed. `result` has the rows."""

    def __init__(self, message: str, result: "Result | None" = None) -> None:
        super().__init__(message)
        self.result = result


class Result:
    def __init__(self, evaluation: Evaluation, data: Any, source: Source, filtered: str) -> None:
        self.evaluation = evaluation
        self.score = evaluation.score
        self.rules = evaluation.rules
        self.analyzers = evaluation.analyzers
        self.column_scores = evaluation.column_scores
        self.metrics = evaluation.series
        self.distributions = evaluation.distributions
        self.observations = evaluation.observations
        self._data = data.copy(deep=False) if _is_pandas(data) else data
        self._source, self._filtered = source, filtered

    def __repr__(self) -> str:
        found = self.evaluation
        rules = f"{found.rules_passed:,} of {len(found.rules):,} rules passed"
        return f"<dq.Result: {rules}, {found.failed_rows:,} of {found.rows:,} rows failed>"

    @property
    def passed(self) -> bool:
        """Every rule but `warn` ones passed, and every record and value could be read."""
        judged = all(r.status == "PASS" or r.rule.on_fail == "warn" for r in self.rules)
        return judged and not (self.evaluation.misfit_rows or self.evaluation.rejects)

    @cached_property
    def first_failures(self) -> Failures:
        """The first few lines for each failed rule and misfit column, and of unparsed records."""
        return Failures.of(self.evaluation, self._source)

    def raise_for_failures(self) -> None:
        """Unless it passed, raise RulesFailed, which names each failed rule and no cell value."""
        __tracebackhide__ = True  # pytest then points at the caller.
        if self.passed:
            return
        found = self.evaluation
        lines = [
            f"{each.rule.text}: {each.safe_message or each.status}"
            + (f" ({each.failed:,} of {found.rows:,} rows)" if each.failed else "")
            for each in self.rules
            if each.status != "PASS" and each.rule.on_fail != "warn"
        ]
        lines += [
            f'{n:,} value(s) of "{name}" do not fit its type' for name, n in found.misfits.items()
        ]
        lines += [f"{found.rejects:,} record(s) could not be parsed"] if found.rejects else []
        more = [f"and {len(lines) - MOST_NAMED:,} more"] if lines[MOST_NAMED:] else []
        raise RulesFailed("\n  ".join(["failed:", *lines[:MOST_NAMED], *more]), self)

    def to_dict(self) -> dict[str, Any]:
        """Glue's GetDataQualityResult."""
        return self.evaluation.to_dict()

    def rows(self, reasons: bool = False) -> Any:
        """The input, in order, with Glue's four columns, and DataQualityReasons if asked."""
        return self._rows(None, reasons)

    def failed_rows(self) -> Any:
        """The rows that fail a rule, with Glue's four columns and DataQualityReasons."""
        return self._rows(True, True)

    def passed_rows(self) -> Any:
        """The other rows, with only the input's columns."""
        return self._rows(False, False)

    def batches(self, reasons: bool = False) -> Iterator[pl.DataFrame]:
        """`rows`, a Polars frame at a time, for data that does not fit in memory."""
        return (
            _as_polars(*each, self._as_read(each[0])) for each in self._selections(None, reasons)
        )

    def located_batches(self, reasons: bool = False) -> Iterator[pl.DataFrame]:
        """`batches` of files, with `_dq_line` and the records that could not be parsed."""
        if not self._source.files:
            return self.batches(reasons)
        judged = (
            (each[0].batch, _as_polars(*each, self._as_read(each[0])))
            for each in self._selections(None, reasons)
        )
        return located(self._source, judged, bool(self.evaluation.rejects))

    def _rows(self, failed: bool | None, with_reasons: bool) -> Any:
        selections = self._selections(failed, with_reasons)
        if _is_pandas(self._data):
            return _as_pandas(self._data, list(selections))
        if type(self._data).__module__.startswith("pyarrow") and hasattr(self._data, "filter"):
            return _as_arrow(self._data, list(selections))
        frame = pl.concat(_as_polars(*each, self._as_read(each[0])) for each in selections)
        return frame.lazy() if isinstance(self._data, pl.LazyFrame) else frame

    def _selections(self, failed: bool | None, with_reasons: bool) -> Iterator["Selection"]:
        for file in self._source.files:
            if storage.at(file.url).stat(file.url) != file:
                raise DqError(f"{file.url} has changed since it was evaluated; evaluate it again")
        for judged in self.evaluation.judged():
            keep = judged.failed.is_in([True, False] if failed is None else [failed])
            added = []
            if failed is not False:
                found = outcomes(judged, self.rules, self._filtered)
                added.append(Outcomes(found.ways, found.way.filter(keep)))
            if with_reasons:
                why = reasons(judged).filter(keep).to_frame()
                added.append(Outcomes(why, pl.int_range(why.height, eager=True)))
            yield judged, keep, added

    def _as_read(self, judged: Judged) -> pl.DataFrame:
        """A column with misfits comes back as its text: typed, it would have lost them."""
        texts = as_text(judged.batch) if self.evaluation.misfits else judged.batch.rows
        lossy = [name for name in self.evaluation.misfits if name in self._source.from_text]
        return judged.batch.rows.with_columns(texts[name].alias(name) for name in lossy)


# A batch, which of its rows are wanted, and the columns to add to those.
Selection = tuple[Judged, pl.Series, list[Outcomes]]


def _is_pandas(data: Any) -> bool:
    return hasattr(data, "iloc")


def _as_polars(
    _: Judged, keep: pl.Series, added: list[Outcomes], rows: pl.DataFrame
) -> pl.DataFrame:
    return rows.filter(keep).with_columns(column for each in added for column in each.frame())


def _as_arrow(data: Any, selections: list[Selection]) -> Any:
    keep = pl.concat(keep for _, keep, _ in selections)
    table = data if keep.all() else data.filter(keep.to_arrow())
    for parts in zip(*(added for _, _, added in selections), strict=True):
        for column in pl.concat(part.frame() for part in parts):
            table = table.drop_columns([column.name] if column.name in table.column_names else [])
            table = table.append_column(column.name, column.to_arrow())
    return table


def _as_pandas(data: Any, selections: list[Selection]) -> Any:
    """Rows with the same outcome share their lists, which keeps a row's cost to a pointer."""
    import numpy as np

    def objects(part: Outcomes, name: str) -> Any:
        return np.fromiter(part.ways[name].to_list(), object)[part.way.to_numpy()]

    added = {
        name: np.concatenate([objects(part, name) for part in parts])
        for parts in zip(*(added for _, _, added in selections), strict=True)
        for name in parts[0].ways.columns
    }
    return data.loc[pl.concat(keep for _, keep, _ in selections).to_numpy()].assign(**added)
