"""The Dask executor. The pipeline finds it by the entry point `dq.executors`."""
