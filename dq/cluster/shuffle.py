"""Dask's peer-to-peer shuffle, which spills to disk and starts again when a worker dies.

It moves pandas frames. Each of their rows is one pickled part, so pandas converts no value.
"""

import pickle
from collections.abc import Callable, Sequence
from typing import Any

import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
from distributed import Client, Future, futures_of

from dq.cluster.exchange import Routed
from dq.cluster.sealing import Failure, Sealed, guarded, pickled


def shuffled(
    client: Client,
    deal: Callable[[Any], Routed],
    items: Sequence[Any],
    rounds: Sequence[tuple[int, Callable[[list[Any]], Routed]]],
) -> list[Future]:
    empty = _packed([], 0)
    numbered = [Sealed(pair) for pair in enumerate(items)]
    frame = dd.from_map(_dealt, numbered, args=[Sealed(deal)], meta=empty, label="dq-deal")
    for buckets, work in rounds:
        frame = frame.set_index("bucket", divisions=list(range(buckets + 1)), shuffle_method="p2p")
        frame = frame.map_partitions(_worked, Sealed(work), meta=empty, clear_divisions=True)
    futures = futures_of(client.persist(frame))
    return sorted(futures, key=lambda future: future.key[-1])


def unpacked(bucket: pd.DataFrame) -> list[Any]:
    """In the order of their senders, however they arrived."""
    return [pickle.loads(part) for part in bucket.sort_values(["sender", "place"])["content"]]


def _packed(routed: Routed, sender: int) -> pd.DataFrame:
    sealed = [(bucket, pickled(value)) for bucket, value in routed]
    contents = pa.array([content for _, content in sealed], pa.large_binary())
    numbers = {
        "bucket": [bucket for bucket, _ in sealed],
        "sender": [sender] * len(sealed),
        "place": list(range(len(sealed))),
    }
    frame = pd.DataFrame(numbers, dtype="int64")
    return frame.assign(content=pd.arrays.ArrowExtensionArray(contents))


def _dealt(numbered: Sealed, deal: Sealed) -> pd.DataFrame:
    def work() -> pd.DataFrame:
        sender, item = numbered.open()
        return _packed(deal.open()(item), sender)

    return _or_raise(guarded(work))


def _worked(bucket: pd.DataFrame, work: Sealed) -> pd.DataFrame:
    sender = int(bucket.index[0]) if len(bucket) else 0
    return _or_raise(guarded(lambda: _packed(work.open()(unpacked(bucket)), sender)))


def _or_raise(outcome: pd.DataFrame | Failure) -> pd.DataFrame:
    if isinstance(outcome, Failure):
        raise outcome
    return outcome
