"""StarSpace as a scikit-learn classifier of texts."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import softmax

from w2vbench._runtime.extras import missing_extra
from w2vbench.starspace.model import StarSpace
from w2vbench.starspace.reading import as_list
from w2vbench.starspace.settings import Settings, takes_settings
from w2vbench.starspace.tasks import Text

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
    from sklearn.utils.metaestimators import available_if
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import (
        check_array,
        check_consistent_length,
        check_is_fitted,
        column_or_1d,
    )
except ImportError as error:
    raise ImportError(missing_extra("StarSpaceClassifier", "sklearn")) from error

MIN_THREADED_EXAMPLES = 1000  # fewer train on one thread, as more would only add randomness
EMPTY_TEXTS = ("", "[]", "{}")  # what `str` gives for a text with no features
MAX_MEAN_REPEATS = 10  # integer sample weights become repeats up to this mean


@takes_settings
@dataclass(repr=False, eq=False)
class StarSpaceClassifier(ClassifierMixin, TransformerMixin, BaseEstimator, Settings):
    """StarSpace as a scikit-learn classifier of texts. It needs the extra `sklearn`.

    Parameters
    ----------
    unknown_label : object, optional
        What to predict for a text with no known feature; by default the most frequent class.

    Attributes
    ----------
    model_ : StarSpace
        The trained model.
    classes_ : ndarray
        The classes, in order.
    class_prior_ : ndarray
        Each class's share of the training examples.
    """

    unknown_label: Any = None

    __module__ = "w2vbench.starspace"  # so that pickles use the public name
    __eq__ = object.__eq__  # estimators compare by identity, unlike `Settings`
    __hash__ = object.__hash__

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> StarSpaceClassifier:
        """Train a new model.

        Parameters
        ----------
        X : list of texts, or matrix
            A text is a string or a list of tokens. A matrix, sparse or dense, holds the weights of
            features.
        y : array of shape (examples,)
            Each example's class.
        sample_weight : array of shape (examples,), optional
            A weight of n counts as n copies of its example.

        Returns
        -------
        StarSpaceClassifier
            This classifier.
        """
        settings = self.checked()
        texts, width = _texts(X)
        y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        weights = np.ones(len(y)) if sample_weight is None else column_or_1d(sample_weight)
        check_consistent_length(texts, y, weights)
        if not weights.any():
            raise ValueError("there must be an example whose sample weight is not zero")
        classes, numbers = np.unique(y, return_inverse=True)
        order, example_weights = _training_order(texts, numbers, weights)
        if len(order) < MIN_THREADED_EXAMPLES:
            settings.workers = 1
        self.model_ = StarSpace(**asdict(settings)).train(
            texts=[texts[index] for index in order],
            labels=numbers[order],
            example_weights=example_weights,
        )
        self.classes_, self.class_prior_ = classes, np.bincount(numbers, weights) / weights.sum()
        self.__dict__.pop("n_features_in_", None)
        if width is not None:
            self.n_features_in_ = width
        return self

    def transform(self, X: Any) -> NDArray[np.float32]:
        """Return each text's embedding.

        Parameters
        ----------
        X : list of texts, or matrix
            A text is a string or a list of tokens. A matrix, sparse or dense, holds the weights of
            features.

        Returns
        -------
        ndarray of shape (examples, dim)

        Raises
        ------
        ValueError
            If `X` is not of the kind and the width that `fit` was given.
        """
        check_is_fitted(self)
        texts, width = _texts(X)
        expected = getattr(self, "n_features_in_", None)
        # Old pickles have neither `class_prior_` nor `n_features_in_`, so their width is unknown.
        if width != expected and hasattr(self, "class_prior_"):
            found = "is a list of texts" if width is None else f"has {width} features"
            wanted = "texts" if expected is None else f"{expected} features"
            raise ValueError(f"X {found}, but {type(self).__name__} is expecting {wanted} as input")
        return self.model_.embed(texts)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each text's best class.

        Parameters
        ----------
        X : list of texts, or matrix
            A text is a string or a list of tokens. A matrix, sparse or dense, holds the weights of
            features.

        Returns
        -------
        ndarray of shape (examples,)
        """
        vectors = self.transform(X)
        predicted = self.classes_[self._scores(vectors).argmax(axis=1)]
        is_known = vectors.any(axis=1)
        if self.unknown_label is None or is_known.all():
            return predicted
        # NumPy would turn a mix of numbers and strings into strings.
        is_alike = isinstance(self.unknown_label, str) == isinstance(self.classes_[0], str)
        unknown = np.array(self.unknown_label, None if is_alike else object)
        return np.where(is_known, predicted, unknown)

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Return each text's similarity to each class.

        Parameters
        ----------
        X : list of texts, or matrix
            A text is a string or a list of tokens. A matrix, sparse or dense, holds the weights of
            features.

        Returns
        -------
        ndarray of shape (examples, classes)
            For two classes it has one value for each text: the second's similarity less the
            first's.
        """
        scores = self._scores(self.transform(X))
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    @available_if(lambda self: self.loss == "softmax")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return each class's probability. Only a model with `loss="softmax"` has this method.

        Parameters
        ----------
        X : list of texts, or matrix
            A text is a string or a list of tokens. A matrix, sparse or dense, holds the weights of
            features.

        Returns
        -------
        ndarray of shape (examples, classes)
            A text with no known feature gets `class_prior_`.
        """
        return softmax(self._scores(self.transform(X)) / self.model_.settings.temperature, axis=1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _scores(self, vectors: NDArray[np.float32]) -> NDArray[np.float64]:
        """Return each class's score. One that was too rare to get a row can never win."""
        labels = self.model_.candidates(None)
        numbers = np.array(labels.names)
        scores = np.full((len(vectors), len(self.classes_)), -np.inf)
        scores[:, numbers] = vectors.astype(np.float64) @ labels.vectors.T
        prior = getattr(self, "class_prior_", np.ones(len(self.classes_)))[numbers]
        unknown = np.flatnonzero(~vectors.any(axis=1))
        scores[np.ix_(unknown, numbers)] = self.model_.settings.temperature * np.log(prior)
        return scores


def _texts(X: Any) -> tuple[list[Text], int | None]:
    """Return the rows of X as texts, and its width if it is a matrix."""
    if not sparse.issparse(X):
        if not hasattr(X, "ndim"):
            X = np.asarray(X) if hasattr(X, "__array__") else as_list(X, "X")
        first = next(iter(X), "") if getattr(X, "ndim", 1) == 1 else 0.0
        # Lists of integers are tokens, and so are texts; floats can only be weights.
        values = first if isinstance(first, (list, tuple)) else [first]
        if not any(isinstance(value, (float, np.floating)) for value in values[:1]):
            return as_list(X, "X"), None
    rows = sparse.csr_array(check_array(X, accept_sparse="csr", copy=True))
    rows.sum_duplicates()
    rows.eliminate_zeros()
    columns, data, starts = rows.indices.tolist(), rows.data.tolist(), rows.indptr.tolist()
    spans = map(slice, starts, starts[1:])
    return [dict(zip(columns[at], data[at], strict=True)) for at in spans], rows.shape[1]


def _training_order(
    texts: list[Text], numbers: NDArray[np.intp], weights: NDArray[Any]
) -> tuple[list[int], NDArray[Any] | None]:
    """Return the examples to train on and their weights, in an order that depends only on content.

    SGD learns more smoothly from n steps than from one that is n times as long, so small integer
    weights become repeats.
    """
    keys = list(zip(map(str, texts), numbers.tolist(), strict=True))
    filled = [index for index, (text, _) in enumerate(keys) if text not in EMPTY_TEXTS]
    order = np.array(sorted(filled or range(len(texts)), key=keys.__getitem__))
    weights = weights[order]
    if weights.min() >= 0 and weights.mean() <= MAX_MEAN_REPEATS and not (weights % 1).any():
        return np.repeat(order, weights.astype(int)).tolist(), None
    return order.tolist(), weights
