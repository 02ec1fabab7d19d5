"""What a run shows in the UI: why it ended as it did, what to do next, and each rule's outcome."""

import re
from collections.abc import Iterable, Sequence

from prefect.artifacts import create_markdown_artifact, create_table_artifact
from slugify import slugify

from dq.core.records import Attempt, RuleRecord
from dq.notify import wording

MOST_ROWS = 1000
MARKUP = re.compile(r"<[a-zA-Z/!]|\]\(|\*.*\*|__|`|://")


def literal(text: object) -> str:
    """Markdown that shows `text` as it is. In a code span even a bare URL is not a link."""
    line = wording.one_line(str(text))
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    return f"{fence} {line} {fence}" if line else ""


def cell(text: str) -> str:
    """For a table, whose cells some versions of the UI show as text and others as Markdown."""
    return literal(text) if MARKUP.search(wording.one_line(text)) else wording.one_line(text)


def key_for(*words: object) -> str:
    return slugify(" ".join(map(str, words)))


def _section(title: str, lines: Iterable[str]) -> list[str]:
    items = "\n".join(f"- {line}" for line in lines)
    return [f"### {title}", items] if items else []


def date_summary(attempt: Attempt) -> str:
    facts = [f"Rows: {wording.row_counts(attempt) or 'none'}.", wording.curated(attempt)]
    if attempt.score is not None:
        facts.append(f"The gate's score is {attempt.score:.4g}.")
    advice = [f"{advice}: {literal(words)}" for advice, words in wording.next_steps(attempt)]
    failed = wording.first_few(wording.failed_rules(attempt))
    return "\n\n".join(
        [
            f"## {wording.headline(attempt)}".replace("_", r"\_"),
            *_section("Why", map(literal, wording.first_few(wording.causes(attempt)))),
            *_section("What to do next", advice),
            *_section("Failed rules", map(literal, failed)),
            *_section("Waived", map(literal, wording.first_few(wording.waivers(attempt)))),
            *_section(f"Attempt {attempt.number}", facts),
            *_section("Notes", map(literal, wording.first_few(attempt.notes))),
        ]
    )


def run_summary(attempts: Sequence[Attempt]) -> str:
    dataset = attempts[0].dataset
    unpublished = [attempt for attempt in attempts if attempt.outcome != "published"]
    lines = [
        f"**{a.partition}** {a.outcome}: {literal('; '.join(wording.causes(a)))}"
        for a in unpublished[:MOST_ROWS]
    ]
    advice = [("See every date", wording.command("status", dataset))]
    advice += wording.next_steps(unpublished[0]) if unpublished else []
    return "\n\n".join(
        [
            f"## {dataset}, {wording.tally(attempts)}".replace("_", r"\_"),
            *_section("Not published", lines),
            *_section("What to do next", (f"{what}: {literal(how)}" for what, how in advice)),
        ]
    )


def show_rules(key: str | None, rules: Sequence[RuleRecord]) -> None:
    rows = [
        {
            "Result": rule.verdict,
            "Failing rows": rule.failed,
            "On fail": rule.on_fail,
            "Rule": cell(rule.rule),
            "Message": cell(rule.message),
        }
        for rule in sorted(rules, key=lambda rule: rule.result == "PASS")
    ]
    if rows:
        create_table_artifact(rows, key, "Each rule's outcome, failures first.")


def show_date(attempt: Attempt) -> None:
    key = key_for(attempt.dataset, attempt.partition)
    show_rules(f"{key}-rules", attempt.rules)
    create_markdown_artifact(date_summary(attempt), f"{key}-summary", "Why, and what to do next.")


def show_run(attempts: Sequence[Attempt]) -> None:
    key = key_for(attempts[0].dataset, "run")
    rows = [
        {"Date": str(a.partition), "Outcome": a.outcome, "Score": a.score, **dict(a.rows)}
        for a in sorted(attempts, key=lambda a: a.outcome == "published")[:MOST_ROWS]
    ]
    create_table_artifact(rows, f"{key}-dates", "Each date's outcome and rows, failures first.")
    create_markdown_artifact(run_summary(attempts), f"{key}-summary", "Why, and what to do next.")
