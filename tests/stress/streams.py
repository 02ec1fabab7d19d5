"""`python tests/stress/streams.py [--s3] [--rivals N]`: kill -9 in mid-landing, then the gate.

100,000 records in three versions, one in a hundred of them garbage, go through librdkafka's mock
cluster. `dq land` is killed 20 times. Each record must then be in curated or quarantine, once.
"""

import argparse
import base64
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from decimal import Decimal
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.kafka import MockKafka, avro, noon, serializer  # noqa: E402
from support.project import Project  # noqa: E402
from support.servers import s3_bucket  # noqa: E402

from dq import storage  # noqa: E402
from dq.pipeline.raw.listing import base_of  # noqa: E402

MONEY = {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2}
VERSIONS = [
    avro(id="long", amount=MONEY),
    avro(id="long", amount=MONEY, mail=(["null", "string"], None)),
    avro(id="long", amount=MONEY, mail=(["null", "string"], None), visits=("int", 0)),
]


def produce(project, kafka, records, rng):
    """What was sent, by partition and offset: a record's values, or the bytes of garbage."""
    compressions = [None, "zlib", None]
    encoders = [serializer(project, v, compression=c) for v, c in zip(VERSIONS, compressions, strict=True)]  # fmt: skip
    good, garbage = {}, {}
    for number in range(records):
        version, place = rng.randrange(3), (number % 4, number // 4)
        values = [number, Decimal(number) / 100, f"{number}@x.org", number % 9][: 2 + version]
        data = encoders[version](
            dict(zip(("id", "amount", "mail", "visits"), values, strict=False))
        )
        if rng.random() < 0.01:
            unknown_id = data[:2] + rng.randbytes(16) + data[18:]
            data = garbage[place] = rng.choice([rng.randbytes(30), data[:-1], unknown_id, None])
        else:
            good[place] = (*values, *[None] * (2 - version))
        day = rng.randint(1, 3)
        kafka.producer.produce(kafka.topic, data, partition=place[0], timestamp=noon(day))
    assert kafka.producer.flush(60) == 0
    return good, garbage


def command(project, *words):
    return [sys.executable, "-m", "dq", *words, "d", "--config", str(project.path)]


def kill_in_mid_batch(project, rivals, rng):
    """Waits for a batch to be staged, and a moment more. Says in which phase the kill came."""
    folder, raw = project.dataset.url_in("landing"), base_of(project.dataset)
    store = storage.at(folder)

    def entries():
        return [name for name in store.children(folder) if name.endswith(".json")]

    def staged():
        return [f.url for f in store.walk(storage.join(folder, "staged")) if "/landed-" in f.url]

    before = set(entries())
    landers = [subprocess.Popen(command(project, "land")) for _ in range(rivals)]
    try:
        watched = rng.choice([staged, lambda: len(set(entries()) - before) > 1])
        for ready in (lambda: set(entries()) - before, lambda: not staged(), watched):
            while not ready():
                assert all(lander.poll() is None for lander in landers), "it ended before its kill"
                time.sleep(0.001)
        time.sleep(rng.choice([0, 0, 0.003, 0.02]))
    finally:
        for lander in landers:
            lander.kill()
    assert [lander.wait() for lander in landers] == [-signal.SIGKILL] * rivals
    landed = {file.url.rpartition("/")[2] for file in storage.at(raw).walk(raw)}
    waiting = [url.rpartition("/")[2] in landed for url in staged()]
    if not any(waiting):
        return "before its first file in raw" if waiting else "between batches"
    return "before its offsets" if all(waiting) else "between two files"


def stamps(project):
    raw = base_of(project.dataset)
    return {f.url: (f.size, f.modified) for f in storage.at(raw).walk(raw) if "/landed-" in f.url}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--s3", action="store_true", help="with raw and the lake on moto")
    parser.add_argument("--rivals", type=int, default=1, help="landers at a time")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--kills", type=int, default=20, help="one for each 5,000 records")
    args = parser.parse_args()
    records = args.kills * 5000
    rng, kafka = random.Random(args.seed), MockKafka()
    print("seed", args.seed, flush=True)
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        os.environ["PREFECT_HOME"] = os.path.join(folder, "prefect")
        root = stack.enter_context(s3_bucket()) if args.s3 else folder
        raw = storage.join(root, "raw")
        stream = kafka.stream(batch=1000, unknown_ids="quarantine")
        settings = {"raw": raw + "/dt={date}/*.parquet", "stream": stream}
        project = Project(folder, top={"lake": storage.join(root, "lake")}, **settings)
        good, garbage = produce(project, kafka, records, rng)

        phases, seen = [], {}
        for _ in range(args.kills):
            phases.append(kill_in_mid_batch(project, args.rivals, rng))
            seen = stamps(project) | seen
        print("killed:", ", ".join(f"{phases.count(p)} {p}" for p in sorted(set(phases))))
        landers = [subprocess.Popen(command(project, "land")) for _ in range(args.rivals)]
        assert [lander.wait() for lander in landers] == [0] * args.rivals
        assert seen.items() <= stamps(project).items(), "a file was rewritten"
        assert kafka.committed() == [records // 4] * 4
        subprocess.run(command(project, "run"), check=True)

        place = ["kafka_partition", "kafka_offset"]
        curated = project.curated().select(*place, "id", "amount", "mail", "visits").rows()
        quarantined = project.quarantine().select(*place, "_dq_record").rows()
        assert len(curated) + len(quarantined) == records
        assert {row[:2]: row[2:] for row in curated} == good
        assert {(int(p), int(o)): t and base64.b64decode(t) for p, o, t in quarantined} == garbage
        print(f"{records:,} records: {len(curated):,} curated and {len(quarantined):,} quarantined")


if __name__ == "__main__":
    main()
