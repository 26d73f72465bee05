"""What the commands share: training options, the check of outputs, and one-line errors."""

import argparse
import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from w2vbench._runtime.errors import USER_ERRORS
from w2vbench.io.atomic import check_location, local_path
from w2vbench.io.files import FilePath, decode_error
from w2vbench.training.options import TRAINING_OPTIONS


class Parser(argparse.ArgumentParser):
    """An argument parser that reports a usage error in one line."""

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see --help)\n")


def add_training_options(parser: argparse.ArgumentParser) -> None:
    """Add an option for each numeric training setting of `Word2Vec`."""
    group = parser.add_argument_group("training")
    for name, kind, default, text in TRAINING_OPTIONS:
        flag = "--" + name.replace("_", "-")
        metavar = "N" if kind is int else "X"
        group.add_argument(flag, type=kind, metavar=metavar, help=f"{text} (default: {default:g})")


def training_settings(arguments: argparse.Namespace, **defaults: float) -> dict[str, Any]:
    """Return the options as arguments for `Word2Vec`. `defaults` replace the usual ones."""
    given = vars(arguments)
    return {
        name: defaults.get(name, default) if given[name] is None else given[name]
        for name, _, default, _ in TRAINING_OPTIONS
    }


def check_output(
    output: FilePath,
    what: str,
    holds: Callable[[Path], bool],
    inputs: Iterable[FilePath | None] = (),
) -> None:
    """Raise an error unless a command may write `what` to `output`.

    No command replaces one of its inputs, or a non-empty file of another kind than it writes.
    `holds(path)` tells whether a file is of that kind; if it raises a reader's error, it is not.
    """
    path = Path(output).expanduser()
    check_location(path)
    if local_path(path) is None:  # a stream is written to, and not replaced
        return
    if path.resolve() in {Path(other).expanduser().resolve() for other in inputs if other}:
        raise ValueError(f"{path} is named twice, and writing it would overwrite the other")
    if not (path.exists() and path.stat().st_size):
        return
    with suppress(*USER_ERRORS):
        if holds(path):
            return
    raise FileExistsError(
        f"{path} exists and does not hold {what}, so it is not overwritten. "
        "Name another output, or delete the file first"
    )


def input_lines(encoding: str) -> Iterator[str]:
    """Yield the lines of standard input, each as soon as it is there."""
    if isinstance(sys.stdin, io.TextIOWrapper):  # strict decoding fails a whole buffer, not a line
        sys.stdin.reconfigure(encoding=encoding, errors="surrogateescape", newline=None)
    for number, line in enumerate(sys.stdin, 1):
        try:
            line.encode(encoding, "surrogateescape").decode(encoding)
        except UnicodeDecodeError as error:
            raise decode_error(error, f"standard input, line {number}") from None
        yield line


def run_command(program: str, command: Callable[[], None]) -> int:
    """Run a command and return its exit status. A user error is printed in one line."""
    try:
        command()
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except USER_ERRORS as error:
        message = error.args[0] if isinstance(error, KeyError) else str(error) or repr(error)
        print(f"{program}: error: {' '.join(str(message).splitlines())}", file=sys.stderr)
        return 1
    return 0
