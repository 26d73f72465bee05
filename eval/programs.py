"""Runs the programs that are timed."""

import os
import subprocess

LONGEST_RUN = 600  # seconds
BLAS_HANDICAPS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


def fair_environment() -> dict[str, str]:
    """Return the environment without the variables that would slow a peer's BLAS."""
    return {name: value for name, value in os.environ.items() if name not in BLAS_HANDICAPS}


def run(*command: str) -> str:
    """Run a program, and return its output."""
    return subprocess.run(
        command,
        check=True,
        capture_output=True,
        text=True,
        timeout=LONGEST_RUN,
        env=fair_environment(),
    ).stdout
