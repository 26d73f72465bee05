"""Where the kernels run."""
