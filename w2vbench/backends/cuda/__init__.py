"""Training and search on an NVIDIA GPU. CuPy is imported only once the GPU is asked for."""
