import argparse
from collections.abc import Callable
from datetime import date
from typing import TYPE_CHECKING, get_args

from dq.cli.arguments import add_config, add_json, day
from dq.cli.output import plain, print_json, print_table
from dq.core.errors import ConfigError
from dq.core.partition import Partition
from dq.schema.model import Mode

if TYPE_CHECKING:
    from dq.config import Dataset
    from dq.schema.contracts import Candidate
    from dq.schema.model import Registry, SchemaVersion
    from dq.schema.review import Review
    from dq.serde.registration import Judge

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
        add_config(made)
        add_json(made)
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
        made.add_argument("--date", type=day, help="take the columns of this date's raw files")


def run(args: argparse.Namespace) -> int:
    return args.handler(args)


def show(args: argparse.Namespace) -> int:
    dataset, rest = _dataset(args, most=1)
    registry, mode = _registry(dataset), dataset.schema_settings.compatibility
    version = _version(registry, rest[0] if rest else "latest")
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


def _step(registry: "Registry", version: "SchemaVersion") -> tuple[int, str, str]:
    from dq.schema.contracts import differences

    told = differences(registry, version.number - 1, version.number) if version.number > 1 else []
    return version.number, version.origin, "\n".join(line["change"] for line in told)


def diff(args: argparse.Namespace) -> int:
    from dq.schema.contracts import differences
    from dq.schema.definitions import is_definition
    from dq.schema.model import Registry

    if is_definition(args.names[0]) and len(args.names) == 2:
        registry, sides = Registry(), args.names
    else:
        dataset, sides = _dataset(args, most=2)
        registry = _registry(dataset)
        latest = _version(registry, "latest").number
        if not sides:
            sides = [str(max(latest - 1, 1))]
        if len(sides) == 1:
            sides = [str(latest), *sides] if is_definition(sides[0]) else [*sides, str(latest)]
    numbers = []
    for side in sides:
        if is_definition(side):
            registry = _with_file(registry, side)
        numbers.append(_version(registry, "latest" if is_definition(side) else side).number)
    told = differences(registry, *numbers)
    if args.json:
        print_json({"old": sides[0], "new": sides[1], "changes": told})
    elif told:
        says = {True: "compatible", False: "breaks"}
        rows = [(line["change"], says[line["backward"]], says[line["forward"]]) for line in told]
        print_table(["change", "backward", "forward"], rows, f"From {sides[0]} to {sides[1]}")
    else:
        print(plain(f"No difference between {sides[0]} and {sides[1]}."))
    return 0


def check(args: argparse.Namespace) -> int:
    from dq.schema.contracts import propose
    from dq.schema.definitions import is_definition
    from dq.schema.model import Registry

    mode: Mode
    if is_definition(args.names[0]) and len(args.names) > 1 and not args.date:
        registry, mode = Registry(), args.mode or "FULL"
        *history, proposed = args.names
        for path in history:
            registry = _with_file(registry, path)
        verdict = propose(registry, _from_file(proposed), mode)
    else:
        dataset, judge = _candidate(args, since=None)
        mode = args.mode or dataset.schema_settings.compatibility
        verdict = judge(_registry(dataset), mode)
    return _told(args, verdict, f"Allowed under {mode}.")


def _from_file(path: str) -> "Candidate":
    from dq.schema.contracts import Candidate
    from dq.schema.definitions import read_definition

    return Candidate(read_definition(path), path, for_curated=False)


def _with_file(registry: "Registry", path: str) -> "Registry":
    from dq.schema.contracts import appended

    return appended(registry, _from_file(path))


def register(args: argparse.Namespace) -> int:
    from dq.lake import Lake
    from dq.serde.registration import registered

    dataset, judge = _candidate(args, args.since)
    mode = "NONE" if args.force else dataset.schema_settings.compatibility
    verdict, is_new = registered(Lake(dataset), judge, mode)
    done = "Registered as" if is_new else "Nothing to register: it is"
    return _told(args, verdict, f"{done} version {verdict.version}.")


def _candidate(args: argparse.Namespace, since: date | None) -> tuple["Dataset", "Judge"]:
    """The dataset, and a way to judge the file or the date that the arguments name."""
    from dq.schema.definitions import read_definition
    from dq.serde.registration import judge_of_definition

    dataset, files = _dataset(args, most=1)
    if bool(files) == bool(args.date):
        raise ConfigError(f"give either a definition file or --date\nusage: {args.usage}")
    if args.date:
        return dataset, _judge_of_date(dataset, Partition.of(args.date))
    if since and dataset.stream:
        raise ConfigError("a stream's versions are all in force at once; leave out --since")
    parsed, for_stream = read_definition(files[0]), dataset.stream is not None
    return dataset, judge_of_definition(dataset, parsed, files[0], for_stream, since)


def _judge_of_date(dataset: "Dataset", when: Partition) -> "Judge":
    from dq.core.source import settled
    from dq.lake import Lake
    from dq.pipeline.admission import reviewed
    from dq.pipeline.raw.discovery import files_of
    from dq.pipeline.raw.reader import DateReader
    from dq.pipeline.rows.deletes import DeleteWhen
    from dq.pipeline.rows.selected import read_through

    def judge(registry: "Registry", mode: Mode) -> "Review":
        lake = Lake(dataset)
        reader = DateReader(lake, when, lake.curated.contract().but(registry=registry))
        raw = settled(reader.open(files), read_through)
        found = reader.columns(raw, selection := reader.select(raw))
        if deletes := DeleteWhen.on(reader, selection.source):
            found = deletes.excused(found, files)
        return reviewed(lake, registry, found, when, mode, lake.ledger.published().get(when))

    if not (files := files_of(dataset, when)):
        raise ConfigError(f"no file matches {dataset.raw} for {when}")
    return judge


def _told(args: argparse.Namespace, verdict: "Review", success: str) -> int:
    allowed = verdict.violation is None
    if args.json:
        found = {"problems": verdict.problems, "notes": verdict.notes}
        print_json({"allowed": allowed, "version": verdict.version, **found})
    else:
        print(plain(verdict.violation or "\n".join([*verdict.notes, success])))
    return 0 if allowed else 1


def _dataset(args: argparse.Namespace, most: int) -> tuple["Dataset", list[str]]:
    from dq import config
    from dq.schema.definitions import is_definition

    name, *rest = args.names
    if len(rest) > most or is_definition(name):
        raise ConfigError(f"usage: {args.usage}")
    return config.load(args.config).dataset(name), rest


def _registry(dataset: "Dataset") -> "Registry":
    from dq.lake import Lake

    return Lake(dataset).registry()


def _version(registry: "Registry", name: str) -> "SchemaVersion":
    if not registry.versions:
        raise ConfigError("no schema yet: publish a date, or run `dq schema register`")
    versions = {str(v.number): v for v in registry.versions} | {"latest": registry.versions[-1]}
    if name not in versions:
        raise ConfigError(f'no version "{name}": the versions are 1 to {len(registry.versions)}')
    return versions[name]
