"""Count-based word vectors: shifted PPMI and a truncated SVD (Levy and Goldberg, 2014)."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from w2vbench._runtime.machine import thread_count
from w2vbench.compat import vocabulary
from w2vbench.compat.checks import check_sizes
from w2vbench.compat.corpora import source_of
from w2vbench.compat.keyedvectors import KeyedVectors
from w2vbench.corpus.cache import Corpus
from w2vbench.corpus.counting import count_compactly
from w2vbench.corpus.discovery import CorpusPaths
from w2vbench.training.cooccurrence import count_pairs, shifted_ppmi, truncated_svd

__all__ = ["ppmi_svd"]


def ppmi_svd(
    sentences: Iterable[Any] | None = None,
    corpus_file: CorpusPaths | None = None,
    *,
    vector_size: int = 100,
    window: int = 5,
    min_count: int = 5,
    sample: float = 1e-3,
    negative: float = 1,
    ns_exponent: float = 0.75,
    shrink_windows: bool = True,
    singular_power: float = 0.5,
    seed: int | None = 1,
    workers: int = 3,
    encoding: str = "utf-8",
) -> KeyedVectors:
    """Return word vectors from the truncated SVD of the shifted PPMI matrix.

    The vectors are U * S ** singular_power, where U S V' approximates max(PMI - log(negative), 0).
    The vocabulary is the one that `Word2Vec` would build.

    Parameters
    ----------
    sentences : iterable of sequences of hashable, or Source, optional
        The corpus, as sentences of tokens. A 2-D array or a generator will do. Give either this or
        `corpus_file`.
    corpus_file : path, list of paths or EncodedCorpus, optional
        Text with one sentence a line, compressed or not; a folder or pattern of such files; or an
        encoded corpus.
    vector_size : int, default=100
        The number of values in a vector.
    window : int, default=5
        The largest distance between a word and a neighbour.
    min_count : int, default=5
        Rarer words are left out of the vocabulary.
    sample : float, default=1e-3
        Words with a larger share of the corpus than this are subsampled. 0 keeps them all.
    negative : float, default=1
        The shift, which plays the part of skip-gram's number of negatives.
    ns_exponent : float, default=0.75
        Smooths the distribution of contexts: their counts are raised to this power.
    shrink_windows : bool, default=True
        Weigh a neighbour by how often skip-gram's random window would reach it.
    singular_power : float, default=0.5
        The power of the singular values, from 0 to 2.
    seed : int or None, default=1
        Seeds the subsampling and the SVD.
    workers : int, default=3
        The number of threads, or -1 for one on each core.
    encoding : str, default="utf-8"
        The encoding of the text.

    Returns
    -------
    KeyedVectors

    Raises
    ------
    RuntimeError
        If no word reaches `min_count`.
    ValueError
        If a setting is out of range, or no pair has a PMI above the shift.
    """
    check_sizes(vector_size, window, 0, workers)
    if not (0 < negative < math.inf and 0 <= sample < math.inf and 0 <= singular_power <= 2):
        raise ValueError("negative must be positive, sample not negative, singular_power 0 to 2")
    if not 0 <= ns_exponent <= 2:
        raise ValueError(f"ns_exponent must be from 0 to 2, not {ns_exponent}")
    threads, random = thread_count(workers), np.random.default_rng(seed)
    corpus = Corpus(source_of(sentences, corpus_file, encoding))
    tokens, _ = count_compactly(corpus, threads, True, lambda counts: None)
    words, counts = vocabulary.select_words(tokens, vocabulary.counts_of(tokens), min_count, None)
    if not words:
        raise RuntimeError(f"the vocabulary is empty: no word reaches min_count={min_count}")
    wv = KeyedVectors(vector_size)
    vocabulary.replace_words(wv, words, counts)
    wv.sort_by_descending_frequency()
    vocabulary.assign_keep_thresholds(wv, sample)

    data = corpus.next_pass(wv.key_to_index, threads, is_last=True)
    thresholds = wv.expandos.pop("sample_int")
    pairs = count_pairs(data, thresholds, window, shrink_windows, int(random.integers(1 << 63)))
    matrix = shifted_ppmi(pairs, negative, ns_exponent)
    del pairs  # several times the size of the matrix
    if not matrix.nnz:
        raise ValueError(f"no two words occur together with a PMI above log({negative:g})")
    left, values = truncated_svd(matrix, vector_size, threads, random)
    wv.vectors = np.zeros((len(wv), vector_size), np.float32)
    wv.vectors[:, : len(values)] = left * values**singular_power
    return wv
