"""Arguments that several commands share."""

import argparse
from datetime import date

from dq.core.partition import Partition


def day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a date like 2026-06-26") from None


def partition(text: str) -> Partition:
    try:
        return Partition.parse(text)
    except ValueError:
        like = "a date like 2026-06-26, or an hour like 2026-06-26T10"
        raise argparse.ArgumentTypeError(f"{text!r} is not {like}") from None


def whole_date(text: str) -> Partition:
    return Partition.of(day(text))


def add_partition(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("date", type=partition, help="or an hour, as in 2026-06-26T10")
    add_file(parser)


def add_file(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--file", metavar="NAME", help="under unit: file, only this one of the date"
    )


def add_shared(parser: argparse.ArgumentParser, json: bool = True, config: bool = True) -> None:
    if json:
        parser.add_argument("--json", action="store_true", help="print only JSON on stdout")
    if config:
        parser.add_argument("--config", default="dq.yaml", help="the project (default: ./dq.yaml)")


def add_range(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--from", dest="first", type=day, metavar="DATE", help="the first date")
    parser.add_argument("--to", dest="last", type=day, metavar="DATE", help="the last date")


def add_by(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--by", metavar="WHO", help="who decides this (default: your user name)")


def add_undoing(parser: argparse.ArgumentParser, needs_reason: bool = True) -> None:
    parser.add_argument(
        "--reason", "--why", required=needs_reason, default="", help="why; kept in the ledger"
    )
    add_by(parser)
    add_dry_run(parser)


def add_drop_missing(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--drop-missing", action="store_true", help="withdraw the rows of expired files"
    )


def add_dry_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--dry-run", action="store_true", help="say what would change; write nothing"
    )


def who(args: argparse.Namespace) -> str:
    import getpass

    return args.by or getpass.getuser()


def add_evaluation_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ref", action="append", default=[], type=_reference, metavar="ALIAS=PATH",
                        help="a reference dataset; repeatable")  # fmt: skip
    parser.add_argument("--composite", type=str.lower, choices=["column", "row"], default="column",
                        help="how (A) or (B) is judged (default: column)")  # fmt: skip
    parser.add_argument("--plugin", action="append", default=[], dest="plugins", metavar="MODULE",
                        help="a module or .py file with rule types; repeatable")  # fmt: skip


def _reference(argument: str) -> tuple[str, str]:
    alias, _, path = argument.partition("=")
    if not (alias and path):
        raise argparse.ArgumentTypeError(f"{argument!r} is not like customers=customers.parquet")
    return alias, path
