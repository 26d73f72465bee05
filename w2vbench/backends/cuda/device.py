"""Access to the current GPU through CuPy: checks, memory, kernels and matrix products."""

from __future__ import annotations

import os
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from w2vbench._runtime.extras import missing_extra

DeviceArray = Any  # a cupy.ndarray

LANES = 32  # threads in a warp
MIN_CAPABILITY = 70  # compute capability 7.0
MIN_CUDA_13_CAPABILITY = 75
MIN_TF32_CAPABILITY = 80
COMPILER_OPTIONS = ("--std=c++17",)
SECTOR_VALUES = 8  # floats in a 32-byte sector, the unit in which the GPU reads memory


def cupy() -> Any:
    """Return the `cupy` module, or raise a RuntimeError that says how to install it."""
    try:
        return import_module("cupy")
    except ImportError as error:
        advice = missing_extra("device='cuda'", "cuda")
        raise RuntimeError(f"{advice} ({str(error).strip()})") from error


@cache
def _first_process() -> int:
    """Return the id of the process that first started CUDA. A forked child inherits the answer."""
    return os.getpid()


def check_gpu() -> None:
    """Raise RuntimeError unless CuPy, a recent enough GPU and NVRTC are all available."""
    cuda = cupy().cuda
    if _first_process() != os.getpid():
        raise RuntimeError(
            "device='cuda' cannot be used in a process that was forked after its parent used it; "
            "start processes with multiprocessing's 'spawn' method"
        )
    try:
        cuda.runtime.getDeviceCount()  # fails if there is none
        capability = int(cuda.Device().compute_capability)
    except (RuntimeError, OSError) as error:
        raise RuntimeError(f"device='cuda' found no NVIDIA GPU that it can use ({error})") from None
    if capability < MIN_CAPABILITY:
        raise RuntimeError(
            f"device='cuda' needs a GPU of compute capability {MIN_CAPABILITY / 10} or more, "
            f"but this one has {capability / 10}"
        )
    try:
        version, _ = cuda.nvrtc.getVersion()
    except (ImportError, RuntimeError, OSError) as error:
        raise RuntimeError(f"device='cuda' needs the CUDA Toolkit's NVRTC ({error})") from None
    if version >= 13 and capability < MIN_CUDA_13_CAPABILITY:
        raise RuntimeError(
            f"CUDA {version} cannot compile for a GPU of compute capability {capability / 10}; "
            "install cupy-cuda12x[ctk] in place of this CuPy"
        )


def cublas() -> Any:
    """Return CuPy's cuBLAS bindings, or raise RuntimeError if cuBLAS cannot start."""
    cuda = cupy().cuda
    try:
        cuda.get_cublas_handle()
        return cuda.cublas
    except (ImportError, RuntimeError, OSError) as error:
        raise RuntimeError(f"device='cuda' cannot start cuBLAS ({error})") from None


def free_bytes() -> int:
    """Return the GPU's free memory, including what CuPy's pool holds for reuse."""
    return cupy().cuda.runtime.memGetInfo()[0] + cupy().get_default_memory_pool().free_bytes()


def check_free_memory(size: int, purpose: str) -> None:
    """Raise a MemoryError that names `purpose` unless `size` bytes are free on the GPU."""
    if size > (free := free_bytes()):
        raise MemoryError(
            f"{purpose} needs {size / 1e6:,.0f} MB on the GPU, but {free / 1e6:,.0f} MB are free"
        )


def round_up(count: int, step: int) -> int:
    return -(-count // step) * step


def source(name: str, **constants: int) -> str:
    """Return the source of `<name>.cu`, preceded by the constants and by warp.cuh.

    The header is pasted in, since CuPy's cache would not notice a change to an included file.
    """
    lines = [f"#define {constant} {value}" for constant, value in constants.items()]
    for file in ("warp.cuh", f"{name}.cu"):
        lines += [f'#line 1 "{file}"', Path(__file__).with_name(file).read_text("utf-8")]
    return "\n".join(lines)


@cache
def _module(name: str, **constants: int) -> Any:
    return cupy().RawModule(code=source(name, **constants), options=COMPILER_OPTIONS)


class Kernel:
    """A kernel of `<file>.cu`, compiled on first use with these constants.

    A Python int is passed as `i64` and a float as `double`. Seeds must be given as `np.uint64`.
    """

    def __init__(self, file: str, name: str, block_warps: int = 4, **constants: int) -> None:
        self.function = _module(file, **constants).get_function(name)
        self.block_warps = block_warps

    def on_warps(self, count: int, *arguments: Any) -> None:
        """Launch at least `count` warps, without waiting. None is passed as a null pointer."""
        blocks = -(-count // self.block_warps)
        self.function((blocks,), (self.block_warps * LANES,), tuple(map(_typed, arguments)))

    def on_threads(self, count: int, *arguments: Any) -> None:
        """Like `on_warps`, for at least `count` threads."""
        self.on_warps(-(-count // LANES), *arguments)


def _typed(argument: Any) -> Any:
    if argument is None:  # for which CuPy would pass a stray address
        return np.uint64(0)
    if isinstance(argument, int):
        return np.int64(argument)
    return np.float64(argument) if isinstance(argument, float) else argument


class Multiplier:
    """Multiplies contiguous float32 matrices. Tensor cores round the factors to 11 bits (TF32)."""

    def __init__(self, on_tensor_cores: bool) -> None:
        cuda, blas = cupy().cuda, cublas()
        self._blas, self._handle, self._type = (
            blas,
            cuda.get_cublas_handle(),
            cuda.runtime.CUDA_R_32F,
        )
        self._transposes = {"N": blas.CUBLAS_OP_N, "T": blas.CUBLAS_OP_T}
        self._arithmetic = blas.CUBLAS_COMPUTE_32F
        if on_tensor_cores and int(cuda.Device().compute_capability) >= MIN_TF32_CAPABILITY:
            self._arithmetic = blas.CUBLAS_COMPUTE_32F_FAST_TF32

    def __call__(
        self,
        transposes: str,
        left: DeviceArray,
        right: DeviceArray,
        out: DeviceArray,
        scale: float = 1,
        keep: float = 0,
    ) -> None:
        """Set out = keep * out + scale * left @ right. `transposes` has N or T for each factor."""
        rows, columns = out.shape
        depth = left.shape[0 if transposes[0] == "T" else 1]
        scalars = np.array([scale, keep], np.float32)
        # cuBLAS is column-major, so it gets the transposed product.
        self._blas.gemmEx(
            *(
                self._handle,
                self._transposes[transposes[1]],
                self._transposes[transposes[0]],
                columns,
                rows,
                depth,
            ),
            scalars.ctypes.data,
            *(right.data.ptr, self._type, right.shape[1]),
            *(left.data.ptr, self._type, left.shape[1]),
            scalars.ctypes.data + scalars.itemsize,
            *(out.data.ptr, self._type, columns),
            *(self._arithmetic, self._blas.CUBLAS_GEMM_DEFAULT),
        )
