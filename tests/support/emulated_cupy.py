"""Stands in for the parts of CuPy that the package uses, and runs its kernels on the CPU.

It is as strict as a GPU: its arrays do not mix with NumPy's, new memory holds rubbish, and a
kernel may not write outside an array.
"""

import ctypes
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np

COMPILER = shutil.which("c++")
HEADER = Path(__file__).with_name("emulated_warps.h")
GUARD_BYTES = 1024  # on each side of an array
RUBBISH = 0xFF  # NaN, or -1


class Array:
    def __init__(self, values, memory):
        self._values, self._memory = values, memory
        self.shape, self.dtype, self.nbytes = values.shape, values.dtype, values.nbytes
        self.data = SimpleNamespace(ptr=values.ctypes.data)

    def __len__(self):
        return len(self._values)

    def __array__(self, *args, **kwargs):
        raise TypeError("an array on the GPU was used on the host")

    def __getitem__(self, slices):
        return Array(self._values[slices], self._memory)

    def __setitem__(self, slices, other):
        self._values[slices] = other._values

    def reshape(self, *shape):
        return Array(self._values.reshape(shape), self._memory)

    def fill(self, value):
        self._values.fill(value)

    def get(self, out=None):
        if out is None:
            return self._values.copy()
        assert (out.shape, out.dtype, out.flags.c_contiguous) == (self.shape, self.dtype, True)
        out[:] = self._values
        return out

    def is_guarded(self):
        return (self._memory[:GUARD_BYTES] & self._memory[-GUARD_BYTES:] == RUBBISH).all()


def empty(shape, dtype):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.full(size + 2 * GUARD_BYTES, RUBBISH, np.uint8)
    return Array(memory[GUARD_BYTES:-GUARD_BYTES].view(dtype).reshape(shape), memory)


def full(shape, fill_value, dtype):
    made = empty(shape, dtype)
    made.fill(fill_value)
    return made


def zeros(shape, dtype):
    return full(shape, 0, dtype)


def array(obj, dtype=None, order="K", blocking=False):
    assert order == "C" or obj.flags.c_contiguous
    made = empty(obj.shape, dtype or obj.dtype)
    made._values[...] = obj
    return made


def asarray(a, blocking=False):
    return a if isinstance(a, Array) else array(a)


def cumsum(a):
    return array(np.cumsum(a._values))


class _Argument(ctypes.Structure):
    _fields_ = (("type", ctypes.c_char_p), ("bits", ctypes.c_uint64))


def _argument(value):
    if isinstance(value, Array):
        assert value._values.flags.c_contiguous
        return _Argument(f"*{value.dtype}".encode(), value.data.ptr)
    # CuPy would take None too, but the kernel would get a stray address for it.
    assert isinstance(value, np.generic), f"a kernel cannot take {type(value)}"
    return _Argument(str(value.dtype).encode(), int.from_bytes(value.tobytes(), "little"))


class RawModule:
    def __init__(self, code, options):
        names = re.findall(r"^KERNEL (?:\S+ )?(\w+)\(", code, re.MULTILINE)
        text = "\n".join([f'#include "{HEADER}"', code, *(f"EXPORT({name})" for name in names)])
        flags = ["-O1", "-fno-strict-aliasing", "-shared", "-fPIC", "-w", *options]
        with tempfile.TemporaryDirectory() as folder:
            path = f"{folder}/kernels.so"
            command = [COMPILER, *flags, "-o", path, "-x", "c++", "-"]
            subprocess.run(command, input=text, text=True, check=True)
            self._library = ctypes.CDLL(path)

    def get_function(self, name):
        function = getattr(self._library, f"launch_{name}")
        function.restype = ctypes.c_char_p

        def launch(grid, block, args):
            assert min(*grid, *block) > 0
            given = (_Argument * len(args))(*map(_argument, args))
            error = function(*grid, *block, given, len(args))
            assert not error, f"{name}: {error.decode()}"
            is_inside = all(value.is_guarded() for value in args if isinstance(value, Array))
            assert is_inside, f"{name} wrote outside an array"

        launch.num_regs = 128
        return launch


def _columns(address, rows, columns, step):
    assert step >= max(rows, 1)
    values = np.ctypeslib.as_array((ctypes.c_float * (columns * step)).from_address(address))
    return values.reshape(columns, step).T[:rows]


def _gemm(handle, transpose_a, transpose_b, m, n, k, alpha, *rest):
    """cublasGemmEx, on column-major float32 matrices."""
    a, _, a_step, b, _, b_step, beta, c, _, c_step, arithmetic, _ = rest
    left = _columns(a, k, m, a_step).T if transpose_a else _columns(a, m, k, a_step)
    right = _columns(b, n, k, b_step).T if transpose_b else _columns(b, k, n, b_step)
    if arithmetic == cuda.cublas.CUBLAS_COMPUTE_32F_FAST_TF32:  # which drops 13 bits
        left, right = ((m.view(np.int32) & -(1 << 13)).view(np.float32) for m in (left, right))
    scale, keep = (ctypes.c_float.from_address(address).value for address in (alpha, beta))
    out = _columns(c, m, n, c_step)
    with np.errstate(all="ignore"):
        out[:] = scale * (left @ right) + (keep * out if keep else 0)


def get_default_memory_pool():
    return SimpleNamespace(free_bytes=lambda: 0)


cuda = SimpleNamespace(
    Device=lambda: SimpleNamespace(compute_capability="90", attributes={"MultiProcessorCount": 1}),
    get_cublas_handle=lambda: 1,
    nvrtc=SimpleNamespace(getVersion=lambda: (12, 9)),
    runtime=SimpleNamespace(
        getDeviceCount=lambda: 1, memGetInfo=lambda: (8 << 30, 8 << 30), CUDA_R_32F=0
    ),
    cublas=SimpleNamespace(
        gemmEx=_gemm,
        CUBLAS_OP_N=0,
        CUBLAS_OP_T=1,
        CUBLAS_COMPUTE_32F=68,
        CUBLAS_COMPUTE_32F_FAST_TF32=77,
        CUBLAS_GEMM_DEFAULT=-1,
    ),
)
