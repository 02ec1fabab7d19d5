"""`defaults:`, copied into every dataset before any of them is checked."""

import copy
from typing import Any

from dq.config.document import Document, Place

NAMED = ("raw", "rules")  # In these, {dataset} stands for the dataset's name.


def spread_defaults(document: Document) -> None:
    """A dataset's own value wins, entry by entry, and its `null` means no default."""
    data = document.data if isinstance(document.data, dict) else {}
    defaults, datasets = data.get("defaults"), data.get("datasets")
    if not (isinstance(defaults, dict) and isinstance(datasets, dict)):
        return
    names = [place[1] for place in document.marks if place[:-1] == ("datasets",)]
    data["datasets"] = {name: datasets.get(name, {}) for name in names}  # A name may stand alone.
    for name, own in data["datasets"].items():
        if isinstance(own, dict):
            given = {k: _named(v, str(name)) if k in NAMED else v for k, v in defaults.items()}
            _inherit(document, own, ("datasets", name), given, ("defaults",))


def _inherit(
    document: Document, own: dict[str, Any], place: Place, given: dict[str, Any], origin: Place
) -> None:
    for key, value in given.items():
        if (*place, key) not in document.marks:
            own[key] = copy.deepcopy(value)
            document.inherited[(*place, key)] = (*origin, key)
        elif len(origin) == 1 and isinstance(value, dict) and isinstance(own.get(key), dict):
            _inherit(document, own[key], (*place, key), value, (*origin, key))


def _named(value: Any, name: str) -> Any:
    if isinstance(value, list):
        return [_named(item, name) for item in value]
    return value.replace("{dataset}", name) if isinstance(value, str) else value
