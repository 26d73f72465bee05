"""Compiles the CUDA source with NVIDIA's run-time compiler, which needs no GPU."""

import ctypes
from importlib import metadata

import pytest

from w2vbench.backends.cuda.device import COMPILER_OPTIONS, source
from w2vbench.backends.cuda.sampling import kernel_constants

BUILDS = {
    "windows": ("windows", {}),
    "search": ("search", {}),
    "softmax, skip-gram": ("softmax", {"SKIP_GRAM": 1}),
    "softmax, CBOW": ("softmax", {"SKIP_GRAM": 0}),
    "skip-gram": ("sampling", kernel_constants(True, 104, 5)),
    "CBOW": ("sampling", kernel_constants(False, 104, 5)),
    "long rows": ("sampling", kernel_constants(True, 1 << 20, 1 << 20)),
}


@pytest.fixture(scope="module")
def nvrtc():
    try:
        files = metadata.files("nvidia-cuda-nvrtc-cu12")
    except metadata.PackageNotFoundError:
        pytest.skip("needs nvidia-cuda-nvrtc-cu12")
    # Under AddressSanitizer, the compiler would not find its built-ins by itself.
    ctypes.CDLL(str(next(f for f in files if f.name.startswith("libnvrtc-builtins.so")).locate()))
    return ctypes.CDLL(str(next(f for f in files if f.name == "libnvrtc.so.12").locate()))


def compile_for(nvrtc, code, architecture):
    """Return the compiler's status and its messages."""
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    options = [*COMPILER_OPTIONS, f"-arch={architecture}"]
    listed = (ctypes.c_char_p * len(options))(*map(str.encode, options))
    assert not nvrtc.nvrtcCreateProgram(ctypes.byref(program), code.encode(), None, 0, None, None)
    status = nvrtc.nvrtcCompileProgram(program, len(options), listed)
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    nvrtc.nvrtcGetProgramLog(program, log := ctypes.create_string_buffer(size.value))
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return status, log.value.decode()


@pytest.mark.parametrize("architecture", ["sm_70", "sm_90"])
@pytest.mark.parametrize("build", BUILDS)
def test_compiles_without_a_warning(nvrtc, build, architecture):
    name, constants = BUILDS[build]
    status, log = compile_for(nvrtc, source(name, **constants), architecture)
    assert not status, log
    assert ".cu" not in log  # a warning that the architecture is old names no file


def test_a_missing_constant_does_not_compile(nvrtc):
    status, log = compile_for(nvrtc, source("softmax"), "sm_90")
    assert status
    assert "SKIP_GRAM" in log
