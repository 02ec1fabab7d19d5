"""Reaches the scheduler that `dask:` names, or starts one on this machine."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from dq.core.errors import ConfigError

if TYPE_CHECKING:
    from dq.cluster.workers import DaskExecutor

LOCAL = "local"
MOST_LOCAL_WORKERS = 8
CONNECT_SECONDS = 10


@contextmanager
def connected(address: str, place: str) -> Iterator["DaskExecutor"]:
    """`place` is where the address is given, for messages."""
    try:
        from distributed import Client
    except ImportError:
        raise ConfigError(
            f"{place}: `dask:` needs Dask; install it with `pip install 'dq-gate[dask]'`"
        ) from None
    from dq.cluster.workers import DaskExecutor

    with ExitStack() as stack:
        try:
            target = stack.enter_context(local_cluster()) if address == LOCAL else address
            client = Client(target, timeout=CONNECT_SECONDS, set_as_default=False, name="dq")
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise ConfigError(f"{place}: {_trouble(address)}", str(error)) from None
        stack.callback(client.close)
        yield DaskExecutor(client)


def local_cluster(workers: int | None = None, **options: Any) -> Any:
    """Worker processes that share this machine's cores. Every socket is on loopback."""
    from dask.system import CPU_COUNT
    from distributed import LocalCluster

    workers = min(CPU_COUNT, MOST_LOCAL_WORKERS) if workers is None else workers
    threads = os.environ.get("POLARS_MAX_THREADS") or str(max(CPU_COUNT // (workers or 1), 1))
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        # Even without a dashboard there is an HTTP server, which would take port 8787.
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        env={"POLARS_MAX_THREADS": threads},
        **{"silence_logs": logging.CRITICAL, **options},
    )


def _trouble(address: str) -> str:
    if address == LOCAL:
        return (
            "the local Dask cluster did not start; in a script, call dq under "
            '`if __name__ == "__main__":`'
        )
    return f"no Dask scheduler answers at {address}; start it, or write `dask: local`"
