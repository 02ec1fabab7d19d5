"""Arguments that several commands share."""

import argparse
from datetime import date

from dq.errors import ConfigError


def day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a date like 2026-06-26") from None


def add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", default="dq.yaml", help="the project (default: ./dq.yaml)")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print only JSON on stdout")


def add_range(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--from", dest="first", type=day, metavar="DATE", help="the first date")
    parser.add_argument("--to", dest="last", type=day, metavar="DATE", help="the last date")


def require_order(first: date | None, last: date | None) -> None:
    if first and last and first > last:
        raise ConfigError(f"--to {last} is before {first}; swap them")


def add_by(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--by", metavar="WHO", help="who decides this (default: your user name)")


def who(args: argparse.Namespace) -> str:
    import getpass

    return args.by or getpass.getuser()
