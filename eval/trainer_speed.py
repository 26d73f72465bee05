"""Times the two softmax objectives beside their peers, and deterministic threads."""

from __future__ import annotations

import argparse
import math
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import gensim.models
import numpy as np
from trainer_fine_tuning import GENERAL_SETS, general_scores

import w2vbench
from w2vbench import KeyedVectors, Word2Vec
from w2vbench.backports import zip
from w2vbench.engine.files import open_text

CORPUS = "corpus/wiki17m.txt.xz"
SIZE = 100
GEMM_SIZE = 2048
TURNS = 5


def seconds(*calls: Callable[[], object], turns: int = TURNS) -> list[float]:
    """Return each call's median time, from turns in which they alternate."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(turns):
        for call, own_times in zip(calls, times, strict=True):
            time.sleep(0.2)  # BLAS threads spin for a while after their work
            start = time.perf_counter()
            call()
            own_times.append(time.perf_counter() - start)
    return list(map(median, times))


def write_start(data: Path, words: int | None, folder: Path) -> Path:
    """Write the whole lines of the corpus that hold its first words, or all of it."""
    path, left = folder / "start.txt", words or math.inf
    with open_text(data / CORPUS, "utf-8") as source, path.open("w", encoding="utf-8") as file:
        for line in source:
            file.write(line)
            if (left := left - len(line.split())) <= 0:
                break
    return path


def beside_gensim(data: Path, folder: Path, workers: int) -> None:
    """Hierarchical softmax. gensim's run, in its faster mode, is between two of ours."""
    text = write_start(data, None, folder)
    for name, sg in (("skip-gram", 1), ("CBOW", 0)):
        for library in (w2vbench, gensim.models, w2vbench):
            start = time.perf_counter()
            model = library.Word2Vec(
                corpus_file=str(text), sg=sg, hs=1, negative=0, workers=workers
            )
            elapsed = time.perf_counter() - start
            scores = zip(
                GENERAL_SETS, general_scores(KeyedVectors.adopt(model.wv), data), strict=True
            )
            figures = ", ".join(f"{measure} {score:.3f}" for measure, score in scores)
            print(f"{name}, {library.__name__}: {elapsed:.1f} s, {figures}", flush=True)


def beside_gemm(data: Path, folder: Path, workers: int) -> None:
    """CBOW's arithmetic is easy to count: three products of each word with the vocabulary."""
    model = Word2Vec(softmax=True, vector_size=SIZE, sample=0, workers=workers)
    model.build_vocab(corpus_file=data / CORPUS)
    text = write_start(data, 8000, folder)
    train = partial(
        model.train, corpus_file=text, total_words=len(text.read_text().split()), epochs=1
    )
    words, _ = train()
    matrix = np.random.default_rng(1).random((GEMM_SIZE, GEMM_SIZE), np.float32)
    ours, numpy = seconds(train, lambda: [matrix @ matrix for _ in range(10)])
    ours_rate = 6 * SIZE * len(model.wv) * words / ours / 1e9
    numpy_rate = 20 * GEMM_SIZE**3 / numpy / 1e9
    print(
        f"exact softmax over {len(model.wv):,} words: {ours_rate:.0f} GFLOP/s, "
        f"{ours_rate / numpy_rate:.0%} of NumPy's {numpy_rate:.0f}"
    )


def beside_fasttext(data: Path, folder: Path, workers: int) -> None:
    """Both run from file to saved vectors. Neither subsamples, since their rules differ."""
    for mode, size in (("skipgram", 20_000), ("cbow", 40_000)):
        text = write_start(data, size, folder)
        words = len(tokens := text.read_text().split())
        flags = f"-loss softmax -dim {SIZE} -epoch 1 -minCount 1 -t 1 -maxn 0 -verbose 0"
        command = ["fasttext", mode, "-input", str(text), "-output", str(folder / "out")]
        command += [*flags.split(), "-thread", str(workers)]

        def train(text: Path = text, sg: bool = mode == "skipgram") -> None:
            settings: dict[str, Any] = {"epochs": 1, "min_count": 1, "sample": 0, "sg": sg}
            model = Word2Vec(corpus_file=text, softmax=True, workers=workers, **settings)
            model.wv.save_word2vec_format(folder / "ours.vec")

        ours, theirs = seconds(train, partial(subprocess.run, command, check=True), turns=1)
        vocabulary = len(set(tokens))
        print(
            f"{mode} over {vocabulary} words: {words / ours:,.0f} words/s, "
            f"{theirs / ours:.1f} times fastText's {words / theirs:,.0f}"
        )


def deterministic_threads(data: Path, folder: Path, workers: int) -> None:
    text = write_start(data, None, folder)
    for name, sg in (("skip-gram", 1), ("CBOW", 0)):
        train = partial(Word2Vec, corpus_file=text, sg=sg, epochs=1)
        one, fixed, free = seconds(
            partial(train, workers=1),
            partial(train, workers=workers, deterministic=True),
            partial(train, workers=workers),
            turns=3,
        )
        print(
            f"{name} on {workers} threads, times the speed on one: "
            f"{one / fixed:.2f} if deterministic, {one / free:.2f} if not"
        )


def main() -> None:
    parts = {
        "hs": beside_gensim,
        "gemm": beside_gemm,
        "fasttext": beside_fasttext,
        "threads": deterministic_threads,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of corpora and evaluation sets")
    parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    if "fasttext" in arguments.parts and not shutil.which("fasttext"):
        parser.error("the program fasttext is not installed; leave it out of --parts")
    with tempfile.TemporaryDirectory() as folder:
        for part in arguments.parts:
            parts[part](arguments.data, Path(folder), arguments.workers)


if __name__ == "__main__":
    main()
