"""Times StarSpace beside the original and beside fastText, with the quality of each model."""

from __future__ import annotations

import argparse
import compileall
import io
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

from timing import Call

import w2vbench
from w2vbench import StarSpace
from w2vbench.cli import starspace
from w2vbench.cli.starspace_flags import parse_flags
from w2vbench.eval.report import align
from w2vbench.io.files import open_file
from w2vbench.starspace import ORIGINAL, Task
from w2vbench.starspace.tasks import Kind

THREADS = 2
ROUNDS = 5
PEER_SECONDS = 6  # a peer that has taken this long on a case is not run again
LONGEST_RUN = 600


class Case(NamedTuple):
    name: str
    data: str
    flags: str
    basedoc: str | None = None
    known: Sequence[str] = ()


REFERENCE = [
    Case("agnews", "agnews", "-dim 10 -epoch 5"),
    Case(
        "agnews-dot",
        "agnews",
        "-dim 10 -epoch 5 -similarity dot -adagrad 0 -negSearchLimit 5 -initRandSd 0.01",
    ),
    Case("cooking", "cooking", "-dim 100 -epoch 25 -lr 0.05"),
    Case("lastfm", "lastfm", "-trainMode 1 -epoch 100"),
    Case(
        "wiki",
        "wiki",
        "-trainMode 3 -fileFormat labelDoc -epoch 50 -lr 0.05 -initRandSd 0.01 "
        "-negSearchLimit 10 -minCount 5",
        basedoc="wiki.sentences.basedoc",
    ),
    Case(
        "fb15k237",
        "fb15k237",
        "-dim 50 -epoch 10 -lr 0.1 -adagrad 0 -similarity dot -maxNegSamples 50",
        known=["fb15k237.train", "fb15k237.valid"],
    ),
]
# For the first two, the best of six settings on held-out fifths of the training files.
FASTTEXT = [
    Case("fasttext-agnews", "agnews", "-epoch 5 -lr 0.5"),
    Case("fasttext-trec", "trec", "-epoch 5 -lr 1.0"),
    Case("fasttext-cooking", "cooking", "-epoch 25 -lr 1.0"),
]


class Files:
    """Unpacks data into a scratch folder, since the peers read only plain files."""

    def __init__(self, data: Path, scratch: Path) -> None:
        self.data, self.scratch = data, scratch

    def __call__(self, name: str) -> str:
        plain = self.scratch / name
        if not plain.exists():
            source = self.data / (name if (self.data / name).exists() else f"{name}.xz")
            with open_file(source) as packed, plain.open("wb") as file:
                shutil.copyfileobj(packed, file)
        return str(plain)

    def output(self, name: str) -> str:
        """Return a free name, so that no run pays for replacing a file."""
        for old in self.scratch.glob(f"{name}*"):
            old.unlink()
        return str(self.scratch / name)


def seconds(call: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def run(*command: str) -> str:
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    return subprocess.run(
        command, check=True, capture_output=True, text=True, timeout=LONGEST_RUN, env=environment
    ).stdout


def our_command(*arguments: str) -> None:
    run(sys.executable, "-m", "w2vbench", "starspace", *arguments, "-thread", str(THREADS))


def our_call(*arguments: str) -> None:
    """The command's work, without starting Python and importing."""
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as errors:
        if starspace.main([*arguments, "-thread", str(THREADS)]):
            raise RuntimeError(errors.getvalue())


class Record(dict[str, list[float]]):
    def add(self, name: str, value: float) -> None:
        self.setdefault(name, []).append(value)

    def wants(self, peer: str) -> bool:
        return sum(self.get(peer, ())) < PEER_SECONDS

    def race(self, peer: str, *ours: str) -> list[str]:
        theirs = median(self[peer])
        times = [median(self[name]) for name in ours]
        return [f"{theirs:.2f}", *(f"{own:.3f} ({theirs / own:.1f}x)" for own in times)]

    def spread(self, name: str) -> str:
        values = self[name]
        return f"{mean(values):.4f}" + f" ±{(max(values) - min(values)) / 2:.4f}" * (
            len(values) > 1
        )


def train_arguments(case: Case, files: Files, model: str) -> list[str]:
    flags = ["-defaults", "w2vbench"] if case in FASTTEXT else case.flags.split()
    return ["train", "-trainFile", files(f"{case.data}.train"), *flags, "-model", model]


def peer_training(case: Case, program: str, files: Files, model: str, seed: str = "1") -> None:
    if case in FASTTEXT:
        flags = [*case.flags.split(), "-thread", str(THREADS), "-seed", seed, "-verbose", "0"]
        run(program, "supervised", "-input", files(f"{case.data}.train"), "-output", model, *flags)
    else:  # one of its threads only clips rows
        run(program, *train_arguments(case, files, model), "-thread", str(THREADS + 1))


WAYS = {"command": our_command, "call": our_call}


def ranking_calls(case: Case, program: str, files: Files, tsv: str) -> dict[str, Call]:
    """Return the original's test and ours. All load one model, and rank one pair of each line."""
    test = ["test", "-testFile", files(f"{case.data}.test"), "-model", tsv, *case.flags.split()]
    test += ["-basedoc", files(case.basedoc)] if case.basedoc else []
    ours: dict[str, Call] = {
        name: partial(way, *test, "-pairsPerExample", "1") for name, way in WAYS.items()
    }
    return {"peer": partial(run, program, *test, "-thread", str(THREADS)), **ours}


def races(case: Case, program: str, files: Files) -> Iterator[tuple[str, Call, Call]]:
    """Yield each operation's name, the peer's way and ours, for timing alone."""
    files(f"{case.data}.train")
    places = {"command": "command", "call": "in Python"}

    def train(way: Callable[..., None]) -> None:
        way(*train_arguments(case, files, files.output("ours")))

    def peer() -> None:
        peer_training(case, program, files, files.output("theirs"))

    for name, way in WAYS.items():
        yield f"train, {places[name]}", peer, partial(train, way)
    if case not in FASTTEXT:
        our_call(*train_arguments(case, files, model := files.output("tested")))
        calls = ranking_calls(case, program, files, f"{model}.tsv")
        for name in WAYS:
            yield f"test, {places[name]}", calls["peer"], calls[name]


def beside_original(case: Case, program: str, files: Files) -> Iterator[list[str]]:
    flags, record = case.flags.split(), Record()
    parsed = parse_flags(flags)
    settings = {**ORIGINAL, **parsed.settings, "workers": THREADS}
    task = Task(
        Kind(parsed.options["trainMode"] or 0).name.lower(),
        files(f"{case.data}.test"),
        file_format=parsed.options["fileFormat"] or "fastText",
    )
    basedoc = case.basedoc and files(case.basedoc)
    files(f"{case.data}.train")  # unpacked before anything is timed

    def score(who: str, tsv: str) -> None:
        model = StarSpace.load_tsv(tsv, **settings)
        result = model.evaluate(task, candidates=basedoc, known=list(map(files, case.known)))
        second = result.any_label if case.data == "cooking" else result.filtered
        for name, ranks in (("raw", result.raw), ("second", second or result.raw)):
            for k in (1, 10):
                record.add(f"{who} {name} {k}", ranks.hits(k))

    for seed in map(str, range(1, ROUNDS + 1)):
        if record.wants("peer"):
            theirs = files.output("theirs")
            record.add("peer", seconds(peer_training, case, program, files, theirs))
            score("peer", f"{theirs}.tsv")
        for name, way in WAYS.items():
            if record.wants(name):
                train = train_arguments(case, files, ours := files.output("ours"))
                record.add(name, seconds(way, *train, "-seed", seed + "0" * (name == "call")))
                score("ours", f"{ours}.tsv")
    yield [case.name, "train, s", *record.race("peer", "command", "call")]

    for _ in range(ROUNDS):
        for name, call in ranking_calls(case, program, files, f"{theirs}.tsv").items():
            if record.wants(f"{name} test"):
                record.add(f"{name} test", seconds(call))
    yield [case.name, "test, s", *record.race("peer test", "command test", "call test")]
    for name in ("raw 1", "raw 10", "second 1", "second 10"):
        scores = [record.spread(f"{who} {name}") for who in ("peer", "ours")]
        yield [case.name, name.replace(" ", " hit@"), *scores, ""]


def beside_fasttext(case: Case, program: str, files: Files) -> Iterator[list[str]]:
    record = Record()
    files(f"{case.data}.train")  # unpacked before anything is timed
    lines = [line.split() for line in Path(files(f"{case.data}.test")).read_text().splitlines()]

    def precision(predicted: Sequence[str]) -> float:
        return mean(label in line for label, line in zip(predicted, lines, strict=True))

    for seed in map(str, range(1, ROUNDS + 1)):
        if record.wants("peer"):
            theirs = files.output("theirs")
            record.add("peer", seconds(peer_training, case, program, files, theirs, seed))
            predicted = run(program, "predict", f"{theirs}.bin", files(f"{case.data}.test"))
            record.add("peer precision", precision(predicted.splitlines()))
        for name, way in WAYS.items():
            train = train_arguments(case, files, ours := files.output("ours"))
            record.add(name, seconds(way, *train, "-seed", seed))
        best = StarSpace.load(ours).predict(lines)
        record.add("precision", precision([f"__label__{b[0][0]}" if b else "" for b in best]))
    yield [case.name, "train, s", *record.race("peer", "command", "call")]
    yield [
        case.name,
        "precision@1",
        record.spread("peer precision"),
        record.spread("precision"),
        "",
    ]


def main() -> None:
    names = [case.name for case in REFERENCE + FASTTEXT]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of agnews.train and the others")
    parser.add_argument("--original", metavar="PROGRAM", help="a build of the original")
    parser.add_argument("--fasttext", metavar="PROGRAM")
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="CASE")
    arguments = parser.parse_args()
    if not (arguments.original or arguments.fasttext):
        parser.error("name a peer with --original or --fasttext")
    compileall.compile_dir(w2vbench.__path__[0], quiet=1)  # as an installer does
    rows = [["case", "measure", "peer", "our command", "in a running Python"]]
    with tempfile.TemporaryDirectory() as scratch:
        files = Files(arguments.data, Path(scratch))
        for cases, race, program in (
            (REFERENCE, beside_original, arguments.original),
            (FASTTEXT, beside_fasttext, arguments.fasttext),
        ):
            for case in cases:
                if program and case.name in arguments.only:
                    print(case.name, file=sys.stderr)
                    rows += race(case, program, files)
    print(align(rows, 2))


if __name__ == "__main__":
    main()
