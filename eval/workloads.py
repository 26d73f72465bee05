"""Short, fixed jobs that each spend their time in one kernel, beside a reference.

Run as a script, it times them in turn on one core and prints the ratios of their speeds.
"""

import json
import logging
import os
import random
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import gensim.models
import numpy as np
from timing import Call

import w2vbench
from w2vbench.eval.trainers.plan import RECIPES
from w2vbench.io.word2vec_writer import word2vec_records
from w2vbench.linalg import group_means
from w2vbench.scoring.analogies import answer_by_offset
from w2vbench.scoring.lookup import VocabLookup
from w2vbench.starspace import StarSpace, Task

# For each model: our epochs, and n where gensim trains an nth of one.
TRAINING_SIZES = {"skip-gram": (1, 10), "cbow": (2, 3), "skip-gram-hs": (1, 10), "cbow-hs": (2, 3)}
STEADY_TRAINING: dict[str, Any] = {"min_count": 1, "workers": 1, "sample": 0, "alpha": 0.01}


class Workload(NamedTuple):
    name: str
    ours: Call
    reference: Call
    scale: float = 1  # our job over the reference's, which is cut so that both take as long


def zipf_rows(count: int, words: int) -> Any:
    chances = 1 / np.arange(1, words + 1)
    return np.random.default_rng(1).choice(words, count, p=chances / chances.sum())


def write_zipf_text(path: Path, tokens: int, words: int) -> str:
    lines = zipf_rows(tokens, words).reshape(-1, 100).tolist()
    path.write_text("".join(" ".join(f"w{row}" for row in line) + "\n" for line in lines))
    return str(path)


def random_vectors(count: int, dim: int) -> tuple[Any, Any]:
    """Return the same vectors as gensim's class and as ours."""
    theirs = gensim.models.KeyedVectors(dim)
    rows = np.random.default_rng(1).standard_normal((count, dim), np.float32) / 4
    theirs.add_vectors([f"w{row}" for row in range(count)], rows)
    theirs.expandos["count"] = np.arange(count, 0, -1)
    return theirs, w2vbench.KeyedVectors.adopt(theirs)


def _from_the_same_weights(model: Any, train: Call) -> Call:
    """Return training that always starts where one round left off, since weights sway its speed."""
    train()
    outputs = model.syn1 if model.hs else model.syn1neg
    saved = [(weights, weights.copy()) for weights in (model.wv.vectors, outputs)]

    def again() -> object:
        for weights, copy in saved:
            weights[:] = copy
        return train()

    return again


def _training(folder: Path) -> Iterator[Workload]:
    tokens = 30_000
    corpus = write_zipf_text(folder / "train.txt", tokens, 1000)
    sentences = list(gensim.models.word2vec.LineSentence(corpus))
    for name, (epochs, share) in TRAINING_SIZES.items():
        settings = RECIPES[name].settings | STEADY_TRAINING
        ours, theirs = w2vbench.Word2Vec(**settings), gensim.models.Word2Vec(**settings)
        for model in (ours, theirs):
            model.build_vocab(sentences)
        part = sentences[: len(sentences) // share]
        yield Workload(
            f"train {name}",
            _from_the_same_weights(
                ours, partial(ours.train, corpus_file=corpus, total_words=tokens, epochs=epochs)
            ),
            _from_the_same_weights(
                theirs, partial(theirs.train, part, total_examples=len(part), epochs=1)
            ),
            epochs * share,
        )
    few = write_zipf_text(folder / "few.txt", 2000, 1000)
    exact = w2vbench.Word2Vec(softmax=True, **STEADY_TRAINING)
    exact.build_vocab(sentences)
    train = partial(exact.train, corpus_file=few, total_words=2000, epochs=1)
    yield Workload("train cbow-softmax", _from_the_same_weights(exact, train), _products(150))
    long, short = (write_zipf_text(folder / f"{n}.txt", n, 1000) for n in (600_000, 60_000))
    yield Workload(
        "count words",
        lambda: w2vbench.Word2Vec(workers=1).scan_vocab(corpus_file=long),
        lambda: gensim.models.Word2Vec().scan_vocab(corpus_file=short),
        10,
    )


def _starspace() -> Iterator[Workload]:
    rows = zipf_rows(20_000, 1000).reshape(-1, 20)
    task = Task(texts=rows[:, 1:].tolist(), labels=rows[:, 0].tolist())
    yield Workload(
        "train StarSpace", lambda: StarSpace(epochs=10, workers=1).train(task), _products(150)
    )


def _files(folder: Path) -> Iterator[Workload]:
    theirs, ours = random_vectors(4000, 100)
    few = theirs.vectors_for_all(theirs.index_to_key[:100], copy_vecattrs=True)
    text = str(folder / "vectors.txt")
    ours.save_word2vec_format(text)
    yield Workload(
        "read text vectors",
        partial(ours.load_word2vec_format, text),
        partial(theirs.load_word2vec_format, text, limit=100),
        40,
    )
    rows = np.arange(2000)
    yield Workload(
        "write text vectors",
        lambda: sum(
            map(len, word2vec_records(ours.index_to_key[:2000], ours.vectors, rows, False))
        ),
        lambda: few.save_word2vec_format(os.devnull),
        20,
    )


def _repeated(call: Call, times: int) -> Call:
    return lambda: [call() for _ in range(times)]


def _products(times: int) -> Call:
    """Return matrix products that stay in the cache, as the kernels' tiles do."""
    rows, out = random_vectors(200, 100)[1].vectors, np.empty((200, 200), np.float32)
    return _repeated(partial(np.matmul, rows, rows.T.copy(), out=out), times)


def _queries() -> Iterator[Workload]:
    theirs, ours = random_vectors(16_000, 100)
    vectors = ours.vectors
    yield Workload(
        "one query",
        _repeated(lambda: ours.most_similar("w1"), 30),
        _repeated(lambda: theirs.most_similar("w1"), 30),
    )
    batch, product = vectors[:200], _products(80)
    yield Workload("batch of queries", partial(ours.most_similar_batch, batch, 1), product)
    words = VocabLookup(ours.index_to_key, vectors, None, case_insensitive=False)
    questions = np.random.default_rng(2).integers(50, size=(2000, 3))
    yield Workload("analogies", partial(answer_by_offset, words, questions), product)
    rows, ends = zipf_rows(200_000, 1000), np.arange(100, 200_001, 100)
    means = np.empty((len(ends), 100), np.float32)
    yield Workload(
        "document means",
        partial(group_means, vectors, rows, ends, None, True, means),
        lambda: [vectors[part].mean(axis=0) for part in rows[:60_000].reshape(-1, 100)],
        200 / 60,
    )


def workloads(folder: Path) -> list[Workload]:
    return [*_training(folder), *_starspace(), *_files(folder), *_queries()]


def _seconds(call: Call) -> float:
    start = time.process_time()  # which other programs' turns on this core do not count in
    call()
    return time.process_time() - start


def speed_ratios(rounds: int, names: Sequence[str]) -> dict[str, float]:
    """Return for each workload the median, over the rounds, of the reference's time over ours."""
    with tempfile.TemporaryDirectory() as folder:
        chosen = [load for load in workloads(Path(folder)) if load.name in (names or [load.name])]
        ratios: dict[str, list[float]] = {load.name: [] for load in chosen}
        for _ in range(1 + rounds):
            for load in chosen:
                ratios[load.name].append(
                    load.scale * _seconds(load.reference) / _seconds(load.ours)
                )
    return {name: float(np.median(found[1:])) for name, found in ratios.items()}


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [random.choice(sorted(os.sched_getaffinity(0)))])
    print(json.dumps(speed_ratios(int(sys.argv[1]), sys.argv[2:])))
