"""`python tests/stress/report.py FOLDER`: times the served report of 30 datasets of 1,000 dates.

Each dataset's last date is really gated. The others are copies of its record and its raw file,
so the check that curated agrees with the ledger is off. A folder that has a project is reused.
"""

import argparse
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import httpx  # noqa: E402
import yaml  # noqa: E402

from dq import config, pipeline  # noqa: E402
from dq.core.partition import Partition  # noqa: E402
from dq.lake import Lake  # noqa: E402
from dq.lake.ledger.attempts import Ledger  # noqa: E402
from dq.report.live import report_server  # noqa: E402

RULES = """Rules = [
    RowCount > 0, IsUnique "id", IsComplete "amount", ColumnValues "amount" > 0 with threshold > 0.9
]"""
ROWS = "id,amount\n" + "".join(f"{n},{n}\n" for n in range(100))


def deliver(folder, name, day):
    (path := folder / f"raw/{name}/dt={day}/part.csv").parent.mkdir(parents=True, exist_ok=True)
    path.write_text(ROWS)


def build(folder, datasets, dates):
    names, today = [f"feed_{n:02}" for n in range(datasets)], datetime.now(UTC).date()
    usual = {"rules": "rules.dqdl", "schedule": "0 6 * * *"}
    settings = {name: usual | {"raw": f"raw/{name}/dt={{date}}/*.csv"} for name in names}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "rules.dqdl").write_text(RULES)
    (folder / "dq.yaml").write_text(yaml.safe_dump({"datasets": settings}))
    for name, dataset in config.load(folder).datasets.items():
        deliver(folder, name, today)
        [gated], ledger = pipeline.run_dataset(dataset), Ledger(dataset)
        for day in (today - timedelta(back) for back in range(1, dates)):
            deliver(folder, name, day)
            ledger.save(gated.but(partition=Partition.of(day)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--datasets", type=int, default=30)
    parser.add_argument("--dates", type=int, default=1000)
    parser.add_argument("--port", type=int, default=0)
    args = parser.parse_args()
    if not (args.folder / "dq.yaml").exists():
        build(args.folder, args.datasets, args.dates)
    Lake.require_in_step = lambda *_, **__: None

    def ask(what):
        began, used = time.perf_counter(), time.process_time()
        page = httpx.get(f"http://127.0.0.1:{port}/", timeout=None).raise_for_status()
        took = (
            f"{time.perf_counter() - began:.2f} s, {time.process_time() - used:.2f} s of processor"
        )
        print(f"{what}: {took}, {len(page.content) / 1e6:.0f} MB")
        assert b"No dataset is in trouble" in page.content

    with report_server(str(args.folder / "dq.yaml"), [args.port]) as port:
        ask("first request")
        for _ in range(3):
            ask("nothing has changed")
        deliver(args.folder, "feed_00", datetime.now(UTC).date())
        ask("one dataset has changed")


if __name__ == "__main__":
    main()
