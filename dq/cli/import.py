"""`dq import`: the tests of a dbt model, or a data contract, as a ruleset."""

import argparse
import os
from dataclasses import asdict

import yaml

from dq import config, storage
from dq.cli.output import print_json, say, warn
from dq.core.errors import ConfigError
from dq.operations.importing import import_rules
from dq.operations.outputs import require_outside
from dq.operations.recommend.dqdl_text import comment

SETTINGS = "For the dataset's entry in dq.yaml:"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = """examples:
  dq import models/schema.yml --model orders --key order_id --out orders.dqdl
  dq import orders.odcs.yaml > orders.dqdl

It prints the lines for dq.yaml, and lists each test that it could not translate."""
    add = parser.add_argument
    add("file", metavar="FILE", help="a dbt properties file, or an ODCS 3 data contract")
    add("--model", metavar="NAME", help="the model, seed, source table or schema object")
    add(
        "--key",
        metavar="COLUMN",
        action="append",
        default=[],
        help="the dataset's key; may be repeated",
    )
    add("--dialect", metavar="NAME", help="the warehouse that its SQL is for, such as snowflake")
    add("--out", "-o", metavar="RULES", help="write the ruleset to a new file")
    add("--force", action="store_true", help="replace that file if it exists")


def run(args: argparse.Namespace) -> int:
    key = [name.strip() for names in args.key for name in names.split(",")]
    model = import_rules(args.file, args.model, key, args.dialect)
    ruleset, settings = model.ruleset(os.path.basename(args.file)), model.settings()
    lines = [line for name, value in settings.items() for line in _as_yaml(name, value)]
    text = (
        ruleset + "".join(f"\n{comment(line)}" for line in [SETTINGS, *lines]) + "\n"
        if lines
        else ruleset
    )
    if args.out:
        _write(args, text)
    if args.json:
        left = list(map(asdict, model.untranslated))
        print_json(
            {
                "ruleset": ruleset,
                "settings": settings,
                "translated": model.translated,
                "untranslated": left,
            }
        )
        return 0
    if not args.out:
        print(text, end="")
    for each in model.untranslated:
        warn(
            " ".join(f"{args.file}:{each.line}: not translated: {each.test}: {each.reason}".split())
        )
    wrote = f" Wrote {args.out}." if args.out else ""
    warn(f"{model.translated:,} translated, {len(model.untranslated):,} not.{wrote}")
    if args.out and lines:
        say("\n".join([comment(SETTINGS), *lines]))
    return 0


def _as_yaml(name: str, value: object) -> list[str]:
    text = yaml.safe_dump(
        {name: value}, sort_keys=False, allow_unicode=True, default_flow_style=None, width=90
    )
    return text.splitlines()


def _write(args: argparse.Namespace, text: str) -> None:
    target, store = os.path.realpath(args.out), storage.at(args.out)
    if target == os.path.realpath(args.file):
        raise ConfigError(f"{args.out} is the file to import; choose another name")
    if os.path.exists(args.config):
        project = config.load(args.config)
        subjects = (*project.datasets.values(), *project.audits.values())
        if target not in {os.path.realpath(project.locate(f)) for s in subjects for f in s.rules}:
            require_outside(project, args.out)
    if args.force:
        store.write(args.out, text.encode())
    elif not store.create(args.out, text.encode()):
        raise ConfigError(f"{args.out}: already exists; give --force to replace it")
