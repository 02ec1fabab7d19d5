import argparse

from dq import config
from dq.cli import gating
from dq.cli.arguments import add_drop_missing, add_undoing, who
from dq.cli.output import print_json, warn
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.lake.ledger.attempts import Ledger
from dq.notify.wording import noun_of
from dq.operations.rebuild import rebuild
from dq.operations.renewal import Renewal
from dq.operations.status import summary
from dq.pipeline.undo.rebuild import Rebuilt


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'example:\n  dq rebuild orders --reason "the key is order_id and line"'
    parser.add_argument("dataset")
    add_drop_missing(parser)
    add_undoing(parser, needs_reason=False)


def run(args: argparse.Namespace) -> int:
    dataset = config.load(args.config).dataset(args.dataset)
    name, before = dataset.name, Ledger(dataset).published()
    renewals = list[Renewal]()
    with gating.progress(name, len(before)) as advance:
        found = rebuild(
            dataset,
            who(args),
            args.reason,
            args.dry_run,
            lambda _: advance(),
            args.drop_missing,
            renewals.append,
        )
    if found.refused:
        printer = gating.AttemptPrinter(args.json)
        for attempt in found.refused:
            printer.tell(attempt)
        cure = "mend, waive or retract these dates, and run it again"
        warn(f"{name}: not rebuilt, and nothing has changed; {cure}")
        return max(1, *(gating.EXIT[str(attempt.outcome)] for attempt in found.refused))
    if args.json:
        for attempt in found.attempts:
            print_json(summary(attempt) | ({"dry_run": True} if args.dry_run else {}))
    else:
        describe(name, found, before, args.dry_run)
    return max((gating.print_renewal(name, each, args.json) for each in renewals), default=0)


def describe(name: str, found: Rebuilt, before: dict[Partition, Attempt], dry_run: bool) -> None:
    for attempt in found.attempts:
        if (was := before.get(attempt.partition)) and differs(was, attempt):
            now, then = (gating.counts(each.rows.model_dump()) for each in (attempt, was))
            print(f"{name} {attempt.partition}  {now}; it was {then}")
    done = "would be rebuilt" if dry_run else "rebuilt"
    rows = f"curated goes from {found.rows_before:,} to {found.rows_after:,} rows"
    noun = noun_of(attempt.partition for attempt in found.attempts)
    print(f"{name}: {done} from {len(found.attempts):,} {noun}(s); {rows}")


def differs(before: Attempt, after: Attempt) -> bool:
    """In more than which of its rows win their keys."""
    return any(getattr(before.rows, n) != getattr(after.rows, n) for n in ("read", "quarantined"))
