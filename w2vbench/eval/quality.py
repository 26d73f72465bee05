"""Scores vectors on the similarity and analogy sets in gensim's wheel."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gensim.test.utils import datapath

from w2vbench.arrays import Floats
from w2vbench.engine.datasets import read_analogies, read_pairs
from w2vbench.engine.scoring import Words, score_analogies, score_pairs

MOST_WORDS = 300_000  # as in gensim's evaluation methods
PAIR_SETS = {"wordsim353": "wordsim353.tsv", "simlex999": "simlex999.txt"}


@dataclass(frozen=True)
class Score:
    value: float | None  # Spearman's correlation, or accuracy; None if too little is known
    known: int  # items whose words all have vectors
    total: int


def score_vectors(keys: Sequence[Any], vectors: Floats) -> dict[str, Score]:
    words = Words(keys, vectors, MOST_WORDS, case_insensitive=True)
    scores = {name: similarity_score(words, datapath(file)) for name, file in PAIR_SETS.items()}
    return scores | {"analogy": analogy_score(words, datapath("questions-words.txt"))}


def similarity_score(words: Words, path: str) -> Score:
    pairs = read_pairs(path)
    known = int((words.rows_of([pair[:2] for pair in pairs], 2) >= 0).all(axis=1).sum())
    value = float(score_pairs(words, pairs).spearman.statistic) if known > 2 else math.nan
    return Score(None if math.isnan(value) else value, known, len(pairs))


def analogy_score(words: Words, path: str) -> Score:
    questions = [question for section in read_analogies(path) for question in section.questions]
    is_known, is_correct = score_analogies(words, questions)
    known = int(is_known.sum())
    return Score(int(is_correct.sum()) / known if known else None, known, len(questions))
