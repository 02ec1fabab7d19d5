"""What each format offers: records to and from dictionaries."""

import importlib
from collections.abc import Callable, Mapping
from io import BytesIO
from typing import Any, Protocol

from dq.schema.definitions.shapes import Parsed
from dq.serde.errors import BadRecord
from dq.serde.framing import PLAIN

Encode = Callable[[Any], bytes]  # To a whole, uncompressed record.
Decode = Callable[[BytesIO], dict[str, Any]]  # From its payload.
Takers = Mapping[str, Callable[[Any], object]]  # Each takes a record of just that field.


class Codec(Protocol):
    """Its functions raise BadRecord, in words that quote no value.

    They are closures because a small record takes a microsecond, in which look-ups show.
    """

    def encoder(self) -> Encode: ...

    def decoder(self, exact: bool = False) -> Decode:
        """`exact` is for landing: an Avro union's named types come as `(name, value)`, and a
        Protobuf payload starts after its message's index, which each registry writes differently.
        """


def codec_of(parsed: Parsed) -> Codec:
    module = importlib.import_module(f"dq.serde.{parsed.definition.format}")
    return module.codec(parsed, PLAIN + parsed.definition.id.bytes)


def at_fault(record: Mapping[str, Any], takers: Takers) -> str:
    """Names the fields that are refused when tried alone. A library's own words quote values."""

    def refuses(name: str) -> bool:
        try:
            takers[name]({name: record[name]} if name in record else {})
        except Exception:
            return True
        return False

    return ", ".join(f'"{name}"' for name in takers if refuses(name))


def misfit(record: Any, takers: Takers, error: Exception) -> BadRecord:
    if not isinstance(record, Mapping):
        cause = f"a record is a dict, not a {type(record).__name__}"
    elif names := at_fault(record, takers):
        cause = f"{names} is missing, or does not fit the definition"
    elif record.keys() - takers.keys():
        cause = "it has a field that the definition lacks"
    else:
        cause = "it lacks a field that the definition requires"
    return BadRecord(f"the record cannot be encoded: {cause}", detail=str(error))
