"""The extensions and their compiler flags. Everything else is in pyproject.toml."""

import os
import platform
from glob import glob

from Cython.Build import cythonize
from setuptools import Extension, setup

AVX2 = ["-mavx2", "-mfma", "-mbmi2", "-mprfchw"]
SIMD_FLAGS = {"baseline": []}
if platform.machine().lower() in ("x86_64", "amd64"):
    SIMD_FLAGS |= {"avx2": AVX2, "avx512": [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512vl"]}

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "initializedcheck": False,
    "auto_pickle": False,
}


def extension(name: str, source: str, flags: list[str]) -> Extension:
    module = Extension(
        f"w2vbench._{name}",
        [f"cython_kernels/{source}.pyx"],
        include_dirs=["cython_kernels"],
        depends=glob("cython_kernels/*.h"),
        # Python's own flags turn on -fwrapv, which keeps loops from being optimised.
        extra_compile_args=["-O3", "-g0", "-fno-wrapv", "-fno-math-errno", *flags],
    )
    # A folder for each, because one source makes several modules.
    return cythonize(
        module,
        build_dir=f"build/cython/{name}",
        include_path=["cython_kernels"],
        compiler_directives=DIRECTIVES,
    )[0]


PORTABLE = ["native", "encode", "rows", "vector_records", "bags"]
PER_LEVEL = ["train", "softmax", "search", "starspace"]

setup(
    ext_modules=[extension(name, name, []) for name in PORTABLE]
    + [
        extension(f"{name}_{level}", name, flags)
        for name in PER_LEVEL
        for level, flags in SIMD_FLAGS.items()
    ],
    options={"build_ext": {"parallel": os.cpu_count()}},
)
