"""Runs a peer: an outside trainer, given as a command with placeholders such as `{corpus}`."""

import re
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any

import w2vbench

PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")
MODEL_PLACEHOLDERS = {"sg", "cbow", "hs"}
# .vec first, since fastText's .bin is its own format.
OUTPUT_SUFFIXES = (".vec", ".txt", "", ".bin")
QUOTED_OUTPUT = 400  # characters of a failed peer's output, for the error message


def placeholders(command: str) -> set[str]:
    """Return the names that a command has in braces."""
    return set(PLACEHOLDER.findall(command))


def split_command(command: str) -> list[str]:
    """Split a command into arguments as a shell would."""
    try:
        return shlex.split(command)
    except ValueError as error:
        raise ValueError(f"the peer command {command!r} cannot be read: {error}") from None


def check_peer(command: str, settings: Collection[str]) -> None:
    """Raise an error if a command's placeholders are wrong, or its program is missing."""
    used, known = placeholders(command), {"corpus", "output", *MODEL_PLACEHOLDERS, *settings}
    if not {"corpus", "output"} <= used:
        raise ValueError(f"the peer command {command!r} must use {{corpus}} and {{output}}")
    if used - known:
        raise ValueError(f"a peer's placeholder {{{min(used - known)}}} is not in {sorted(known)}")
    if not shutil.which(program := split_command(command)[0]):
        raise FileNotFoundError(f"there is no program {program} to run as a peer")


def run_peer(
    command: str, corpus: str, settings: dict[str, Any], folder: Path
) -> tuple[float, Any]:
    """Return the command's seconds, and the vectors that it wrote."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        output, log = Path(scratch, "vectors").resolve(), Path(scratch, "log")
        values = {"sg": 0, "hs": 0, **settings, "corpus": corpus, "output": output}
        values["cbow"] = int(not values["sg"])
        # Filled in after splitting and run with no shell, so a path is always one argument.
        arguments = [
            PLACEHOLDER.sub(lambda match: str(values[match[1]]), argument)
            for argument in split_command(command)
        ]
        with log.open("wb") as file:
            start = time.perf_counter()
            status = subprocess.call(arguments, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
            seconds = time.perf_counter() - start
        written = [path for end in OUTPUT_SUFFIXES if (path := output.with_suffix(end)).is_file()]
        if status or not written:
            fault = f"ended with status {status}" if status else "wrote no vectors to {output}"
            said = log.read_text("utf-8", "replace").strip()[-QUOTED_OUTPUT:]
            raise RuntimeError(f"the peer {arguments[0]} {fault}: {said}")
        try:
            return seconds, w2vbench.KeyedVectors.load_word2vec_format(
                written[0], binary=written[0].suffix == ".bin", unicode_errors="replace"
            )
        except (ValueError, EOFError) as error:
            advice = "a binary file must be written to {output}.bin"
            raise ValueError(f"the peer {arguments[0]}: {error} ({advice})") from None
