"""`python tests/stress/debezium_topics.py FOLDER`: recorded changes, through a topic and the gate.

Each `*.tar.xz` in the folder has Debezium's JSON with schemas in `raw/dt=2026-03-0N/changes.jsonl`,
and the source table at the end of each day in `source/2026-03-0N.parquet`. The table's key is `id`.
The changes go through librdkafka's mock cluster as Avro, in Confluent's format and then in Glue's.
After each day, curated must equal the source table.
"""

import argparse
import json
import sys
import tarfile
import tempfile
from datetime import datetime, time
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import pyarrow.parquet as pq  # noqa: E402
from support.connect import Connector  # noqa: E402
from support.kafka import MockKafka  # noqa: E402
from support.project import Project  # noqa: E402
from support.registries import confluent_registry, glue_registry  # noqa: E402

from dq.operations.land import land  # noqa: E402

REGISTRIES = {"confluent": (confluent_registry, {}), "glue": (glue_registry, {"compressed": True})}


def comparable(stored, true):
    """The lake has no time of day, and no timestamp without a zone."""
    if isinstance(stored, datetime) and isinstance(true, datetime):
        return stored.replace(tzinfo=true.tzinfo)
    return time.fromisoformat(stored) if stored and isinstance(true, time) else stored


def compare(project, source):
    """How many rows are equal, and how many wait for a large value that no record had."""
    curated = {row["id"]: row for row in project.curated().to_dicts()}
    true = {row["id"]: row for row in pq.read_table(source).to_pylist()}
    waiting = project.open_rows().to_dicts()
    assert all("REPLICA IDENTITY" in " ".join(row["_dq_reasons"]) for row in waiting)
    assert curated.keys() == true.keys() - {int(row["id"]) for row in waiting}
    for key, row in curated.items():
        wrong = [n for n, value in true[key].items() if comparable(row.get(n), value) != value]
        assert not wrong, (source.name, key, wrong)
    return len(curated), len(waiting)


def replay(recording, folder, registry, options, unit):
    kafka = MockKafka()
    settings = {"changes": "debezium", "key": "id", **({"unit": unit} if unit else {})}
    project = Project(folder, stream=kafka.stream(registry=registry.setting), **settings)
    connector = Connector(kafka, partial(registry.avro, **options))
    for day, file in enumerate(sorted(recording.glob("raw/*/changes.jsonl")), 1):
        connector.send(map(json.loads, file.read_bytes().splitlines()), day)
        assert not land(str(project.path), "d", print).undecoded
        causes = [cause for attempt in project.run() for cause in attempt.causes]
        assert not causes, causes
        counts = compare(project, recording / f"source/2026-03-{day:02}.parquet")
    return "{} rows equal, {} quarantined for an unchanged large value".format(*counts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--unit", help="the dataset's")
    args = parser.parse_args()
    if not (archives := sorted(args.folder.glob("*.tar.xz"))):
        parser.error(f"{args.folder} has no *.tar.xz")
    for archive in archives:
        with tempfile.TemporaryDirectory() as name, tarfile.open(archive) as files:
            files.extractall(recording := Path(name, "recording"), filter="data")
            if not min(recording.glob("raw/*/*")).read_bytes().startswith(b'{"schema"'):
                print(f"{archive.name}: left out, since it has no schemas to make Avro's of")
                continue
            for kind, (serving, options) in REGISTRIES.items():
                with serving() as registry:
                    result = replay(recording, Path(name, kind), registry, options, args.unit)
                print(f"{archive.name}, {kind}: {result}", flush=True)


if __name__ == "__main__":
    main()
