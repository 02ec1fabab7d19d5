"""Dates are written as `a b:double c?`: long unless typed, and `?` if only some files have it."""

import re

import polars as pl
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from dq.ingest.options import ColumnSpec
from dq.ingest.types import parse_type, type_name
from dq.schema.model import Registry
from dq.schema.review import review

REQUIRED, OPTIONAL = ColumnSpec(required=True), ColumnSpec(required=False)


class Feed:
    def __init__(self, mode="FULL"):
        self.mode, self.registry, self.judged = mode, Registry(), {}

    def send(self, day, text, **declared):
        columns = dict([*word.rstrip("?").split(":", 1), "long"][:2] for word in text.split())
        found = pl.Schema({name: parse_type(spelling) for name, spelling in columns.items()})
        partial = frozenset(word[:-1] for word in text.split() if word.endswith("?"))
        settings = self.mode
        origin, under = f"2026-01-{day:02}", self.judged.get(day)
        result = review(self.registry, found, partial, declared, settings, origin, under)
        if result.violation:
            assert result.registry is self.registry
        else:
            self.judged[day] = result.version
            self.changed = result.registry is not self.registry
            self.registry = Registry.model_validate_json(result.registry.model_dump_json())
        return result

    @property
    def stored(self):
        return " ".join(f"{n}:{type_name(t)}" for n, t in self.registry.stored_types().items())


EVERY = {"BACKWARD", "FORWARD", "FULL", "NONE", "DISABLED"}
ZIP = {"zip": REQUIRED}
EVOLVING = EVERY - {"DISABLED"}
SECOND_DATES = {
    "same, in another order":   ("phone email name",         {}, EVERY),
    "optional one absent":      ("name email",               {}, EVERY),
    "optional one partial":     ("name email phone?",        {}, EVERY),
    "all NULL":                 ("name email:null",          {}, EVERY),
    "narrower":                 ("name email:int",           {}, EVERY),
    "required one deleted":     ("name phone",               {}, {"BACKWARD", "NONE"}),
    "required one partial":     ("name email? phone",        {}, {"BACKWARD", "NONE"}),
    "optional one added":       ("name email zip",           {}, EVOLVING),
    "required one added":       ("name email zip",           ZIP, {"FORWARD", "NONE"}),
    "declared required absent": ("name email",               ZIP, {"NONE"}),
    "released by its owner":    ("name",                     {"email": OPTIONAL}, EVERY),
    "widened":                  ("name email:double",        {}, EVOLVING),
    "widened to text":          ("name email:string",        {}, EVOLVING),
    "no common type":           ("name email:date",          {}, set()),
}  # fmt: skip


@pytest.mark.parametrize("mode", [*sorted(EVERY), "BACKWARD_ALL", "FORWARD_ALL", "FULL_ALL"])
@pytest.mark.parametrize("text, declared, accepting", SECOND_DATES.values(), ids=list(SECOND_DATES))
def test_second_date(mode, text, declared, accepting):
    feed = Feed(mode)
    feed.send(1, "name email phone", phone=OPTIONAL)
    result = feed.send(2, text, **declared)
    assert (result.violation is None) == (mode.removesuffix("_ALL") in accepting)
    if mode == "DISABLED":
        assert len(feed.registry.versions) == 1


def test_an_optional_column_that_comes_and_goes_makes_one_version():
    feed = Feed()
    results = [feed.send(day, "a b" if day % 2 == 0 else "a") for day in range(1, 8)]
    assert [result.version for result in results] == [1, 2, 2, 2, 2, 2, 2]
    assert [note for r in results for note in r.notes] == [
        'Schema version 2 added "b" (long, optional).'
    ]


def test_an_untyped_column_takes_its_type_without_a_version():
    feed = Feed("DISABLED")
    feed.send(1, "a b:null")
    assert feed.send(2, "a b:date").version == 1
    assert feed.stored == "a:long b:date"


@pytest.mark.parametrize("day", [1, 2], ids=["reprocessed", "late"])
@pytest.mark.parametrize(
    "mode, old, new, declared",
    [
        ("FORWARD", "a", "a b", {"b": REQUIRED}),
        ("BACKWARD", "a b", "a", {}),
        ("FULL", "a", "a:double b", {}),
        ("NONE", "a", "b", {}),
    ],
)
def test_an_old_date_keeps_its_shape_and_changes_nothing(day, mode, old, new, declared):
    feed = Feed(mode)
    feed.send(1, old)
    assert feed.send(5, new, **declared).version == 2
    result = feed.send(day, old, **declared)
    assert (result.violation, result.version, feed.changed) == (None, 1, False)


def test_an_old_date_that_fits_no_version_blocks():
    feed = Feed()
    feed.send(1, "a b")
    feed.send(5, "a b c")
    assert '"b" (long, required) of version 1 is missing' in feed.send(2, "a").violation


def test_an_old_date_makes_room_without_undoing_later_versions():
    feed = Feed("FORWARD")
    feed.send(1, "a")
    feed.send(5, "a b", b=REQUIRED)
    assert feed.send(2, "a:double c", b=REQUIRED).violation is None
    assert feed.stored == "a:double b:long c:long"
    assert feed.send(3, "a").violation is None
    assert feed.send(6, "a").violation


def test_an_alias_renames_the_stored_column():
    feed = Feed("FULL_ALL")
    feed.send(1, "mail:string id")
    blocked = feed.send(2, "email:string id")
    assert "`columns: {email: {aliases: [mail]}}`" in blocked.violation

    alias = ColumnSpec(aliases=["Mail"])
    result = feed.send(2, "email:string id", email=alias)
    assert result.notes == ['Schema version 2 renamed "mail" to "email".']
    assert (feed.stored, feed.registry.renames()) == ("email:string id:long", {"mail": "email"})
    assert feed.send(1, "email:string id", email=alias).violation is None
    assert not feed.changed

    feed.send(3, "contact:string id", contact=ColumnSpec(aliases=["email", "mail"]))
    assert feed.registry.renames() == {"mail": "contact", "email": "contact"}
    feed.send(4, "contact:string id mail")
    assert feed.registry.renames() == {"email": "contact"}
    assert feed.stored == "contact:string id:long mail:long"


def test_a_frozen_schema_follows_an_alias():
    feed = Feed("DISABLED")
    feed.send(1, "mail")
    assert feed.send(2, "email", email=ColumnSpec(aliases=["mail"])).version == 1
    assert (feed.stored, feed.registry.renames()) == ("email:long", {"mail": "email"})


def test_an_alias_never_joins_two_stored_columns():
    feed = Feed()
    feed.send(1, "mail")
    feed.send(2, "mail email")
    for day in (3, 4, 1):
        assert feed.send(day, "email", email=ColumnSpec(aliases=["mail"])).violation is None
    assert (feed.stored, feed.registry.renames()) == ("mail:long email:long", {})
    assert len(feed.registry.versions) == 3


@pytest.mark.parametrize("name", ["amount", "*", "^a.*$", 'a"b', "a.b", "名前", "no", "1"])
def test_each_printed_line_is_yaml_that_unblocks(name):
    feed = Feed()
    feed.send(1, f"{name}:decimal(8,2)")
    lines = re.findall("`(.*?)`", feed.send(2, f"{name}:boolean").violation)
    settings = [yaml.safe_load(line)["columns"][name] for line in lines]
    assert settings == ["decimal(8,2)", "string"]
    for type_ in settings:
        assert feed.send(2, f"{name}:{type_}", **{name: ColumnSpec(type_)}).violation is None
        assert feed.stored == f"{name}:{type_}"


COLUMNS = st.dictionaries(
    st.sampled_from("abc"), st.sampled_from(["null", "int", "long", "string"]), min_size=1
)


@given(
    st.sampled_from([*sorted(EVERY), "BACKWARD_ALL", "FULL_ALL"]),
    st.dictionaries(st.integers(1, 9), COLUMNS, min_size=2),
)
def test_whatever_was_published_reprocesses_without_a_new_version(mode, dates):
    feed = Feed(mode)
    texts = {day: " ".join(map(":".join, columns.items())) for day, columns in dates.items()}
    published = [day for day, text in texts.items() if not feed.send(day, text).violation]
    for day in published:
        assert (feed.send(day, texts[day]).violation, feed.changed) == (None, False)
        assert set(dates[day]) <= set(feed.registry.stored_types())
