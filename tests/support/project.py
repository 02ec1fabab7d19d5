"""A one-dataset project on disk, gated without Prefect and read with a plain Delta reader."""

import io
from datetime import date
from pathlib import Path

import polars as pl
import yaml
from deltalake import DeltaTable

from dq import config, pipeline, storage
from dq.cli import main
from dq.core.partition import Partition
from dq.lake import versions
from dq.lake.ledger.attempts import Ledger

OPEN_GATE = {"min_score": 0, "max_quarantined": 1, "max_withdrawn": 1}


def as_date(day):
    return day and date.fromisoformat(str(day))


def as_partition(day):
    return Partition(str(day))


def partition_of(row):
    """Of a row of curated or quarantine."""
    partition = Partition(row.get("_dq_partition") or row["dt"])
    assert str(partition.date) == row["dt"]
    return partition


def read_delta(url):
    options = storage.at(url).client_options()
    if not DeltaTable.is_deltatable(url, options):
        return pl.DataFrame()
    return pl.DataFrame(DeltaTable(url, storage_options=options).scan())


class Project:
    """`settings` are the dataset's keys in dq.yaml and `top` the project's. The dataset is `d`."""

    def __init__(self, folder, rules="RowCount > 0", top=None, **settings):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.path = self.folder / "dq.yaml"
        self.top = {"lake": "lake", **(top or {})}
        self.settings = {"raw": "raw/dt={date}/*", "rules": "rules.dqdl"}
        self.set_rules(rules)
        self.configure(**settings)

    def configure(self, **settings):
        self.settings |= settings
        if self.settings.get("format") == "iceberg" and storage.is_remote(self.top["lake"]):
            self.top.setdefault("iceberg", {"catalog": {"uri": "sqlite:///catalog.db"}})
        self.path.write_text(yaml.safe_dump({**self.top, "datasets": {"d": self.settings}}))

    def set_rules(self, rules):
        """A whole rules file, or only what stands between its brackets."""
        whole = "= [" in rules or "CONSTRAINT" in rules
        text = rules if whole else f"Rules = [ {rules} ]"
        (self.folder / "rules.dqdl").write_text(text, encoding="utf-8")

    @property
    def dataset(self):
        return config.load(self.path).dataset("d")

    def raw_url(self, day, name="part.csv"):
        return self.dataset.project.locate(self.settings["raw"].format(date=day).replace("*", name))

    def deliver(self, day, content, name="part.csv"):
        """Text or bytes as they are; a frame as CSV, JSON Lines or Parquet, by the name."""
        if isinstance(content, pl.DataFrame):
            kind = {".csv": "csv", ".jsonl": "ndjson", ".parquet": "parquet"}[Path(name).suffix]
            getattr(content, f"write_{kind}")(buffer := io.BytesIO())
            content = buffer.getvalue()
        url = self.raw_url(day, name)
        storage.at(url).write(url, content.encode() if isinstance(content, str) else content)
        return url

    def run(self, first=None, last=None):
        return pipeline.run_dataset(self.dataset, as_date(first), as_date(last))

    def reprocess(self, day):
        return pipeline.gate_date(self.dataset, as_date(day), pipeline.Request("reprocess"))

    def attempts(self, day):
        return Ledger(self.dataset).attempts(as_partition(day))

    def curated(self):
        if self.settings.get("format") == "iceberg":
            from support.iceberg import read_iceberg

            return read_iceberg(self.dataset)
        return read_delta(self.dataset.curated_url)

    def quarantine(self):
        return read_delta(self.dataset.quarantine_url)

    def open_rows(self):
        rows = self.quarantine()
        return rows.filter(pl.col("_dq_status").is_in(["failed", "held"])) if rows.height else rows

    def dq(self, *arguments):
        """Run the command in this process; read what it printed with capsys."""
        return main([*map(str, arguments), "--config", str(self.path)])


def stored_snapshots(lake, columns):
    """Every published snapshot, put together again from curated and versions, the last first."""
    shape = lake.shape(lake.registry())
    reader, table = lake.versions.reader(shape), {}
    days = sorted(map(str, filter(lake.curated.snapshot_attempt, lake.ledger.partitions())))
    for day in reversed(days):
        counts = pl.col(versions.ATTEMPT) == lake.curated.snapshot_attempt(day)
        found = [
            reader.scan(f).filter(counts) for f in lake.versions.table.files() if f.partition == day
        ]
        found += [file.scan() for file in lake.curated.files_of(Partition(day)) if day == days[-1]]
        for row in (row for rows in found for row in rows.collect().to_dicts()):
            table[tuple(row[name] for name in shape.key)] = row
        present = (row for row in table.values() if row.get(versions.KIND) != versions.DELETE)
        yield from ((day, *map(row.get, columns)) for row in present)


def around(name, action):
    """A step that hands the named one, as a function of nothing, to `action`."""
    return lambda work, *values: (
        action(lambda: work(*values)) if work.__name__ == name else work(*values)
    )
