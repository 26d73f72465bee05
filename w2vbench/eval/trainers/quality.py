"""Quick scores for every training run, with no intervals, on the three sets in gensim's wheel."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from gensim.test.utils import datapath
from scipy import stats

from w2vbench._runtime.arrays import Floats
from w2vbench.eval import MAX_WORDS
from w2vbench.eval.evaluation import Score
from w2vbench.scoring.analogies import score_questions
from w2vbench.scoring.analogy_files import read_analogies
from w2vbench.scoring.lookup import VocabLookup
from w2vbench.scoring.pair_files import read_pairs
from w2vbench.scoring.similarities import pair_cosines

PAIR_SETS = {"wordsim353": "wordsim353.tsv", "simlex999": "simlex999.txt"}


def score_vectors(keys: Sequence[Any], vectors: Floats) -> dict[str, Score]:
    """Return the scores on WordSim-353, SimLex-999 and the Google analogies."""
    words = VocabLookup(keys, vectors, MAX_WORDS, case_insensitive=True)
    scores = {name: similarity_score(words, datapath(file)) for name, file in PAIR_SETS.items()}
    return scores | {"analogy": analogy_score(words, datapath("questions-words.txt"))}


def similarity_score(words: VocabLookup, path: str) -> Score:
    """Return Spearman's correlation on the known pairs of a file."""
    pairs = read_pairs(path)
    is_known, cosines = pair_cosines(words, pairs)
    known, gold = int(is_known.sum()), np.array([pair.score for pair in pairs])
    value = float(stats.spearmanr(gold[is_known], cosines[is_known])[0]) if known > 2 else math.nan
    return Score(None if math.isnan(value) else value, known, len(pairs))


def analogy_score(words: VocabLookup, path: str) -> Score:
    """Return the 3CosAdd accuracy on the known questions of a file."""
    questions = [question for section in read_analogies(path) for question in section.questions]
    is_known, is_correct = score_questions(words, questions)
    known = int(is_known.sum())
    return Score(int(is_correct.sum()) / known if known else None, known, len(questions))
