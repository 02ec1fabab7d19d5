"""Inputs that no peer's script covers, beside a plain copy of the same files into Delta."""

import multiprocessing
import shutil

import measure
import workloads
from deltalake import DeltaTable
from measure import HERE, fresh, orders, print_header, print_row, python, short, summary

DQ, COPY = HERE / "with_dq.py", HERE / "peers/plain_copy.py"


def written(workload, scratch, rows):
    folder = scratch / f"{workload.__name__}-{rows}-{measure.SEED}"
    if not (folder / "dq.yaml").exists():
        # In a process of its own: a child's peak memory starts at its parent's.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(workload, [workloads.Project(folder, orders(scratch, rows))])
    return folder


def cost(run):
    return summary([run])


def run(scratch, rows, only):
    lake = scratch / "lake-wide"
    print_header(f"Gate, {short(rows)} rows", "dq", "A plain copy", "Ratio")
    for title, workload in workloads.GATED.items():
        if only in title:
            data = written(workload, scratch, rows)
            ours, floor = python(DQ, "gate", data, fresh(lake)), python(COPY, data, fresh(lake))
            ratio = ours.answer["seconds"] / floor.answer["seconds"]
            print_row(title, cost(ours), cost(floor), f"{ratio:.1f}")
    if only in (title := "`dq.evaluate`, pandas in and out"):
        print_row(title, cost(python(DQ, "frames", orders(scratch, rows))), "", "")
    if only in "1,000 dates":
        many_dates(written(workloads.a_thousand_dates, scratch, rows), fresh(lake))
    if only in "erasure":
        erasure(scratch, rows * 10)


def many_dates(data, lake):
    print_header("On 1,000 dates", "Whole process")
    for words in (
        ["run"],
        ["run"],
        ["status"],
        ["explain", "--date", "2025-06-01"],
        ["explain", "--key", "1234"],
        ["report", "--out", lake / "report.html"],
        ["recommend"],
        ["replay", "--rules", data / "orders.dqdl"],
        ["wait", "2025-06-01"],
        ["verify"],
        ["retract", "2025-06-01", "--reason", "a benchmark"],
        ["maintain"],
        ["rebuild"],
    ):
        again = words == ["run"] and lake.exists()
        run = python("-m", "dq", words[0], "orders", *words[1:], "--config", data, LAKE=str(lake))
        shown = " ".join([words[0], *(word for word in words[1:2] if word.startswith("--"))])
        title = f"`dq {shown}`" + (", nothing new" if again else "")
        print_row(title, f"{run.wall:.2f} s, {run.gigabytes:.2f} GB")


def erasure(scratch, rows):
    """One key of a date, and what the erasure adds to a later attempt."""
    data, lake = orders(scratch, rows), fresh(scratch / "lake-wide")
    python(DQ, "gate", data, lake)
    print_header(f"On one date of {short(rows)} rows", "Whole process", "Files of curated replaced")
    for title, *words in (
        ("`dq verify`", "verify"),
        ("`dq reprocess`", "reprocess", "2026-06-26", "--no-prefect"),
        ("`dq erase`, one key", "erase", "--match", "order_id=4321", "--reason", "a benchmark"),
        ("`dq reprocess`, after it", "reprocess", "2026-06-26", "--no-prefect"),
    ):
        before = set(DeltaTable(lake / "curated/orders").file_uris())
        run = python("-m", "dq", words[0], "orders", *words[1:], "--config", data, LAKE=str(lake))
        gone = before - set(DeltaTable(lake / "curated/orders").file_uris())
        print_row(
            title, f"{run.wall:.2f} s, {run.gigabytes:.2f} GB", f"{len(gone)} of {len(before)}"
        )


def tenfold(scratch, rows):
    """One date of ten files, beside one of them alone."""
    one, ten = orders(scratch, rows), scratch / f"tenfold-{rows}-{measure.SEED}"
    if not ten.exists():
        shutil.copytree(one, ten)
        for number in range(1, 10):
            more = orders(scratch, rows, first_id=number * rows, seed=number + 1)
            [file] = more.glob("raw/orders/*/*")
            shutil.move(file, ten / file.relative_to(more).with_stem(f"part-{number}"))
            fresh(more)
    small, large = (python(DQ, "gate", data, fresh(scratch / "lake-wide")) for data in (one, ten))
    print_header("Gate", short(rows), f"{short(rows * 10)} in ten files", "Ratio")
    ratio = large.answer["seconds"] / small.answer["seconds"]
    print_row("into an empty lake", cost(small), cost(large), f"{ratio:.1f}")
