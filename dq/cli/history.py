"""`dq history`: a metric by date, and the points that its baseline leaves out."""

import argparse
import math
from dataclasses import asdict
from datetime import date
from typing import Any

from dq import config
from dq.cli import arguments
from dq.cli.output import print_json, print_table
from dq.config.subject import Subject
from dq.core.errors import ConfigError, did_you_mean
from dq.core.partition import Partition
from dq.core.series import Point
from dq.engine.forecasts import forecast
from dq.lake.ledger import exclusions
from dq.lake.ledger.attempts import Ledger
from dq.lake.ledger.history import History

Series = dict[str, list[Point]]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = """examples:
  dq history orders                    every metric, with its latest value
  dq history orders RowCount           one metric by date, with its expected range
  dq history orders RowCount --exclude 2026-06-26 --reason "load test"
  dq history orders --restore 2026-06-26       every metric of that date"""
    parser.add_argument("dataset", help="a dataset or an audit")
    parser.add_argument("metric", nargs="?", help="its name, or the end of it")
    change = parser.add_mutually_exclusive_group()
    point: dict[str, Any] = {"type": arguments.day, "metavar": "DATE"}
    change.add_argument("--exclude", help="leave this date out of the baseline", **point)
    change.add_argument("--restore", help="put an excluded date back", **point)
    parser.add_argument("--reason", default="", help="why, for the record")
    arguments.add_by(parser)
    parser.add_argument("--audit", action="store_true", help="the audit, if a dataset has its name")
    arguments.add_range(parser)
    arguments.add_json(parser)
    arguments.add_config(parser)


def run(args: argparse.Namespace) -> int:
    project, name = config.load(args.config), args.dataset
    is_audit = args.audit or (name in project.audits and name not in project.datasets)
    dataset = project.audit(name) if is_audit else project.dataset(name)
    series = History(dataset, Ledger(dataset).published).series()
    if args.metric:
        metric = named(args.metric, series)
        series = {metric: series[metric]}
    if day := args.exclude or args.restore:
        decide(dataset, series, day, args)
    elif args.metric:
        show_points(metric, series[metric], dataset.anomaly_mode, args)
    else:
        show_metrics(series, args)
    return 0


def named(given: str, series: Series) -> str:
    if given in series:
        return given
    ends = [name for name in series if f".{name}".casefold().endswith(f".{given}".casefold())]
    if len(ends) == 1:
        return ends[0]
    if ends:
        raise ConfigError(f'"{given}" could be any of: {", ".join(sorted(ends))}')
    hint = did_you_mean(given, series) or "leave it out to list them"
    raise ConfigError(f'no published date has a metric "{given}"; {hint}')


def decide(dataset: Subject, series: Series, day: date, args: argparse.Namespace) -> None:
    points = {name: p for name, points in series.items() for p in points if p.day == day}
    if not points:
        raise ConfigError(f"{day} has no such point: only published dates are in the history")
    exclude = bool(args.exclude)
    names = sorted(name for name, point in points.items() if bool(point.excluded) != exclude)
    if names:
        by = arguments.who(args)
        exclusions.decide(
            dataset, Partition.of(day), names, exclude=exclude, by=by, reason=args.reason
        )
    verb = "excluded" if exclude else "restored"
    if args.json:
        print_json({"dataset": dataset.name, "partition": day, verb: names})
    else:
        print(f"{day}: {len(names):,} point(s) {verb}. Verdicts already given stay as they are.")


def within(points: list[Point], args: argparse.Namespace) -> list[Point]:
    return [p for p in points if (args.first or p.day) <= p.day <= (args.last or p.day)]


def finite(value: float) -> float | None:
    return value if math.isfinite(value) else None  # JSON has no NaN.


def figure(value: float | None) -> float | None:
    if value is None:
        return None
    return round(value) if abs(value) >= 1e5 or value.is_integer() else float(f"{value:.6g}")


def show_metrics(series: Series, args: argparse.Namespace) -> None:
    from dq.engine import reveals_values

    rows: list[dict[str, Any]] = [
        {
            "metric": name,
            "points": len(points),
            "excluded": sum(bool(point.excluded) for point in points),
            "first": points[0].day,
            "last": points[-1].day,
            # A minimum is a cell's value, so it is shown only to one who asks for it by name.
            "latest": None if reveals_values(name) else finite(points[-1].value),
        }
        for name in sorted(series)
        if (points := within(series[name], args))
    ]
    if args.json:
        print_json({"dataset": args.dataset, "metrics": rows})
    elif rows:
        cells = [[*row.values()][:-1] + [figure(row["latest"])] for row in rows]
        print_table([name.title() for name in rows[0]], cells)
    else:
        print("No history: no date in this range has been published.")


def described(point: Point, kept: list[Point], mode: str) -> dict[str, Any]:
    band = forecast([earlier for earlier in kept if earlier.day < point.day], point.day, mode)
    limits = asdict(band) if band else dict.fromkeys(["expected", "lower", "upper"], math.nan)
    return {
        "partition": point.day,
        **{name: finite(value) for name, value in {"value": point.value, **limits}.items()},
        "anomaly": bool(band and not band.contains(point.value)),
        "excluded": asdict(point.excluded) if point.excluded else None,
    }


def note(row: dict[str, Any]) -> str:
    if excluded := row["excluded"]:
        return f"excluded by {excluded['by']}: {excluded['reason'] or 'no reason given'}"
    return "anomaly" if row["anomaly"] else ""


def show_points(metric: str, points: list[Point], mode: str, args: argparse.Namespace) -> None:
    kept = [point for point in points if not point.excluded]
    rows = [described(point, kept, mode) for point in within(points, args)]
    if args.json:
        return print_json({"dataset": args.dataset, "metric": metric, "points": rows})
    numbers = ("value", "expected", "lower", "upper")
    cells = [[row["partition"], *(figure(row[n]) for n in numbers), note(row)] for row in rows]
    return print_table(["Date", *map(str.title, numbers), "Note"], cells, metric)
