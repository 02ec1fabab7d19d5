"""DuckDB reads dq's deletion vectors: `python tests/stress/duckdb_delta.py [--venv FOLDER]`.

Its delta extension is packaged only for an older DuckDB than dq's, so both are installed apart.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import polars as pl  # noqa: E402
from deltalake import DeltaTable  # noqa: E402
from support.project import OPEN_GATE, Project  # noqa: E402

from dq.lake import Lake  # noqa: E402
from dq.lake.maintenance import maintain  # noqa: E402

PACKAGE, ROWS = "duckdb-extension-delta==1.5.5", 150_000
QUERY = """
import duckdb, json, sys
db = duckdb.connect(config={"autoinstall_known_extensions": False})
db.load_extension(sys.argv[1])
every, some = "SELECT id, day FROM delta_scan(?)", " WHERE id > 140000"
print(json.dumps([db.execute(sql, [sys.argv[2]]).fetchall() for sql in (every, every + some)]))
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--venv", type=Path, default=Path.home() / ".cache/dq-duckdb")
    python = (venv := parser.parse_args().venv) / "bin/python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", PACKAGE], check=True)
    [extension] = venv.rglob("delta.duckdb_extension")
    rng, wanted = random.Random(1), {}

    def gate(day, ids):
        project.deliver(f"2026-03-0{day}", pl.DataFrame({"id": ids, "day": day}), "a.parquet")
        assert [attempt.outcome for attempt in project.run()] == ["published"]
        wanted.update(dict.fromkeys(ids, day))

    def agree(step, vectors):
        url, rows = project.dataset.curated_url, sorted(wanted.items())
        assert sum(bool(f.vector) for f in Lake(project.dataset).curated.table.files()) == vectors
        every, some = json.loads(subprocess.check_output([python, "-c", QUERY, extension, url]))
        assert sorted(map(tuple, every)) == rows, step
        assert sorted(map(tuple, some)) == rows[140_001:], step
        for found in (pl.read_delta(url), project.curated()):
            assert found.select("id", "day").sort("id").rows() == rows, step
        print(f"ok  DuckDB, Polars and deltalake read {step}", flush=True)

    with tempfile.TemporaryDirectory() as folder:
        project = Project(folder, key=["id"], gate=OPEN_GATE, deletion_vectors=True)
        gate(1, list(range(ROWS)))
        gate(2, rng.sample(range(ROWS), 1500))
        agree("a deletion vector", 1)
        gate(3, list({*range(1000, 9000), *rng.sample(range(ROWS), 20_000)}))
        agree("vectors that have grown", 2)
        DeltaTable(project.dataset.curated_url).create_checkpoint()
        agree("vectors in a checkpoint", 2)
        project.configure(deletion_vectors=False)
        maintain(Lake(project.dataset), timedelta(0))
        agree("the table once it is plain again", 0)


if __name__ == "__main__":
    main()
