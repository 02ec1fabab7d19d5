"""Inputs that no peer's script covers, beside a plain copy of the same files into Delta."""

import multiprocessing
import shutil

import workloads
from measure import HERE, fresh, orders, print_header, print_row, python, short, summary

DQ, COPY = HERE / "with_dq.py", HERE / "peers/plain_copy.py"


def written(workload, scratch, rows):
    folder = scratch / f"{workload.__name__}-{rows}"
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
    ):
        again = words == ["run"] and lake.exists()
        run = python("-m", "dq", words[0], "orders", *words[1:], "--config", data, LAKE=str(lake))
        title = f"`dq {' '.join(map(str, words[:2]))}`" + (", nothing new" if again else "")
        print_row(title, f"{run.wall:.2f} s, {run.gigabytes:.2f} GB")


def tenfold(scratch, rows):
    """One date of ten files, beside one of them alone."""
    one, ten = orders(scratch, rows), scratch / f"tenfold-{rows}"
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
