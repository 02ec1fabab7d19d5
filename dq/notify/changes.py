"""Which attempts are news to a route's people. Pure functions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from dq.config.notify import Route
from dq.core.partition import Partition, date_of
from dq.core.records import Attempt, RuleRecord

USUAL = ["blocked", "error", "missing", "below_target", "withdrawn", "retracted"]
ONCE = ("withdrawn", "retracted")  # These happen and are over, so no recovery follows.


@dataclass(frozen=True)
class News:
    attempt: Attempt
    signs: list[str]  # All that is wrong with the date; nothing, for a recovery.

    @property
    def recovered(self) -> bool:
        return not self.signs

    @property
    def closes(self) -> bool:
        """Whether the date needs nobody any more."""
        return self.recovered or self.attempt.outcome == "retracted"


def broken_rules(attempt: Attempt) -> list[RuleRecord]:
    return [rule for rule in attempt.rules if rule.result != "PASS" and not rule.waived]


def missed_targets(attempt: Attempt) -> list[str]:
    return [column for column, score in attempt.column_scores.items() if score.missed]


def signs_of(attempt: Attempt) -> set[str]:
    """What is wrong, as `problem:cause`. No figure is part of it, so a repeat looks the same."""
    broken = broken_rules(attempt)
    if attempt.outcome == "published":
        missed = {f"below_target:{column}" for column in missed_targets(attempt)}
        # Each withdrawal is news. Whoever reprocesses or repairs has asked for theirs.
        if attempt.withdrawn and attempt.trigger == "run":
            missed.add(f"withdrawn:{attempt.number}")
        return missed | {f"warning:{rule.rule}" for rule in broken}
    if attempt.outcome == "retracted":
        return {f"retracted:{attempt.number}"}
    if attempt.outcome == "blocked":
        critical = [rule.rule for rule in broken if rule.on_fail == "block"]
        kinds = [cause.kind for cause in attempt.causes]
        return {f"blocked:{cause}" for cause in ["", *kinds, *critical]}
    return set() if attempt.outcome in ("not_ready", "skipped") else {f"{attempt.outcome}:"}


def problem_of(sign: str) -> str:
    return sign.partition(":")[0]


def signs_for(route: Route, attempt: Attempt) -> set[str]:
    """The signs that pass the route's filters."""
    wanted = route.outcomes or USUAL
    labelled = (route.labels.items() <= rule.labels.items() for rule in broken_rules(attempt))
    if route.labels and not any(labelled):
        return set()
    return {sign for sign in signs_of(attempt) if problem_of(sign) in wanted}


def change_in(route: Route, attempt: Attempt, told: set[str]) -> News | None:
    lasting = any(problem_of(sign) not in ONCE for sign in told)
    # Whoever knows of a date's trouble hears how it ended, whatever the route's filters.
    closed = lasting and attempt.outcome == "retracted"
    signs = signs_of(attempt) if closed else signs_for(route, attempt)
    problems = {problem_of(sign) for sign in signs}
    if signs - told:
        # Causes add up while the problem lasts, so that one which comes and goes pages once.
        return News(attempt, sorted(signs | {s for s in told if problem_of(s) in problems}))
    if lasting and not signs and attempt.is_fine:
        return News(attempt, [])
    return None


def changes(route: Route, attempts: Iterable[Attempt], told: Mapping[str, list[str]]) -> list[News]:
    """Only a date's latest state counts: trouble that came and went untold is not news."""
    latest: dict[Partition, Attempt] = {}
    for attempt in (attempt for attempt in attempts if attempt.outcome != "not_ready"):
        before = latest.get(attempt.partition)
        # Withdrawn rows do not come back with the next attempt, unless they were retracted.
        withdrew = before and before.withdrawn and before.outcome == "published"
        if not (before and withdrew and signs_for(route, before) and not signs_of(attempt)):
            latest[attempt.partition] = attempt
    found = [change_in(route, latest[at], set(told.get(at.id, []))) for at in sorted(latest)]
    # A date that was missed as a whole has come, if only as an hour or a file.
    come = {at.whole: a for at, a in latest.items() if at.unit != "day" and a.files}
    missed = (at for at in come if told.get(at.id) == ["missing:"] and at not in latest)
    found += [News(come[at].but(partition=at, outcome="published"), []) for at in missed]
    return [change for change in found if change]


def told_after(news: Iterable[News], told: Mapping[str, list[str]]) -> dict[str, list[str]]:
    merged = {**told, **{change.attempt.partition.id: change.signs for change in news}}
    return {subject: signs for subject, signs in merged.items() if signs}


def worth_telling(
    news: Sequence[News], told: Mapping[str, list[str]]
) -> tuple[list[News], list[News]]:
    """And the rest. A date's hours or files are one incident.

    So one more in a trouble that is known is no news, nor is a recovery while others are open.
    """
    known, still = _lasting(told), _lasting(told_after(news, told))
    worth, rest = list[News](), list[News]()
    for change in news:
        day = change.attempt.partition.whole.id
        is_known = day in still if change.closes else known.get(day, set()) >= set(change.signs)
        (rest if is_known else worth).append(change)
    return worth, rest


def _lasting(told: Mapping[str, list[str]]) -> dict[str, set[str]]:
    """By date, the signs of trouble that has not ended."""
    found: dict[str, set[str]] = {}
    for subject, signs in told.items():
        if lasting := {sign for sign in signs if problem_of(sign) not in ONCE}:
            found.setdefault(date_of(subject), set()).update(lasting)
    return found
