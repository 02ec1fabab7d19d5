"""A profile as a commented ruleset and column types."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import polars as pl

from dq.core.errors import ConfigError
from dq.dqdl.sections import MAX_RULES
from dq.ingest.types import type_label, type_name
from dq.operations.recommend.column_rules import ENOUGH_ROWS, rules_for
from dq.operations.recommend.dqdl_text import (
    Proposal,
    Section,
    comment,
    down,
    quoted,
    ruleset_text,
    up,
    warn,
)
from dq.operations.recommend.keys import NEARLY_UNIQUE, Key, find_key
from dq.operations.recommend.profile import ColumnProfile, Profile

WEEK = 7
RARE = 0.005
LEGEND = [
    "A rule without a label quarantines its failing rows and counts in the {}'s score.",
    '"block" stops the {} when it fails; "warn" only reports.',
]


@dataclass(frozen=True)
class Recommendation:
    ruleset: str
    types: dict[str, str]
    key: list[str]  # An identifier that is unique within each date, if there is one.


def recommend(profile: Profile, retyped: Mapping[str, pl.DataType] | None = None) -> Recommendation:
    """`retyped` are types to declare instead."""
    if not profile.rows.total():
        raise ConfigError("there are no rows to learn from; choose other files or dates")
    usable = [column for column in profile.columns if not unusable(column)]
    key = None if profile.data.has_versions else find_key(profile, usable)
    sections = [volume(profile), *repeats(key, profile.rows.total())]
    room = MAX_RULES - sum(len(section.rules) for section in sections)
    if len(usable) > room:
        raise ConfigError(f"{len(usable):,} columns need more than a ruleset's {MAX_RULES:,} rules")
    dtypes = {column.name: column.dtype for column in profile.columns} | dict(retyped or {})
    sections += [about(c, dtypes[c.name], room // (len(usable) or 1)) for c in profile.columns]
    types = {c.name: type_name(dtypes[c.name]) for c in profile.columns if c.total.completeness}
    types = {name: text for name, text in types.items() if "struct" not in text}  # Keys of maps.
    ruleset = ruleset_text(heading(profile), sections)
    return Recommendation(ruleset, types, key.columns if key and key.identifier else [])


def volume(profile: Profile) -> Section:
    counts = [count for count in profile.rows.values() if count]
    fewest, most = min(counts), max(counts)
    # Less than a week of dates may hold no quiet day, and a small count moves by chance.
    floor = fewest / 2
    if len(counts) >= WEEK:
        floor = max(floor, min(0.8 * fewest, fewest - 3 * fewest**0.5))
    # Hours have quiet nights and weekends, and files come in any size unless these did not.
    is_sure = {
        "date": True,
        "hour": len(profile.dates) >= WEEK,
        "file": len(counts) >= WEEK and 2 * fewest >= most,
    }
    # A day may have hardly any changes.
    blocks = is_sure[profile.noun] and not profile.data.has_versions
    rules = [
        Proposal(f"RowCount > {down(int(floor), 3)}", "block" if blocks else "warn"),
        warn(f"RowCount < {up(1.75 * most + 3 * most**0.5)}"),
    ]
    if len(counts) == 1:
        return Section(f"Volume: {most:,} rows.", rules)
    each = "an hour" if profile.noun == "hour" else f"a {profile.noun}"
    remark = f"Volume: {fewest:,} to {most:,} rows {each}."
    return Section(remark, [*rules, warn('DetectAnomalies "RowCount"')])


def repeats(key: Key | None, rows: int) -> Iterator[Section]:
    if key is None or key.uniqueness < NEARLY_UNIQUE:
        return
    names = " ".join(map(quoted, key.columns))
    if key.identifier:
        yield Section("Repeats: this identifies a row.", [Proposal(f"IsPrimaryKey {names}")])
        return
    rule = f"Uniqueness {names} > {down(0.99 - 2 * (1 - key.uniqueness))}"
    proposal = Proposal(rule) if key.uniqueness == 1 and rows >= ENOUGH_ROWS else warn(rule)
    yield Section("Repeats: together, these tell rows apart.", [proposal])


def unusable(column: ColumnProfile) -> str:
    """Why the column gets no rules, if it gets none."""
    if not column.total.completeness:
        return "always NULL"
    if any(stats.rows and stats.nulls == stats.rows for stats in column.by_date.values()):
        return "absent or all NULL on some dates"
    if "\\" in column.name or not Proposal(f"IsComplete {quoted(column.name)}").valid:
        return "its name cannot be written in DQDL"
    return ""


def about(column: ColumnProfile, dtype: pl.DataType, most: int) -> Section:
    if why := unusable(column):
        return Section(f"{column.name}: no rules; {why}.", [])
    total = column.total
    facts = [type_label(dtype)]
    if total.nulls:
        facts.append(f"{total.nulls / total.rows:.1%} NULL")
    if column.misfits:
        facts.append(f"{column.misfits:,} values do not fit the type")
    if column.personal:
        facts.append("looks personal, so no rule names its values")
    elif rare := [v for v, n in (column.counts or {}).items() if n < RARE * total.measured]:
        facts.append(f"rare, so perhaps junk: {' '.join(map(quoted, sorted(rare)))}")
    rules = [rule for rule in rules_for(column) if rule.valid][:most]
    return Section(f"{column.name}: {', '.join(facts)}.", rules)


def heading(profile: Profile) -> list[str]:
    dates = profile.dates
    span = f" on {len(dates):,} dates, {dates[0]} to {dates[-1]}" if len(dates) > 1 else ""
    span = f" in {profile.span}" if profile.span and profile.noun != "date" else span
    legend = (line.format(profile.noun) for line in LEGEND)
    origin = f"Recommended from {profile.rows.total():,} rows{span}. Review before use."
    return [comment(line) for line in (origin, *legend)]
