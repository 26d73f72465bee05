"""Answers analogies by 3CosAdd, 3CosMul, 3CosAvg and LRCos.

An answer is the first row that has the best key's spelling, or -1 if no row qualifies.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from w2vbench._runtime.arrays import Floats
from w2vbench.scoring.lookup import VocabLookup, all_known
from w2vbench.search.topk import Queries, best_rows

RowArray = NDArray[np.int64]

QUESTIONS_PER_PASS = 1 << 15  # bounds the memory of a search
OWN_TERMS_PER_PASS = 1 << 9  # for queries that share no terms, so that their cosines stay cached
MAX_FOLDS = 200  # a relation with more words gets this many folds, and not leave-one-out
FIT_TOLERANCE = 1e-7
MAX_FIT_STEPS = 10_000


def answer_by_offset(words: VocabLookup, questions: RowArray, multiply: bool = False) -> RowArray:
    """Answer rows (a, b, c) by 3CosAdd or 3CosMul. No spelling of the three may be the answer."""
    answers = np.empty(len(questions), np.int64)
    for start in range(0, len(questions), QUESTIONS_PER_PASS):
        part = slice(start, start + QUESTIONS_PER_PASS)
        given = np.ascontiguousarray(questions[part][:, [1, 2, 0]])
        # Questions share few words, so each word's cosines are computed once and then added.
        distinct, members = np.unique(given, return_inverse=True)
        terms = words.units(distinct).astype(np.float32)
        queries = Queries(terms, members.reshape(-1, 3).astype(np.int32), given, 2, multiply)
        answers[part] = _best(words, queries)[:, 0]
    return answers


def score_questions(
    words: VocabLookup, questions: Sequence[Sequence[str]], multiply: bool = False
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Return for each question whether its words are known, and whether the answer is right."""
    rows = words.rows_of(questions, 4)
    is_known, is_correct = all_known(rows), np.zeros(len(rows), bool)
    is_correct[is_known] = (
        answer_by_offset(words, rows[is_known, :3], multiply) == rows[is_known, 3]
    )
    return is_known, is_correct


def nearest_other(words: VocabLookup, rows: RowArray, excluded: RowArray) -> RowArray:
    """Return each row's nearest neighbour outside its `excluded`: the baseline with no offset."""
    distinct, indices = np.unique(rows, return_inverse=True)
    keep = excluded.shape[1] + 1
    neighbours = _search(words, [words.units(distinct)], distinct[:, None], keep)[indices]
    is_allowed = (neighbours[:, :, None] != excluded[:, None, :]).all(axis=2)
    answers = neighbours[np.arange(len(rows)), is_allowed.argmax(axis=1)]
    # Other spellings of the excluded words may fill all the neighbours that were kept.
    again = np.flatnonzero(~is_allowed.any(axis=1))
    all_excluded = np.column_stack([rows[again], excluded[again]])
    answers[again] = _search(words, [words.units(rows[again])], all_excluded)[:, 0]
    return answers


def answer_by_mean_offset(words: VocabLookup, relations: Sequence[RowArray]) -> RowArray:
    """3CosAvg: add to each pair's first word the mean offset of the relation's other pairs.

    A relation is an array of rows (word, answer), and has at least two different first words.
    """
    targets = []
    for pairs in relations:
        folds, is_training = _folds(pairs)
        sources = words.units(pairs[:, 0])
        offsets = (
            is_training @ (words.units(pairs[:, 1]) - sources) / is_training.sum(axis=1)[:, None]
        )
        targets.append(sources + offsets[folds])
    return _search(words, [np.concatenate(targets)], np.concatenate(relations)[:, :1])[:, 0]


def answer_by_class(words: VocabLookup, relations: Sequence[RowArray]) -> RowArray:
    """LRCos (Drozd et al. 2016): the cosine with the word, times the chance of being an answer.

    That chance is from a logistic regression of the other pairs' answers against their first
    words, and against as many words spread evenly over the vocabulary.
    """
    fitted = []
    for pairs in relations:
        folds, is_training = _folds(pairs)
        count = len(pairs)
        indices = (2 * np.arange(count) + 1) * len(words.candidates) // (2 * count)
        noise = [words.candidates[index] for index in indices]
        samples = words.units(np.concatenate([pairs[:, 1], pairs[:, 0], noise]))
        is_used = np.hstack([is_training, is_training, np.ones_like(is_training)])
        fitted.append(_fit_classifiers(samples, np.arange(3 * count) < count, is_used)[folds])
    weights, asked = np.concatenate(fitted), np.concatenate(relations)[:, :1]
    terms = [words.units(asked[:, 0]), weights[:, :-1]]
    return _search(words, terms, asked, biases=weights[:, -1])[:, 0]


def _folds(pairs: RowArray) -> tuple[RowArray, Floats]:
    """Return each pair's fold, and for each fold a 1 for every pair that it may learn from."""
    order: dict[int, int] = {}
    folds = np.array([order.setdefault(row, len(order)) for row in pairs[:, 0].tolist()])
    folds %= MAX_FOLDS
    return folds, (np.arange(folds.max() + 1)[:, None] != folds).astype(float)


def _fit_classifiers(samples: Floats, is_positive: NDArray[np.bool_], is_used: Floats) -> Floats:
    """Return weights and a bias for each row of `is_used`, with balanced classes and C = 1.

    One matrix bounds the curvature of every fold's loss, so all take their steps together.
    """
    class_sizes = np.where(
        is_positive, is_used @ is_positive[:, None], is_used @ ~is_positive[:, None]
    )
    weights = is_used * is_used.sum(axis=1)[:, None] / (2 * class_sizes)
    basis, coordinates = np.linalg.qr(samples.T)  # the weights lie in the span of the samples
    features = np.column_stack([coordinates.T, np.ones(len(samples))])
    penalty = np.append(np.ones(len(coordinates)), 0)
    inverse = np.linalg.inv(features.T * weights.max(axis=0) @ features / 4 + np.diag(penalty))
    fit = np.zeros((len(weights), len(penalty)))
    for _ in range(MAX_FIT_STEPS):
        errors = weights * (expit(fit @ features.T) - is_positive)
        step = (errors @ features + penalty * fit) @ inverse
        fit -= step
        if not np.abs(step).max() > FIT_TOLERANCE:
            break
    return np.column_stack([fit[:, :-1] @ basis.T, fit[:, -1]])


def _search(
    words: VocabLookup,
    terms: Sequence[Floats],
    excluded: RowArray,
    keep: int = 1,
    biases: Floats | None = None,
) -> RowArray:
    """Return the best rows for queries that each have their own row in every array of `terms`."""
    found = np.full((len(excluded), keep), -1)
    for start in range(0, len(excluded), OWN_TERMS_PER_PASS):
        part = slice(start, start + OWN_TERMS_PER_PASS)
        own = np.stack([array[part] for array in terms], axis=1, dtype=np.float32)
        queries = Queries(
            own.reshape(-1, own.shape[2]),
            np.arange(len(own) * len(terms), dtype=np.int32).reshape(len(own), -1),
            np.ascontiguousarray(excluded[part]),
            biases=None if biases is None else biases[part].astype(np.float32),
        )
        best = _best(words, queries, keep)
        found[part, : best.shape[1]] = best
    return found


def _best(words: VocabLookup, queries: Queries, keep: int = 1) -> RowArray:
    rows = best_rows(words.vectors, queries, words.candidates, keep, words.labels, words.device)[0]
    return np.where(rows < 0, -1, words.labels[rows])
