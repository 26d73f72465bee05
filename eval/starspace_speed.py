"""Times StarSpace beside the original and beside fastText, with the quality of each model."""

from __future__ import annotations

import argparse
import compileall
import io
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

from programs import run
from timing import Call, time_once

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
PEER_SECONDS = 6  # a peer that has taken this long on a experiment is not run again


class Experiment(NamedTuple):
    name: str
    data: str
    flags: str
    basedoc: str | None = None
    known: Sequence[str] = ()


REFERENCE = [
    Experiment("agnews", "agnews", "-dim 10 -epoch 5"),
    Experiment(
        "agnews-dot",
        "agnews",
        "-dim 10 -epoch 5 -similarity dot -adagrad 0 -negSearchLimit 5 -initRandSd 0.01",
    ),
    Experiment("cooking", "cooking", "-dim 100 -epoch 25 -lr 0.05"),
    Experiment("lastfm", "lastfm", "-trainMode 1 -epoch 100"),
    Experiment(
        "wiki",
        "wiki",
        "-trainMode 3 -fileFormat labelDoc -epoch 50 -lr 0.05 -initRandSd 0.01 "
        "-negSearchLimit 10 -minCount 5",
        basedoc="wiki.sentences.basedoc",
    ),
    Experiment(
        "fb15k237",
        "fb15k237",
        "-dim 50 -epoch 10 -lr 0.1 -adagrad 0 -similarity dot -maxNegSamples 50",
        known=["fb15k237.train", "fb15k237.valid"],
    ),
]
# For the first two, the best of six settings on held-out fifths of the training files.
FASTTEXT = [
    Experiment("fasttext-agnews", "agnews", "-epoch 5 -lr 0.5"),
    Experiment("fasttext-trec", "trec", "-epoch 5 -lr 1.0"),
    Experiment("fasttext-cooking", "cooking", "-epoch 25 -lr 1.0"),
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


def our_command(*arguments: str) -> str:
    """Run `w2vbench starspace` in a new process, and return its output."""
    return run(sys.executable, "-m", "w2vbench", "starspace", *arguments, "-thread", str(THREADS))


def our_call(*arguments: str) -> str:
    """Do the command's work in this process, and return its output."""
    with redirect_stdout(io.StringIO()) as output, redirect_stderr(io.StringIO()) as errors:
        if starspace.main([*arguments, "-thread", str(THREADS)]):
            raise RuntimeError(errors.getvalue())
    return output.getvalue()


class Record(dict[str, list[float]]):
    def add(self, name: str, value: float) -> None:
        self.setdefault(name, []).append(value)

    def wants(self, peer: str) -> bool:
        return sum(self.get(peer, ())) < PEER_SECONDS

    def times(self, peer: str, *ours: str) -> list[str]:
        theirs = median(self[peer])
        times = [median(self[name]) for name in ours]
        return [f"{theirs:.2f}", *(f"{own:.3f} ({theirs / own:.1f}x)" for own in times)]

    def spread(self, name: str) -> str:
        values = self[name]
        return f"{mean(values):.4f}" + f" ±{(max(values) - min(values)) / 2:.4f}" * (
            len(values) > 1
        )


def train_arguments(experiment: Experiment, files: Files, model: str) -> list[str]:
    flags = ["-defaults", "w2vbench"] if experiment in FASTTEXT else experiment.flags.split()
    return ["train", "-trainFile", files(f"{experiment.data}.train"), *flags, "-model", model]


def peer_training(
    experiment: Experiment, program: str, files: Files, model: str, seed: str = "1"
) -> None:
    if experiment in FASTTEXT:
        flags = [*experiment.flags.split(), "-thread", str(THREADS), "-seed", seed, "-verbose", "0"]
        run(
            program,
            "supervised",
            "-input",
            files(f"{experiment.data}.train"),
            "-output",
            model,
            *flags,
        )
    else:  # one of its threads only clips rows
        run(program, *train_arguments(experiment, files, model), "-thread", str(THREADS + 1))


WAYS = {"command": our_command, "in Python": our_call}


def ranking_calls(experiment: Experiment, program: str, files: Files, tsv: str) -> dict[str, Call]:
    """Return the original's test and ours. All load one model, and rank one pair of each line."""
    test = [
        "test",
        "-testFile",
        files(f"{experiment.data}.test"),
        "-model",
        tsv,
        *experiment.flags.split(),
    ]
    test += ["-basedoc", files(experiment.basedoc)] if experiment.basedoc else []
    ours: dict[str, Call] = {
        name: partial(way, *test, "-pairsPerExample", "1") for name, way in WAYS.items()
    }
    return {"peer": partial(run, program, *test, "-thread", str(THREADS)), **ours}


def beside_original(experiment: Experiment, program: str, files: Files) -> Iterator[list[str]]:
    flags, record = experiment.flags.split(), Record()
    parsed = parse_flags(flags)
    settings = {**ORIGINAL, **parsed.settings, "workers": THREADS}
    task = Task(
        Kind(parsed.options["trainMode"] or 0).name.lower(),
        files(f"{experiment.data}.test"),
        file_format=parsed.options["fileFormat"] or "fastText",
    )
    basedoc = experiment.basedoc and files(experiment.basedoc)
    files(f"{experiment.data}.train")  # unpacked before anything is timed

    def score(who: str, tsv: str) -> None:
        model = StarSpace.load_tsv(tsv, **settings)
        result = model.evaluate(task, candidates=basedoc, known=list(map(files, experiment.known)))
        second = result.any_label if experiment.data == "cooking" else result.filtered
        for name, ranks in (("raw", result.raw), ("second", second or result.raw)):
            for k in (1, 10):
                record.add(f"{who} {name} {k}", ranks.hits(k))

    for seed in map(str, range(1, ROUNDS + 1)):
        if record.wants("peer"):
            theirs = files.output("theirs")
            record.add("peer", time_once(peer_training, experiment, program, files, theirs))
            score("peer", f"{theirs}.tsv")
        for name, way in WAYS.items():
            if record.wants(name):
                train = train_arguments(experiment, files, ours := files.output("ours"))
                record.add(
                    name, time_once(way, *train, "-seed", seed + "0" * (name == "in Python"))
                )
                score("ours", f"{ours}.tsv")
    yield [experiment.name, "train, s", *record.times("peer", "command", "in Python")]

    for _ in range(ROUNDS):
        for name, call in ranking_calls(experiment, program, files, f"{theirs}.tsv").items():
            if record.wants(f"{name} test"):
                record.add(f"{name} test", time_once(call))
    yield [experiment.name, "test, s", *record.times("peer test", "command test", "in Python test")]
    for name in ("raw 1", "raw 10", "second 1", "second 10"):
        scores = [record.spread(f"{who} {name}") for who in ("peer", "ours")]
        yield [experiment.name, name.replace(" ", " hit@"), *scores, ""]


def beside_fasttext(experiment: Experiment, program: str, files: Files) -> Iterator[list[str]]:
    record = Record()
    files(f"{experiment.data}.train")  # unpacked before anything is timed
    lines = [
        line.split() for line in Path(files(f"{experiment.data}.test")).read_text().splitlines()
    ]

    def precision(predicted: Sequence[str]) -> float:
        return mean(label in line for label, line in zip(predicted, lines, strict=True))

    for seed in map(str, range(1, ROUNDS + 1)):
        if record.wants("peer"):
            theirs = files.output("theirs")
            record.add("peer", time_once(peer_training, experiment, program, files, theirs, seed))
            predicted = run(program, "predict", f"{theirs}.bin", files(f"{experiment.data}.test"))
            record.add("peer precision", precision(predicted.splitlines()))
        for name, way in WAYS.items():
            train = train_arguments(experiment, files, ours := files.output("ours"))
            record.add(name, time_once(way, *train, "-seed", seed))
        best = StarSpace.load(ours).predict(lines)
        record.add("precision", precision([f"__label__{b[0][0]}" if b else "" for b in best]))
    yield [experiment.name, "train, s", *record.times("peer", "command", "in Python")]
    yield [
        experiment.name,
        "precision@1",
        record.spread("peer precision"),
        record.spread("precision"),
        "",
    ]


def main() -> None:
    names = [experiment.name for experiment in REFERENCE + FASTTEXT]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of agnews.train and the others")
    parser.add_argument("--original", metavar="PROGRAM", help="a build of the original")
    parser.add_argument("--fasttext", metavar="PROGRAM")
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="NAME")
    arguments = parser.parse_args()
    if not (arguments.original or arguments.fasttext):
        parser.error("name a peer with --original or --fasttext")
    compileall.compile_dir(w2vbench.__path__[0], quiet=1)  # as an installer does
    rows = [["experiment", "measure", "peer", "our command", "in a running Python"]]
    with tempfile.TemporaryDirectory() as scratch:
        files = Files(arguments.data, Path(scratch))
        for experiments, compare, program in (
            (REFERENCE, beside_original, arguments.original),
            (FASTTEXT, beside_fasttext, arguments.fasttext),
        ):
            for experiment in experiments:
                if program and experiment.name in arguments.only:
                    print(experiment.name, file=sys.stderr)
                    rows += compare(experiment, program, files)
    print(align(rows, 2))


if __name__ == "__main__":
    main()
