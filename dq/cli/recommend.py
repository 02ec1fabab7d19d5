"""`dq recommend`: a commented ruleset and column types, learnt from data."""

import argparse
import os

from dq import config, storage
from dq.cli.output import print_json, warn
from dq.cli.profile import add_data, profile_of
from dq.core.errors import ConfigError
from dq.operations.outputs import require_outside
from dq.operations.recommend.dqdl_text import comment
from dq.operations.recommend.new_project import as_yaml
from dq.operations.recommend.writer import recommend


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = """examples:
  dq recommend raw/orders --null NA > orders.dqdl
  dq recommend orders --from 2026-06-01 --to 2026-06-30 --out new.dqdl

Give it several dates if you can: bounds are learnt from how the dates differ."""
    parser.add_argument("--out", "-o", metavar="FILE", help="write the ruleset to a new file")
    add_data(parser)


def run(args: argparse.Namespace) -> int:
    if args.out and os.path.exists(args.config):
        require_outside(config.load(args.config), args.out)
    advice = recommend(profile_of(args))
    types = ["Column types, for the dataset's entry in dq.yaml:"]
    types += as_yaml({"columns": advice.types}).splitlines()
    text = advice.ruleset + "\n" + "".join(f"{comment(line)}\n" for line in types)
    if args.out:
        if not storage.at(args.out).create(args.out, text.encode()):
            raise ConfigError(f"{args.out}: already exists; remove it or choose another name")
        warn(f"wrote {args.out}")
    if args.json:
        print_json({"ruleset": advice.ruleset, "columns": advice.types, "key": advice.key})
    elif not args.out:
        print(text, end="")
    return 0
