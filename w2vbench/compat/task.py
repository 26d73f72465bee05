"""Reads a model's attributes, afresh for each epoch, into a `TrainingTask`."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from w2vbench._native import alias_table
from w2vbench._runtime.arrays import Floats
from w2vbench.compat.keyedvectors import KeyedVectors
from w2vbench.compat.vocabulary import assign_tree_paths
from w2vbench.training.task import (
    KEEP_ALWAYS,
    HierarchicalSoftmax,
    NegativeSampling,
    Paths,
    Softmax,
    TrainingTask,
)

if TYPE_CHECKING:
    from w2vbench.compat.base import EngineModel

Derived = TypeVar("Derived")


class NoOutputVectorsError(RuntimeError, AttributeError):
    """A `RuntimeError` as in gensim, and an `AttributeError` so that `hasattr` works."""


class _Snapshot:
    """A copy of an array, by which to tell later whether the array has changed."""

    def __init__(self, array: NDArray[Any]) -> None:
        # The bytes of an object array are addresses, which the copy keeps from being reused.
        self._bytes, self._copy = array.tobytes(), array.copy()

    def matches(self, array: NDArray[Any]) -> bool:
        # `startswith` compares memory in place, several times as fast as NumPy does.
        has_same_form = (array.dtype, array.shape) == (self._copy.dtype, self._copy.shape)
        return has_same_form and self._bytes.startswith(np.ascontiguousarray(array).data)


class TaskReader:
    """Makes a model's `TrainingTask`, and caches derived tables so that a short call is fast."""

    def __init__(self) -> None:
        self._derived: dict[str, tuple[list[_Snapshot], Any]] = {}

    def read(self, model: EngineModel, input_vectors: Floats, locks: ArrayLike) -> TrainingTask:
        """Return the task that trains these input vectors, with their updates scaled by `locks`."""
        fit_output_weights(model)
        locks = np.ascontiguousarray(locks, np.float32).ravel()
        is_locked = (locks != 1).any()
        if is_locked and model.tie_vectors:
            raise ValueError("tie_vectors moves every vector, so none can be frozen or locked")
        return TrainingTask(
            input_vectors,
            **_shared_settings(model),
            keep_thresholds=_keep_thresholds(model.wv, model.sample),
            noise=self._noise(model) if model.negative and not model.softmax else None,
            tree=self._tree(model) if model.hs else None,
            softmax=Softmax(output_vectors(model)) if model.softmax else None,
            locks=locks if is_locked else None,
            shrink_windows=bool(model.shrink_windows),
            rate_step=int(model.batch_words),
        )

    def read_for_scoring(self, model: EngineModel, by_tree: bool) -> TrainingTask:
        """Return a task that finds the loss of every whole window, and changes nothing."""
        if not len(model.wv.vectors):
            raise RuntimeError("the model has no vocabulary yet")
        fit_output_weights(model)
        return TrainingTask(
            model.wv.vectors,
            **_shared_settings(model),
            keep_thresholds=_keep_thresholds(model.wv, 0),
            tree=self._tree(model) if by_tree else None,
            softmax=None if by_tree else Softmax(output_vectors(model)),
            shrink_windows=False,
            learns=False,
        )

    def _noise(self, model: EngineModel) -> NegativeSampling:
        vectors = output_vectors(model)
        if model.cum_table is None or len(model.cum_table) < len(model.wv):
            model.make_cum_table()
        aliases = self._derive("noise", _aliases, np.asarray(model.cum_table))
        return NegativeSampling(vectors, aliases, int(model.negative))

    def _tree(self, model: EngineModel) -> HierarchicalSoftmax:
        vectors = _output_weights(model, "syn1", "hs")
        attributes = model.wv.expandos
        paths = self._derive("tree", _paths, attributes["point"], attributes["code"])
        if not paths.shortest and len(model.wv) > 1:  # keys were added by hand
            assign_tree_paths(model.wv, keep_old=True)
            paths = _paths(attributes["point"], attributes["code"])
        return HierarchicalSoftmax(vectors, paths)

    def _derive(self, name: str, make: Callable[..., Derived], *arrays: NDArray[Any]) -> Derived:
        """Return `make(*arrays)`, from the cache if the arrays have not changed."""
        snapshots, derived = self._derived.get(name, ([], None))
        if not (snapshots and all(map(_Snapshot.matches, snapshots, arrays))):
            derived = make(*arrays)
            self._derived[name] = list(map(_Snapshot, arrays)), derived
        return derived


def _shared_settings(model: EngineModel) -> dict[str, Any]:
    return {
        "counts": model.wv.expandos["count"],
        "skip_gram": bool(model.sg),
        "cbow_mean": bool(model.cbow_mean),
        "window": int(model.window),
    }


def output_vectors(model: EngineModel) -> Floats:
    """Return each word's output vector, or raise `NoOutputVectorsError`."""
    if not model.negative:
        raise NoOutputVectorsError(
            "words have output vectors only with negative sampling or softmax=True"
        )
    fit_output_weights(model)
    return _output_weights(model, "syn1neg", "negative")


def fit_output_weights(model: EngineModel) -> None:
    """Update the output weights after `wv` has gained keys, or its tied array was replaced."""
    if model.tie_vectors and len(model.wv.vectors):
        model.syn1neg = model.wv.vectors
    for name in ("syn1", "syn1neg"):
        weights = getattr(model, name, None)
        if weights is not None and len(weights) < len(model.wv):
            setattr(model, name, np.pad(weights, ((0, len(model.wv) - len(weights)), (0, 0))))


def check_output_weights(model: EngineModel) -> None:
    """Raise `ValueError` unless the output weights are float matrices that fit the Huffman tree."""
    for name in ("syn1", "syn1neg"):
        weights = getattr(model, name, None)
        if weights is not None and not (
            isinstance(weights, np.ndarray) and weights.dtype.kind == "f" and weights.ndim == 2
        ):
            raise ValueError(f"{name} is not a matrix of floats")
    if getattr(model, "syn1", None) is not None and len(model.wv) > 1:
        paths = _paths(model.wv.expandos["point"], model.wv.expandos["code"])
        HierarchicalSoftmax(model.syn1, paths).check(len(paths.starts) - 1)


def _keep_thresholds(wv: KeyedVectors, sample: float) -> NDArray[np.uint32]:
    if not sample:
        return _keep_all(len(wv))
    return np.ascontiguousarray(wv.expandos["sample_int"], np.uint32)


@lru_cache(maxsize=1)
def _keep_all(words: int) -> NDArray[np.uint32]:
    return np.full(words, KEEP_ALWAYS, np.uint32)


def _output_weights(model: EngineModel, name: str, option: str) -> NDArray[Any]:
    weights = getattr(model, name, None)
    if weights is None:
        raise NoOutputVectorsError(
            f"the model has no {name}: set `{option}` before building the vocabulary"
        )
    return weights


def _aliases(cum_table: NDArray[Any]) -> NDArray[np.uint32]:
    weights = np.diff(cum_table.astype(np.float64), prepend=0)
    if not ((weights >= 0).all() and 0 < weights.sum() < np.inf):
        raise ValueError("cum_table must rise from word to word; the counts may all be zero")
    return alias_table(weights)


def _paths(nodes: NDArray[Any], codes: NDArray[Any]) -> Paths:
    def as_arrays(paths: NDArray[Any]) -> list[NDArray[Any]]:
        # A key that was added by hand has a 0 in place of a path.
        return [path if isinstance(path, np.ndarray) else np.empty(0, int) for path in paths]

    node_lists = as_arrays(nodes)
    return Paths(
        np.cumsum([0, *map(len, node_lists)], dtype=np.int64),
        np.concatenate(node_lists).astype(np.uint32),
        np.concatenate(as_arrays(codes)).astype(np.uint8),
    )
