"""The state machines have too few partitions for a run to group them by itself."""

from unittest.mock import patch

from dq.pipeline import run


def maybe_in_groups(rng):
    return patch.object(run, "MOST_ALONE", rng.choice([1, run.MOST_ALONE]))
