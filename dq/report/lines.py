"""One evaluation as a list of verdicts, for the reports of `dq check`. No cell values."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING

from dq.report.phrases import verdict

if TYPE_CHECKING:
    from dq.api.places import Location
    from dq.api.result import Result


@dataclass(frozen=True)
class Line:
    verdict: str
    rule: str
    message: str
    failed_rows: int
    on_fail: str = ""
    where: str = ""


def lines_of(result: "Result", title: str) -> list[Line]:
    """The rules, then what could not be read: that fails a check whatever the rules say."""
    rules = [
        Line(verdict(r), r.rule.text, r.safe_message, r.failed, r.rule.on_fail, place)
        for r, place in zip(result.rules, rule_places(result, title), strict=True)
    ]
    found = result.evaluation
    unread = [
        Line("failed", "Values fit their types", about_misfits(result, title), found.misfit_rows),
        Line("failed", "Records can be parsed", about_rejects(result, title), found.rejects),
    ]
    return rules + [line for line in unread if line.failed_rows]


def rule_places(result: "Result", title: str) -> list[str]:
    pairs = zip(result.first_failures.rules, result.rules, strict=True)
    return [where(first, rule.failed, title) for first, rule in pairs]


def about_misfits(result: "Result", title: str) -> str:
    first = result.first_failures.misfits
    return "\n".join(
        f'Column "{name}": {count:,} of its values do not fit its type'
        + _ending(where(first[name], count, title))
        for name, count in result.evaluation.misfits.items()
    )


def about_rejects(result: "Result", title: str) -> str:
    found = result.evaluation
    if not found.rejects:
        return ""
    ending = _ending(where(result.first_failures.rejects, found.rejects, title))
    first = f"The first is {found.first_reject}"
    return f"{found.rejects:,} of the records could not be parsed{ending} {first}"


def where(first: Sequence["Location"], total: int, title: str) -> str:
    """As in `lines 4, 9 of a.csv; line 2 of b.csv and 7 more`. `title` is what was checked."""
    parts = []
    for (file, unit), group in groupby(first, lambda place: (place.file, place.unit)):
        numbers = [str(place.number) for place in group]
        name = file.removeprefix(f"{title}, ").removeprefix(f"{title.rstrip('/')}/")
        of = "" if file == title else f" of {name}"
        parts.append(f"{unit}{'s' * (len(numbers) > 1)} {', '.join(numbers)}{of}")
    more = f" and {total - len(first):,} more" if total > len(first) > 0 else ""
    return "; ".join(parts) + more


def _ending(place: str) -> str:
    return f": {place}." if place else "."
