"""Counts and trains on the workers of a Dask cluster. docs/cluster.md gives the method."""

try:
    import distributed  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError(
        "a cluster needs the extra `dask`; in a checkout, run pip install '.[dask]'"
    ) from error
