"""What a run shows in the UI: why it ended as it did, what to do next, and each rule's outcome."""

from collections.abc import Iterator, Sequence
from datetime import date
from itertools import groupby

from prefect.artifacts import create_markdown_artifact, create_table_artifact

from dq.core.plural import counted
from dq.core.records import Attempt, RuleRecord
from dq.flows import markdown
from dq.flows.links import Links, key_for, latest_artifacts
from dq.flows.markdown import code, item, literal, page, prose, section
from dq.notify import wording

MOST_ROWS = 1000
MOST_ADVISED = 100
MOST_OF_A_DATE = 5  # Of its hours or files that are not published, those that are shown singly.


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


def by_date(attempts: Sequence[Attempt]) -> dict[date, list[Attempt]]:
    in_order = sorted(attempts, key=lambda attempt: attempt.partition)
    return {day: list(own) for day, own in groupby(in_order, lambda a: a.partition.date)}


def _advice(day: date, unpublished: Sequence[Attempt], links: Links) -> Iterator[str]:
    for attempt in unpublished[:MOST_OF_A_DATE]:
        yield item(
            f"**{literal(attempt.partition)} {wording.spoken(attempt.outcome)}**",
            *map(prose, wording.first_few(wording.causes(attempt))),
            *_steps(attempt),
            markdown.links(links.for_date(attempt)),
        )
    if rest := unpublished[MOST_OF_A_DATE:]:
        every = code(wording.command("status", rest[0].dataset, "--date", day))
        yield item(f"**The rest of {day}**, {wording.tally(rest)}", every)


def run_summary(title: str, unpublished: Sequence[Attempt], links: Links) -> str:
    """The newest dates, as many as can be read."""
    dates, items = by_date(unpublished), list[str]()
    while dates and len(items) < MOST_ADVISED:
        items[:0] = _advice(*dates.popitem(), links)
    if dates:
        every = code(wording.command("status", unpublished[0].dataset))
        items.insert(0, f"{counted(len(dates), 'earlier date')}: {every}")
    return page(title, markdown.links(links.overview), section("Not published", items))


def _row(day: date, attempts: Sequence[Attempt]) -> dict[str, object]:
    is_whole = all(attempt.partition.unit == "day" for attempt in attempts)
    return {
        "Date": str(day),
        "Outcome": wording.spoken(attempts[-1].outcome) if is_whole else wording.tally(attempts),
        "Read": sum(attempt.rows.read for attempt in attempts),
        "Published": sum(attempt.rows.published for attempt in attempts),
    }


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
    return key_for(attempt.dataset, attempt.partition.key, part)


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
        dates = sorted(by_date(attempts).items(), key=lambda d: all(a.is_fine for a in d[1]))
        rows = [_row(*each) for each in dates[:MOST_ROWS]]
        create_table_artifact(rows, f"{key}-dates", "Each date's outcome and rows, failures first.")
    unpublished = [*still_open, *(a for a in attempts if not a.is_fine)]
    title = f"{dataset}, {wording.tally([*still_open, *attempts])}"
    text = run_summary(title, unpublished, links)
    create_markdown_artifact(text, f"{key}-summary", "Why, and what to do next.")
