"""The arguments that say how to read data, for commands that work without a project."""

import argparse

from dq.core.errors import ConfigError
from dq.ingest.changes import TOOLS
from dq.ingest.options import FORMATS, ColumnSpec, CsvOptions, JsonOptions, ReadOptions


def add_read_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading the data").add_argument
    add("--input-format", choices=FORMATS, help="the files' format (default: by their names)")
    add("--column", action="append", default=[], dest="column_types", metavar="NAME=TYPE",
        help="declare a type, as in 'amount=decimal(12,2)'; repeatable")  # fmt: skip
    add("--column-format", action="append", default=[], metavar="NAME=FORMAT",
        help="of a declared column: epoch_ms, currency, %%d-%%b-%%y...; repeatable")  # fmt: skip
    add("--truncate", action="append", default=[], metavar="NAME",
        help="a timestamp column whose nanoseconds may be cut; repeatable")  # fmt: skip
    add("--null", action="append", default=[], dest="null_values", metavar="TEXT",
        help="text that means NULL, even in a text column; repeatable")  # fmt: skip
    add("--delimiter", metavar="CHAR", help="the field separator, or 'tab' (default: detected)")
    add("--encoding", default="utf-8", help="such as cp1252 or utf-16 (default: utf-8)")
    add("--decimal", metavar="MARK", help="the decimal mark, '.' or ',' (default: detected)")
    add("--thousands", metavar="MARK", help="the thousands mark, or '' (default: detected)")
    add("--date-format", metavar="PATTERN", help="such as %%d/%%m/%%Y")
    add("--timestamp-format", metavar="PATTERN", help="such as '%%d/%%m/%%Y %%H:%%M'")
    add("--timezone", default="UTC", help="for rules, and times that name none (default: UTC)")
    add("--skip-rows", type=int, metavar="N", help="lines above the header (default: detected)")
    add("--skip-footer", type=int, metavar="N", help="records at the end that are not data")
    add("--skip-under-header", type=int, metavar="N", help="first rows that are not data")
    add("--header", type=_header, metavar="NAMES",
        help="names for files without a header, as in id,name; or true, or false")  # fmt: skip
    add("--quote", metavar="CHAR", help="the quote, or 'none' (default: a double quote)")
    add("--escape", metavar="CHAR", help="a backslash, or 'none' (default: quotes are doubled)")
    add("--json-records", metavar="PATH", help="where the records are, as in data.items, or '.'")
    add("--merged", choices=("repeat", "first"), help="the rows that have a merged cell's value")
    add("--changes", choices=TOOLS, help="the tool whose change records the files hold")
    add("--sheet", help="the sheet of a workbook (default: the first)")


def read_options(args: argparse.Namespace) -> ReadOptions:
    try:
        csv = CsvOptions(
            delimiter=args.delimiter,
            encoding=args.encoding,
            decimal=args.decimal,
            thousands=args.thousands,
            null_values=tuple(args.null_values),
            date_format=args.date_format,
            timestamp_format=args.timestamp_format,
            skip_rows=args.skip_rows,
            header=args.header,
            quote=args.quote,
            escape=args.escape,
            skip_footer=args.skip_footer,
            skip_under_header=args.skip_under_header,
            merged=args.merged,
        )
        records, kind = JsonOptions(args.json_records), args.input_format
        given = csv, _columns(args), args.timezone, args.sheet, kind
        return ReadOptions(*given, json=records, changes=args.changes)
    except ValueError as error:
        raise ConfigError(str(error)) from None


def _header(argument: str) -> bool | tuple[str, ...]:
    return {"true": True, "false": False}.get(argument.lower(), tuple(argument.split(",")))


def _columns(args: argparse.Namespace) -> dict[str, ColumnSpec]:
    types = dict.fromkeys(args.truncate, "timestamp") | _pairs(
        "--column", "TYPE", args.column_types
    )
    formats = _pairs("--column-format", "FORMAT", args.column_format)
    for name in formats.keys() - types.keys():
        raise ValueError(f"--column-format needs the column's type too: add --column {name}=TYPE")
    return {
        name: ColumnSpec(dtype, format=formats.get(name), truncate=name in args.truncate)
        for name, dtype in types.items()
    }


def _pairs(option: str, value: str, arguments: list[str]) -> dict[str, str]:
    for argument in arguments:
        if not argument.rpartition("=")[0]:
            raise ValueError(f'{option} takes NAME={value}, not "{argument}"')
    return {name: text for name, _, text in (each.rpartition("=") for each in arguments)}
