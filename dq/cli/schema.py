import argparse
from collections.abc import Callable
from datetime import date
from typing import get_args

from dq import config
from dq.cli.arguments import add_file, add_shared, day, partition
from dq.cli.output import answer, print_json, print_table, say
from dq.config import Dataset
from dq.core.errors import ConfigError
from dq.lake import Lake
from dq.operations import schemas
from dq.schema.contracts import differences
from dq.schema.definitions import is_definition
from dq.schema.model import Mode, Registry, SchemaVersion
from dq.schema.review import Review
from dq.serde.registration import Judge, registered

EXAMPLES = """examples:
  dq schema show orders
  dq schema diff orders 1 3
  dq schema check orders orders.avsc
  dq schema check v1.proto v2.proto --mode BACKWARD    # needs no project
  dq schema register orders orders.avsc
  dq schema register orders --date 2026-06-26 --force"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    actions = parser.add_subparsers(metavar="ACTION", required=True)

    def action(handler: Callable[..., int], usage: str, summary: str) -> argparse.ArgumentParser:
        made = actions.add_parser(handler.__name__, help=summary, description=summary)
        made.usage = f"dq schema {handler.__name__} {usage} [options]"
        made.add_argument("names", nargs="+", help=argparse.SUPPRESS)
        made.set_defaults(handler=handler, usage=made.usage)
        add_shared(made)
        return made

    action(show, "DATASET [VERSION]", "Show a version, by default the newest, and the history")
    action(diff, "DATASET [OLD [NEW]] | FILE FILE", "Compare two versions or definition files")
    checking = action(
        check, "DATASET FILE | DATASET --date D | FILE... FILE", "Say whether a change is allowed"
    )
    checking.add_argument(
        "--mode", type=str.upper, choices=get_args(Mode), help="default: the dataset's, or FULL"
    )
    adding = action(register, "DATASET FILE | DATASET --date D", "Add a version")
    adding.add_argument("--force", action="store_true", help="even if the mode forbids it")
    adding.add_argument(
        "--since",
        type=day,
        metavar="DATE",
        help="the first date that must meet the file (default: the day after the last published)",
    )
    for made in (checking, adding):
        made.add_argument("--date", type=partition, help="take the columns of this date's files")
        add_file(made)


def run(args: argparse.Namespace) -> int:
    return args.handler(args)


def show(args: argparse.Namespace) -> int:
    dataset, rest = _dataset(args, most=1)
    registry, mode = Lake(dataset).registry(), dataset.schema_settings.compatibility
    version = schemas.version_of(registry, rest[0] if rest else "latest")
    if args.json:
        versions = [each.model_dump(mode="json") for each in registry.versions]
        shown = {"compatibility": mode, **versions[version.number - 1], "versions": versions}
        print_json({"dataset": dataset.name, **shown})
        return 0
    print_table(
        ["column", "type", "presence"],
        [(f.name, f.type, "required" if f.required else "optional") for f in version.fields],
        f"{dataset.name}: version {version.number} of {len(registry.versions)}, under {mode}",
    )
    if version.definition:
        print(f"Its definition has the id {version.definition.id}; --json shows the text.")
    print()
    print_table(["version", "origin", "changes"], [_step(registry, v) for v in registry.versions])
    return 0


def _step(registry: Registry, version: SchemaVersion) -> tuple[int, str, str]:
    told = differences(registry, version.number - 1, version.number) if version.number > 1 else []
    return version.number, version.origin, "\n".join(line["change"] for line in told)


def diff(args: argparse.Namespace) -> int:
    if is_definition(args.names[0]) and len(args.names) == 2:
        sides, told = schemas.compare(Registry(), args.names)
    else:
        dataset, given = _dataset(args, most=2)
        registry = Lake(dataset).registry()
        schemas.version_of(registry, "latest")  # Refuses a dataset that has none yet.
        sides, told = schemas.compare(registry, given)
    if args.json:
        print_json({"old": sides[0], "new": sides[1], "changes": told})
    elif told:
        says = {True: "compatible", False: "breaks"}
        rows = [(line["change"], says[line["backward"]], says[line["forward"]]) for line in told]
        print_table(["change", "backward", "forward"], rows, f"From {sides[0]} to {sides[1]}")
    else:
        say(f"No difference between {sides[0]} and {sides[1]}.")
    return 0


def check(args: argparse.Namespace) -> int:
    mode: Mode
    if is_definition(args.names[0]) and len(args.names) > 1 and not args.date:
        verdict = schemas.check_files(args.names, mode := args.mode or "FULL")
    else:
        dataset, judge = _candidate(args, since=None)
        mode = args.mode or dataset.schema_settings.compatibility
        verdict = judge(Lake(dataset).registry(), mode)
    return _told(args, verdict, f"Allowed under {mode}.")


def register(args: argparse.Namespace) -> int:
    dataset, judge = _candidate(args, args.since)
    mode = "NONE" if args.force else dataset.schema_settings.compatibility
    verdict, is_new = registered(Lake(dataset), judge, mode)
    done = "Registered as" if is_new else "Nothing to register: it is"
    return _told(args, verdict, f"{done} version {verdict.version}.")


def _candidate(args: argparse.Namespace, since: date | None) -> tuple[Dataset, Judge]:
    """The dataset, and a way to judge the file or the date that the arguments name."""
    dataset, files = _dataset(args, most=1)
    if bool(files) == bool(args.date):
        raise ConfigError(f"give either a definition file or --date\nusage: {args.usage}")
    if args.date:
        return dataset, schemas.judge_of_date(dataset, args.date, args.file)
    return dataset, schemas.judge_of_file(dataset, files[0], since)


def _told(args: argparse.Namespace, verdict: Review, success: str) -> int:
    allowed = verdict.violation is None
    found = {"version": verdict.version, "problems": verdict.problems, "notes": verdict.notes}
    lines = [*verdict.notes, success] if allowed else [verdict.violation]
    answer(args.json, {"allowed": allowed, **found}, *lines)
    return 0 if allowed else 1


def _dataset(args: argparse.Namespace, most: int) -> tuple[Dataset, list[str]]:
    name, *rest = args.names
    if len(rest) > most or is_definition(name):
        raise ConfigError(f"usage: {args.usage}")
    return config.load(args.config).dataset(name), rest
