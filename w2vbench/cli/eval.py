"""The command `python -m w2vbench.eval`: its options. `eval_actions.py` carries them out."""

import argparse
import math
from collections.abc import Sequence
from pathlib import Path

from w2vbench.backends.devices import DEVICES
from w2vbench.cli.common import Parser, add_training_options, run_command
from w2vbench.eval import MAX_WORDS, REPORT_FORMATS
from w2vbench.eval.trainers.plan import DEMONSTRATION_EPOCHS, LIBRARIES, RECIPES, SOURCES
from w2vbench.training.options import TRAINING_OPTIONS
from w2vbench.vector_files import FORMATS, FORMATS_HELP

PROGRAM = "python -m w2vbench.eval"
PLAN_OPTIONS = (
    *("corpus", "models", "libraries", "sources", "seeds"),
    *(name for name, *_ in TRAINING_OPTIONS),
)


def main(argv: Sequence[str] | None = None) -> int:
    """Run `python -m w2vbench.eval`, and return its exit status."""
    parser = _parser()
    arguments = parser.parse_intermixed_args(argv)
    arguments.task = _task(parser, arguments)

    def command() -> None:
        # It imports gensim, which --help should not wait for.
        from w2vbench.cli.eval_actions import run

        run(arguments)

    return run_command(PROGRAM, command)


def _task(parser: Parser, arguments: argparse.Namespace) -> str:
    """Return "vectors" or "training", and refuse the options that it would not use."""

    def given(*names: str) -> list[str]:
        used = [name for name in names if vars(arguments)[name] not in (None, [])]
        return ["--" + name.replace("_", "-") for name in used]

    training = given(*PLAN_OPTIONS, "suite", "peer", "runs", "scheduler")
    if arguments.vectors and arguments.corpus:
        parser.error("--corpus takes one path or quoted pattern, and no files of vectors beside it")
    if arguments.vectors and training:
        parser.error(f"{training[0]} is for training, and cannot be used with files of vectors")
    if arguments.suite and given(*PLAN_OPTIONS):
        parser.error(f"{given(*PLAN_OPTIONS)[0]} cannot be used with --suite; put it in the file")
    if arguments.tolerance is not None and not (
        arguments.save_baseline and 0 <= arguments.tolerance < math.inf
    ):
        parser.error("--tolerance needs --save-baseline, and must be finite and not negative")
    if arguments.scheduler is not None and given("check", "save_baseline"):
        parser.error("a baseline holds one machine's figures, so it cannot go with --scheduler")
    if arguments.as_seeds and not arguments.vectors:
        parser.error("--as-seeds needs files of vectors; to train with several seeds, use --seeds")
    if arguments.restrict_vocab < 0:
        parser.error("--restrict-vocab must not be negative")
    if arguments.vectors:
        return "vectors"
    if (baselines := given("check", "save_baseline")) and not training:
        parser.error(f"{baselines[0]} needs files of vectors or something to train")
    return "training"


def _parser() -> Parser:
    parser = Parser(
        prog=PROGRAM,
        usage="%(prog)s [VECTORS ... | --corpus PATH | --suite FILE] [options]",
        description="Score and compare files of word vectors. Or, with no such file, train with "
        "w2vbench and with gensim at the same settings, and compare speed, memory and quality.",
        epilog=FORMATS_HELP,
    )
    parser.add_argument(
        "vectors",
        nargs="*",
        metavar="VECTORS",
        help="files to score; each is compared with the first",
    )
    parser.add_argument(
        "--encoding", help="of the corpus, the vectors and your sets (default: utf-8)"
    )
    text = "where w2vbench trains and analogies are searched (default: cpu)"
    parser.add_argument("--device", choices=DEVICES, default="cpu", help=text)
    add = parser.add_argument_group("files of vectors").add_argument
    add("--from", dest="format", choices=FORMATS, help="their format, if not that of their suffix")
    add("--as-seeds", action="store_true", help="they are one model, trained with several seeds")
    add("--unicode-errors", choices=["strict", "replace", "ignore"], default="strict")
    add("--allow-numbers-in-keys", action="store_true", help="accept keys such as 'route 66'")
    _add_set_options(parser)
    _add_plan_options(parser)
    add_training_options(parser)

    add = parser.add_argument_group("reports").add_argument
    for name in REPORT_FORMATS:
        add(f"--{name}", type=Path, metavar="FILE", help="also write the results here")
    add("--sections", action="store_true", help="show analogy sections in the tables")
    group = parser.add_argument_group(
        "regression checks", "These need files of vectors, or something to train."
    )
    add = group.add_mutually_exclusive_group().add_argument
    add("--check", type=Path, metavar="BASELINE", help="exit with 1 if a figure is below its floor")
    add("--save-baseline", type=Path, metavar="BASELINE", help="store this run's figures")
    text = "how far a score may fall (default: what another seed could lose)"
    group.add_argument("--tolerance", type=float, metavar="X", help=text)
    return parser


def _add_set_options(parser: Parser) -> None:
    add = parser.add_argument_group("data sets").add_argument
    add(
        "--sets",
        nargs="+",
        metavar="NAME",
        help="published sets by name, kind or language, or all, bundled or none (default: all)",
    )
    add("--list-sets", action="store_true", help="list the published sets, and stop")
    add("--pairs", action="append", metavar="FILE", help="add your own set of rated pairs")
    add("--columns", nargs=3, metavar="COLUMN", help="of the two words and the score, if in doubt")
    add(
        "--skip-rows", type=int, default=0, metavar="N", help="first lines to skip in your own sets"
    )
    add("--analogies", action="append", metavar="FILE", help="add your own questions, or a folder")
    add("--sets-encoding", metavar="ENCODING", help="of your own sets alone (default: --encoding)")
    add("--data-dir", metavar="FOLDER", help="read published sets from here, and download none")
    add("--offline", action="store_true", help="download no set")
    add(
        "--restrict-vocab",
        type=int,
        default=MAX_WORDS,
        metavar="N",
        help=f"use only the first N words; 0 uses all (default: {MAX_WORDS})",
    )
    add("--case-sensitive", action="store_true", help="tell 'Paris' from 'paris'")


def _add_plan_options(parser: Parser) -> None:
    add = parser.add_argument_group("what to train").add_argument
    add(
        "--corpus",
        metavar="PATH",
        help="a text file with one sentence a line, compressed or not; a folder, a quoted pattern "
        "or an encoded corpus; or 'text8' to download that corpus "
        f"(default: {DEMONSTRATION_EPOCHS} epochs on small samples in gensim's wheel)",
    )
    add(
        "--models",
        nargs="+",
        choices=list(RECIPES),
        metavar="MODEL",
        help=f"of {', '.join(RECIPES)} (default: the first two)",
    )
    add("--libraries", nargs="+", choices=LIBRARIES, help="(default: both)")
    add("--sources", nargs="+", choices=SOURCES, help="(default: the first two)")
    add("--seeds", type=int, metavar="N", help="train with N seeds, and report their spread")
    add(
        "--peer",
        action="append",
        metavar="COMMAND",
        help="also time this trainer, which reads {corpus} and writes word2vec vectors to {output}",
    )
    add("--suite", type=Path, metavar="FILE", help="a TOML file of corpora, models and settings")
    add(
        "--runs",
        type=Path,
        metavar="FOLDER",
        help="keep finished runs here, and use them again (default for NAME.toml: NAME.runs)",
    )
    add("--scheduler", metavar="ADDRESS", help="spread the runs over this Dask cluster's workers")
