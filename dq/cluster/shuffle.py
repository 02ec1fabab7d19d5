"""Dask's peer-to-peer shuffle, which spills to disk and starts again when a worker dies.

It moves pandas frames. Each of their rows is one pickled parcel, so pandas converts no value.
"""

import pickle
from collections.abc import Callable, Sequence
from typing import Any

import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
from distributed import Client, Future, futures_of

from dq.cluster.sealing import Failure, Sealed, guarded, pickled
from dq.parallel import Parcels


def shuffled(
    client: Client,
    deal: Callable[[Any], Parcels],
    items: Sequence[Any],
    rounds: Sequence[tuple[int, Callable[[list[Any]], Parcels]]],
) -> list[Future]:
    empty = _packed([], 0)
    numbered = [Sealed(pair) for pair in enumerate(items)]
    frame = dd.from_map(_dealt, numbered, args=[Sealed(deal)], meta=empty, label="dq-deal")
    for piles, work in rounds:
        frame = frame.set_index("pile", divisions=list(range(piles + 1)), shuffle_method="p2p")
        frame = frame.map_partitions(_worked, Sealed(work), meta=empty, clear_divisions=True)
    futures = futures_of(client.persist(frame, priority=1))
    return sorted(futures, key=lambda future: future.key[-1])


def unpacked(pile: pd.DataFrame) -> list[Any]:
    """In the order of their senders, however they arrived."""
    return [pickle.loads(parcel) for parcel in pile.sort_values(["sender", "place"])["content"]]


def _packed(parcels: Parcels, sender: int) -> pd.DataFrame:
    sealed = [(pile, pickled(value)) for pile, value in parcels]
    contents = pa.array([content for _, content in sealed], pa.large_binary())
    numbers = {
        "pile": [pile for pile, _ in sealed],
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


def _worked(pile: pd.DataFrame, work: Sealed) -> pd.DataFrame:
    sender = int(pile.index[0]) if len(pile) else 0
    return _or_raise(guarded(lambda: _packed(work.open()(unpacked(pile)), sender)))


def _or_raise(outcome: pd.DataFrame | Failure) -> pd.DataFrame:
    if isinstance(outcome, Failure):
        raise outcome
    return outcome
