"""Frames as sources for SQL, and Spark's recorded answers."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from dq import sql
from dq.core.source import Batch, Source

NOW = datetime(2024, 3, 10, 12, 30, tzinfo=UTC)


@dataclass
class FrameShard:
    frame: pl.DataFrame
    requests: list = field(default_factory=list)

    def read(self, columns=None):
        self.requests.append(columns)
        for part in self.frame.iter_slices(1000):
            yield Batch(pl.DataFrame([part.get_column(name) for name in columns]), "")


def source(frame):
    return Source(frame.schema, [FrameShard(frame)])


def query(text, primary, **references):
    frames = {"primary": primary, **references}
    return sql.query(text, {name: source(frame) for name, frame in frames.items()}, NOW)


def mask(text, frame):
    return sql.predicate(text, frame.schema, NOW).mask(frame).to_list()


def recorded(name):
    """Lines of a file of answers given by Spark 3.5 on Java 17, in UTC with ANSI mode off."""
    path = Path(__file__).parents[1] / "sql" / "answers" / f"{name}.jsonl"
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]
