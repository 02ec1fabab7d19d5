"""The long checks of object stores: `python tests/stress/stores.py s3|gs|azure CHECK...`.

`s3` is moto in another region, behind a proxy that pages, demands a KMS key, expires tokens and
fails requests at random. `gs` is the same faults in Google's dialect. `azure` needs Azurite:
`npm install azurite`, with `node_modules/.bin` on PATH.
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import polars as pl

sys.path.insert(0, str(Path(__file__).parents[1]))

from run import Trial, kill, race  # noqa: E402
from support.project import read_delta  # noqa: E402
from support.proxy import LANDED_500, LOST  # noqa: E402
from support.servers import aws_profile, azurite_container, proxied_bucket  # noqa: E402
from support.stores import CONTRACT, dates_are_gated  # noqa: E402

from dq import config, pipeline, storage  # noqa: E402

FLIGHTS = Path(__file__).parents[2] / "examples" / "flights"
TOKEN_SECONDS = 30


@contextmanager
def unreliable(scheme, **settings):
    rng, faults = random.Random(1), [500, 503, LOST, LANDED_500]

    def fault(request):
        if request.is_swap and rng.random() < 0.3:
            return rng.choice([409, *faults] if scheme == "s3" else faults)
        return rng.choice(faults) if rng.random() < 0.02 else None

    with proxied_bucket(scheme, page=20, fault=fault, **settings) as (bucket, proxy):
        yield bucket, proxy
    print(f"{len(proxy.requests)} requests met these faults: {dict(proxy.injected)}")


@contextmanager
def s3(folder):
    os.environ.update(AWS_SSE_KMS_KEY_ID="alias/lake")
    strict = unreliable("s3", region="eu-west-2", kms_key="alias/lake")
    with strict as (bucket, proxy), aws_profile(folder) as issue:
        proxy.is_expired, ended = lambda token: float(token) < time.time(), threading.Event()

        def renew():
            issue(str(time.time() + TOKEN_SECONDS), TOKEN_SECONDS)

        def keep_renewing():
            while not ended.wait(TOKEN_SECONDS / 6):
                renew()

        renew()
        threading.Thread(target=keep_renewing, daemon=True).start()
        yield bucket
        ended.set()
        print(len({r.headers["x-amz-security-token"] for r in proxy.requests}), "tokens were used")


@contextmanager
def gs(folder):
    with unreliable("gs") as (bucket, _):
        yield bucket


def azure(folder):
    if not (program := shutil.which("azurite-blob")):
        sys.exit(
            "This needs Azurite: run `npm install azurite`, and put node_modules/.bin on PATH."
        )
    return azurite_container(program)


def contract(base, folder):
    for check in CONTRACT:
        check(f"{base}/{check.__name__}", folder)
    print(f"{len(CONTRACT)} checks of files, listings, swaps and both table formats pass")


def dask(base, folder):
    with mock.patch("dq.cluster.workers.DaskExecutor.small_bytes", 0):
        dates_are_gated(base, folder, dask="local")
    print("Dask workers gated dates in both table formats, with credentials of their own")


def flights(base, folder):
    """February 2013, with raw, the rules, the references and the lake all in the store."""
    days, settings = ["2013-02-01", "2013-02-28"], folder / "dq.yaml"
    subprocess.run([sys.executable, FLIGHTS / "make_project.py", folder, *days], check=True)
    text = settings.read_text()
    for file in storage.at(str(folder)).walk(str(folder)):
        storage.at(base).put(file.url, base + file.url.removeprefix(str(folder)))
    for name in ("lake", "raw/", "flights.dqdl", "airlines.csv", "airports.csv", "planes.csv"):
        text = text.replace(f": {name}", f": {base}/{name}")
    settings.write_text(text)

    dataset = config.load(folder).dataset("flights")
    expected = pl.read_csv(FLIGHTS / "expected.csv")
    expected = expected.filter(pl.col("partition").str.starts_with("2013-02"))
    counts = ("read", "published", "quarantined", "held")
    assert expected.rows() == [
        (str(a.partition), a.outcome, *(getattr(a.rows, name) for name in counts))
        for a in pipeline.run_dataset(dataset)
    ]
    assert (rows := read_delta(dataset.curated_url).height) == expected["published"].sum()
    statuses = dict(read_delta(dataset.quarantine_url)["_dq_status"].value_counts().rows())
    assert statuses == {"failed": expected["quarantined"].sum(), "held": expected["held"].sum()}
    assert pipeline.run_dataset(dataset) == []
    print(f"{expected.height} dates of flights are as expected: {rows} published, {statuses}")


def main():
    stores, trials = {"s3": s3, "gs": gs, "azure": azure}, {"kill": kill, "race": race}
    others = {"contract": contract, "dask": dask, "flights": flights}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", choices=stores)
    parser.add_argument("checks", nargs="+", choices=[*others, *trials])
    parser.add_argument("--kills", dest="kill", type=int, default=30)
    parser.add_argument("--rounds", dest="race", type=int, default=3)
    parser.add_argument("--set", action="append", default=[], help="a setting of the dataset")
    args = parser.parse_args()
    settings = dict(each.split("=") for each in args.set)
    with (
        tempfile.TemporaryDirectory(prefix="dq-stress-") as top,
        stores[args.store](Path(top)) as bucket,
    ):
        for name in args.checks:
            (folder := Path(top, name)).mkdir()
            if name in trials:
                trials[name](Trial(folder, f"{bucket}/{name}/lake", settings), vars(args)[name])
            else:
                others[name](f"{bucket}/{name}", folder)


if __name__ == "__main__":
    main()
