"""dq beside dataframely and pandera on the orders workload. Their answers must agree."""

import sys
from functools import partial

import workloads
from measure import (
    HERE,
    fresh,
    in_turn,
    median,
    orders,
    print_header,
    print_row,
    python,
    short,
    summary,
)
from wide import written

SCRIPTS = {
    "dq": HERE / "with_dq.py",
    "dataframely": HERE / "peers/with_dataframely.py",
    "pandera": HERE / "peers/with_pandera_polars.py",
}
# Run apart, since a child's peak memory starts at its parent's.
DIGEST = """
import sys, polars as pl
hashes = pl.struct(pl.exclude("dt")).hash() % 2**32
print(pl.scan_delta(sys.argv[1]).select(pl.len(), hashes.sum()).collect(engine="streaming").row(0))
"""


def published(name, lake):
    """A digest of the published rows that does not depend on their order."""
    table = lake / ("curated/orders" if name == "dq" else "passed")
    return python("-c", DIGEST, table).output


def compare(title, scratch, repeat, mode, data, stored=None, names=tuple(SCRIPTS), more=()):
    """`more` names further costs whose ratio is to be printed."""

    def run(name):
        lake = fresh(scratch / f"lake-{name}", stored and stored[name])
        return python(SCRIPTS[name], mode, data, lake)

    runs = in_turn({name: partial(run, name) for name in names}, repeat)
    answers = {
        name: (
            {(run.answer["failed_rows"], run.answer["broken_rules"]) for run in runs[name]},
            mode != "check" and published(name, scratch / f"lake-{name}"),
        )
        for name in names
    }
    if any(answer != answers["dq"] for answer in answers.values()):
        sys.exit(f"{title}: the answers differ: {answers}")

    def ratio(cost):
        """The better peer's, to ours."""
        return min(median(runs[name], cost) for name in names[1:]) / median(runs["dq"], cost)

    cells = [summary(runs[name]) for name in names]
    faster = [f"{ratio(lambda run, n=n: run.answer[n]):.2f}×" for n in ("seconds", *more)]
    print_row(title, *cells, *faster, f"{1 / ratio(lambda run: run.gigabytes):.2f}")


def run(scratch, rows, repeat, chosen):
    tenth = rows // 10
    each = partial(compare, scratch=scratch, repeat=repeat)
    print_header("Work", *SCRIPTS, "Faster by", "Share of memory")
    for mode, title in (("check", "check"), ("gate", "gate into an empty lake")):
        for size in (tenth, rows) if mode in chosen else ():
            each(f"{title}, {short(size)} rows", mode=mode, data=orders(scratch, size))
    if chosen & {"gate", "clean"}:
        clean = orders(scratch, rows, files=4, clean=True)
        each(f"gate {short(rows)} rows in 4 files, none failing", mode="gate", data=clean)
    if "check" in chosen:
        free = written(workloads.free_text, scratch, rows)
        each(f"check, {short(rows)} rows with free-form addresses", mode="check", data=free)
    if "merge" not in chosen:
        return
    large = orders(scratch, rows)
    stored = {name: fresh(scratch / f"stored-{name}") for name in SCRIPTS}
    for name, lake in stored.items():
        python(SCRIPTS[name], "gate", large, lake)
    for common, share in (("no key", 0), ("5% of its keys", 0.05)):
        new = orders(scratch, tenth, "2026-06-27", rows - int(tenth * share), seed=2)
        title = f"gate {short(tenth)} rows into {short(rows)}, {common} in common"
        each(title, mode="merge", data=new, stored=stored)
    each(f"reprocess {short(rows)} rows", mode="merge", data=large, stored=stored)
