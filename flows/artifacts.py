"""What a run shows in the UI: why it ended as it did, what to do next, and each rule's outcome."""

from collections.abc import Sequence

from prefect.artifacts import create_markdown_artifact, create_table_artifact

from dq.core.records import Attempt, RuleRecord
from dq.flows import markdown
from dq.flows.links import Links, key_for, latest_artifacts
from dq.flows.markdown import code, item, page, prose, section
from dq.notify import wording

MOST_ROWS = 1000
MOST_ADVISED = 100


def _steps(attempt: Attempt) -> list[str]:
    return [f"{advice}: {code(words)}" for advice, words in wording.next_steps(attempt)]


def date_summary(attempt: Attempt, links: Links) -> str:
    facts = [f"Rows: {wording.row_counts(attempt) or 'none'}.", wording.curated(attempt)]
    if attempt.score is not None:
        facts.append(f"The gate's score is {attempt.score:.4g}.")
    return page(
        wording.headline(attempt),
        markdown.links(links.for_date(attempt) | links.overview),
        section("Why", map(prose, wording.first_few(wording.causes(attempt)))),
        section("What to do next", _steps(attempt)),
        section(
            "Failed rules", map(markdown.rule, wording.first_few(wording.failed_rules(attempt)))
        ),
        section("Waived", map(prose, wording.first_few(wording.waivers(attempt)))),
        section(f"Attempt {attempt.number}", facts),
        section("Notes", map(prose, wording.first_few(attempt.notes))),
    )


def run_summary(title: str, unpublished: Sequence[Attempt], links: Links) -> str:
    dates = [
        item(
            f"**{attempt.partition} {wording.spoken(attempt.outcome)}**",
            *map(prose, wording.first_few(wording.causes(attempt))),
            *_steps(attempt),
            markdown.links(links.for_date(attempt)),
        )
        for attempt in unpublished[-MOST_ADVISED:]
    ]
    if earlier := unpublished[:-MOST_ADVISED]:
        every = code(wording.command("status", earlier[0].dataset))
        dates.insert(0, f"{wording.counted(len(earlier), 'earlier date')}: {every}")
    return page(title, markdown.links(links.overview), section("Not published", dates))


def _rule(rule: RuleRecord) -> str:
    failing = f", {rule.failed:,} failing" if rule.failed else ""
    head = f"**{rule.verdict}**{failing}, on fail: {rule.on_fail}"
    return item(head, markdown.rule(rule.rule), prose(rule.message))


def show_rules(key: str | None, rules: Sequence[RuleRecord]) -> None:
    failed = section("Failed", (_rule(rule) for rule in rules if rule.result != "PASS"))
    passed = section("Passed", (_rule(rule) for rule in rules if rule.result == "PASS"))
    text = page("Rules", failed, passed, "" if rules else "No rule was evaluated.")
    create_markdown_artifact(text, key, "Each rule's outcome, failures first.")


def _key(attempt: Attempt, part: str) -> str:
    return key_for(attempt.dataset, attempt.partition, part)


def _description(attempt: Attempt) -> str:
    return f"Attempt {attempt.number}: {wording.spoken(attempt.outcome)}. Why, and what to do next."


def show_date(attempt: Attempt, links: Links) -> None:
    show_rules(_key(attempt, "rules"), attempt.rules)
    text = date_summary(attempt, links)
    create_markdown_artifact(text, _key(attempt, "summary"), _description(attempt))


def renew_dates(attempts: Sequence[Attempt], links: Links) -> None:
    """Show each of these whose date has the artifacts of an earlier attempt."""
    later = {_key(attempt, "summary"): attempt for attempt in attempts if attempt.number > 1}
    for key, shown in (latest_artifacts(list(later)) if later else {}).items():
        if shown.description != _description(later[key]):
            show_date(later[key], links)


def show_run(
    dataset: str, attempts: Sequence[Attempt], still_open: Sequence[Attempt], links: Links
) -> None:
    """`still_open` are the dates that other runs left."""
    key = key_for(dataset, "run")
    if len(attempts) > 1:
        rows = [
            {"Date": str(a.partition), "Outcome": wording.spoken(a.outcome), "Read": a.rows.read}
            | {"Published": a.rows.published}
            for a in sorted(attempts, key=lambda a: a.outcome == "published")[:MOST_ROWS]
        ]
        create_table_artifact(rows, f"{key}-dates", "Each date's outcome and rows, failures first.")
    unpublished = [*still_open, *(a for a in attempts if a.outcome != "published")]
    title = f"{dataset}, {wording.tally([*still_open, *attempts])}"
    text = run_summary(title, sorted(unpublished, key=lambda a: a.partition), links)
    create_markdown_artifact(text, f"{key}-summary", "Why, and what to do next.")
