"""The extensions and their compiler flags. Everything else is in pyproject.toml."""

import os
import platform
from glob import glob
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

SOURCES = {Path(path).stem: path for path in sorted(glob("cython_kernels/*/*.pyx"))}
INCLUDE_FOLDERS = sorted(glob("cython_kernels/*/"))  # so that a cimport needs no folder
PER_LEVEL = ["train", "softmax", "search", "starspace"]  # compiled once for each SIMD level
PORTABLE = [name for name in SOURCES if name not in PER_LEVEL]

AVX2 = ["-mavx2", "-mfma", "-mbmi2", "-mprfchw"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]
SIMD_FLAGS = {"baseline": []}
if platform.machine().lower() in ("x86_64", "amd64"):
    SIMD_FLAGS |= {"avx2": AVX2, "avx512": AVX512}

# Unlike CFLAGS, these override ours. `make sanitize` uses them.
LAST_FLAGS = os.environ.get("W2VBENCH_CFLAGS", "").split()

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "initializedcheck": False,
    "auto_pickle": False,
}

# Cython's own support code, which would otherwise be more than half of every extension.
SUPPORT = Extension("w2vbench._cyutility", ["_cyutility.c"], extra_compile_args=["-g0"])


def extension(name: str, source: str, flags: list[str]) -> Extension:
    return Extension(
        f"w2vbench._{name}",
        [SOURCES[source]],
        include_dirs=INCLUDE_FOLDERS,
        depends=glob("cython_kernels/*/*.h"),
        # Python's own flags turn on -fwrapv, which keeps loops from being optimised.
        extra_compile_args=["-O3", "-g0", "-fno-wrapv", "-fno-math-errno", *flags, *LAST_FLAGS],
    )


# A folder for each level, because one source makes several modules.
FOLDERS = {
    level: [extension(f"{name}_{level}", name, flags) for name in PER_LEVEL]
    for level, flags in SIMD_FLAGS.items()
}
FOLDERS["portable"] = [SUPPORT, *(extension(name, name, []) for name in PORTABLE)]

if __name__ == "__main__":  # Cython's worker processes may import this file
    setup(
        ext_modules=[
            module
            for folder, modules in FOLDERS.items()
            for module in cythonize(
                modules,
                build_dir=f"build/cython/{folder}",
                include_path=INCLUDE_FOLDERS,
                compiler_directives=DIRECTIVES,
                shared_utility_qualified_name=SUPPORT.name,
                nthreads=min(os.cpu_count() or 1, len(modules)),
            )
        ],
        options={"build_ext": {"parallel": os.cpu_count()}},
    )
