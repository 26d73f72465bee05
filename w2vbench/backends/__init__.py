"""Where training runs: on the CPU, on an NVIDIA GPU, or on a Dask cluster."""
