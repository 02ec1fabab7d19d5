import argparse
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from dq import config
from dq.cli.arguments import add_range, day
from dq.cli.output import print_json, print_table, warn
from dq.core.errors import DqError
from dq.core.partition import Partition, date_of
from dq.core.plural import counted
from dq.notify.wording import noun_of, one_line
from dq.operations.standing import Standing, standings
from dq.operations.status import reference_fault, status

HEADER = ["date", "latest", "score", "read", "published", "quarantined", "held", "curated", "note"]
FINE = ("published", "skipped", "retracted")
MOST_OF_A_DATE = 5  # Of its hours or files that need a person.


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "examples:\n  dq status orders --from 2026-06-01\n  dq status clicks --date 2026-06-26"
    )
    parser.add_argument("dataset", nargs="?")
    add_range(parser)
    parser.add_argument("--date", type=day, help="only this date, with each of its hours or files")


def run(args: argparse.Namespace) -> int:
    datasets, exit_status = config.load(args.config).chosen(args.dataset), 0
    first, last = args.date or args.first, args.date or args.last
    if not (args.dataset or args.json):
        print_table(["dataset", "state", "since", "", "next"], map(overview, standings(datasets)))
    for dataset in datasets:
        if not (args.dataset or args.json):
            print()
        try:
            dates = status(dataset, first, last)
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
            print_table(HEADER, lines(dates, is_opened=bool(first and first == last)), dataset.name)
        elif first or last:
            print(f"{dataset.name}: no attempts for these dates")
        else:
            print(f"{dataset.name}: no attempts yet; start with `dq run {dataset.name}`")
    return exit_status


def overview(found: Standing) -> list[object]:
    since = found.since and f"{found.since:%Y-%m-%d %H:%M} UTC"
    return [found.dataset, found.state, since, one_line(found.detail, 120), found.command]


def lines(entries: list[dict[str, Any]], is_opened: bool) -> Iterator[list[object]]:
    """One for each date. Below it, its hours or files that need a person, or all of them."""
    for date, group in groupby(entries, lambda entry: date_of(entry["partition"])):
        own = list(group)
        if [entry["partition"] for entry in own] == [date]:
            yield line(own[0])
            continue
        troubled = [entry for entry in own if entry["outcome"] not in FINE]
        shown = own if is_opened else troubled[:MOST_OF_A_DATE]
        yield total(date, own)
        yield from ([f"  {one_line(str(name))}", *rest] for name, *rest in map(line, shown))
        if not is_opened and (more := len(troubled) - len(shown)):
            yield [f"  and {more:,} more", *[None] * (len(HEADER) - 2), f"see --date {date}"]


def total(date: str, entries: list[dict[str, Any]]) -> list[object]:
    outcomes = Counter(entry["outcome"] for entry in entries).most_common()
    scores = [entry["score"] for entry in entries if entry["score"] is not None]
    noun = noun_of(Partition(entry["partition"]) for entry in entries)
    return [
        date,
        ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes),
        f"{min(scores):.2f}" if scores else None,
        *(sum(entry["rows"][name] for entry in entries) for name in HEADER[3:7]),
        f"{sum(bool(entry['published']) for entry in entries):,} of {counted(len(entries), noun)}",
        None,
    ]


def line(entry: dict[str, Any]) -> list[object]:
    published, score = entry["published"], entry["score"]
    curated = published and f"attempt {published['attempt']}"
    if published and published["attempt"] != entry["attempt"]:
        rows = counted(published["rows"]["published"], "row")
        curated += f": {rows}, score {published['score']:.2f}"
    notes = dict.fromkeys(c["kind"] for c in entry["causes"] if c["kind"] != entry["outcome"])
    notes |= dict.fromkeys(entry["notes"][-1:] if entry["outcome"] == "skipped" else ())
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
