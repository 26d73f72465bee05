"""Every kernel, at each SIMD level that the processor runs."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from workloads import STEADY_TRAINING, random_vectors, write_zipf_text, zipf_rows

from w2vbench import StarSpace, Word2Vec
from w2vbench._native import simd_levels
from w2vbench.eval.trainers.plan import RECIPES
from w2vbench.linalg import lengths, unit_rows
from w2vbench.scoring import analogies
from w2vbench.scoring.lookup import VocabLookup
from w2vbench.search.topk import all_scores, best_rows, plain_queries

TOKENS = 100_000
TRAINED = [name for name, recipe in RECIPES.items() if recipe.product == "wv"]
QUESTIONS = np.random.default_rng(1).integers(300, size=(5000, 3))
RELATIONS = list(np.arange(400).reshape(4, 50, 2))
SEARCHES: dict[str, Callable[[VocabLookup], object]] = {
    "scores": lambda w: all_scores(w.vectors, plain_queries(w.vectors[:1]), w.candidates),
    "one query": lambda w: best_rows(w.vectors, plain_queries(w.vectors[:1]), w.candidates, 10),
    "batch": lambda w: best_rows(w.vectors, plain_queries(w.vectors[:256]), w.candidates, 10),
    "3CosAdd": lambda w: analogies.answer_by_offset(w, QUESTIONS),
    "3CosMul": lambda w: analogies.answer_by_offset(w, QUESTIONS, multiply=True),
    "no offset": lambda w: analogies.nearest_other(w, QUESTIONS[:, 2], QUESTIONS[:, :2]),
    "3CosAvg": lambda w: analogies.answer_by_mean_offset(w, RELATIONS),
    "LRCos": lambda w: analogies.answer_by_class(w, RELATIONS),
}


@pytest.fixture(params=simd_levels())
def simd(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("W2VBENCH_SIMD", request.param)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory: pytest.TempPathFactory) -> str:
    return write_zipf_text(tmp_path_factory.mktemp("corpus") / "corpus.txt", TOKENS, 2000)


@pytest.fixture(scope="module")
def words() -> VocabLookup:
    vectors = random_vectors(50_000, 100)[1]
    return VocabLookup(vectors.index_to_key, vectors.vectors, None, case_insensitive=False)


@pytest.mark.usefixtures("simd")
@pytest.mark.parametrize("name", TRAINED)
def test_training(benchmark: Any, corpus: str, name: str) -> None:
    benchmark.group = f"train {name}"
    model = Word2Vec(**RECIPES[name].settings | STEADY_TRAINING)
    model.build_vocab(corpus_file=corpus)
    trained, _ = benchmark(model.train, corpus_file=corpus, total_words=TOKENS, epochs=1)
    assert trained == TOKENS


@pytest.fixture(scope="module")
def baskets() -> list[list[int]]:
    return zipf_rows(50_000, 5000).reshape(-1, 10).tolist()


@pytest.mark.usefixtures("simd")
@pytest.mark.parametrize("loss", ["hinge", "softmax"])
def test_starspace_training(benchmark: Any, baskets: list[list[int]], loss: str) -> None:
    benchmark.group = f"train StarSpace, {loss}"
    model = StarSpace(loss=loss, epochs=10, workers=1)
    assert len(benchmark(model.train, kind="recommendation", labels=baskets).history) == 10


@pytest.mark.usefixtures("simd")
def test_starspace_ranking(benchmark: Any, baskets: list[list[int]]) -> None:
    benchmark.group = "StarSpace ranks"
    model = StarSpace(epochs=1).train(kind="recommendation", labels=baskets)
    assert benchmark(model.evaluate, labels=baskets[:1000]).raw.mrr > 0


@pytest.mark.usefixtures("simd")
@pytest.mark.parametrize("name", SEARCHES)
def test_search(benchmark: Any, words: VocabLookup, name: str) -> None:
    benchmark.group = f"search: {name}"
    assert len(benchmark(SEARCHES[name], words))


@pytest.mark.parametrize("kernel", [lengths, unit_rows])
def test_rows(benchmark: Any, words: VocabLookup, kernel: Callable[[Any], Any]) -> None:
    assert len(benchmark(kernel, words.vectors)) == len(words)
