"""pydantic's findings in the words of someone who edits dq.yaml."""

import dataclasses
import typing
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from dq.config.document import Document, Place
from dq.core.errors import did_you_mean

UNKNOWN = ("extra_forbidden", "unexpected_keyword_argument")
EXPECTED = {
    **dict.fromkeys(
        ["model_type", "dataclass_type", "dict_type"], "expected `name: value` entries"
    ),
    **dict.fromkeys(["list_type", "tuple_type", "set_type"], "expected a list, such as [a, b]"),
    "string_type": "expected text; quote it if it starts with { or [",
    "missing": "this setting is required",
}


def describe(error: ErrorDetails, model: type[BaseModel], document: Document) -> str:
    place = tuple(part for part in error["loc"] if part != "[key]")
    if error["type"] in UNKNOWN:
        known = list(keys_at(model, place[:-1]))
        hint = did_you_mean(str(place[-1]), known) or f"the keys here are {', '.join(known)}"
        return f'{document.locate(place)}: unknown key "{place[-1]}"; {hint}'
    cause = EXPECTED.get(error["type"]) or error["msg"].removeprefix("Value error, ")
    setting = ".".join(map(str, document.as_written(place)))
    return ": ".join(filter(None, [document.locate(place), setting, cause]))


def keys_at(annotation: Any, place: Place) -> Iterator[str]:
    """The keys that a model accepts at a place in its data."""
    arguments = typing.get_args(annotation)
    if fields := fields_of(annotation):
        yield from keys_at(fields.get(str(place[0])), place[1:]) if place else fields
    elif typing.get_origin(annotation) in (dict, list):
        yield from keys_at(arguments[-1], place[1:])
    else:
        for argument in arguments:
            yield from keys_at(argument, place)


def fields_of(annotation: Any) -> dict[str, Any]:
    if not isinstance(annotation, type):
        return {}
    if issubclass(annotation, BaseModel):
        return {f.alias or name: f.annotation for name, f in annotation.model_fields.items()}
    if dataclasses.is_dataclass(annotation):
        return {field.name: field.type for field in dataclasses.fields(annotation)}
    return {}
