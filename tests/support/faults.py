"""Makes the n-th write to the lake fail, just before or just after it takes effect."""

import itertools
from contextlib import ExitStack, contextmanager
from unittest import mock

from dq.lake.tables.delta.delta_table import Delta
from dq.lake.tables.iceberg.draft import Draft
from dq.lake.tables.staging import Staging
from dq.storage.local import LocalStore
from dq.storage.objects import ObjectStore

WRITES = [
    *itertools.product(
        [LocalStore, ObjectStore], ["write", "create", "copy", "delete", "delete_folder"]
    ),
    (Staging, "write"),
    (Delta, "commit"),
    (Draft, "commit"),
]


class Killed(BaseException):
    """Nothing in the product catches this, so nothing gets to tidy up."""


@contextmanager
def at_write(number, action, writes=WRITES):
    """Each write has two moments. Yields a list that holds True once `action` has been called."""
    moments, happened = itertools.count(), []

    def moment():
        if next(moments) == number:
            happened.append(True)
            action()

    def watched(write):
        def call(*args, **kwargs):
            moment()
            result = write(*args, **kwargs)
            moment()
            return result

        return call

    with ExitStack() as stack:
        for owner, name in writes:
            stack.enter_context(mock.patch.object(owner, name, watched(getattr(owner, name))))
        yield happened


def raising(error):
    def action():
        raise error

    return action
