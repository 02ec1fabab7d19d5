"""Files. The path is a file or a folder; without one, the files that the data was read from."""

import posixpath
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import takewhile
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import polars as pl

from dq.dqdl.ruleset import Kind, Number, Text
from dq.rules import tags
from dq.rules.aggregates import ratio
from dq.rules.context import Data
from dq.rules.date_operands import instant, seconds
from dq.rules.errors import RuleError
from dq.rules.measure import ALL, Measure, Metric, dataset_metric, known
from dq.rules.registry import NUMBER, rule_type
from dq.rules.thresholds import holds
from dq.sql.patterns.matching import search
from dq.storage import FileInfo

FILTERS = ("recentFiles", "uriRegex")
FILTER_TAGS = (*FILTERS, "filterOrder")
ALGORITHMS = {"SHA-256": "sha256", "SHA-1": "sha1", "MD5": "md5"}
MOST_FILES_NAMED = 5


def _chosen(data: Data, path: str | None) -> list[FileInfo]:
    order = data.rule.tags.get("filterOrder", ())
    if isinstance(order, str) or not {*order} <= {*FILTERS} & {*data.rule.tags}:
        raise RuleError("filterOrder is a list of the rule's own recentFiles and uriRegex")
    newest, regex = tags.whole(data.rule, "recentFiles"), data.rule.tags.get("uriRegex")
    files = data.files(path)
    for name in dict.fromkeys([*order, *FILTERS]):
        if name == "recentFiles" and newest:
            files = sorted(files, key=lambda file: (file.modified, file.url))[-newest:]
        elif name == "uriRegex" and regex:
            files = _matching(files, str(regex))
    return files


def _matching(files: list[FileInfo], regex: str) -> list[FileInfo]:
    # A leading lookahead is meant to exclude, which it can only do from the start.
    anchored = f"^(?:{regex})" if regex.startswith(("(?!", "(?=")) else regex
    found = search(pl.Series([file.url for file in files], dtype=pl.String), anchored)
    return [file for file, keep in zip(files, found, strict=True) if keep]


def _metric(data: Data, statistic: str, value: float | None) -> Metric:
    filters = [f"{tag}={data.rule.tags[tag]}" for tag in FILTERS if tag in data.rule.tags]
    return known(dataset_metric(statistic), value, " ".join([*data.rule.parameters, *filters]))


def _name(file: FileInfo) -> str:
    return posixpath.basename(file.url)


def _failure(files: Sequence[FileInfo], passes: Sequence[bool]) -> str:
    if not files:
        return "No file matches."
    failed = [_name(file) for file, passed in zip(files, passes, strict=True) if not passed]
    named = ", ".join(failed[:MOST_FILES_NAMED])
    return f"{len(failed):,} of {len(files):,} files fail: {named}" if failed else ""


def _each_file(
    data: Data, files: list[FileInfo], passes: list[bool], *more: Metric, statistic: str
) -> Measure:
    passed = sum(takewhile(bool, passes) if tags.switch(data.rule, "failFast") else passes)
    compliance = _metric(data, f"{statistic}.Compliance", ratio(passed, len(files)))
    compliance = replace(compliance, variant=f"{compliance.variant} {data.condition.text}")
    metrics = [compliance, _metric(data, "FileCount", len(files)), *more]
    return Measure(metrics, expects=data.rule.threshold or ALL, failure=_failure(files, passes))


@rule_type(
    'FileFreshness "drop/" > (now() - 24 hours)',
    (Kind.DATE,),
    metrics=["Compliance", "FileCount"],
    threshold=True,
    tags=(*FILTER_TAGS, "failFast", "timeZone"),
)
def file_freshness(data: Data, path: str | None = None) -> Measure:
    """Each file's modification time. A time such as "9:30 AM" is today's.

    It is in `timeZone`, or else in the dataset's zone.
    """
    condition = data.condition
    try:
        zone = ZoneInfo(str(data.rule.tags["timeZone"])) if "timeZone" in data.rule.tags else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise RuleError("unknown timeZone", 'write one such as "Europe/Paris"') from None
    limits = [instant(operand, data.now, zone) for operand in condition.operands]
    files = _chosen(data, path)
    passes = [holds(condition, seconds(file.modified), limits) for file in files]
    return _each_file(data, files, passes, statistic="FileFreshness")


@rule_type(
    'FileSize "drop/" between 1 KB and 2 GB',
    (Kind.SIZE,),
    metrics=["Compliance", "FileCount", "MinimumFileSize", "MaximumFileSize"],
    threshold=True,
    tags=(*FILTER_TAGS, "failFast"),
)
def file_size(data: Data, path: str | None = None) -> Measure:
    """Each file's size. Units go up in steps of 1024."""
    condition = data.condition
    limits: list[Fraction] = [each.value for each in condition.operands if isinstance(each, Number)]
    files = _chosen(data, path)
    sizes = [file.size for file in files]
    return _each_file(
        data,
        files,
        [holds(condition, size, limits) for size in sizes],
        _metric(data, "MinimumFileSize", min(sizes, default=None)),
        _metric(data, "MaximumFileSize", max(sizes, default=None)),
        statistic="FileSize",
    )


@rule_type(
    'FileUniqueness "drop/" = 1',
    NUMBER,
    metrics=["FileUniquenessRatio", "FileCount"],
    tags=(*FILTER_TAGS, "matchFileName"),
)
def file_uniqueness(data: Data, path: str | None = None) -> Measure:
    """The share of files whose content occurs once. With `matchFileName`, their name too."""
    by_name, files = tags.switch(data.rule, "matchFileName"), _chosen(data, path)
    sums = [data.checksum(file, "sha256") for file in files]
    contents, names = Counter(sums), Counter(map(_name, files) if by_name else ())
    once = [contents[s] == 1 and names[_name(f)] <= 1 for f, s in zip(files, sums, strict=True)]
    unique = _metric(data, "FileUniquenessRatio", ratio(sum(once), len(files)))
    return Measure([unique, _metric(data, "FileCount", len(files))], failure=_failure(files, once))


@rule_type(
    'FileMatch "drop/a.csv" in ["9e107d9d372bb6826bd81d3542a419d6"] with hashAlgorithm = "MD5"',
    (Kind.STRING,),
    metrics=["FileCount"],
    optional_condition=True,
    tags=(*FILTER_TAGS, "hashAlgorithm", "matchFileName"),
)
def file_match(data: Data, path: str | None = None, other_path: str | None = None) -> Measure:
    """Each file's checksum is listed; or, with two paths, both hold the same content.

    `hashAlgorithm` is SHA-256 (the default), SHA-1 or MD5.
    """
    condition = data.rule.condition
    if bool(condition) == bool(other_path) or (condition and condition.test != "in"):
        raise RuleError("FileMatch takes a list of checksums, or a second path")
    algorithm = tags.choice(data.rule, "hashAlgorithm", ALGORITHMS)
    by_name = tags.switch(data.rule, "matchFileName")

    def identity(file: FileInfo) -> tuple[str, str]:
        return data.checksum(file, algorithm), _name(file) if by_name else ""

    counted = files = _chosen(data, path)
    if condition:
        listed = [each.value.lower() for each in condition.operands if isinstance(each, Text)]
        passes = [holds(condition, identity(file)[0], listed) for file in files]
    else:
        files = files + (others := _chosen(data, other_path))
        identities = list(map(identity, files))
        ours, theirs = Counter(identities[: len(counted)]), Counter(identities[len(counted) :])
        passes = [bool(others) and ours[each] == theirs[each] for each in identities]
    tested = known("Compliance", ratio(sum(passes), len(files)))
    metrics = [_metric(data, "FileCount", len(counted))]
    return Measure(metrics, tested, ALL, failure=_failure(files, passes))
