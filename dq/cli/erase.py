import argparse
from collections.abc import Iterator

from dq import config
from dq.cli.arguments import add_undoing, who
from dq.cli.gating import print_renewal, warn_of_renewal
from dq.cli.output import answer, warn
from dq.core.errors import BadRequest
from dq.operations.erase import Removed, erase
from dq.pipeline.erasure.search import FOLDER
from dq.pipeline.erasure.search_ids import ID
from dq.pipeline.erasure.sweep import FELL_BACK, PLACES, SCRUBBED


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'example:\n  dq erase orders --match customer_id=1042 --reason "request 311"'
    parser.add_argument("dataset")
    parser.add_argument(
        "--match",
        action="append",
        required=True,
        metavar="COLUMN=VALUE",
        help="repeat it for more values of a column, or for another column that must match too",
    )
    add_undoing(parser)


def run(args: argparse.Namespace) -> int:
    if not all("=" in each for each in args.match):
        raise BadRequest("--match takes a column and its value, as in customer_id=1042")
    values = [(name.strip(), text) for name, _, text in (m.partition("=") for m in args.match)]
    dataset = config.load(args.config).dataset(args.dataset)
    removed = erase(dataset, values, who(args), args.reason, args.dry_run)
    left = [(dataset.project.relative(each.url), each.kind) for each in removed.left]
    counts = {place: removed.found[place] for place in PLACES}
    facts = {"dataset": dataset.name, "erased": counts, "fell_back": removed.found[FELL_BACK]}
    facts |= {"raw": removed.raw, "dry_run": args.dry_run}
    facts |= {"scrubbed": removed.found[SCRUBBED], "left": dict(left)}
    renewal = removed.renewal
    if renewal.attempts:
        facts |= {"gated_again": {a.partition.id: a.outcome for a in renewal.attempts}}
    answer(args.json, facts, *lines(dataset.name, removed, args.dry_run), *leftovers(left))
    if args.json:
        warn_of_renewal(dataset.name, renewal)
    else:
        print_renewal(dataset.name, renewal, as_json=False)
    if renewal.refused:
        warn("The erasure is not complete. Waive what blocks it, then run this command again.")
    return 1 if left or renewal.refused else 0


def leftovers(left: list[tuple[str, str]]) -> Iterator[str]:
    if left:
        yield "The erasure is not complete. The lake still has the value here:"
    yield from (f"  {file}  (in {kind})" for file, kind in left)
    if kinds := {kind for _, kind in left}:
        is_name = kinds & {FOLDER, ID}
        cure = "Delete or rename that folder or file in raw" if is_name else "Reprocess that date"
        yield f"{cure}, then run this command again."


def lines(name: str, removed: Removed, dry_run: bool) -> Iterator[str]:
    counts = ", ".join(f"{removed.found[place]:,} in {place}" for place in PLACES)
    yield f"{name}: {'would erase' if dry_run else 'erased'} {counts}"
    if not removed.found and not removed.raw:
        yield "No record matches. A value must be whole, and in the same letter case."
    if count := removed.found[SCRUBBED]:
        yield f"{count:,} other record(s) in quarantine and repairs lose values, and still count."
    if count := removed.found[FELL_BACK]:
        yield f"{count:,} key(s) fall back to an older row that does not match; erase by key too?"
    tense = "would be" if dry_run else "is"
    yield f"Time travel to before the erasure {tense} gone. Later runs keep such records out."
    if removed.raw:
        yield "dq never changes raw. These files still hold such records:"
    for file, records in removed.raw.items():
        count_text = "it could not be searched" if records is None else f"{records:,}"
        yield f"  {file}  ({count_text})"
