"""Counts the tokens of a corpus."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from w2vbench._encode import FIRST_WORD_ID, START_FLAG, Lexicon, count_ids, measure_ids
from w2vbench.arrays import Ids, Token
from w2vbench.backports import pairwise
from w2vbench.engine.corpus import Corpus


@dataclass
class Counts:
    # In order of first appearance.
    by_token: dict[Token, int] = field(default_factory=lambda: defaultdict(int))
    sentences: int = 0
    words: int = 0

    def measure(self, blocks: Iterable[Ids]) -> Iterable[Ids]:
        for ids in blocks:
            sentences, words = measure_ids(ids)
            self.sentences += sentences
            self.words += words
            yield ids


def count_tokens(
    corpus: Corpus, threads: int, will_train: bool, report: Callable[[Counts], None]
) -> Counts:
    lexicon, counts = Lexicon(), Counts()
    by_id = np.zeros(FIRST_WORD_ID, np.int64)
    for ids in counts.measure(corpus.read(lexicon, threads, will_train)):
        if len(by_id) < (needed := FIRST_WORD_ID + len(lexicon.tokens)):
            by_id = np.pad(by_id, (0, 2 * needed - len(by_id)))
        count_ids(ids, by_id)
        report(counts)
    counts.by_token.update(zip(lexicon.tokens, by_id[FIRST_WORD_ID:].tolist()))
    return counts


def count_with_pruning(
    corpus: Corpus,
    threads: int,
    will_train: bool,
    report: Callable[[Counts], None],
    most_tokens: int,
    survives: Callable[[Token, int, int], bool],
) -> Counts:
    """Count in bounded memory.

    The n-th time that a sentence leaves more than `most_tokens` distinct tokens, those that fail
    `survives(token, count, n)` are forgotten.
    """
    must_record = will_train and corpus.is_one_shot
    lexicon, counts = Lexicon(per_block=not must_record), Counts()
    counter = Counter[Token]()
    prunings = 0

    def prune_if_full() -> None:
        nonlocal prunings
        if len(counter) > most_tokens:
            prunings += 1
            for token in [t for t, count in counter.items() if not survives(t, count, prunings)]:
                dict.pop(counter, token)

    for ids in counts.measure(corpus.read(lexicon, threads, must_record)):
        tokens, starts = _decode(ids, lexicon)
        if lexicon.per_block:
            lexicon.forget()
        counter.update(tokens[: starts[0] if starts else None])  # the rest of a sentence
        if not starts:
            prune_if_full()
        for start, stop in pairwise([*starts, len(tokens)]):
            prune_if_full()
            counter.update(tokens[start:stop])
        report(counts)
    prune_if_full()
    counts.by_token.update(counter)
    return counts


def _decode(ids: Ids, lexicon: Lexicon) -> tuple[list[Token], list[int]]:
    """Return a block's tokens, and where among them each sentence starts."""
    known: NDArray[np.object_] = np.fromiter(lexicon.tokens, object, len(lexicon.tokens))
    plain = ids & (START_FLAG - 1)
    is_token = plain >= FIRST_WORD_ID
    starts: NDArray[np.int64] = (np.cumsum(is_token) - is_token)[ids >= START_FLAG]
    return known[plain[is_token] - FIRST_WORD_ID].tolist(), starts.tolist()
