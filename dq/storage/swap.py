"""A compare-and-swap whose result is right whatever happens to the replies."""

import random
import time
import uuid
from collections.abc import Callable

from dq.core.errors import StorageError
from dq.core.refusals import answer

WRITER = "dqwriter"  # Where a file keeps the name of the write that made it.
MOST_TRIES = 8
PAUSE_SECONDS = 0.02


def swap(
    url: str,
    write: Callable[[str], object],
    written_by: Callable[[], str | None],
    says_taken: Callable[[Exception], bool],
) -> bool:
    """Whether `write`, which must fail if the file exists, is what made the file.

    A failure does not tell. A client that lost a reply sends its request again and meets its own
    file, and clients report S3's 409, which means "try again", as "it exists". So `write` is given
    a name to store with the file, and `written_by` reads it back: None if there is no file.
    """
    name = uuid.uuid4().hex
    for number in range(MOST_TRIES):
        try:
            write(name)
            return True
        except Exception as error:
            if (writer := written_by()) is not None:
                return writer == name
            if not says_taken(error):
                raise
        time.sleep(random.uniform(0, PAUSE_SECONDS * 2**number))
    raise StorageError(f"{url}: {answer(409)}")
