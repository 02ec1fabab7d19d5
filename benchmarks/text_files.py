"""The orders as text beside dataframely, and untidy text beside a plain typed copy into Delta."""

import os
import re
import shutil
from functools import partial
from itertools import product

import workloads
import yaml
from against_peers import compare
from measure import fresh, in_turn, median, orders, print_header, print_row, python, short, summary
from wide import COPY, DQ, written

FORMS = {
    "CSV": ("csv", 1),
    "CSV, 8 gzip files": ("csv.gz", 8),
    "JSON Lines": ("jsonl", 1),
    "JSON Lines, 8 gzip files": ("jsonl.gz", 8),
}
TYPES = (
    dict.fromkeys(["order_id", "customer_id", "quantity"], "long")
    | dict.fromkeys(["amount", "discount"], "double")
    | dict.fromkeys(["status", "coupon_code", "country", "currency", "email", "sku"], "string")
    | {"created_at": "timestamp"}
)


def with_types(data):
    """The same files, in a project that declares their types."""
    folder = fresh(data.with_name(f"{data.name}-declared"))
    shutil.copytree(data, folder, copy_function=os.link, ignore=shutil.ignore_patterns("dq.yaml"))
    config = yaml.safe_load((data / "dq.yaml").read_text())
    config["datasets"]["orders"]["columns"] = TYPES
    (folder / "dq.yaml").write_text(yaml.safe_dump(config))
    return folder


def run(scratch, rows, repeat, only):
    names = ("dq", "dataframely")
    print_header(f"{short(rows)} rows", *names, "Faster by", "In processor time", "Share of memory")
    for title, (form, files) in FORMS.items():
        for mode, types in product(("check", "gate"), ("inferred", "declared")):
            if re.search(only, work := f"{mode} {title}, types {types}"):
                data = orders(scratch, rows, form=form, files=files)
                data = with_types(data) if types == "declared" else data
                compare(work, scratch, repeat, mode, data, None, names, ["processor"])
    beside_copies(workloads.UNTIDY, scratch, rows, repeat, only)


def beside_copies(shapes, scratch, rows, repeat, only):
    chosen = [title for title in shapes if re.search(only, title)]
    if chosen:
        columns = "dq", "A plain copy", "Ratio", "In processor time"
        print_header(f"Gate, {short(rows)} rows", *columns)
    for title in chosen:
        beside_a_copy(title, written(shapes[title], scratch, rows), scratch / "lake-wide", repeat)


def beside_a_copy(title, data, lake, repeat):
    def run(*words):
        return python(*words, data, fresh(lake))

    contenders = {"dq": partial(run, DQ, "gate"), "copy": partial(run, COPY)}
    ours, floor = in_turn(contenders, repeat).values()
    costs = [lambda run, name=name: run.answer[name] for name in ("seconds", "processor")]
    ratios = [f"{median(ours, cost) / median(floor, cost):.1f}" for cost in costs]
    print_row(title, summary(ours), summary(floor), *ratios)
