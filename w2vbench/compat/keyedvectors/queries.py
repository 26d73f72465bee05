"""Nearest keys, ranks and distances."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from w2vbench._runtime.arrays import Floats
from w2vbench._runtime.machine import kernels
from w2vbench.backends.devices import check_device
from w2vbench.compat.keyedvectors.means import Means
from w2vbench.compat.keyedvectors.storage import KEY_TYPES, unknown_row
from w2vbench.linalg import cosine, float_type, unit_rows, unit_vector
from w2vbench.search.one_query import row_scores
from w2vbench.search.topk import Queries, Rows, all_scores, best_rows, plain_queries

logger = logging.getLogger(__name__)

Hits = list[tuple[Any, float]]

QUERIES_PER_PASS = 1024  # bounds the memory of a batch
HITS_PER_PASS = 1 << 20
FEW_ROWS = 32  # up to this many rows, NumPy's product takes less time than setting up a search


class Similarity(Means):
    """The methods of `KeyedVectors` that find nearest keys, ranks and distances."""

    def most_similar(
        self,
        positive: Any = None,
        negative: Any = None,
        topn: int | None = 10,
        clip_start: int = 0,
        clip_end: int | None = None,
        restrict_vocab: int | None = None,
        indexer: Any = None,
        *,
        candidates: Iterable[Any] | None = None,
    ) -> Any:
        """Return the keys with the highest cosine to the mean of the positives less the negatives.

        The query's own keys are left out of the results.

        Parameters
        ----------
        positive : key, vector, or list of these, optional
            What the results should be near. An item of a list may also be a pair `(key, weight)`.
        negative : key, vector, or list of these, optional
            What the results should be far from.
        topn : int or None, default=10
            The number of results. None returns an array with the score of every row that is
            searched.
        clip_start : int, default=0
            The first row to search.
        clip_end : int, optional
            The row at which to stop.
        restrict_vocab : int, optional
            Search only the first `restrict_vocab` rows, which usually hold the most frequent words.
        indexer : object, optional
            An approximate index to ask in place of the exact search, such as a `UsearchIndexer`.
        candidates : iterable of keys, optional
            Search only these keys.

        Returns
        -------
        list of (key, float)
            The keys and their cosines, the highest first.

        Raises
        ------
        KeyError
            If a key is unknown.
        ValueError
            If the query is empty, or has a value that is not finite.
        """
        if topn is not None and topn < 1:
            return []
        mean, own_rows = self._query(positive, negative)
        if indexer is not None and topn is not None:
            if candidates is not None:
                raise ValueError("an indexer cannot search only some candidates")
            return indexer.most_similar(mean, topn)
        rows = self._rows_to_search(topn, clip_start, clip_end, restrict_vocab, candidates)
        return self._answer(row_scores(self.vectors, mean[None], rows), rows, own_rows, topn)

    def most_similar_batch(
        self,
        queries: Iterable[Any],
        topn: int | None = 10,
        clip_start: int = 0,
        clip_end: int | None = None,
        restrict_vocab: int | None = None,
        *,
        candidates: Iterable[Any] | None = None,
        device: str = "cpu",
    ) -> list[Any]:
        """Return `most_similar`'s result for each query, many times faster than a loop.

        Parameters
        ----------
        queries : iterable, or array of shape (queries, vector_size)
            Each query is what `positive` takes, or a dict with `positive` and `negative`.
        topn : int or None, default=10
            The number of results. None returns an array with the score of every row that is
            searched.
        clip_start : int, default=0
            The first row to search.
        clip_end : int, optional
            The row at which to stop.
        restrict_vocab : int, optional
            Search only the first `restrict_vocab` rows, which usually hold the most frequent words.
        candidates : iterable of keys, optional
            Search only these keys.
        device : {"cpu", "cuda"}, default="cpu"
            Where to search.

        Returns
        -------
        list of lists of (key, float)
            The results, in the order of the queries.
        """
        check_device(device)
        if isinstance(queries, KEY_TYPES) or (
            isinstance(queries, np.ndarray) and queries.dtype.kind == "f" and queries.ndim != 2
        ):
            raise TypeError("queries must be a list of queries, or an array with one in each row")
        if not (isinstance(queries, np.ndarray) and queries.ndim == 2):
            queries = list(queries)
        if topn is not None and topn < 1:
            return [[] for _ in queries]
        rows = self._rows_to_search(topn, clip_start, clip_end, restrict_vocab, candidates)
        if topn is None:
            singles = (self._batch(queries[n : n + 1]) for n in range(len(queries)))
            scores = (all_scores(self.vectors, query, rows, device) for query in singles)
            return [self._answer(each, rows, [], None) for each in scores]
        keep = int(min(topn, len(rows)))
        size = min(HITS_PER_PASS // max(keep, 1) + 1, QUERIES_PER_PASS)
        results = []
        for start in range(0, len(queries), size):
            batch = self._batch(queries[start : start + size])
            hits = best_rows(self.vectors, batch, rows, keep, device=device)
            results += kernels("search").name_hits(*hits, self.index_to_key)
        return results

    def similar_by_vector(
        self, vector: ArrayLike, topn: int | None = 10, restrict_vocab: int | None = None
    ) -> Any:
        """Return `most_similar`'s result for one vector.

        Parameters
        ----------
        vector : array of shape (vector_size,)
            The query. Its values may be integers.
        topn : int or None, default=10
            The number of results. None returns an array with the score of every row that is
            searched.
        restrict_vocab : int, optional
            Search only the first `restrict_vocab` rows, which usually hold the most frequent words.

        Returns
        -------
        list of (key, float)
        """
        if self._holds_ids(vector):
            vector = np.asarray(vector, np.float32)
        return super().similar_by_vector(vector, topn, restrict_vocab)

    def most_similar_cosmul(
        self,
        positive: Any = None,
        negative: Any = None,
        topn: int | None = 10,
        restrict_vocab: int | None = None,
        *,
        candidates: Iterable[Any] | None = None,
    ) -> Any:
        """Return the best keys by 3CosMul (Levy and Goldberg, 2014), which suits analogies.

        A key's similarities to the positives are multiplied, and divided by those to the negatives.

        Parameters
        ----------
        positive : key, vector, or list of these, optional
            What the results should be near. There must be at least one.
        negative : key, vector, or list of these, optional
            What the results should be far from.
        topn : int or None, default=10
            The number of results. None returns an array with the score of every row that is
            searched.
        restrict_vocab : int, optional
            Search only the first `restrict_vocab` rows, which usually hold the most frequent words.
        candidates : iterable of keys, optional
            Search only these keys.

        Returns
        -------
        list of (key, float)
            The keys and their scores, the highest first.
        """
        if topn is not None and topn < 1:
            return []
        positives = self._as_list(positive)
        if not positives:
            raise ValueError("the query needs at least one positive key or vector")
        items = [
            item if isinstance(item, KEY_TYPES) else np.asarray(item)
            for item in positives + self._as_list(negative)
        ]
        terms = _finite(self._stack(items, unit_keys=True).astype(np.float32, copy=False))
        rows = self._rows_to_search(topn, 0, None, restrict_vocab, candidates)
        scores = row_scores(self.vectors, terms, rows, len(positives), multiply=True)
        return self._answer(scores, rows, self._own_rows(items), topn)

    def _query(self, positive: Any = None, negative: Any = None) -> tuple[Floats, list[int]]:
        """Return a query's unit vector, and the rows of the keys in it."""
        only = positive[0] if type(positive) is list and len(positive) == 1 else positive
        if negative is None and isinstance(only, KEY_TYPES):  # a fast path for one key
            # Normalised twice, so that a key and its unit vector give bit-identical scores.
            unit = self.get_vector(only, norm=True).astype(np.float32, copy=False)
            return _finite(unit_vector(unit)), self._own_rows([only])
        is_vector = isinstance(only, np.ndarray) and only.shape == (self.vector_size,)
        if negative is None and is_vector and only.dtype.kind == "f":
            return _finite(unit_vector(only.astype(np.float32, copy=False))), []
        items, weights = [], []
        for sign, side in ((1.0, positive), (-1.0, negative)):
            for entry in self._as_list(side):
                item, weight = (entry, sign) if isinstance(entry, _ITEM_TYPES) else entry[:2]
                items.append(item)
                weights.append(weight)
        mean = self.get_mean_vector(items, weights, True, True, False)
        return _finite(mean), self._own_rows(items)

    def _as_list(self, value: Any) -> list[Any]:
        """Return one side of a query as a list of keys, vectors and weighted pairs."""
        if value is None:
            return []
        is_flat = isinstance(value, np.ndarray) and value.ndim == 1
        is_vector = is_flat and value.dtype.kind not in "UO" and not self._holds_ids(value)
        return [value] if is_vector or isinstance(value, KEY_TYPES) else list(value)

    def _own_rows(self, items: list[Any]) -> list[int]:
        """Return the rows of the keys in a query, which are left out of its results."""
        unknown = unknown_row(self)
        return [self.get_index(item, unknown) for item in items if not isinstance(item, np.ndarray)]

    def _batch(self, queries: Any) -> Queries:
        if isinstance(queries, np.ndarray) and queries.dtype.kind == "f":
            return plain_queries(_finite(unit_rows(queries.astype(np.float32))))
        if all(isinstance(query, KEY_TYPES) for query in queries):
            vectors = unit_rows(self[queries].astype(np.float32, copy=False))
            own = self._rows_of(queries, unknown_row(self))
            return plain_queries(_finite(vectors), own[:, None])
        parsed = [self._query(**q) if isinstance(q, Mapping) else self._query(q) for q in queries]
        means, own_rows = zip(*parsed, strict=True)
        return plain_queries(np.array(means), _padded(own_rows))

    def _rows_to_search(
        self,
        topn: int | None,
        start: int,
        end: int | None,
        restrict_vocab: int | None,
        candidates: Iterable[Any] | None,
    ) -> Rows:
        span = slice(0, restrict_vocab) if restrict_vocab else slice(start, end or None)
        every_row = range(len(self.vectors))[span]
        if candidates is None:
            return every_row if topn is None else self._keyed_rows(span)
        if isinstance(candidates, KEY_TYPES):
            raise TypeError(f"candidates must be a collection of keys, not {candidates!r}")
        rows = self._rows_of(candidates if self.unk_token is None else map(self._known, candidates))
        rows = rows[(rows >= every_row.start) & (rows < every_row.stop)]
        return rows if topn is None else np.unique(rows)

    def _answer(self, scores: Floats, rows: Rows, own_rows: list[int], topn: int | None) -> Any:
        """Return the `topn` best keys with their scores, or all the scores if `topn` is None."""
        if topn is None:
            return scores.astype(np.promote_types(self.vectors.dtype, scores.dtype), copy=False)
        keep = int(min(topn, len(rows)))
        return kernels("search").best_hits(scores, keep, rows, own_rows, self.index_to_key)

    @staticmethod
    def cosine_similarities(vector_1: Floats, vectors_all: Floats) -> Floats:
        """Return the cosine of one vector with each of many. A zero vector has cosines of 0.

        Parameters
        ----------
        vector_1 : array of shape (size,)
            The one vector.
        vectors_all : array of shape (rows, size)
            The others.

        Returns
        -------
        ndarray of shape (rows,)
        """
        vectors = np.asarray(vectors_all)
        return _cosines(vectors, np.asarray(vector_1), range(len(vectors)))

    def distances(self, word_or_vector: Any, other_words: Iterable[Any] = ()) -> Floats:
        """Return the cosine distance, 1 - cosine, from one key or vector to others.

        Parameters
        ----------
        word_or_vector : key or vector
            Where to measure from.
        other_words : iterable of keys, optional
            Where to measure to. If it is empty, to every row.

        Returns
        -------
        ndarray
        """
        is_key = isinstance(word_or_vector, KEY_TYPES)
        vector = (
            self.get_vector(word_or_vector)
            if is_key
            else self._check_vector(np.asarray(word_or_vector))
        )
        others = [] if other_words is None else list(other_words)
        rows = self._rows_of(others) if others else range(len(self.vectors))
        return 1 - _cosines(self.vectors, vector, rows)

    def similarity(self, w1: Any, w2: Any) -> Any:
        """Return the cosine of two keys' vectors.

        Parameters
        ----------
        w1 : hashable
            One key.
        w2 : hashable
            The other.

        Returns
        -------
        float
        """
        return cosine(self[w1], self[w2])

    def n_similarity(self, ws1: Sequence[Any], ws2: Sequence[Any]) -> Any:
        """Return the cosine of two lists' mean vectors.

        Parameters
        ----------
        ws1 : sequence of keys
            One list.
        ws2 : sequence of keys
            The other.

        Returns
        -------
        float

        Raises
        ------
        ZeroDivisionError
            If a list is empty.
        """
        if len(ws1) == 0 or len(ws2) == 0:
            raise ZeroDivisionError("an empty list has no mean vector")
        return cosine(*(self.get_mean_vector(keys, pre_normalize=False) for keys in (ws1, ws2)))

    def closer_than(self, key1: Any, key2: Any) -> list[Any]:
        """Return the keys that are closer to `key1` than `key2` is.

        Parameters
        ----------
        key1 : hashable
            Where to measure from.
        key2 : hashable
            The key whose distance is the limit.

        Returns
        -------
        list
            The keys, in the order of their rows.
        """
        return list(map(self.index_to_key.__getitem__, self._closer_rows(key1, key2).tolist()))

    def rank(self, key1: Any, key2: Any) -> int:
        """Return the rank of `key2` among the neighbours of `key1`.

        Parameters
        ----------
        key1 : hashable
            Where to measure from.
        key2 : hashable
            The key to rank.

        Returns
        -------
        int
            1 for the nearest neighbour.
        """
        return len(self._closer_rows(key1, key2)) + 1

    def _closer_rows(self, key1: Any, key2: Any) -> NDArray[np.int64]:
        distances = self.distances(key1)
        is_closer = distances < distances[self.get_index(key2)]
        is_closer[self.get_index(key1)] = False
        rows = self._keyed_rows()
        return is_closer.nonzero()[0] if isinstance(rows, range) else rows[is_closer[rows]]

    def rank_by_centrality(self, words: Sequence[Any], use_norm: bool = True) -> list[Any]:
        """Order keys by how near they are to their mean.

        Parameters
        ----------
        words : sequence of keys
            The keys. Unknown ones are skipped, with a warning.
        use_norm : bool, default=True
            Scale each vector to length 1 first.

        Returns
        -------
        list of (float, key)
            The scores and keys, the most central first.

        Raises
        ------
        ValueError
            If no key is known.
        """
        known = [word for word in words if word in self]
        if len(known) < len(words):
            logger.warning("skipping unknown keys: %s", set(words) - set(known))
        if not known:
            raise ValueError("none of the keys is known")
        vectors = self[known].astype(np.float32, copy=False)
        if use_norm:
            vectors = unit_rows(vectors)
        scores = vectors @ unit_vector(vectors.sum(axis=0))
        return sorted(zip(scores, known, strict=True), reverse=True)


_ITEM_TYPES = (*KEY_TYPES, np.ndarray)


def _padded(lists: Sequence[list[int]]) -> NDArray[np.int64]:
    width = max(map(len, lists))
    return np.array([rows + [-1] * (width - len(rows)) for rows in lists], np.int64)


def _finite(vectors: NDArray[Any]) -> NDArray[Any]:
    if not math.isfinite(vectors.dot(vectors) if vectors.ndim == 1 else vectors.sum()):
        raise ValueError("the query has a value that is not finite")
    return vectors


def _cosines(vectors: Floats, vector: Floats, rows: Rows) -> Floats:
    if vector.ndim != 1 or vectors.ndim != 2:
        raise ValueError(f"a vector and rows are expected, not {vector.shape} and {vectors.shape}")
    if len(rows) <= FEW_ROWS and not isinstance(rows, range) and len(vector) == vectors.shape[1]:
        return unit_rows(vectors.take(rows, axis=0)) @ unit_vector(vector)
    scores = row_scores(vectors, unit_vector(vector)[None], rows)
    return scores.astype(np.promote_types(float_type(vectors), vector.dtype), copy=False)
