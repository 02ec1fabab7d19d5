"""`dq replay`: which past verdicts and rows a proposed ruleset would change."""

import argparse
from dataclasses import asdict
from typing import Any

from dq import config
from dq.cli import arguments
from dq.cli.output import plain, print_json, print_table
from dq.core.errors import ConfigError
from dq.core.records import Attempt
from dq.operations.replay import Replayed, RuleChange, by_rule, replay, row_totals, totals

# Which passing rows are superseded depends on the other dates, and not on the proposal.
SHOWN = ("passed", "quarantined", "held")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = """example:
  dq replay orders --rules stricter.dqdl --from 2026-06-01 --to 2026-06-30

Nothing is written. The exit status is 0 unless a date could not be judged."""
    parser.add_argument("dataset")
    parser.add_argument(
        "--rules", required=True, action="append", metavar="FILE", help="the proposal (repeatable)"
    )
    parser.add_argument("--exit-code", action="store_true", help="exit 1 if a verdict would change")
    arguments.add_range(parser)


def run(args: argparse.Namespace) -> int:
    dataset = config.load(args.config).dataset(args.dataset)
    dates = list(replay(dataset, args.rules, args.first, args.last))
    if not dates:
        raise ConfigError(f"{dataset.name} has no dates in this range; see `dq status`")
    (print_as_json if args.json else print_as_text)(dates, by_rule(dates))
    if any(each.after.outcome == "error" for each in dates):
        return 2
    return int(args.exit_code and any(each.verdict_changed for each in dates))


def verdict(attempt: Attempt | None) -> dict[str, Any] | None:
    fields = {"outcome", "score", "rows", "causes", "withdrawn"}
    return attempt.model_dump(mode="json", include=fields) if attempt else None


def print_as_json(dates: list[Replayed], rules: list[RuleChange]) -> None:
    shown = [
        {"partition": each.after.partition, "changed": each.changed}
        | {"before": verdict(each.before), "after": verdict(each.after)}
        for each in dates
    ]
    print_json(
        {
            "dataset": dates[0].after.dataset,
            "verdicts_changed": sum(each.verdict_changed for each in dates),
            "rows": row_totals(dates),
            "dates": shown,
            "rules": [{**asdict(rule), "change": rule.kind} for rule in rules],
        }
    )


def shift(before: object, after: object) -> str:
    return plain(after) if before == after else f"{plain(before)} -> {plain(after)}"


def date_row(each: Replayed) -> list[object]:
    before, after = totals([each.before]), totals([each.after])
    return [
        each.after.partition,
        shift(each.before.outcome if each.before else "never gated", each.after.outcome),
        *(shift(before[name], after[name]) if each.decided else "" for name in SHOWN),
        "; ".join(cause.message for cause in each.after.causes),
    ]


def rule_row(change: RuleChange) -> list[object]:
    before, after = (
        asdict(t) if t.on_fail else dict.fromkeys(asdict(t), "-")
        for t in (change.before, change.after)
    )
    return [change.kind, change.rule, *(shift(before[name], after[name]) for name in before)]


def print_as_text(dates: list[Replayed], rules: list[RuleChange]) -> None:
    if shown := [date_row(each) for each in dates if each.changed or not each.decided]:
        print_table(["Date", "Outcome", *map(str.title, SHOWN), "Why"], shown)
        print()
    if differing := [rule_row(rule) for rule in rules if rule.kind != "unchanged"]:
        print_table(["Change", "Rule", "On fail", "Dates failed", "Rows failed"], differing)
        print()
    rows, flipped = row_totals(dates), sum(each.verdict_changed for each in dates)
    counts = (f"{name} {shift(rows['before'][name], rows['after'][name])}" for name in SHOWN)
    print(f"{flipped:,} of {len(dates):,} verdicts would change. Rows: {', '.join(counts)}.")
    if any(each.after.outcome == "blocked" and each.after.still_published for each in dates):
        print("A published date that is blocked on reprocessing keeps its older rows in curated.")
    print("Nothing was written.")
