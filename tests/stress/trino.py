"""Real Trino works on dq's tables between runs: `python tests/stress/trino.py [--prefix FOLDER]`.

Trino reads, optimises and deletes, in a bucket on moto. dq must carry on with the right rows, or
stop and name the dates. It needs Java 17, and `micromamba` to install Trino (750 MB) the first time.
"""

import argparse
import io
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import polars as pl  # noqa: E402
from support.iceberg import table_of  # noqa: E402
from support.project import OPEN_GATE, Project  # noqa: E402
from support.servers import s3_bucket  # noqa: E402
from support.trino import installed, trino_server  # noqa: E402

from dq import storage  # noqa: E402
from dq.lake import Lake  # noqa: E402

FAR = datetime(9999, 12, 31, 1, 2, 3, 4000, tzinfo=UTC)
DAYS = {number: f"2026-03-{number:02}" for number in range(1, 10)}


class Feed:
    """A keyed dataset, and the rows that it should have."""

    def __init__(self, trino, folder, bucket, name, **settings):
        top, self.trino, self.name = {"lake": f"{bucket}/{folder.name}/{name}"}, trino, name
        rules = 'ColumnValues "Amount" > 0'
        self.project = Project(folder / name, rules, top, key=["id"], gate=OPEN_GATE, **settings)
        self.rows, self.table = {}, f"{settings.get('format', 'delta')}.lake.{name}"

    def dq(self, *arguments, code=0):
        quick = ["--no-prefect"] * (arguments[0] in ("run", "reprocess"))
        with redirect_stdout(out := io.StringIO()), redirect_stderr(out):
            found = self.project.dq(*arguments, *quick)
        assert found == code, (arguments, out.getvalue())
        return out.getvalue()

    def deliver(self, number, ids, ends=FAR):
        """With one more row, which fails."""
        amounts = [*[Decimal(f"{number}.50")] * len(ids), Decimal("-1.00")]
        rows = pl.DataFrame({"id": [*ids, -number], "Amount": amounts}).with_columns(ends=ends)
        self.project.deliver(DAYS[number], rows, "a.parquet")
        self.rows |= {each: (each, f"{number}.50", ends, DAYS[number]) for each in ids}

    def gate(self, *arguments):
        self.deliver(*arguments)
        self.dq("run", "d")

    def register(self, name, url):
        self.trino.sql(f"CALL delta.system.register_table('lake', '{name}', '{url}')")

    def optimize(self, table=None):
        self.trino.sql(f"ALTER TABLE {table or self.table} EXECUTE optimize")

    def agrees(self, step):
        """Trino, a plain reader and `dq verify` all find the right rows."""
        wanted = sorted(self.rows.values())
        plain = self.project.curated().select("id", pl.col("Amount").cast(str), "ends", "dt")
        assert sorted(plain.rows()) == wanted, (step, plain)
        seen = self.trino.sql(f"SELECT id, amount, year(ends), dt FROM {self.table} ORDER BY id")
        assert seen == [(key, amount, at.year, day) for key, amount, at, day in wanted], (
            step,
            seen,
        )
        self.dq("verify", "d")
        print(f"ok  {step}", flush=True)

    def stops_and_is_mended(self, step, *numbers):
        said = self.dq("run", "d", code=2)
        assert [n for n, day in DAYS.items() if day in said] == list(numbers), (step, said)
        for number in numbers:
            self.dq("reprocess", "d", DAYS[number])
        self.dq("run", "d")
        self.agrees(f"{step}: dq stops, names the dates, and mends them")

    def split(self, number, ids, ends=FAR):
        """Leaves a date in two files, since Trino leaves a lone file alone."""
        self.gate(number, ids, ends)
        kept = dict(self.rows)
        self.gate(number + 1, ids[:1])
        self.dq("retract", "d", DAYS[number + 1], "--reason", "wrong")
        self.rows = kept

    def checkpoints(self):
        """Those that Trino wrote."""
        store = storage.at(log := f"{self.project.dataset.curated_url}/_delta_log")
        found = (file.url for file in store.walk(log) if ".checkpoint" in file.url)
        return {url for url in found if b"parquet-mr" in store.read(url)}

    def foreign_files(self):
        return [f for f in Lake(self.project.dataset).curated.table.files() if not f.is_ours]


def compaction(feed):
    feed.split(1, [1, 2, 3, 4])
    dataset = feed.project.dataset
    feed.register(feed.name, dataset.curated_url)
    feed.agrees("Trino reads curated")
    for name in ("quarantine", "versions"):
        feed.register(f"{feed.name}_{name}", dataset.url_in(name))
        feed.optimize(f"{feed.table}_{name}")
    feed.optimize()
    assert feed.foreign_files()
    feed.agrees("Trino optimises curated, quarantine and versions")
    feed.split(3, [5, 6, 7])
    feed.optimize()
    assert len(feed.foreign_files()) == 2
    feed.gate(5, [1, 8])
    feed.agrees("a MERGE into Trino's file")
    feed.dq("erase", "d", "--match", "id=6", "--reason", "a request")
    del feed.rows[6]
    assert not feed.foreign_files()
    feed.agrees("an erasure from Trino's file")
    feed.split(7, [10, 11])
    for _ in range(10):  # After so many commits, its next write makes a checkpoint.
        feed.trino.sql(f"COMMENT ON COLUMN {feed.table}.id IS 'The key'")
    feed.optimize()
    assert feed.checkpoints()
    feed.gate(9, [2, 9])
    feed.dq("maintain", "--older-than", "0s")
    feed.agrees("a run and maintenance after Trino's checkpoint")


def deletion(feed):
    feed.gate(1, [1, 2])
    feed.gate(2, [3, 4])
    feed.register(feed.name, feed.project.dataset.curated_url)
    feed.trino.sql(f"DELETE FROM {feed.table} WHERE dt = '{DAYS[1]}'")
    feed.deliver(3, [5, 6])
    feed.stops_and_is_mended("Trino deletes a date", 1)
    feed.trino.sql(f"DELETE FROM {feed.table} WHERE id IN (3, 5)")
    feed.deliver(4, [7])
    feed.stops_and_is_mended("Trino deletes rows", 2, 3)
    feed.trino.sql(f"UPDATE {feed.table} SET amount = 9 WHERE id = 7")
    feed.deliver(5, [8])
    feed.stops_and_is_mended("Trino updates a row", 4)
    feed.split(6, [10, 11], FAR.replace(microsecond=123456))
    feed.optimize()
    feed.deliver(8, [12])
    feed.stops_and_is_mended("Trino's compaction rounds times", 6)


def vectors(feed):
    def marked():
        files = Lake(feed.project.dataset).curated.table.files()
        return sum(file.vector.rows for file in files if file.vector)

    def agrees(step):
        """This Trino misreads any table's vectors if a query selects a partition column."""
        select = f"SELECT id, amount FROM {feed.table} WHERE"
        for day in DAYS.values():
            wanted = [(key, amount) for key, amount, _, at in feed.rows.values() if at == day]
            assert sorted(feed.trino.sql(f"{select} dt = '{day}'")) == sorted(wanted), (step, day)
        for low in (990, 69_990, 129_990, 149_990):
            wanted = [feed.rows[key][:2] for key in range(low, low + 11)]
            assert sorted(feed.trino.sql(f"{select} id BETWEEN {low} AND {low + 10}")) == wanted
        assert feed.trino.sql(f"SELECT count(*) FROM {feed.table}") == [(len(feed.rows),)]
        print(f"ok  {step}", flush=True)

    feed.gate(1, range(1, 150_001))  # Several row groups, and several blocks of a bitmap.
    feed.register(feed.name, feed.project.dataset.curated_url)
    feed.gate(2, [1, 70_000, 150_000])
    agrees("Trino reads a deletion vector")
    feed.gate(3, [*range(1000, 9000), *range(66_000, 130_000, 3), 1])
    assert marked() > 29_000
    agrees("Trino reads vectors that have grown")
    feed.project.configure(deletion_vectors=False)
    feed.dq("maintain")
    assert not marked()
    feed.agrees("Trino reads the table once it is plain again")
    feed.trino.sql(f"DELETE FROM {feed.table} WHERE id = 70000")
    feed.stops_and_is_mended("Trino writes to it again", 2)


def iceberg(feed):
    feed.gate(1, [1, 2])
    feed.gate(2, [2, 3])
    table = table_of(feed.project.dataset)
    place = f"'{table.location()}', '{table.metadata_location.rpartition('/')[2]}'"
    feed.trino.sql(f"CALL iceberg.system.register_table('lake', '{feed.name}', {place})")
    feed.agrees("Trino reads an Iceberg table")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", default=Path.home() / ".cache/dq-trino", help="to install in")
    parser.add_argument("--port", type=int, help="Trino's (any free one)")
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        s3_bucket() as bucket,
        trino_server(installed(args.prefix), Path(folder, "trino"), args.port) as trino,
    ):
        compaction(Feed(trino, Path(folder), bucket, "compacted"))
        deletion(Feed(trino, Path(folder), bucket, "changed"))
        vectors(Feed(trino, Path(folder), bucket, "marked", deletion_vectors=True))
        iceberg(Feed(trino, Path(folder), bucket, "ice", format="iceberg"))


if __name__ == "__main__":
    main()
