"""Why SQL could not run."""

from collections.abc import Iterable

from dq.core.errors import DqError, did_you_mean


class SqlError(DqError):
    """SQL is invalid, has no faithful translation, or failed."""


def unknown(kind: str, name: str, known: Iterable[str]) -> SqlError:
    hint = did_you_mean(name, known)
    return SqlError(f'there is no {kind} "{name}"' + (f": {hint}" if hint else ""))


def unsupported(what: str) -> SqlError:
    return SqlError(f"{what} is not supported in a rule's SQL")
