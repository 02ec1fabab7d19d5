"""What Dask carries for us. It prints arguments and exceptions, and both can hold cell values."""

import functools
import io
import pickle
import traceback
import uuid
from collections.abc import Callable
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import cloudpickle
import polars as pl

from dq.core.errors import ConfigError, DqError


class Sealed:
    """A pickled value that shows nothing of itself."""

    def __init__(self, value: Any) -> None:
        self.content, self.made_by = pickled(value), build()

    def open(self) -> Any:
        if self.made_by != build():
            raise ConfigError(
                f"the Dask cluster mixes {self.made_by} with {build()}; give its workers the "
                "same versions and kind of processor as the machine that runs dq"
            )
        return pickle.loads(self.content)

    def __repr__(self) -> str:
        return "<sealed>"

    def __sizeof__(self) -> int:
        return len(self.content)

    def __dask_tokenize__(self) -> str:
        return self.__dict__.setdefault("token", uuid.uuid4().hex)


class Failure(Exception):
    """A task's exception, sealed, for the driver to raise."""

    def opened(self) -> Exception:
        return pickle.loads(self.args[0].content)

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        frames = "".join(traceback.format_tb(error.__traceback__))
        error.add_note(f"On a Dask worker:\n{frames}")
        try:
            failure = cls(Sealed(error))
            if isinstance(failure.opened(), Exception):
                return failure
        except Exception:
            pass
        return cls(Sealed(RuntimeError(f"{type(error).__name__} on a Dask worker:\n{frames}")))


def guarded(work: Callable[[], Any]) -> Any:
    """The result, or a Failure that is linked to no other exception."""
    try:
        return work()
    except (Exception, pl.exceptions.PanicException) as error:
        return Failure.of(error)


@functools.cache
def build() -> str:
    """Equal keys meet only if every worker hashes them alike."""
    try:
        ours = version("dq-gate")
    except PackageNotFoundError:
        ours = "unreleased"
    probe = pl.DataFrame({"number": [1], "text": ["a"]}).hash_rows().item()
    return f"dq-gate {ours} on Polars {pl.__version__} (hash {probe % 2**32:08x})"


def pickled(value: Any) -> bytes:
    _Pickler(buffer := io.BytesIO()).dump(value)
    return buffer.getvalue()


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, DqError):  # Some are made from other arguments than they keep.
            return _rebuilt, (type(value), value.args), vars(value)
        return super().reducer_override(value)


def _rebuilt(kind: type[DqError], args: tuple[Any, ...]) -> DqError:
    error = kind.__new__(kind)
    error.args = args
    return error
