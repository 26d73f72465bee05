"""`make installs` checks the installed forms, which take minutes to build."""

import shutil
import subprocess
import sys

import w2vbench


def test_importing_an_unbuilt_checkout_says_what_to_do(tmp_path):
    shutil.copytree(
        w2vbench.__path__[0], tmp_path / "w2vbench", ignore=shutil.ignore_patterns("*.so")
    )
    command = [sys.executable, "-S", "-c", "import w2vbench"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "ImportError: w2vbench's kernels are not built" in result.stderr
    assert "pip install" in result.stderr
