"""Starts a model from pretrained vectors that come without output weights.

Untrained output weights would waste the steps that have the highest learning rate. So the
pretrained rows are marked, and the first `train` begins with a warm-up, which freezes them and fits
the output weights to them.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import gensim.models
import numpy as np
from numpy.typing import NDArray

from w2vbench.compat import vocabulary
from w2vbench.compat.keyedvectors import KeyedVectors

if TYPE_CHECKING:
    from w2vbench.compat.base import EngineModel

# The marks are per-key attributes in `wv.expandos`, so they survive sorting and saving.
MARK = "awaits_warm_up"
UNCOUNTED = "awaits_counts"  # the counts are placeholders, since gensim cannot load zeros
WARM_UP_EPOCHS = 3
# The default `alpha`. At the usual rate the new domain gains more, but general scores fall.
RATE = 0.0125


def take_vectors(
    model: EngineModel, pretrained: gensim.models.KeyedVectors, freeze: bool | Iterable[Any]
) -> None:
    """Give a new model copies of the pretrained keys and vectors, with placeholder counts."""
    rows = np.array(sorted(pretrained.key_to_index.values()), np.int64)
    if not len(rows):
        raise ValueError("there are no pretrained vectors to start from")
    keys, wv = [pretrained.index_to_key[row] for row in rows.tolist()], model.wv
    vocabulary.replace_words(wv, keys, np.ones(len(keys), np.int64))
    wv.vectors = np.asarray(pretrained.vectors).take(rows, axis=0).astype(np.float32, copy=False)
    if model.unk_token is None:
        model.unk_token = getattr(pretrained, "unk_token", None)
    wv.unk_token = model.unk_token
    wv.expandos[MARK], wv.expandos[UNCOUNTED] = np.ones((2, len(keys)), bool)
    if isinstance(freeze, (bool, np.bool_)):
        freeze = keys if freeze else ()
    if frozen := _rows_to_freeze(wv, freeze):
        wv.vectors_lockf = np.ones(len(keys), np.float32)
        wv.vectors_lockf[frozen] = 0
    if model.hs:
        model.create_binary_tree()
    model._make_output_weights()


def _rows_to_freeze(wv: KeyedVectors, freeze: Iterable[Any]) -> list[int]:
    if isinstance(freeze, str):
        raise TypeError(f"freeze must be True or a collection of keys, not {freeze!r}")
    keys = list(freeze)
    if missing := [key for key in keys if key not in wv.key_to_index]:
        raise KeyError(f"cannot freeze {missing[0]!r}, which has no pretrained vector")
    return [wv.key_to_index[key] for key in keys]


def awaits_warm_up(model: EngineModel) -> bool:
    """Return whether the model has pretrained vectors, and has not had its warm-up yet."""
    return MARK in model.wv.expandos


def awaits_counts(model: EngineModel) -> bool:
    """Return whether the pretrained keys still have placeholder counts."""
    return UNCOUNTED in model.wv.expandos


def drop_placeholder_counts(model: EngineModel) -> None:
    """Set any placeholder counts to 0, before the counts of a corpus are added."""
    if awaits_counts(model):
        model.wv.expandos["count"][model.wv.expandos.pop(UNCOUNTED)] = 0


def warm_up_locks(model: EngineModel) -> NDArray[np.float32]:
    """Return the model's `vectors_lockf` for each row, with the pretrained rows frozen."""
    locks = np.resize(np.asarray(model.wv.vectors_lockf, np.float32), len(model.wv))
    return np.where(model.wv.expandos[MARK], np.float32(0), locks)


def end_warm_up(model: EngineModel) -> None:
    """Record that the warm-up is done."""
    del model.wv.expandos[MARK]
