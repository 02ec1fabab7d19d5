"""Scale-out on Dask."""
