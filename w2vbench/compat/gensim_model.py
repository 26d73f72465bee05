"""Declares the types of what gensim's model classes provide, since gensim ships none."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from w2vbench._runtime.arrays import Floats
from w2vbench.compat.keyedvectors import KeyedVectors
from w2vbench.compat.vocabulary import RawVocab


class GensimModel:
    """The attributes and methods that gensim's `Word2Vec` and its subclasses have in common.

    This class defines none of them. They come from gensim's class, later in the order of bases.
    """

    # Settings
    vector_size: int
    layer1_size: int
    window: int
    shrink_windows: bool
    sg: int
    cbow_mean: int
    hs: int
    negative: int
    ns_exponent: float
    sample: float
    min_count: int
    max_vocab_size: int | None
    max_final_vocab: int | None
    null_word: int
    sorted_vocab: int
    alpha: float
    min_alpha: float
    epochs: int
    batch_words: int
    workers: int
    seed: int | None

    # The vocabulary and the weights
    wv: KeyedVectors
    raw_vocab: RawVocab
    effective_min_count: int
    corpus_count: int
    corpus_total_words: int
    cum_table: NDArray[np.uint32] | None
    syn1: Floats
    syn1neg: Floats

    # The record of training
    random: np.random.RandomState
    train_count: int
    total_train_time: float
    running_training_loss: float

    # Methods
    add_lifecycle_event: Callable[..., None]
    add_null_word: Callable[[], None]
    build_vocab_from_freq: Callable[..., None]
    prepare_weights: Callable[..., None]
    scan_vocab: Callable[..., tuple[int, int]]
    update_weights: Callable[..., None]
    _check_training_sanity: Callable[..., None]
    _clear_post_train: Callable[[], None]
    _get_next_alpha: Callable[[float, int], float]
    _log_epoch_end: Callable[..., Any]
    _log_train_end: Callable[..., Any]
