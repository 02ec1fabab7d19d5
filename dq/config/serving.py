"""How a project's commands find its running `dq serve`: by a file beside dq.yaml."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from pydantic import BaseModel, ValidationError

from dq.core.errors import DqError
from dq.core.partition import Partition


class Serving(BaseModel, frozen=True, defer_build=True):
    report_port: int
    api_url: str | None = None  # Of the server that it started, if it did.

    def report_url(self, dataset: str = "", partition: Partition | None = None) -> str:
        fragment = f"#{quote(dataset)}/{partition.key}" if partition else ""
        return f"http://127.0.0.1:{self.report_port}/{quote(dataset)}{fragment}"


def _file(config_path: str, suffix: str) -> Path:
    path = Path(config_path)
    return path.parent / ".dq" / f"{path.name}.serve.{suffix}"


def last(config_path: str) -> Serving | None:
    """What the last `dq serve` wrote, whether or not it still runs."""
    try:
        return Serving.model_validate_json(_file(config_path, "json").read_bytes())
    except (OSError, ValidationError):
        return None


def running(config_path: str) -> Serving | None:
    """The lock tells, since it ends with its process, while a port can pass to another program."""
    if not (found := last(config_path)):
        return None
    from filelock import FileLock, Timeout

    try:
        with FileLock(_file(config_path, "lock"), blocking=False):
            return None
    except Timeout:
        return found
    except OSError:
        return None


def report_url(
    config_path: str, dataset: str = "", partition: Partition | None = None
) -> str | None:
    found = running(config_path)
    return found.report_url(dataset, partition) if found else None


@contextmanager
def claimed(config_path: str, warn: Callable[[str], None]) -> Iterator[Callable[[Serving], None]]:
    """Keeps a second `dq serve` out. Yields the function that says where this one is."""
    from filelock import FileLock, Timeout

    file = _file(config_path, "json")

    def announce(serving: Serving) -> None:
        with suppress(OSError):  # Warned of below.
            file.write_text(serving.model_dump_json())

    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(_file(config_path, "lock"), timeout=1))
            file.with_name(".gitignore").write_text("*\n")
            file.unlink(missing_ok=True)
        except Timeout:
            raise DqError(f"{config_path}: `dq serve` already runs here; stop it first") from None
        except OSError as error:
            cost = "so nothing links to the report, and `dq run` will not find this server"
            warn(f"{file.parent}: {error.strerror}, {cost}; make that folder writable.")
        yield announce
