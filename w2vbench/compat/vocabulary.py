"""gensim's vocabulary steps, on whole arrays. Each works on a model's public attributes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from itertools import compress, repeat
from typing import Any

import numpy as np
from gensim.utils import keep_vocab_item

from w2vbench._runtime.arrays import Integers, Token
from w2vbench.compat.keyedvectors import KeyedVectors
from w2vbench.corpus.token_counts import TokenCounts
from w2vbench.training.distributions import graft_paths, huffman_paths, keep_probabilities
from w2vbench.training.task import KEEP_ALWAYS

RawVocab = Mapping[Token, int] | TokenCounts
TrimRule = Callable[[Any, int, int], Any]


def effective_min_count(counts: Integers, min_count: int, max_words: int | None) -> int:
    """Return `min_count`, raised until no more than `max_words` of the counts reach it."""
    if max_words is None:
        return min_count
    counts = counts[counts >= min_count]
    if max_words >= len(counts):
        return max(min_count, 1)
    return max(min_count, int(np.sort(counts)[-1 - max_words]) + 1)


def counts_of(raw_vocab: RawVocab) -> Integers:
    """Return the counts as an array, in the order of the tokens."""
    if isinstance(raw_vocab, TokenCounts):
        return raw_vocab.counts
    # Not forced to integers: `build_vocab_from_freq` is also given weights.
    return np.array(list(raw_vocab.values()) or np.empty(0, np.int64))


def select_words(
    raw_vocab: RawVocab, counts: Integers, min_count: int, trim_rule: TrimRule | None
) -> tuple[list[Token], Integers]:
    """Return the words that reach `min_count` or that `trim_rule` keeps, and their counts."""
    if trim_rule is None:
        kept = counts >= min_count
    else:
        rulings = (keep_vocab_item(w, n, min_count, trim_rule) for w, n in raw_vocab.items())
        kept = np.fromiter(rulings, bool, len(counts))
    if isinstance(raw_vocab, TokenCounts):
        return raw_vocab.select(kept), counts[kept]
    return list(compress(raw_vocab, kept.tolist())), counts[kept]


def replace_words(
    wv: KeyedVectors, words: list[Token], counts: Integers, will_sort: bool = False
) -> None:
    """Replace the vocabulary of `wv`, and drop its vectors.

    With `will_sort`, `key_to_index` stays empty, since the sort that follows fills it.
    """
    if len(getattr(wv, "vectors_lockf", ())) == len(wv.index_to_key) > 0:  # locks of the old keys
        wv.vectors_lockf = np.ones(1, np.float32)
    wv.index_to_key = words
    wv.key_to_index = {} if will_sort else dict(zip(words, range(len(words)), strict=True))
    wv.expandos = {"count": counts}
    wv.vectors = np.zeros((0, wv.vector_size), np.float32)
    wv.norms = None


def extend_words(wv: KeyedVectors, words: list[Token], raw_vocab: RawVocab) -> None:
    """Append the words that are new, and add the new text's counts to all."""
    for word in words:
        if wv.key_to_index.setdefault(word, len(wv.index_to_key)) == len(wv.index_to_key):
            wv.index_to_key.append(word)
    wv.expandos.setdefault("count", np.zeros(0, np.int64))
    wv.allocate_vecattrs()
    wv.expandos["count"] = wv.expandos["count"] + _counts_by_row(wv, raw_vocab)


def _counts_by_row(wv: KeyedVectors, raw_vocab: RawVocab) -> Integers:
    if not isinstance(raw_vocab, TokenCounts):
        return np.array(list(map(raw_vocab.get, wv.index_to_key, repeat(0))) or [0])
    rows, counts = raw_vocab.rows_in(wv.key_to_index), np.zeros(len(wv.index_to_key), np.int64)
    is_known = rows >= 0
    counts[rows[is_known]] = raw_vocab.counts[is_known]
    return counts


def count_unknown_words(wv: KeyedVectors, raw_vocab: RawVocab) -> None:
    """Add `unk_token`, if it is not a key yet, and give it the counts of the words left out."""
    if isinstance(raw_vocab, TokenCounts):
        left_out = int(raw_vocab.counts.sum() - _counts_by_row(wv, raw_vocab).sum())
    else:
        left_out = sum(count for word, count in raw_vocab.items() if word not in wv.key_to_index)
    extend_words(wv, [wv.unk_token], {wv.unk_token: left_out})


def assign_keep_thresholds(wv: KeyedVectors, sample: float) -> None:
    """Set each word's `sample_int`: its chance to survive subsampling, times `KEEP_ALWAYS`."""
    chances = keep_probabilities(wv.expandos["count"], sample)
    wv.expandos["sample_int"] = (chances * KEEP_ALWAYS).astype(np.uint32)


def assign_tree_paths(wv: KeyedVectors, keep_old: bool = False) -> None:
    """Set each word's `point` and `code`, in a new Huffman tree or by extending the old one."""
    if keep_old:
        wv.allocate_vecattrs()
        nodes, codes = wv.expandos["point"].tolist(), wv.expandos["code"].tolist()
        graft_paths(nodes, codes, wv.expandos["count"])
    else:
        nodes, codes = huffman_paths(wv.expandos["count"])
    wv.expandos["point"] = np.fromiter(nodes, object, len(nodes))
    wv.expandos["code"] = np.fromiter(codes, object, len(codes))


def describe_selection(kept_counts: Integers, distinct: int, sample: float) -> dict[str, int]:
    """Return the report of `prepare_vocab`."""
    chances = keep_probabilities(kept_counts, sample)
    return {
        "drop_unique": distinct - len(kept_counts),
        "retain_total": int(kept_counts.sum()),
        "downsample_unique": int((chances < 1).sum()),
        "downsample_total": int((chances * kept_counts).sum()),
        "num_retained_words": len(kept_counts),
    }
