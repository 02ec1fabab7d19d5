"""The arguments that say how to read data, for commands that work without a project."""

import argparse

from dq.core.errors import ConfigError
from dq.ingest.options import FORMATS, ColumnSpec, CsvOptions, ReadOptions


def add_read_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading the data").add_argument
    add("--input-format", choices=FORMATS, help="the files' format (default: by their names)")
    add("--column", action="append", default=[], dest="column_types", metavar="NAME=TYPE",
        help="declare a type, as in 'amount=decimal(12,2)'; repeatable")  # fmt: skip
    add("--null", action="append", default=[], dest="null_values", metavar="TEXT",
        help="text that means NULL, even in a text column; repeatable")  # fmt: skip
    add("--delimiter", metavar="CHAR", help="the field separator, or 'tab' (default: detected)")
    add("--encoding", default="utf-8", help="such as cp1252 or utf-16 (default: utf-8)")
    add("--decimal", metavar="MARK", help="the decimal mark, '.' or ',' (default: detected)")
    add("--thousands", metavar="MARK", help="the thousands mark, or '' (default: detected)")
    add("--date-format", metavar="PATTERN", help="such as %%d/%%m/%%Y")
    add("--timestamp-format", metavar="PATTERN", help="such as '%%d/%%m/%%Y %%H:%%M'")
    add("--timezone", default="UTC", help="the zone of times that name none (default: UTC)")
    add("--skip-rows", type=int, metavar="N", help="lines above the header (default: detected)")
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
        )
        columns = dict(map(_declared, args.column_types))
        return ReadOptions(csv, columns, args.timezone, args.sheet, args.input_format)
    except ValueError as error:
        raise ConfigError(str(error)) from None


def _declared(argument: str) -> tuple[str, ColumnSpec]:
    name, _, dtype = argument.rpartition("=")
    if not name:
        raise ValueError(f'--column takes NAME=TYPE, not "{argument}"')
    return name, ColumnSpec(type=dtype)
