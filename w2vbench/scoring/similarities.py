"""Scores word pairs, sentence pairs, rated relations and odd-one-out questions by cosine."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from w2vbench._runtime.arrays import Floats
from w2vbench.linalg import group_means, unit_rows
from w2vbench.scoring.analogy_files import RatedRelation
from w2vbench.scoring.lookup import VocabLookup, all_known
from w2vbench.scoring.pair_files import Pair

SIF_SMOOTHING = 1e-3  # the parameter a of smooth inverse frequency (Arora et al., 2017)
TOKEN = re.compile(r"\w+")
ITEMS_PER_PASS = 1 << 14  # bounds the memory of gathered rows


class Cosines(NamedTuple):
    """Each item's cosine, and whether the model knows its words."""

    is_known: NDArray[np.bool_]
    values: Floats  # 0 for an unknown item


def _cosines(first: Floats, second: Floats) -> Floats:
    # Rounded, so that equal cosines tie however they were summed.
    return np.einsum("ij,ij->i", unit_rows(first), unit_rows(second)).round(12)


def pair_cosines(words: VocabLookup, pairs: Sequence[Pair]) -> Cosines:
    """Return the cosine of each pair of words."""
    rows = words.rows_of((pair[:2] for pair in pairs), 2)
    is_known = all_known(rows)
    known, values = np.flatnonzero(is_known), np.zeros(len(pairs))
    for part in np.array_split(known, len(known) // ITEMS_PER_PASS + 1):
        values[part] = _cosines(*(words.vectors[side].astype(float) for side in rows[part].T))
    return Cosines(is_known, values)


def sentence_cosines(
    words: VocabLookup, pairs: Sequence[Pair], shares: Floats | None = None
) -> Cosines:
    """Return the cosine of each pair of sentences, by the means of their words' vectors.

    With `shares`, each row's share of the corpus, they are SIF vectors (Arora et al., 2017). A pair
    is known if each sentence has a known word.
    """
    sentences = [TOKEN.findall(text) for pair in pairs for text in pair[:2]]
    rows = words.rows(token for sentence in sentences for token in sentence)
    owners = np.repeat(np.arange(len(sentences)), list(map(len, sentences)))[rows >= 0]
    lengths = np.bincount(owners, minlength=len(sentences))
    used, indices = np.unique(rows[rows >= 0], return_inverse=True)
    vectors = words.vectors[used].astype(float)
    if shares is not None:
        vectors *= (SIF_SMOOTHING / (SIF_SMOOTHING + shares[used]))[:, None]
    means = np.zeros((len(sentences), vectors.shape[1]))
    if len(used):
        group_means(vectors, indices, np.cumsum(lengths), None, False, means)
    if shares is not None:
        common = np.linalg.eigh(means.T @ means)[1][:, -1]
        means -= np.outer(means @ common, common)
    return Cosines((lengths[::2] > 0) & (lengths[1::2] > 0), _cosines(means[::2], means[1::2]))


def offset_cosines(words: VocabLookup, relation: RatedRelation) -> Cosines:
    """Return the cosine of each pair's offset with the mean offset of the relation's paradigms."""
    paradigms = words.rows_of(relation.paradigms, 2)
    paradigms = paradigms[all_known(paradigms)]
    rows = words.rows_of((pair[:2] for pair in relation.pairs), 2)
    is_known = all_known(rows) & bool(len(paradigms))
    offsets, examples = (
        words.units(pairs[:, 1]) - words.units(pairs[:, 0]) for pairs in (rows[is_known], paradigms)
    )
    values = np.zeros(len(rows))
    values[is_known] = _cosines(offsets, np.tile(examples.sum(axis=0), (len(offsets), 1)))
    return Cosines(is_known, values)


def odd_ones_out(words: VocabLookup, groups: Sequence[Sequence[str]]) -> NDArray[np.int64]:
    """Return for each four words the index of the farthest from their mean, or -1 if unknown."""
    rows = words.rows_of(groups, 4)
    is_known = all_known(rows)
    units = words.units(rows[is_known].ravel()).reshape(-1, 4, words.vectors.shape[1])
    indices = np.full(len(rows), -1)
    indices[is_known] = np.einsum("gwd,gd->gw", units, units.sum(axis=1)).argmin(axis=1)
    return indices
