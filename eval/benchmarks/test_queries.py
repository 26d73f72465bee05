"""Every query of KeyedVectors, and the evaluation suite."""

from collections.abc import Callable
from typing import Any

import pytest
from vectors_speed import QUESTIONS, make_vectors, short_calls

from w2vbench.eval import evaluate, load_sets

DIM = 100
KEYS = [f"word{number}" for number in range(1000)]
CALLS: dict[str, Callable[[Any], object]] = short_calls(KEYS, DIM) | {
    "most_similar": lambda kv: kv.most_similar(KEYS[0]),
    "most_similar, candidates": lambda kv: kv.most_similar(KEYS[0], candidates=KEYS),
    "most_similar_batch": lambda kv: kv.most_similar_batch(KEYS),
    "get_mean_vectors": lambda kv: kv.get_mean_vectors([KEYS[:20]] * 10_000),
    "evaluate_word_analogies": lambda kv: kv.evaluate_word_analogies(QUESTIONS),
}


@pytest.fixture(scope="module")
def vectors() -> Any:
    return make_vectors(30_000, DIM)[1]


@pytest.mark.parametrize("name", CALLS)
def test_query(benchmark: Any, vectors: Any, name: str) -> None:
    assert benchmark(CALLS[name], vectors) is not None


def test_evaluation_with_intervals(benchmark: Any, vectors: Any) -> None:
    evaluation = benchmark(evaluate, {"random": vectors}, load_sets("bundled"))
    assert all(score.interval for score in evaluation.scores)
