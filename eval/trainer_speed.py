"""Times training at other settings and objectives, and the kernels beside their limits."""

from __future__ import annotations

import argparse
import math
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import gensim.models
import numpy as np
from parity_cases import Scorer, random_walks, text_scorer
from timing import Call, seconds, time_once

import w2vbench
from w2vbench import KeyedVectors, Word2Vec
from w2vbench.io.files import open_text

CORPUS = "corpus/wiki17m.txt.xz"
GRAPH = "graphs/blogcatalog"
TREES = {"skip-gram": {"sg": 1, "hs": 1, "negative": 0}, "CBOW": {"hs": 1, "negative": 0}}
SETTINGS = {  # with fewer epochs where gensim would take over five minutes
    "skip-gram, window 10, negative 15": {"sg": 1, "window": 10, "negative": 15, "epochs": 1},
    "skip-gram, size 300": {"sg": 1, "vector_size": 300, "epochs": 3},
    "CBOW, size 300": {"vector_size": 300},
}
SIZE = 100
GEMM_SIZE, GEMM_CALLS = 2048, 10
LIMIT_SIZES = (100, 300, 1000)
LIMIT_VALUES = 1 << 30  # words times the size, for each timed epoch
FASTTEXT_MODES = {"skipgram": 20_000, "cbow": 40_000}  # and the words that each is timed on


def write_start(data: Path, words: int | None, folder: Path) -> Path:
    """Write the whole lines of the corpus that hold its first words, or all of it."""
    path, left = folder / "start.txt", words or math.inf
    with open_text(data / CORPUS, "utf-8") as source, path.open("w", encoding="utf-8") as file:
        for line in source:
            file.write(line)
            if (left := left - len(line.split())) <= 0:
                break
    return path


def _count_and_train(model: Any, text: str) -> None:
    model.build_vocab(corpus_file=text)
    model.train(corpus_file=text, total_words=model.corpus_total_words, epochs=model.epochs)


def _in_turn(name: str, text: Path, score: Scorer, **settings: Any) -> None:
    """Time gensim, in its faster mode, between two runs of ours, and print each run's scores."""
    for library in (w2vbench, gensim.models, w2vbench):
        model = library.Word2Vec(**settings)
        elapsed = time_once(_count_and_train, model, str(text))
        scores = score(KeyedVectors.adopt(model.wv))
        figures = ", ".join(f"{measure} {value:.3f}" for measure, value in scores.items())
        print(f"{name}, {library.__name__}: {elapsed:.2f} s, {figures}", flush=True)


def on_text(cases: dict[str, dict[str, Any]], data: Path, folder: Path, workers: int) -> None:
    """Time each of the named settings on the whole corpus, beside gensim."""
    text = write_start(data, None, folder)
    for name, settings in cases.items():
        _in_turn(name, text, text_scorer(data), workers=workers, **settings)


def on_walks(data: Path, folder: Path, workers: int) -> None:
    """Time one epoch on random walks, and score how many neighbours share a node's group."""
    with open_text(data / GRAPH / "edges.txt.xz", "utf-8") as file:
        links = np.loadtxt(file, np.int64).T
    lines = map(str.split, (data / GRAPH / "labels.txt").read_text("utf-8").splitlines())
    groups = {node: set(own) for node, *own in lines}
    walks = random_walks(np.random.default_rng(1), links, len(groups), 10, 80)
    (text := folder / "walks.txt").write_text("".join(" ".join(walk) + "\n" for walk in walks))

    def score(vectors: KeyedVectors) -> dict[str, float]:
        hits = zip(groups, vectors.most_similar_batch(list(groups)), strict=True)
        shared = [bool(groups[node] & groups[other]) for node, near in hits for other, _ in near]
        return {"common group": float(np.mean(shared))}

    settings = {"vector_size": 128, "window": 10, "min_count": 1, "epochs": 1}
    _in_turn("walks", text, score, sg=1, workers=workers, **settings)


def _gemm() -> Call:
    matrix = np.random.default_rng(1).random((GEMM_SIZE, GEMM_SIZE), np.float32)
    return lambda: [matrix @ matrix for _ in range(GEMM_CALLS)]


def _gemm_rate(gemm_seconds: float) -> float:
    return 2 * GEMM_CALLS * GEMM_SIZE**3 / gemm_seconds / 1e9


def beside_gemm(data: Path, folder: Path, workers: int) -> None:
    """CBOW's arithmetic is easy to count: three products of each word with the vocabulary."""
    model = Word2Vec(softmax=True, vector_size=SIZE, sample=0, workers=workers)
    model.build_vocab(corpus_file=data / CORPUS)
    text = write_start(data, 8000, folder)
    train = partial(
        model.train, corpus_file=text, total_words=len(text.read_text().split()), epochs=1
    )
    words, _ = train()
    ours, numpy = seconds(train, _gemm())
    ours_rate = 6 * SIZE * len(model.wv) * words / ours / 1e9
    numpy_rate = _gemm_rate(numpy)
    print(
        f"exact softmax over {len(model.wv):,} words: {ours_rate:.0f} GFLOP/s, "
        f"{ours_rate / numpy_rate:.0%} of NumPy's {numpy_rate:.0f}"
    )


def softmax_calls(
    program: str, mode: str, text: Path, folder: Path, workers: int
) -> tuple[Call, Call]:
    """Return our run and fastText's, to saved vectors. Their subsampling differs, so it is off."""
    flags = f"-loss softmax -dim {SIZE} -epoch 1 -minCount 1 -t 1 -maxn 0 -verbose 0"
    command = [program, mode, "-input", str(text), "-output", str(folder / "out")]
    command += [*flags.split(), "-thread", str(workers)]

    def train() -> Word2Vec:
        settings: dict[str, Any] = {"epochs": 1, "min_count": 1, "sample": 0}
        model = Word2Vec(
            corpus_file=text, sg=mode == "skipgram", softmax=True, workers=workers, **settings
        )
        model.wv.save_word2vec_format(folder / "ours.vec")
        return model

    return train, partial(subprocess.run, command, check=True)


def beside_fasttext(data: Path, folder: Path, workers: int) -> None:
    for mode, size in FASTTEXT_MODES.items():
        text = write_start(data, size, folder)
        words = len(tokens := text.read_text().split())
        ours, theirs = seconds(*softmax_calls("fasttext", mode, text, folder, workers), repeats=1)
        vocabulary = len(set(tokens))
        print(
            f"{mode} over {vocabulary} words: {words / ours:,.0f} words/s, "
            f"{theirs / ours:.1f} times fastText's {words / theirs:,.0f}"
        )


def beside_limits(data: Path, folder: Path, workers: int) -> None:
    """One epoch of negative sampling, beside NumPy's matrix product and a pass over memory."""
    blocks = np.ones((workers, 1 << 26), np.float32)
    with ThreadPoolExecutor(workers) as pool:
        (passing,) = seconds(lambda: list(pool.map(lambda it: np.add(it, 1, out=it), blocks)))
    most_bytes, most_flops = 2 * blocks.nbytes / passing / 1e9, _gemm_rate(*seconds(_gemm()))
    print(f"limits: {most_flops:.0f} GFLOP/s, {most_bytes:.0f} GB/s read and written")
    whole = write_start(data, None, folder).replace(folder / "whole.txt")
    for size, sg in product(LIMIT_SIZES, (1, 0)):
        text = write_start(data, LIMIT_VALUES // size, folder)
        model = Word2Vec(sg=sg, vector_size=size, workers=workers, compute_loss=True)
        model.build_vocab(corpus_file=whole)
        for _ in range(2):  # the first also maps the weights' memory
            model.total_train_time = 0
            total, _ = model.scan_vocab(corpus_file=text)  # so that `train` need not read it
            words, _ = model.train(corpus_file=text, total_words=total, epochs=1)
        examples = model.get_latest_training_loss() / model.losses[-1]
        # A score and two updates for each output; a word's two rows, each read and written.
        flops = 6 * size * (1 + model.negative) * examples / model.total_train_time / 1e9
        moved = 16 * size * words / model.total_train_time / 1e9
        print(
            f"{'skip-gram' if sg else 'CBOW'}, size {size}: {flops:.0f} GFLOP/s "
            f"({flops / most_flops:.0%}), {moved:.0f} GB/s ({moved / most_bytes:.0%})"
        )


def deterministic_threads(data: Path, folder: Path, workers: int) -> None:
    text = write_start(data, None, folder)
    for name, sg in (("skip-gram", 1), ("CBOW", 0)):
        train = partial(Word2Vec, corpus_file=text, sg=sg, epochs=1)
        one, fixed, free = seconds(
            partial(train, workers=1),
            partial(train, workers=workers, deterministic=True),
            partial(train, workers=workers),
            repeats=3,
        )
        print(
            f"{name} on {workers} threads, times the speed on one: "
            f"{one / fixed:.2f} if deterministic, {one / free:.2f} if not"
        )


def main() -> None:
    parts: dict[str, Callable[[Path, Path, int], None]] = {
        "settings": partial(on_text, SETTINGS),
        "walks": on_walks,
        "hs": partial(on_text, TREES),
        "gemm": beside_gemm,
        "fasttext": beside_fasttext,
        "limits": beside_limits,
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
