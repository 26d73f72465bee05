"""Ranks the targets of test examples among candidates."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from w2vbench._bags import list_pairs, pair_counts
from w2vbench._runtime.machine import kernels, thread_count
from w2vbench._runtime.threads import parallel_for
from w2vbench.starspace.bags import Float32s, Indices, joined_ranges
from w2vbench.starspace.candidates import Candidates, Keys, cumulative_keys
from w2vbench.starspace.metrics import Evaluation, Ranks
from w2vbench.starspace.reading import ParsedData
from w2vbench.starspace.settings import Settings
from w2vbench.starspace.space import EmbeddingTables, Side, side_totals
from w2vbench.starspace.tasks import Kind
from w2vbench.starspace.training_sets import why_no_pairs, with_pairs

PAIRS_AT_ONCE = 1 << 16
PRODUCTS_PER_PIECE = 1 << 27  # so that threads can share the work, and Ctrl-C is noticed


def pair_blocks(
    kind: Kind, label_starts: Indices, chosen: Indices, max_pairs: int
) -> Iterator[tuple[Indices, Indices]]:
    """Yield blocks of pairs, with the example of each pair.

    Each chosen example gives up to `max_pairs` of its pairs, evenly spaced from a random start.
    """
    counts = pair_counts(kind, label_starts)[chosen]
    taken = np.minimum(counts, max_pairs)
    phases = np.zeros(len(chosen))
    if (taken < counts).any():
        phases = np.random.default_rng(0).random(len(chosen)) * (taken < counts)
    cuts = np.flatnonzero(np.diff(np.cumsum(taken) // PAIRS_AT_ONCE)) + 1
    for block in np.split(np.arange(len(chosen)), cuts):
        owners = np.repeat(block, taken[block])
        steps = joined_ranges(np.zeros(len(block), np.int64), taken[block]) + phases[owners]
        choices = (steps * (counts / taken)[owners]).astype(np.int64)
        yield list_pairs(kind, label_starts, chosen[owners], choices), chosen[owners]


class RankingEvaluator:
    """Ranks the targets of test examples among candidates. Unknown labels are left out."""

    def __init__(
        self,
        embeddings: EmbeddingTables,
        settings: Settings,
        kind: Kind,
        parsed: ParsedData,
        candidates: Candidates,
        known: Sequence[ParsedData],
    ) -> None:
        if kind == Kind.WORDS:
            raise ValueError("the task 'words' has no targets to rank; score its word vectors")
        self.embeddings, self.settings, self.kind = embeddings, settings, kind
        self.candidates = candidates.distinct()
        self.size = len(with_pairs(kind, parsed.examples))
        encoded = embeddings.dictionary.encode(parsed)
        is_kept = (encoded.bags.sizes > 0) | (kind == Kind.LINK)
        self.examples = encoded.keeping_labels(is_kept)
        self.parsed = replace(parsed, examples=parsed.examples.keeping_labels(is_kept))
        self.usable = with_pairs(kind, self.examples)
        if not len(self.usable):
            raise ValueError(why_no_pairs(kind, parsed))
        self.keys = cumulative_keys(self.parsed, with_words=bool(known))
        self.bag_rows = self.candidates.find(np.diff(self.keys))
        self.query_keys, self.answers = self._answers([self.parsed, *known] if known else [])

    def embed(self, sides: Indices, side: Side) -> Float32s:
        return self.embeddings.embed(self.examples.bags, sides, side, self.settings)

    def pairs(self, max_pairs: int) -> Iterator[tuple[Indices, Indices]]:
        return pair_blocks(self.kind, self.examples.label_starts, self.usable, max_pairs)

    def evaluate(self, max_pairs: int, exclude_query: bool) -> Evaluation:
        """Rank up to `max_pairs` pairs of each example."""
        hidden = np.concatenate([self.bag_rows, self.answers])
        panels = _laid_out(self.candidates.vectors, *kernels("starspace").CANDIDATE_LAYOUT)
        blocks = [
            (self._count(pairs, owners, panels, hidden, exclude_query), owners)
            for pairs, owners in self.pairs(max_pairs)
        ]
        counts, owners = (np.concatenate(parts) for parts in zip(*blocks, strict=True))
        firsts = np.flatnonzero(np.diff(owners, prepend=-1))
        sizes = np.diff(firsts, append=len(owners))
        shares = np.repeat(1 / sizes, sizes)
        any_label = None
        if self.kind == Kind.CLASSIFICATION:
            best = np.lexsort((counts[:, 0], owners))[firsts]
            any_label = Ranks(counts[best, 0], counts[best, 1], np.ones(len(best)), self.size)
        return Evaluation(
            Ranks(counts[:, 0], counts[:, 1], shares, self.size),
            Ranks(counts[:, 2], counts[:, 3], shares, self.size),
            any_label,
            self.size,
            self.size - len(self.usable),
        )

    def _answers(self, parsed_tasks: Sequence[ParsedData]) -> tuple[Keys, Indices]:
        """Return the sorted keys of all queries in some data, and the row of each one's target."""
        found = [np.empty((0, 2), np.uint64)]
        for parsed in parsed_tasks:
            examples, keys = parsed.examples, cumulative_keys(parsed)
            chosen = with_pairs(self.kind, examples)
            if not len(chosen):
                raise ValueError(why_no_pairs(self.kind, parsed))
            blocks = pair_blocks(self.kind, examples.label_starts, chosen, PAIRS_AT_ONCE)
            found += (side_totals(keys, pairs) for pairs, _ in blocks)
        queries, targets = np.concatenate(found).T
        order = np.argsort(queries)
        return queries[order], self.candidates.find(targets[order])

    def _count(
        self,
        pairs: Indices,
        owners: Indices,
        panels: Float32s,
        hidden: Indices,
        exclude_query: bool,
    ) -> NDArray[np.int32]:
        """Return how many candidates beat and tie with each target, raw and then filtered."""
        is_new_query = np.append(
            True, (pairs[1:, Side.QUERY] != pairs[:-1, Side.QUERY]).any((1, 2))
        )
        sides, owners = pairs[is_new_query, Side.QUERY], owners[is_new_query]
        queries = self.embed(sides, Side.QUERY)
        pair_starts = np.append(np.flatnonzero(is_new_query), len(pairs))
        targets, outsiders = self._targets(pairs[:, Side.TARGET])

        keys = side_totals(self.keys, sides)
        answers = np.stack(
            [np.searchsorted(self.query_keys, keys, end) for end in ("left", "right")], 1
        )
        own_labels = self.examples.label_starts[owners[:, None] + [0, 1]]
        query_labels = sides[:, 1:]
        spans = np.concatenate(
            [query_labels, own_labels[:, None], answers[:, None] + len(self.bag_rows)], axis=1
        )
        always_hidden = query_labels.shape[1] if exclude_query else 0

        module, counts = kernels("starspace"), np.empty((len(pairs), 4), np.int32)
        tile_queries = module.QUERY_LAYOUT[0]
        size = (PRODUCTS_PER_PIECE // (panels.size * tile_queries) + 1) * tile_queries

        def count(_: int, first: int) -> None:
            piece, starts = slice(first, first + size), pair_starts[first : first + size + 1]
            own = slice(starts[0], starts[-1])
            module.count_higher(
                *(panels, len(self.candidates.vectors), outsiders),
                *(
                    _laid_out(queries[piece], *module.QUERY_LAYOUT),
                    starts - starts[0],
                    targets[own],
                ),
                *(hidden, spans[piece], always_hidden, counts[own]),
            )

        parallel_for(
            range(thread_count(self.settings.workers)), count, range(0, len(queries), size)
        )
        return counts

    def _targets(self, sides: Indices) -> tuple[Indices, Float32s]:
        """Return each target's row, and the vectors of the targets that are not candidates.

        Those are numbered after the candidates.
        """
        keys = side_totals(self.keys, sides)
        rows = self.candidates.find(keys)
        outside = np.flatnonzero(rows < 0)
        _, firsts, numbers = np.unique(keys[outside], return_index=True, return_inverse=True)
        rows[outside] = len(self.candidates.vectors) + numbers
        return rows, self.embed(sides[outside[firsts]], Side.TARGET)


def _laid_out(vectors: Float32s, multiple: int, width: int) -> Float32s:
    """Pad with zero rows to a multiple of `multiple`, and transpose each group of `width` rows."""
    filled = np.zeros((-(-len(vectors) // multiple) * multiple, vectors.shape[1]), np.float32)
    filled[: len(vectors)] = vectors
    return np.ascontiguousarray(filled.reshape(-1, width, vectors.shape[1]).transpose(0, 2, 1))
