"""The arguments that `check` and `lint` share."""

import argparse

from dq import storage
from dq.errors import ConfigError


def add_evaluation_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ref", action="append", default=[], type=_reference, metavar="ALIAS=PATH",
                        help="a reference dataset; repeatable")  # fmt: skip
    parser.add_argument("--composite", type=str.lower, choices=["column", "row"], default="column",
                        help="how (A) or (B) is judged (default: column)")  # fmt: skip


def _reference(argument: str) -> tuple[str, str]:
    alias, _, path = argument.partition("=")
    if not (alias and path):
        raise argparse.ArgumentTypeError(f"{argument!r} is not like customers=customers.parquet")
    return alias, path


def read_text(path: str) -> str:
    try:
        return storage.at(path).read(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text; save it as UTF-8") from None
