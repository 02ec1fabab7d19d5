"""`dq profile`: what each column of a file, table or range of dates is like."""

import argparse
import math
from typing import Any

from dq.cli import arguments, read_options
from dq.cli.output import print_json, print_table
from dq.ingest.types import type_label
from dq.operations.recommend import dated
from dq.operations.recommend.profile import ColumnProfile, Profile, profile

COMMONEST = 5


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = """examples:
  dq profile orders.parquet
  dq profile orders --from 2026-06-01 --to 2026-06-30      a dataset of dq.yaml"""
    add_data(parser)


def add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", help="a file, folder or table, or a dataset of the project")
    parser.add_argument("--by", metavar="COLUMN", help="divide a table into dates by this column")
    arguments.add_range(parser)
    read_options.add_read_options(parser)


def profile_of(args: argparse.Namespace) -> Profile:
    span, read = dated.DateRange(args.first, args.last), read_options.read_options(args)
    return profile(dated.of_name(args.data, args.config, read, span, args.by))


def run(args: argparse.Namespace) -> int:
    found = profile_of(args)
    columns, rows = [described(column) for column in found.columns], found.rows.total()
    if args.json:
        dates = {at.id: found.rows[at] for at in found.partitions}
        print_json({"rows": rows, "unparsed": found.unparsed, "dates": dates, "columns": columns})
        return 0
    title = f"{rows:,} rows, {len(columns):,} columns"
    if found.span:
        title += f", {found.span}"
    if found.unparsed:
        title += f"; {found.unparsed:,} more records cannot be parsed"
    header = ["Column", "Type", "Complete", "Distinct", "Min", "Max", "Mean", "Std", "Notes"]
    print_table(header, map(table_row, columns), title)
    return 0


def described(column: ColumnProfile) -> dict[str, Any]:
    total = column.total
    facts = {
        "name": column.name,
        "type": type_label(column.dtype),
        "completeness": total.completeness,
        "nulls": total.nulls,
        "misfits": column.misfits,
        "not_finite": column.not_finite,
        "distinct": None if column.dtype.is_nested() else column.sketch.distinct,
        "distinct_is_exact": column.sketch.exact,
        "personal": column.personal,
    }
    if column.is_text:
        facts |= {"min_length": total.low, "max_length": total.high}
    if column.personal or not total.measured:
        return facts
    if column.is_text:
        return facts | {"values": dict(column.counts.most_common()) if column.counts else None}
    if column.dtype.is_numeric() and math.isfinite(total.std):
        facts |= {"mean": total.mean, "std": total.std}
    return facts | {"min": total.low, "max": total.high}


def table_row(facts: dict[str, Any]) -> list[object]:
    notes = ["looks personal: values not shown"] if facts["personal"] else []
    if facts["misfits"]:
        notes.append(f"{facts['misfits']:,} values do not fit the type")
    if facts["not_finite"]:
        notes.append(f"{facts['not_finite']:,} values are NaN or infinite")
    if facts.get("max_length") is not None:
        notes.append(f"length {facts['min_length']:,} to {facts['max_length']:,}")
    if values := facts.get("values"):
        commonest = [f"{value[:30]} ({count:,})" for value, count in values.items()][:COMMONEST]
        notes.append(", ".join(commonest))
    distinct = facts["distinct"] if facts["distinct_is_exact"] else f"~{facts['distinct']:,}"
    complete = f"{math.floor(facts['completeness'] * 1000) / 1000:.1%}"
    extremes = [str(facts.get(name, "")) for name in ("min", "max")]
    moments = [float(f"{facts[name]:.5g}") if name in facts else None for name in ("mean", "std")]
    return [facts["name"], facts["type"], complete, distinct, *extremes, *moments, "; ".join(notes)]
