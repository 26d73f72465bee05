"""Keys and their rows: looking up, adding, reordering."""

from __future__ import annotations

import warnings
import weakref
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import islice, repeat
from typing import Any, TypeVar

import gensim.models
import numpy as np
from numpy.typing import ArrayLike, NDArray

from w2vbench._encode import plain_keys
from w2vbench._native import all_rows_below
from w2vbench._runtime.arrays import Floats
from w2vbench.compat.persistence import SavedAsGensim
from w2vbench.linalg import lengths, unit_rows, unit_vector, with_random_rows
from w2vbench.training.task import KEEP_ALWAYS

Self = TypeVar("Self", bound="Storage")

INTEGER_TYPES = (int, np.integer)
KEY_TYPES = (str, *INTEGER_TYPES)


class Storage(SavedAsGensim, gensim.models.KeyedVectors):
    """The base of `KeyedVectors`, which looks up, adds and reorders keys and their rows."""

    vectors: NDArray[Any]
    norms: Floats | None
    expandos: dict[str, NDArray[Any]]
    next_index: int
    unk_token: Any = None  # the key whose vector a lookup of an unknown key returns

    # Slots are never saved or copied, so these may be unset.
    __slots__ = ("_checked_keys", "_model_set")
    _checked_keys: tuple[object, int]  # a `key_to_index` and its size when it had no integer key
    _model_set: weakref.WeakSet[Any]

    def get_index(self, key: Any, default: int | None = None) -> int:
        """Return a key's row.

        Parameters
        ----------
        key : hashable
            The key. An integer counts as a row number only if no key is an integer.
        default : int, optional
            What to return for an unknown key.

        Returns
        -------
        int

        Raises
        ------
        KeyError
            If the key is unknown, and there is neither a `default` nor an `unk_token`.
        """
        row = self.key_to_index.get(key, -1)
        if row >= 0:
            return row
        is_row = isinstance(key, INTEGER_TYPES) and 0 <= key < len(self.index_to_key)
        if is_row and self._has_no_integer_keys():
            return int(key)
        if default is not None:
            return default
        if (row := unknown_row(self)) < 0:
            raise _missing(key)
        return row

    def get_vecattr(self, key: Any, attr: str) -> Any:
        """Return an attribute of a key, such as its "count".

        Parameters
        ----------
        key : hashable
            A key.
        attr : str
            The attribute's name.

        Returns
        -------
        object

        Raises
        ------
        KeyError
            If the key or the attribute is unknown.
        """
        row = self.key_to_index.get(key)
        return self.expandos[attr][self.get_index(self._known(key)) if row is None else row]

    def set_vecattr(self, key: Any, attr: str, val: Any) -> None:
        """Set an attribute of a key. If the attribute is new, the other keys get zeros.

        Parameters
        ----------
        key : hashable
            A key.
        attr : str
            The attribute's name.
        val : object
            Its value.
        """
        row = self.get_index(self._known(key))
        column = self.expandos.get(attr)
        if column is None or len(column) != len(self) or column.dtype != type(val):
            self.allocate_vecattrs([attr], [type(val)])
        self.expandos[attr][row] = val

    def allocate_vecattrs(self, attrs: Any = None, types: Any = None) -> None:
        """Give attributes one entry for each key, and keep the values that they have.

        Parameters
        ----------
        attrs : list of str, optional
            The attributes' names; by default all that exist.
        types : list of types, optional
            The type of each.
        """
        if attrs is not None or set(map(len, self.expandos.values())) - {len(self.index_to_key)}:
            super().allocate_vecattrs(attrs, types)

    def _known(self, key: Any) -> Any:
        """Return the key. Raise `KeyError` if a lookup would fall back on `unk_token`."""
        if self.unk_token is not None and key not in self:
            raise _missing(key)
        return key

    def _has_no_integer_keys(self) -> bool:
        keys = self.key_to_index
        checked, size = getattr(self, "_checked_keys", (None, 0))
        if checked is keys and size == len(keys):
            return True
        unchecked = len(keys) - size if checked is keys and size < len(keys) else len(keys)
        if any(isinstance(key, INTEGER_TYPES) for key in islice(reversed(keys), unchecked)):
            return False
        self._checked_keys = keys, len(keys)
        return True

    def _holds_ids(self, value: object) -> bool:
        """Tell whether a value is an array of integer keys, which could pass for a vector."""
        is_integral = isinstance(value, np.ndarray) and value.dtype.kind in "iu"
        return is_integral and self.vectors.dtype.kind == "f" and not self._has_no_integer_keys()

    def _check_vector(self, vector: NDArray[Any]) -> NDArray[Any]:
        """Return an array that was given as one vector. Raise `TypeError` if it holds keys."""
        if self._holds_ids(vector):
            raise TypeError(
                "an array of integers is a list of keys in this model, but one key or one vector "
                "is expected here; if it is a vector, convert it with .astype(float)"
            )
        return vector

    def _rows_of(self, keys: Iterable[Any], default: int | None = None) -> NDArray[np.int64]:
        keys = list(keys)
        rows = list(map(self.key_to_index.get, keys))
        if None in rows:
            rows = [
                self.get_index(key, default) if row is None else row
                for key, row in zip(keys, rows, strict=True)
            ]
        return np.array(rows, np.int64)

    def _keyed_rows(self, span: slice = slice(None)) -> range | NDArray[np.int64]:
        """Return the rows in a span, less those that are allocated but have no key yet."""
        keys = self.index_to_key
        rows = range(len(self.vectors))[span]
        if len(self.key_to_index) == len(keys) or None not in keys:
            return rows
        return np.array([row for row in rows if keys[row] is not None], np.int64)

    def __getitem__(self, key_or_keys: Any) -> Floats:
        if isinstance(key_or_keys, KEY_TYPES):
            return self.get_vector(key_or_keys)
        if type(self).get_vector is not Storage.get_vector:  # a subclass may invent vectors
            return super().__getitem__(key_or_keys)
        return np.asarray(self.vectors).take(self._rows_of(key_or_keys), axis=0)

    def get_vector(self, key: Any, norm: bool = False) -> Floats:
        """Return a key's vector.

        Parameters
        ----------
        key : hashable
            A key.
        norm : bool, default=False
            Return a copy at length 1, and not a view of the row.

        Returns
        -------
        ndarray of shape (vector_size,)
            It is read-only.

        Raises
        ------
        KeyError
            If the key is unknown, and there is no `unk_token`.
        """
        vector = self.vectors[self.get_index(key)]
        if norm:
            vector = unit_vector(vector)
        vector.setflags(False)  # read-only; passing `write=False` would double this method's time
        return vector

    def fill_norms(self, force: bool = False) -> None:
        """Set `norms` to the lengths of the rows as they are now. No method of this class reads it.

        Parameters
        ----------
        force : bool, default=False
            Accepted for compatibility with gensim. The lengths are always computed afresh.
        """
        self.norms = lengths(self.vectors)

    def get_normed_vectors(self) -> Floats:
        """Return a copy of all the vectors, each scaled to length 1."""
        return unit_rows(self.vectors)

    def unit_normalize_all(self) -> None:
        """Scale every vector to length 1, in place."""
        unit_rows(self.vectors, in_place=True)
        self.fill_norms()

    def add_vector(self, key: Any, vector: ArrayLike) -> int:
        """Add one key, in an allocated row if one is free. A key that exists keeps its vector.

        Without a free row, every call copies all the vectors, so prefer `add_vectors`.

        Parameters
        ----------
        key : hashable
            A key.
        vector : array of shape (vector_size,)
            Its vector.

        Returns
        -------
        int
            The key's row.
        """
        if type(key) is not str:
            (key,) = plain_keys([key])
        if key in self.key_to_index:
            return self.key_to_index[key]
        row, keys = self.next_index, self.index_to_key
        if row < len(keys) and keys[row] is None:
            if type(vector) is not np.ndarray or vector.size != self.vector_size:
                vector = self._as_rows(vector, 1)[0]
            self.vectors[row] = vector
            keys[row] = key
            self.key_to_index[key] = row
            self.norms = None
        else:
            warnings.warn(
                "each add_vector copies all vectors; use add_vectors, or allocate with `count`",
                UserWarning,
                stacklevel=2,
            )
            row = len(self)
            self.add_vectors([key], vector)
        self.next_index = row + 1
        return row

    def add_vectors(
        self,
        keys: Any,
        weights: ArrayLike,
        extras: Mapping[str, ArrayLike] | None = None,
        replace: bool = False,
    ) -> None:
        """Append keys with their vectors. After an error, nothing has changed.

        Parameters
        ----------
        keys : key, or iterable of keys
            The keys.
        weights : array of shape (keys, vector_size)
            Their vectors.
        extras : dict of arrays, optional
            Attributes by name, each with one value for each key.
        replace : bool, default=False
            Overwrite the vectors of keys that exist. Otherwise those stay as they are.

        Raises
        ------
        ValueError
            If a key is given twice, or the shapes do not fit.
        """
        keys = [keys] if isinstance(keys, KEY_TYPES) else plain_keys(list(keys))
        vectors = self._as_rows(weights, len(keys))
        attributes = {name: np.asarray(values) for name, values in (extras or {}).items()}
        if any(values.shape != (len(keys),) for values in attributes.values()):
            raise ValueError(f"each of the extras must have one value for each of {len(keys)} keys")
        rows = list(map(self.key_to_index.get, keys, repeat(-1)))
        old = [i for i, row in enumerate(rows) if row >= 0] if replace else []
        new = [i for i, row in enumerate(rows) if row < 0]
        new_keys = keys if len(new) == len(keys) else [keys[i] for i in new]
        new_rows = dict(zip(new_keys, range(len(self), len(self) + len(new)), strict=True))
        if len(new_rows) + len(set(rows) - {-1}) < len(keys):
            raise ValueError(f"the key {Counter(keys).most_common(1)[0][0]!r} is given twice")

        if new:
            added = vectors if len(new) == len(keys) else vectors[new]
            self.vectors = np.concatenate(
                [self.vectors, added], dtype=self.vectors.dtype, casting="unsafe"
            )
            self.key_to_index.update(new_rows)
            self.index_to_key.extend(new_keys)
            self._fit_attributes(len(self) - len(new))
        if len(old) == 1:  # several times faster than indexing by a list
            self.vectors[rows[old[0]]] = vectors[old[0]]
        elif old:
            self.vectors[[rows[i] for i in old]] = vectors[old]
        for name, values in attributes.items():
            kind = object if values.dtype.kind in "US" else values.dtype
            column = self.expandos.get(name, np.zeros(len(self), kind))
            self.expandos[name] = column = column.astype(np.result_type(column, kind), copy=False)
            column[[rows[i] for i in old]] = values[old]
            column[len(self) - len(new) :] = values[new]
        self.norms = None

    def __setitem__(self, keys: Any, weights: ArrayLike) -> None:
        self.add_vectors(keys if isinstance(keys, list) else [keys], weights, replace=True)

    def _as_rows(self, weights: ArrayLike, count: int) -> NDArray[Any]:
        rows = np.asarray(weights)
        if rows.dtype.kind not in "biuf":
            rows = rows.astype(self.vectors.dtype)
        if count <= 1 and rows.size == count * self.vector_size:
            return rows.reshape(count, self.vector_size)
        if rows.shape != (count, self.vector_size):
            raise ValueError(
                f"{count} vectors of size {self.vector_size} are expected, not shape {rows.shape}"
            )
        return rows

    def resize_vectors(self, seed: int | None = 0) -> None:
        """Give small random vectors to the keys that were appended to `index_to_key`.

        Parameters
        ----------
        seed : int or None, default=0
            Seeds their values.
        """
        old_count, shape = len(self.vectors), (len(self), self.vector_size)
        if self.vectors.shape != shape and isinstance(seed, INTEGER_TYPES):  # gensim handles others
            self.vectors = with_random_rows(self.vectors, shape, seed)
        super().resize_vectors(seed)
        if len(self.vectors) != old_count:
            self._fit_attributes(old_count)

    def _fit_attributes(self, old_count: int) -> None:
        """Extend the attributes and the locks to the keys that were added after `old_count`."""
        self.allocate_vecattrs()
        if old_count and "sample_int" in self.expandos:
            thresholds = self.expandos["sample_int"][old_count:]
            thresholds[thresholds == 0] = KEEP_ALWAYS  # keys that were added by hand
        locks = getattr(self, "vectors_lockf", None)
        if locks is not None and 0 < len(locks) == old_count < len(self):
            self.vectors_lockf = np.pad(locks, (0, len(self) - old_count), constant_values=1)

    def sort_by_descending_frequency(self) -> None:
        """Reorder the keys and all that goes with them by falling count. Later keys win ties."""
        if not len(self):
            return
        self.allocate_vecattrs()
        order = np.argsort(self.expandos["count"], kind="stable")[::-1]
        if len(self.vectors):
            self.vectors = self.vectors[order]
            if len(getattr(self, "vectors_lockf", ())) > 1:
                self.vectors_lockf = np.asarray(self.vectors_lockf).take(order, mode="wrap")
            for model in self._models():
                if model.wv is self:
                    model._follow_order(order)
        self._set_keys(list(map(self.index_to_key.__getitem__, order.tolist())))
        self.expandos = {name: values[order] for name, values in self.expandos.items()}

    def _models(self) -> weakref.WeakSet[Any]:
        """Return the Word2Vec models whose output weights follow the order of these keys."""
        if not hasattr(self, "_model_set"):
            self._model_set = weakref.WeakSet()
        return self._model_set

    def _set_keys(self, keys: list[Any], rows: dict[Any, int] | None = None) -> None:
        if rows is None:
            rows = dict(zip(keys, range(len(keys)), strict=True))
        has_free_rows = rows.pop(None, None) is not None
        self.index_to_key, self.key_to_index, self.norms = keys, rows, None
        self.next_index = keys.index(None) if has_free_rows else len(keys)

    @classmethod
    def _from_rows(
        cls: type[Self], keys: list[Any], vectors: Floats, rows: dict[Any, int] | None = None
    ) -> Self:
        made = cls(vectors.shape[1], dtype=vectors.dtype)
        made.vectors = vectors
        made._set_keys(keys, rows)
        return made

    def vectors_for_all(
        self: Self, keys: Iterable[Any], allow_inference: bool = True, copy_vecattrs: bool = False
    ) -> Self:
        """Return new `KeyedVectors` with only some of the keys, in the order given.

        Parameters
        ----------
        keys : iterable of keys
            The keys to take. Unknown ones and repeats are skipped.
        allow_inference : bool, default=True
            Also take keys for which a subclass can make up a vector.
        copy_vecattrs : bool, default=False
            Copy the keys' attributes too.

        Returns
        -------
        KeyedVectors
        """
        known = self if allow_inference else self.key_to_index
        found = [key for key in dict.fromkeys(keys) if key in known]
        vectors = self[found] if found else self.vectors[:0].copy()
        subset = type(self).adopt(gensim.models.KeyedVectors(self.vector_size))
        subset.vectors = vectors
        subset._set_keys(found)
        subset.expandos["count"] = np.arange(len(found), 0, -1)
        if copy_vecattrs:
            rows = self._rows_of(found)
            subset.expandos |= {name: values[rows] for name, values in self.expandos.items()}
        return subset

    def _check_shape(self) -> None:
        shape = getattr(self.vectors, "shape", None)
        if shape != (len(self), self.vector_size) or self.vectors.dtype.kind not in "fiu":
            raise ValueError(
                f"the vectors must be numbers of shape {(len(self), self.vector_size)}, not {shape}"
            )

    def _check_consistent(self) -> None:
        if self.vectors is None or not len(self.vectors):  # ignored by `save`, or not made yet
            return
        if np.ndim(self.vectors) == 2:  # users reduce `vectors` and leave the size as it was
            self.vector_size = self.vectors.shape[1]
        self._check_shape()
        rows = self.key_to_index
        if not all_rows_below(rows if type(rows) is dict else dict(rows), len(self)):
            raise ValueError("key_to_index points beyond the vectors")


def unknown_row(wv: gensim.models.KeyedVectors) -> int:
    """Return the row of `unk_token`, or -1. The vectors may be gensim's, which have none."""
    token = getattr(wv, "unk_token", None)
    return -1 if token is None else wv.key_to_index.get(token, -1)


def _missing(key: Any) -> KeyError:
    return KeyError(f"Key '{key}' not present")
