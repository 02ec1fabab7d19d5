"""A dry run of a new project on the files that it was learnt from."""

from pathlib import Path

from dq import config
from dq.core.records import Attempt
from dq.operations.recommend.dqdl_text import Proposal, warn
from dq.pipeline import RunContext, decide
from dq.pipeline.raw.discovery import files_by_partition
from dq.pipeline.targets.rehearsal import Rehearsal


def rehearsed(folder: Path, name: str) -> list[str]:
    """Rules that these very dates fail are made to warn. Returns what would still block them."""
    attempts = _attempts(folder, name)
    failed = {
        rule.rule.partition(" labels=")[0]: rule.on_fail
        for attempt in attempts
        for rule in attempt.rules
        if rule.result != "PASS" and rule.on_fail != "warn"
    }
    if failed:
        path = folder / f"{name}.dqdl"
        text = path.read_text(encoding="utf-8")
        for rule, on_fail in failed.items():
            for end in (",\n", "\n"):
                text = text.replace(f"    {Proposal(rule, on_fail)}{end}", f"    {warn(rule)}{end}")
        path.write_text(text, encoding="utf-8")
        attempts = _attempts(folder, name)
    return [
        f"{name} {attempt.partition} will not be published: {cause.message}"
        for attempt in attempts
        for cause in attempt.causes
    ]


def _attempts(folder: Path, name: str) -> list[Attempt]:
    dataset = config.load(folder).dataset(name)
    rehearsal = Rehearsal(dataset, RunContext())
    return [decide(rehearsal, partition) for partition in sorted(files_by_partition(dataset))]
