import argparse
import json
from typing import Any

from dq import config
from dq.cli.arguments import add_file, partition
from dq.cli.gating import counts
from dq.cli.output import print_json, print_table, say
from dq.core.records import RuleRecord
from dq.lake import Lake
from dq.notify.wording import listed
from dq.operations.explain import explain_date, explain_key, gated
from dq.operations.status import EFFECTS

EXAMPLES = """examples:
  dq explain orders --date 2026-06-26
  dq explain orders --key 1042
  dq explain flights --key 2013,1,1,UA,1545,EWR"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    parser.add_argument("dataset")
    subject = parser.add_mutually_exclusive_group(required=True)
    subject.add_argument("--date", type=partition)
    subject.add_argument("--key", action="append", help="its values, with commas or one --key each")
    add_file(parser)


def run(args: argparse.Namespace) -> int:
    lake = Lake(config.load(args.config).dataset(args.dataset))
    if args.date:
        stories = [explain_date(lake, at) for at in gated(lake, args.date, args.file)]
    else:
        stories = [explain_key(lake, args.key)]
    for story in stories:
        if args.json:
            print_json(story)
        elif stories[1:] and story["attempts"][-1]["outcome"] in ("published", "skipped"):
            say(headline(story["attempts"][-1]))
        else:
            (tell_date if args.date else tell_key)(story)
    return 0


def headline(attempt: dict[str, Any]) -> str:
    version = attempt["curated_version"]
    parts = [
        f"{attempt['partition']} attempt {attempt['attempt']}: {attempt['outcome']}",
        f"by {attempt['trigger']} at {attempt['started'][:19].replace('T', ' ')} UTC",
        attempt["score"] is not None and f"score {attempt['score']:.2f}",
        attempt["outcome"] == "published" and f"curated version {version}",
    ]
    return ", ".join(part for part in parts if part)


def tell_attempt(attempt: dict[str, Any]) -> None:
    say(headline(attempt))
    say(f"  rows: {counts(attempt['rows'])}")
    if attempt["outcome"] in ("published", "retracted"):
        say(f"  curated: {listed({name: attempt[name] for name in EFFECTS})}")
    for line in [*(cause["message"] for cause in attempt["causes"]), *attempt["notes"]]:
        say(f"  {line}")
    inputs = [("file", file) for file in attempt["files"]]
    inputs += [(f"reference {a}", f) for a, files in attempt["references"].items() for f in files]
    for kind, file in inputs:
        say(f"  {kind}: {file['name']}, {file['size']:,} bytes, sha256 {file['sha256'][:16]}")
    for alias, version in attempt["reference_versions"].items():
        say(f"  reference {alias}: version {version}")
    for reason, rows in attempt["reasons"].items():
        say(f"  quarantined {rows:,}: {reason}")
    if attempt["run_url"]:
        say(f"  run: {attempt['run_url']}")
    if attempt["rules"]:
        rules = map(RuleRecord.model_validate, attempt["rules"])
        lines = ([rule.verdict, rule.on_fail, rule.failed, rule.rule] for rule in rules)
        print_table(["result", "on_fail", "failing rows", "rule"], lines)
    print()


def waiver_line(waiver: dict[str, Any]) -> str:
    kind = "waiver revoked" if waiver["revokes"] else "waiver"
    kind += " that publishes the failing rows" if waiver["publish_rows"] else ""
    return kind + ": {target}, by {by} at {at:.19}: {reason}".format(**waiver)


def tell_date(story: dict[str, Any]) -> None:
    for attempt in story["attempts"]:
        tell_attempt(attempt)
    for waiver in story["waivers"]:
        say(waiver_line(waiver))
    for repair in story["repairs"]:
        rows = f"{repair['rows']:,} row(s), {repair['discarded']:,} discarded"
        say(f"repair: {rows}, by {repair['by']} at {repair['at'][:19]}")
    for name in story["unread"]:
        say(f"not read: {name}")
    for delivery in story["deliveries"]:
        say(f"alert: {delivery}")
    now = story["now"]
    if now["published_attempt"]:
        rows = f"{now['in_curated']:,} in curated, {now['superseded']:,} superseded"
        say(f"Now, from attempt {now['published_attempt']}: {rows}")
    else:
        say("Now: nothing of it is in curated")
    for entry in now["quarantine"]:
        say(f"  quarantine, from attempt {entry['attempt']}: {entry['rows']:,} {entry['status']}")


def tell_key(story: dict[str, Any]) -> None:
    if not story["rows"]:
        say(f"{story['dataset']}: no row has the key {story['key']}")
    for row in story["rows"]:
        say(f"{row['partition']} attempt {row['attempt']}: {row['status']}, in {row['table']}")
        if row["values"]:
            say(f"  {json.dumps(row['values'], default=str, ensure_ascii=False)}")
        if "file" in row:
            say(f"  from {row['file']}, record {row['row']}: {'; '.join(row['reasons'])}")
    for place in story["raw"]:
        say(f"raw: {place['file']}, record {place['row']}")
    for attempt in story["attempts"]:
        say(headline(attempt))
        for waiver in attempt["waivers"]:
            say(f"  {waiver_line(waiver)}")
