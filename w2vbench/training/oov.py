"""A vector for an unseen word, from the vectors of the words around it.

The plain mean of those is mostly what all words have in common. So frequent words count less,
the common part is taken off, and directions in which all words vary a lot are shrunk.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from w2vbench._runtime.arrays import Floats, Integers, Token, Vocabulary

HALF_WEIGHT_SHARE = 1e-4  # a word with this share of the corpus counts half
WORDS_MEASURED = 20_000  # the most frequent, whose spread stands for that of all
VARIANCE_FLOOR = 0.1  # of the mean variance


def context_rows(
    sentences: Iterable[Sequence[Any]], vocabulary: Vocabulary, word: Token | None, reach: int
) -> NDArray[np.int64]:
    """Return the rows of the known words, or of those within `reach` of `word`."""
    rows = []
    for number, sentence in enumerate(sentences, 1):
        if isinstance(sentence, (str, bytes)):
            raise TypeError(f"context {number} is {sentence!r:.40}, but must be a list of tokens")
        tokens = list(sentence)
        if word is not None:
            tokens = [
                neighbour
                for index, token in enumerate(tokens)
                if token == word
                for neighbour in tokens[max(index - reach, 0) : index + reach + 1]
                if neighbour != word
            ]
        rows += [vocabulary[token] for token in tokens if token in vocabulary]
    if not rows:
        near = "" if word is None else f" near {word!r}"
        raise ValueError(f"the contexts have no known word{near}")
    return np.array(rows, np.int64)


def infer_vector(vectors: Floats, counts: Integers, rows: Integers) -> NDArray[np.float32]:
    """Return a vector for a word whose neighbours have these rows.

    It is their weighted mean, centred, whitened, and scaled to a typical word's distance from the
    centre.
    """
    shares = (counts + 1) / (counts + 1).sum()
    weights = HALF_WEIGHT_SHARE / (HALF_WEIGHT_SHARE + shares)
    usual = np.argsort(-shares, kind="stable")[:WORDS_MEASURED]
    usual_weights = (shares * weights)[usual]
    usual_weights = (usual_weights / usual_weights.sum()).astype(np.float32)
    spread = vectors[usual].astype(np.float32, copy=False)
    centre = usual_weights @ spread
    spread -= centre
    spread *= np.sqrt(usual_weights)[:, None]
    variances, axes = np.linalg.eigh(spread.T @ spread)

    offset = np.average(vectors[rows], axis=0, weights=weights[rows]) - centre
    if offset.any() and variances.sum() > 0:
        offset = axes @ (offset @ axes / np.sqrt(variances + VARIANCE_FLOOR * variances.mean()))
        offset *= np.sqrt(variances.sum()) / np.linalg.norm(offset)  # a typical word's distance
    return (centre + offset).astype(np.float32)
