"""A fixture for tests that define rule types."""

import sys

import pytest

from dq.rules import registry, rulesets


@pytest.fixture
def own_rule_types(monkeypatch):
    """The rule types and plugins that a test loads end with it."""

    types = registry.rule_types()
    before = dict(types)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in types.keys() - before.keys():
        if (module := types.pop(name).measure.test.__module__).endswith("_rules"):
            sys.modules.pop(module, None)
    rulesets.parse.cache_clear()
