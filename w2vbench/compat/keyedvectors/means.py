"""Means of keys and raw vectors."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from w2vbench._runtime.arrays import Floats
from w2vbench.compat.keyedvectors.storage import Storage
from w2vbench.linalg import document_means, float_type, group_means, unit_rows, unit_vector


class Means(Storage):
    """The methods of `KeyedVectors` that average vectors."""

    def get_mean_vector(
        self,
        keys: Sequence[Any],
        weights: ArrayLike | None = None,
        pre_normalize: bool = True,
        post_normalize: bool = False,
        ignore_missing: bool = True,
    ) -> Floats:
        """Return the weighted mean of some keys' vectors.

        Parameters
        ----------
        keys : sequence of keys and vectors
            What to average. A vector is taken as it is, and never normalised.
        weights : array, optional
            One for each key. By default they are equal.
        pre_normalize : bool, default=True
            Scale each key's vector to length 1 first.
        post_normalize : bool, default=False
            Scale the result to length 1.
        ignore_missing : bool, default=True
            Skip unknown keys. If False, they raise `KeyError`.

        Returns
        -------
        ndarray of shape (vector_size,)

        Raises
        ------
        ValueError
            If `keys` is empty.
        """
        if len(keys) == 0:
            raise ValueError("there are no keys to take the mean of")
        factors = None if weights is None else np.asarray(weights)
        if factors is not None and factors.shape != (len(keys),):
            raise ValueError(f"{len(keys)} keys need as many weights, not shape {factors.shape}")
        vectors, default = self.vectors, -1 if ignore_missing else None
        if type(self).get_vector is Storage.get_vector and not _has_arrays(keys):
            rows = self._rows_of(keys, default)
        else:
            rows, vectors = np.arange(len(keys)), self._stack(keys, pre_normalize, ignore_missing)
            if len(vectors) < len(keys):
                used = np.array([isinstance(key, np.ndarray) or key in self for key in keys])
                rows = np.where(used, np.cumsum(used) - 1, -1)
            pre_normalize = False
        mean = np.empty(vectors.shape[1], float_type(self.vectors))
        group_means(vectors, rows, np.array([len(rows)]), factors, pre_normalize, mean[None])
        return unit_vector(mean.astype(np.float32, copy=False)) if post_normalize else mean

    def get_mean_vectors(
        self,
        documents: Iterable[Sequence[Any]],
        pre_normalize: bool = True,
        post_normalize: bool = False,
        ignore_missing: bool = True,
    ) -> Floats:
        """Return `get_mean_vector` of each document, many times faster than a loop.

        Parameters
        ----------
        documents : iterable of sequences of keys
            The documents.
        pre_normalize : bool, default=True
            Scale each key's vector to length 1 first.
        post_normalize : bool, default=False
            Scale the result to length 1.
        ignore_missing : bool, default=True
            Skip unknown keys. If False, they raise `KeyError`.

        Returns
        -------
        ndarray of shape (documents, vector_size)
            A document that is empty or has no known key gives zeros.
        """
        default = -1 if ignore_missing else None
        means = document_means(
            self.vectors,
            self.key_to_index,
            lambda key: self.get_index(key, default),
            list(documents),
            pre_normalize,
        )
        return unit_rows(means, in_place=True) if post_normalize else means

    def _stack(self, items: Iterable[Any], unit_keys: bool, ignore_missing: bool = False) -> Floats:
        """Return the vectors of keys, and raw vectors as they are, as the rows of a new array."""
        vectors = [
            self._check_vector(item)
            if isinstance(item, np.ndarray)
            else self.get_vector(item, norm=unit_keys)
            for item in items
            if isinstance(item, np.ndarray) or not ignore_missing or item in self
        ]
        if not vectors:
            return np.zeros((0, self.vector_size), np.float32)
        return self._as_rows(vectors, len(vectors)).astype(float_type(self.vectors), copy=False)


def _has_arrays(items: Iterable[Any]) -> bool:
    return any(issubclass(kind, np.ndarray) for kind in set(map(type, items)))
