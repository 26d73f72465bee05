"""Times the exact softmax beside NumPy's GEMM and fastText, and deterministic threads."""

import argparse
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from w2vbench import Word2Vec
from w2vbench.engine.files import open_text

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


def write_start(corpus: Path, words: int, path: Path) -> Path:
    """Write the first words of a corpus, 100 to a line."""
    with open_text(corpus, "utf-8") as file:
        tokens = list(islice((token for line in file for token in line.split()), words))
    path.write_text("".join(" ".join(tokens[i : i + 100]) + "\n" for i in range(0, words, 100)))
    return path


def beside_gemm(corpus: Path, folder: Path, workers: int) -> None:
    """CBOW's arithmetic is easy to count: three products of each word with the vocabulary."""
    model = Word2Vec(softmax=True, vector_size=SIZE, sample=0, workers=workers)
    model.build_vocab(corpus_file=corpus)
    text = write_start(corpus, 8000, folder / "start.txt")
    train = partial(model.train, corpus_file=text, total_words=8000, epochs=1)
    words, _ = train()
    matrix = np.random.default_rng(1).random((GEMM_SIZE, GEMM_SIZE), np.float32)
    ours, numpy = seconds(train, lambda: [matrix @ matrix for _ in range(10)])
    ours_rate = 6 * SIZE * len(model.wv) * words / ours / 1e9
    numpy_rate = 20 * GEMM_SIZE**3 / numpy / 1e9
    print(
        f"exact softmax over {len(model.wv):,} words: {ours_rate:.0f} GFLOP/s, "
        f"{ours_rate / numpy_rate:.0%} of NumPy's {numpy_rate:.0f}"
    )


def beside_fasttext(corpus: Path, folder: Path, workers: int) -> None:
    """Both run from file to saved vectors. Neither subsamples, since their rules differ."""
    for mode, words in (("skipgram", 20_000), ("cbow", 40_000)):
        text = write_start(corpus, words, folder / "start.txt")
        flags = f"-loss softmax -dim {SIZE} -epoch 1 -minCount 1 -t 1 -maxn 0 -verbose 0"
        command = ["fasttext", mode, "-input", str(text), "-output", str(folder / "out")]
        command += [*flags.split(), "-thread", str(workers)]

        def train(text: Path = text, sg: bool = mode == "skipgram") -> None:
            settings: dict[str, Any] = {"epochs": 1, "min_count": 1, "sample": 0, "sg": sg}
            model = Word2Vec(corpus_file=text, softmax=True, workers=workers, **settings)
            model.wv.save_word2vec_format(folder / "ours.vec")

        ours, theirs = seconds(train, partial(subprocess.run, command, check=True), turns=1)
        vocabulary = re.split(r"\s", (folder / "ours.vec").read_text(), maxsplit=1)[0]
        print(
            f"{mode} over {vocabulary} words: {words / ours:,.0f} words/s, "
            f"{theirs / ours:.1f} times fastText's {words / theirs:,.0f}"
        )


def deterministic_threads(corpus: Path, folder: Path, workers: int) -> None:
    text = write_start(corpus, 4_000_000, folder / "start.txt")
    for name, sg in (("skip-gram", 1), ("CBOW", 0)):
        train = partial(Word2Vec, corpus_file=text, sg=sg, epochs=1)
        one, fixed, free = seconds(
            partial(train, workers=1),
            partial(train, workers=workers, deterministic=True),
            partial(train, workers=workers),
        )
        print(
            f"{name} on {workers} threads, times the speed on one: "
            f"{one / fixed:.2f} if deterministic, {one / free:.2f} if not"
        )


def main() -> None:
    parts = {"gemm": beside_gemm, "fasttext": beside_fasttext, "threads": deterministic_threads}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a text file of 4 million words or more")
    parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    if "fasttext" in arguments.parts and not shutil.which("fasttext"):
        parser.error("the program fasttext is not installed; leave it out of --parts")
    with tempfile.TemporaryDirectory() as folder:
        for part in arguments.parts:
            parts[part](arguments.corpus, Path(folder), arguments.workers)


if __name__ == "__main__":
    main()
