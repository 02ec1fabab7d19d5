"""Scale-out on Dask. Only `connection`, `workers` and `shuffle` import it."""
