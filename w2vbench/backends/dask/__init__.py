"""Counts and trains on the workers of a Dask cluster. docs/cluster.md gives the method."""

from w2vbench._runtime.extras import missing_extra

try:
    import distributed  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(missing_extra("a cluster", "dask"), name=error.name) from error
