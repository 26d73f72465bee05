"""Counts the tokens of a corpus."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from w2vbench._encode import (
    FIRST_WORD_ID,
    START_FLAG,
    TokenInterner,
    count_ids,
    count_until_full,
    cut_sentences,
    measure_ids,
)
from w2vbench._runtime.arrays import Ids, Token
from w2vbench.corpus.cache import Corpus
from w2vbench.corpus.token_counts import TokenCounts

Survives = Callable[[Token, int, int], bool]  # (token, count, min_count) -> whether it is kept

# gensim counts a longer line in pieces of this many words, and may prune between them.
PRUNED_LINE = 10_000


@dataclass
class Counts:
    """Each token's count, and the numbers of sentences and words."""

    # In order of first appearance.
    by_token: dict[Token, int] = field(default_factory=lambda: defaultdict(int))
    sentences: int = 0
    words: int = 0

    def add(self, sentences: int, words: int) -> None:
        self.sentences += sentences
        self.words += words

    def measure(self, blocks: Iterable[Ids]) -> Iterable[Ids]:
        """Yield the blocks unchanged, and add their sentences and words to the totals."""
        for ids in blocks:
            self.add(*measure_ids(ids))
            yield ids


def count_compactly(
    corpus: Corpus, threads: int, will_train: bool, report: Callable[[Counts], None]
) -> tuple[TokenCounts | dict[Token, int], Counts]:
    """Return the count of each token, and the totals. Text is counted in bounded memory."""
    if not corpus.is_text:
        counts = count_tokens(corpus, threads, will_train, report)
        return counts.by_token, counts
    counts = Counts()

    def add(sentences: int, words: int) -> None:
        counts.add(sentences, words)
        report(counts)

    return corpus.count_text(threads, will_train, add), counts


def count_tokens(
    corpus: Corpus, threads: int, will_train: bool, report: Callable[[Counts], None]
) -> Counts:
    """Return the totals, with the count of each token in `by_token`."""
    if corpus.is_text:
        tokens, counts = count_compactly(corpus, threads, will_train, report)
        counts.by_token.update(tokens.items())
        return counts
    interner, counts = TokenInterner(), Counts()
    by_id = np.zeros(FIRST_WORD_ID, np.int64)
    for ids in counts.measure(corpus.read(interner, threads, will_train)):
        if len(by_id) < (needed := FIRST_WORD_ID + len(interner.tokens)):
            by_id = np.pad(by_id, (0, 2 * needed - len(by_id)))
        count_ids(ids, by_id)
        report(counts)
    counts.by_token.update(zip(interner.tokens, by_id[FIRST_WORD_ID:].tolist(), strict=False))
    return counts


def count_with_pruning(
    corpus: Corpus,
    threads: int,
    will_train: bool,
    report: Callable[[Counts], None],
    max_tokens: int,
    survives: Survives | None,
) -> Counts:
    """Count with about `max_tokens` distinct tokens in memory, as gensim's `max_vocab_size` does.

    Whenever there are more after a sentence, they are pruned. The n-th pruning drops the tokens
    that fail `survives(token, count, n)`, or by default those with a count below n.
    """
    must_record = will_train and corpus.is_one_shot
    interner, counts = TokenInterner(per_block=not must_record), Counts()
    kept: dict[Token, int] = {}
    prunings = length = 0
    scratch = np.zeros(0, np.uint32)

    def prune_if_full() -> None:
        nonlocal kept, prunings
        if len(kept) > max_tokens:
            prunings += 1
            kept = pruned(kept, prunings, survives)

    for ids in counts.measure(corpus.read(interner, threads, must_record)):
        if corpus.source._has_uncut_lines:
            length = cut_sentences(ids, PRUNED_LINE, length)
        tokens = interner.tokens
        if len(scratch) < len(tokens):
            scratch = np.zeros(2 * len(tokens), np.uint32)
        while len(ids):
            if ids[0] >= START_FLAG:
                prune_if_full()
            ids = ids[count_until_full(ids, tokens, kept, max_tokens, scratch) :]
        if interner.per_block:
            interner.forget()
        report(counts)
    prune_if_full()
    counts.by_token.update(kept)
    return counts


def pruned(counts: dict[Token, int], min_count: int, survives: Survives | None) -> dict[Token, int]:
    """Return the counts of the tokens that pass `survives`, or by default reach `min_count`."""
    if survives is None:
        return {token: n for token, n in counts.items() if n >= min_count}
    return {token: n for token, n in counts.items() if survives(token, n, min_count)}
