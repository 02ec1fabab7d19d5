"""`dq history`: a metric by date, and the points that its baseline leaves out."""

import argparse
from typing import Any

from dq import config
from dq.cli import arguments
from dq.cli.output import answer, print_json, print_table
from dq.operations import metric_history
from dq.operations.naming import named


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = """examples:
  dq history orders                    every metric, with its latest value
  dq history orders RowCount           one metric by date, with its expected range
  dq history orders RowCount --exclude 2026-06-26 --reason "load test"
  dq history orders --restore 2026-06-26       every metric of that date"""
    parser.add_argument("dataset", help="a dataset or an audit")
    parser.add_argument("metric", nargs="?", help="its name, or the end of it")
    change = parser.add_mutually_exclusive_group()
    point: dict[str, Any] = {"type": arguments.partition, "metavar": "DATE"}
    change.add_argument("--exclude", help="leave this date out of the baseline", **point)
    change.add_argument("--restore", help="put an excluded date back", **point)
    arguments.add_file(parser)
    parser.add_argument("--reason", default="", help="why, for the record")
    arguments.add_by(parser)
    parser.add_argument("--audit", action="store_true", help="the audit, if a dataset has its name")
    arguments.add_range(parser)


def run(args: argparse.Namespace) -> int:
    project, name = config.load(args.config), args.dataset
    is_audit = args.audit or (name in project.audits and name not in project.datasets)
    dataset = project.audit(name) if is_audit else project.dataset(name)
    series = metric_history.series_of(dataset, args.metric)
    if partition := args.exclude or args.restore:
        if args.file:
            [partition] = named(project.dataset(name), partition, args.file)
        verb, by = "excluded" if args.exclude else "restored", arguments.who(args)
        names = metric_history.decide(
            dataset, series, partition, bool(args.exclude), by, args.reason
        )
        done = f"{len(names):,} point(s) {verb}. Verdicts already given stay as they are."
        facts = {"dataset": name, "partition": partition, verb: names}
        answer(args.json, facts, f"{partition}: {done}")
    elif args.metric:
        [(metric, points)] = series.items()
        rows = metric_history.with_ranges(points, dataset.anomaly_mode, args.first, args.last)
        show_points(metric, rows, args)
    else:
        show_metrics(metric_history.overview(series, args.first, args.last), args)
    return 0


def figure(value: float | None) -> float | None:
    if value is None:
        return None
    return round(value) if abs(value) >= 1e5 or value.is_integer() else float(f"{value:.6g}")


def show_metrics(rows: list[dict[str, Any]], args: argparse.Namespace) -> None:
    if args.json:
        print_json({"dataset": args.dataset, "metrics": rows})
    elif rows:
        cells = [[*row.values()][:-1] + [figure(row["latest"])] for row in rows]
        print_table([name.title() for name in rows[0]], cells)
    else:
        print("No history: no date in this range has been published.")


def note(row: dict[str, Any]) -> str:
    if excluded := row["excluded"]:
        return f"excluded by {excluded['by']}: {excluded['reason'] or 'no reason given'}"
    return "anomaly" if row["anomaly"] else ""


def show_points(metric: str, rows: list[dict[str, Any]], args: argparse.Namespace) -> None:
    if args.json:
        return print_json({"dataset": args.dataset, "metric": metric, "points": rows})
    numbers = ("value", "expected", "lower", "upper")
    cells = [[row["partition"], *(figure(row[n]) for n in numbers), note(row)] for row in rows]
    return print_table(["Date", *map(str.title, numbers), "Note"], cells, metric)
