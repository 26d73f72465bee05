"""The command `python -m w2vbench.eval`."""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from w2vbench.backends.machine import simd_level, usable_cores
from w2vbench.command_line import (
    Parser,
    add_training_options,
    check_output,
    run_command,
    training_settings,
)
from w2vbench.engine.atomic import write_file
from w2vbench.eval.corpora import write_corpus

PROGRAM = "python -m w2vbench.eval"
DEMONSTRATION_EPOCHS = 12  # gensim's four runs then take under a minute on two cores
DEMONSTRATION_NOTE = (
    "This is a small demonstration: on so little text, scores are low and noisy.\n"
    "Pass --corpus FILE or --corpus text8 for a real comparison."
)


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(
        prog=PROGRAM,
        description="Train skip-gram and CBOW with w2vbench and with gensim at the same settings, "
        "and compare their speed, memory and quality.",
    )
    parser.add_argument(
        "--corpus",
        metavar="FILE",
        help="a text file with one sentence a line, compressed or not, or 'text8' to download "
        f"that corpus (default: {DEMONSTRATION_EPOCHS} epochs on small samples in gensim's wheel)",
    )
    parser.add_argument("--encoding", default="utf-8", help="of the corpus (default: utf-8)")
    models = ["skip-gram", "cbow"]
    parser.add_argument(
        "--models", nargs="+", choices=models, default=models, help="(default: both)"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    add_training_options(parser)
    arguments = parser.parse_args(argv)
    return run_command(PROGRAM, lambda: _evaluate(arguments))


def _evaluate(arguments: argparse.Namespace) -> None:
    # These import gensim and SciPy, which --help should not wait for.
    from w2vbench.eval.comparison import compare
    from w2vbench.eval.report import as_json, as_table

    simd_level()
    if arguments.json:
        check_output(arguments.json)
    is_demonstration = arguments.corpus is None
    defaults = {"epochs": DEMONSTRATION_EPOCHS} if is_demonstration else {}
    settings = training_settings(arguments, **defaults)
    if settings["workers"] == -1:
        settings["workers"] = usable_cores()

    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder, "corpus.txt")
        write_corpus(arguments.corpus, arguments.encoding, corpus)
        results = compare(corpus, arguments.models, settings, _announce)
    name = "Wikipedia and news samples" if is_demonstration else Path(arguments.corpus).name
    print(as_table(name, settings, results))
    if is_demonstration:
        print(DEMONSTRATION_NOTE)
    if arguments.json:
        with write_file(arguments.json) as file:
            file.write(as_json(name, settings, results).encode())


def _announce(step: str) -> None:
    print(step, file=sys.stderr, flush=True)
