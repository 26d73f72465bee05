"""Short, fixed jobs that each spend their time in one kernel, beside a reference of like kind."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import gensim.models
import numpy as np
from timing import Call

import w2vbench
from cases.case import Calls, Case, Inputs, agree
from cases.corpora import random_vectors, write_zipf_text, zipf_rows
from cases.vectors import make_vectors
from w2vbench.eval import evaluate, load_sets
from w2vbench.eval.trainers.plan import RECIPES
from w2vbench.io.word2vec_writer import word2vec_records
from w2vbench.linalg import group_means
from w2vbench.scoring import analogies
from w2vbench.scoring.lookup import VocabLookup
from w2vbench.starspace import StarSpace, Task

TOKENS = 30_000
# For each model: our epochs, and n where gensim trains an nth of one.
TRAINING_SIZES = {"skip-gram": (1, 10), "cbow": (2, 3), "skip-gram-hs": (1, 10), "cbow-hs": (2, 3)}
STEADY_TRAINING: dict[str, Any] = {"min_count": 1, "workers": 1, "sample": 0, "alpha": 0.01}
QUESTIONS = np.random.default_rng(2).integers(50, size=(2000, 3))
RELATIONS = list(np.arange(400).reshape(4, 50, 2))


def gate_cases(inputs: Inputs) -> Iterator[Case]:
    """Yield the cases for which `eval/baseline.json` has floors."""
    folder = inputs.folder
    prepared: dict[str, Callable[[], Calls]] = {
        **{f"train {name}": partial(_training, folder, name) for name in TRAINING_SIZES},
        # The 1,000 words of the cases above are too few for negatives to be merged.
        "train skip-gram, merged": partial(_training, folder, "skip-gram", 3000),
        "train cbow-softmax": partial(_exact_softmax, folder, "cbow-softmax"),
        "count words": partial(_counting, folder),
        "train StarSpace": partial(_starspace_training, "hinge"),
        "read text vectors": partial(_reading, folder),
        "write text vectors": _writing,
        "one query": _one_query,
        "batch of queries": _batch_of_queries,
        "analogies": partial(_search, lambda words: analogies.answer_by_offset(words, QUESTIONS)),
        "document means": _document_means,
    }
    return (Case(name, "none", prepare) for name, prepare in prepared.items())


def other_cases(inputs: Inputs) -> Iterator[Case]:
    """Yield the kernels that the gate leaves out."""
    searches: dict[str, Callable[[VocabLookup], Any]] = {
        "3CosMul": lambda words: analogies.answer_by_offset(words, QUESTIONS, multiply=True),
        "no offset": lambda it: analogies.nearest_other(it, QUESTIONS[:, 2], QUESTIONS[:, :2]),
        "3CosAvg": lambda words: analogies.answer_by_mean_offset(words, RELATIONS),
        "LRCos": lambda words: analogies.answer_by_class(words, RELATIONS),
    }
    prepared: dict[str, Callable[[], Calls]] = {
        "train skip-gram-softmax": partial(_exact_softmax, inputs.folder, "skip-gram-softmax"),
        "train StarSpace, softmax loss": partial(_starspace_training, "softmax"),
        "StarSpace ranks": _starspace_ranking,
        **{f"analogies, {name}": partial(_search, call) for name, call in searches.items()},
        "evaluation with intervals": _evaluation,
    }
    return (Case(name, "none", prepare) for name, prepare in prepared.items())


def _from_the_same_weights(model: Any, train: Call) -> Call:
    """Return a call that trains from the same weights each time, since they sway its speed."""
    train()
    outputs = model.syn1 if model.hs else model.syn1neg
    saved = [(weights, weights.copy()) for weights in (model.wv.vectors, outputs)]

    def again() -> object:
        for weights, copy in saved:
            weights[:] = copy
        return train()

    return again


def _repeated(call: Call, times: int) -> Call:
    return lambda: [call() for _ in range(times)]


def _products(times: int) -> dict[str, Call]:
    """Return matrix products that stay in the cache, as the kernels' tiles do."""
    rows, out = random_vectors(200, 100)[1].vectors, np.empty((200, 200), np.float32)
    return {"matrix products": _repeated(partial(np.matmul, rows, rows.T.copy(), out=out), times)}


def _training(folder: Path, name: str, vocabulary: int = 1000) -> Calls:
    corpus = write_zipf_text(folder / f"train-{vocabulary}.txt", TOKENS, vocabulary)
    sentences = list(gensim.models.word2vec.LineSentence(corpus))
    settings, (epochs, share) = RECIPES[name].settings | STEADY_TRAINING, TRAINING_SIZES[name]
    ours, theirs = w2vbench.Word2Vec(**settings), gensim.models.Word2Vec(**settings)
    for model in (ours, theirs):
        model.build_vocab(sentences)
    part = sentences[: len(sentences) // share]
    peer = partial(theirs.train, part, total_examples=len(part), epochs=1)
    train = partial(ours.train, corpus_file=corpus, total_words=TOKENS, epochs=epochs)
    return Calls(
        {"gensim": _from_the_same_weights(theirs, peer)},
        _from_the_same_weights(ours, train),
        lambda words: words[0] == epochs * TOKENS,
        epochs * share,
    )


def _exact_softmax(folder: Path, name: str) -> Calls:
    few = write_zipf_text(folder / "few.txt", 2000, 1000)
    model = w2vbench.Word2Vec(**RECIPES[name].settings | STEADY_TRAINING)
    model.build_vocab(corpus_file=write_zipf_text(folder / "train.txt", TOKENS, 1000))
    train = partial(model.train, corpus_file=few, total_words=2000, epochs=1)
    return Calls(
        _products(150), _from_the_same_weights(model, train), lambda words: words[0] == 2000
    )


def _counting(folder: Path) -> Calls:
    long, short = (write_zipf_text(folder / f"{n}.txt", n, 1000) for n in (600_000, 60_000))
    return Calls(
        {"gensim": lambda: gensim.models.Word2Vec().scan_vocab(corpus_file=short)},
        lambda: w2vbench.Word2Vec(workers=1).scan_vocab(corpus_file=long),
        lambda totals: totals[0] == 600_000,
        10,
    )


def _labelled_texts() -> Task:
    rows = zipf_rows(20_000, 1000).reshape(-1, 20)
    return Task(texts=rows[:, 1:].tolist(), labels=rows[:, 0].tolist())


def _starspace_training(loss: str) -> Calls:
    task = _labelled_texts()
    return Calls(
        _products(150),
        lambda: StarSpace(loss=loss, epochs=10, workers=1).train(task),
        lambda model: len(model.history) == 10,
    )


def _starspace_ranking() -> Calls:
    model = StarSpace(epochs=1).train(task := _labelled_texts())
    return Calls(_products(80), partial(model.evaluate, task), lambda result: result.raw.mrr > 0)


def _reading(folder: Path) -> Calls:
    theirs, ours = random_vectors(4000, 100)
    ours.save_word2vec_format(text := str(folder / "vectors.txt"))
    return Calls(
        {"gensim": partial(theirs.load_word2vec_format, text, limit=100)},
        partial(ours.load_word2vec_format, text),
        partial(agree, theirs=theirs),
        40,
    )


def _writing() -> Calls:
    theirs, ours = random_vectors(4000, 100)
    few = theirs.vectors_for_all(theirs.index_to_key[:100], copy_vecattrs=True)
    keys, rows = ours.index_to_key[:2000], np.arange(2000)
    return Calls(
        {"gensim": lambda: few.save_word2vec_format(os.devnull)},
        lambda: sum(map(len, word2vec_records(keys, ours.vectors, rows, False))),
        lambda size: size > 2000 * 100 * len(" 0.123456"),
        20,
    )


@cache
def _searched() -> tuple[Any, Any]:
    return random_vectors(16_000, 100)


def _one_query() -> Calls:
    peer, ours = (_repeated(partial(kv.most_similar, "w1"), 30) for kv in _searched())
    return Calls({"gensim": peer}, ours, lambda found: agree(found, peer()))


def _batch_of_queries() -> Calls:
    ours = _searched()[1]
    return Calls(
        _products(80),
        partial(ours.most_similar_batch, ours.vectors[:200], 1),
        lambda found: [hits[0][0] for hits in found] == ours.index_to_key[:200],
    )


def _search(answer: Callable[[VocabLookup], Any]) -> Calls:
    ours = _searched()[1]
    words = VocabLookup(ours.index_to_key, ours.vectors, None, case_insensitive=False)
    return Calls(_products(80), partial(answer, words), len)


def _evaluation() -> Calls:
    return Calls(
        _products(150),
        partial(evaluate, {"random": make_vectors(30_000, 100)[1]}, load_sets("bundled")),
        lambda evaluation: all(score.interval for score in evaluation.scores),
    )


def _document_means() -> Calls:
    vectors = _searched()[1].vectors
    rows, ends = zipf_rows(200_000, 1000), np.arange(100, 200_001, 100)
    means = np.empty((len(ends), 100), np.float32)
    unit = vectors[rows[:100]] / np.linalg.norm(vectors[rows[:100]], axis=1, keepdims=True)
    return Calls(
        {"NumPy": lambda: [vectors[part].mean(axis=0) for part in rows[:60_000].reshape(-1, 100)]},
        partial(group_means, vectors, rows, ends, None, True, means),
        lambda _: agree(means[0], unit.mean(axis=0)),
        200 / 60,
    )
