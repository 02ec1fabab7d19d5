"""Short ways to run rules in tests."""

from dataclasses import dataclass
from datetime import UTC, datetime

import polars as pl

import dq
from dq.core.source import Batch, Source

NOW = datetime(2027, 3, 10, 12, 0, 30, tzinfo=UTC)
LETTERS = {"DataQualityRulesPass": "P", "DataQualityRulesFail": "F", "DataQualityRulesSkip": "S"}


def evaluate(data, *rules, **options):
    data = pl.DataFrame(data) if isinstance(data, dict) else data
    return dq.evaluate(data, f"Rules = [{', '.join(rules)}]", **{"now": NOW, **options})


def letters(rows, text):
    """P, F or S for each row, given as a dictionary."""
    return "".join(mark for row in rows for name, mark in LETTERS.items() if text in row[name])


def outcome(data, rule, **options):
    """The status and the row letters of one rule."""
    result = evaluate(data, rule, **options)
    [found] = result.rules
    return found.status, letters(result.rows().to_dicts(), found.rule.text)


@dataclass
class Slices:
    """A shard that records the columns of each read."""

    frames: list
    reads: list

    def read(self, columns=None):
        self.reads.append(None if columns is None else sorted(columns))
        for frame in self.frames:
            kept = [values for values in frame if columns is None or values.name in columns]
            yield Batch(pl.DataFrame(kept), "")


def sharded(frame, rows_per_batch, batches_per_shard=1):
    batches = list(frame.iter_slices(rows_per_batch))
    starts = range(0, len(batches), batches_per_shard)
    return Source(frame.schema, [Slices(batches[n : n + batches_per_shard], []) for n in starts])
