"""Counts more distinct tokens than memory may hold, exactly, by way of temporary files.

A *run* is a span of the text with as many distinct tokens as one interner may hold. Each of those
tokens is stored as an *entry*, and a run's entries are grouped by hash. So equal tokens of all runs
can be matched one group at a time, and a group has only 1/256 of the vocabulary.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from w2vbench._encode import FIRST_WORD_ID, START_FLAG, TokenInterner, take_lines
from w2vbench.corpus.temp_array import TempArray
from w2vbench.corpus.token_counts import TokenCounts, line_starts

RUN_TOKENS = 1_500_000  # with the tokens of the blocks in progress, these fit 2**22 hash slots
GROUPS = 256


class _Run(NamedTuple):
    ids: slice  # its positions in the text
    entry_cuts: list[int]  # where each group starts, and where the last one ends
    line_cuts: list[int]


class ExternalCounter:
    """Writes the token counts of each run to temporary files, and merges them at the end."""

    def __init__(self) -> None:
        self._runs: list[_Run] = []
        self._lines = TempArray(np.uint8)
        self._counts = TempArray(np.int64)
        self._numbers = TempArray(np.int32)  # token numbers in the run; after `merge`, in the text
        self._firsts = TempArray(np.int64)  # the first entry that has the same token

    def __len__(self) -> int:
        return len(self._runs)

    def add(self, interner: TokenInterner, ids_so_far: int) -> None:
        """Store the interner's tokens and counts as a run, and empty the interner."""
        tokens, hashes = TokenCounts.of(interner), interner.hashes()
        interner.forget()
        order, starts = np.argsort(hashes, kind="stable"), line_starts(tokens.lines)
        cuts = np.searchsorted(hashes[order], np.arange(GROUPS + 1))
        line_cuts = np.concatenate([[0], np.cumsum(np.diff(starts)[order])])[cuts]
        self._runs.append(
            _Run(
                slice(self._runs[-1].ids.stop if self._runs else 0, ids_so_far),
                (self._counts.size + cuts).tolist(),
                (self._lines.size + line_cuts).tolist(),
            )
        )
        self._firsts.append(self._firsts.size + np.arange(len(order)))
        self._lines.append(take_lines(tokens.lines, starts, order))
        self._counts.append(tokens.counts[order])
        self._numbers.append(order)

    def merge(self, renumber: Callable[[slice, NDArray[np.int32]], None]) -> TokenCounts:
        """Return the whole text's tokens and counts.

        For each run but the first, `renumber` gets its span of ids and its tokens' final numbers.
        """
        interner = TokenInterner()
        for group in range(GROUPS):
            self._match(group, interner)
            interner.forget()
        lines, counts = TempArray(np.uint8), TempArray(np.int64)
        for run in self._runs:
            numbers, new = self._number(run, counts.size)
            lines.append(new.lines)
            counts.append(new.counts)
            if run.ids.start:  # the first run's numbers stay
                renumber(run.ids, numbers)
        return TokenCounts(lines.mapped(), counts.mapped())

    def _match(self, group: int, interner: TokenInterner) -> None:
        """Point each entry of a group at the first entry of its token, and add its count there."""
        lines, counts, firsts = self._lines.mapped(), self._counts.mapped(), self._firsts.mapped()
        spans = [slice(*run.entry_cuts[group : group + 2]) for run in self._runs]
        first_by_number = np.empty(sum(span.stop - span.start for span in spans), np.int64)
        known = 0
        for run, span in zip(self._runs, spans, strict=True):
            numbers = interner.number_lines(lines[slice(*run.line_cuts[group : group + 2])], True)
            is_old = numbers < known
            first_by_number[numbers[~is_old]] = firsts[span][~is_old]
            known += int(np.count_nonzero(~is_old))
            firsts[span] = first_by_number[numbers]
            counts[firsts[span][is_old]] += counts[span][is_old]

    def _number(self, run: _Run, known: int) -> tuple[NDArray[np.int32], TokenCounts]:
        """Return the final number of each token of a run, and the tokens that are new in it."""
        start, stop = run.entry_cuts[0], run.entry_cuts[-1]
        numbers, firsts = self._numbers.mapped(), self._firsts.mapped()[start:stop]
        entry_by_number = np.empty(stop - start, np.int64)
        entry_by_number[numbers[start:stop]] = np.arange(stop - start)
        new = entry_by_number[(firsts >= start)[entry_by_number]]
        if known + len(new) > START_FLAG - FIRST_WORD_ID:
            raise OverflowError("a corpus may have at most 2**31 - 2 distinct tokens")
        numbers[start + new] = known + np.arange(len(new))
        lines = self._lines.mapped()[run.line_cuts[0] : run.line_cuts[-1]]
        return numbers[firsts][entry_by_number], TokenCounts(
            take_lines(lines, line_starts(lines), new), self._counts.mapped()[start + new]
        )
