import argparse
from textwrap import shorten
from typing import Any

from dq import config
from dq.cli.arguments import add_range
from dq.cli.output import print_json, print_table, warn
from dq.core.errors import DqError
from dq.notify.wording import counted
from dq.operations.standing import Standing, standings
from dq.operations.status import reference_fault, status

HEADER = ["date", "latest", "score", "read", "published", "quarantined", "held", "curated", "note"]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example:\n  dq status orders --from 2026-06-01"
    parser.add_argument("dataset", nargs="?")
    add_range(parser)


def run(args: argparse.Namespace) -> int:
    datasets, exit_status = config.load(args.config).chosen(args.dataset), 0
    if not (args.dataset or args.json):
        print_table(["dataset", "state", "since", "", "next"], map(overview, standings(datasets)))
    for dataset in datasets:
        if not (args.dataset or args.json):
            print()
        try:
            dates = status(dataset, args.first, args.last)
        except DqError as error:  # The others are still shown.
            warn(error)
            exit_status = 2
            continue
        if fault := reference_fault(dataset):
            warn(f"{dataset.name} is broken: {fault}")
        if args.json:
            for entry in dates:
                print_json(entry)
        elif dates:
            print_table(HEADER, map(line, dates), dataset.name)
        else:
            print(f"{dataset.name}: no attempts yet; start with `dq run {dataset.name}`")
    return exit_status


def overview(found: Standing) -> list[object]:
    since = found.since and f"{found.since:%Y-%m-%d %H:%M} UTC"
    return [found.dataset, found.state, since, shorten(found.detail, 80), found.command]


def line(entry: dict[str, Any]) -> list[object]:
    published, score = entry["published"], entry["score"]
    curated = published and f"attempt {published['attempt']}"
    if published and published["attempt"] != entry["attempt"]:
        rows = counted(published["rows"]["published"], "row")
        curated += f": {rows}, score {published['score']:.2f}"
    notes = dict.fromkeys(c["kind"] for c in entry["causes"] if c["kind"] != entry["outcome"])
    flags = {"older rules": entry["older_rules"], "warming up": entry["warming_up"]}
    flags[f"{entry['deleted']:,} deleted"] = entry["deleted"]
    flags[f"{entry['rows']['erased']:,} erased"] = entry["rows"]["erased"]
    flags[f"{entry['expired_files']:,} raw file(s) expired"] = entry["expired_files"]
    return [
        entry["partition"],
        entry["outcome"],
        None if score is None else f"{score:.2f}",
        *(entry["rows"][name] for name in HEADER[3:7]),
        curated,
        ", ".join([*notes, *(flag for flag, is_set in flags.items() if is_set)]),
    ]
