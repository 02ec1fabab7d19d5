"""Every failure that dq explains to its user. Anything else is a bug."""

import difflib
from collections.abc import Iterable

from dq.core.refusals import refusal


class DqError(Exception):
    """The work could not run. The message names the place, the cause and the fix.

    The message never holds a cell value, so it may go into alerts and logs. `detail` may
    hold values: only commands that show rows print it.
    """

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(message)
        self.detail = detail


class ConfigError(DqError):
    """A mistake in dq.yaml, a command's arguments or a reference."""


class SettingError(ConfigError):
    """A mistake in the SQL of one setting, which `dq lint` lists with a ruleset's own."""

    def __init__(self, place: str, setting: str, problem: str) -> None:
        super().__init__(f"{place}: {setting}: {problem}")
        self.place, self.setting, self.problem = place, setting, problem


class BadRequest(ConfigError):
    """A mistake in a run's parameters. Whoever started it sees it, so nobody is paged."""


class StorageError(DqError):
    """A disk or an object store refused or failed."""


class NotFound(StorageError):
    """There is no such file."""


class UnreadableFile(DqError):
    """A file cannot be opened as the format that it claims to be."""


class DataFault(DqError):
    """The data is at fault as a whole, as with an unclosed quote. The gate blocks the date."""


class NotReady(DqError):
    """The date's files are still arriving."""


class Missing(DqError):
    """The date has no files, and it is too late to expect them."""


class Conflict(Exception):
    """The table moved since it was last refreshed. Nothing was committed."""


class Stale(Exception):
    """Another attempt changed what this one was judged on, so it has to start again."""


def is_failure(error: BaseException) -> bool:
    """As opposed to an interruption. Polars is not imported just to name its panic."""
    return isinstance(error, Exception) or type(error).__name__ == "PanicException"


def unexpected(error: BaseException) -> str:
    """A library's own words can quote cell values, so they are left out."""
    if isinstance(error, OSError) and (refused := refusal(error)):
        return refused
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'storage'}: {error.strerror}"
    return f"an unexpected {type(error).__name__}; run again with DQ_DEBUG=1 to see where"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A suggestion such as `did you mean "amount"?`, or nothing when no name is close."""
    by_folded = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    return f'did you mean "{by_folded[close[0]]}"?' if close else ""
