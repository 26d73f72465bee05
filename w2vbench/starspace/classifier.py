"""StarSpace as a scikit-learn classifier of texts."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from w2vbench.backends.extras import missing_extra
from w2vbench.backports import zip
from w2vbench.starspace.model import StarSpace
from w2vbench.starspace.settings import Settings
from w2vbench.starspace.tasks import Text

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
    from sklearn.utils.metaestimators import available_if
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, column_or_1d
except ImportError as error:
    raise ImportError(missing_extra("StarSpaceClassifier", "sklearn")) from error


@dataclass(repr=False, eq=False)
class StarSpaceClassifier(ClassifierMixin, TransformerMixin, BaseEstimator, Settings):
    """Takes the fields of `Settings`. X is a list of texts, or a sparse matrix of weights.

    A text with no known feature is predicted as `unknown_label`. By default that is a value that
    is no class: "" among strings, and among numbers -1 or lower.
    """

    unknown_label: Any = None

    __eq__ = object.__eq__  # not those of a dataclass
    __hash__ = object.__hash__

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "StarSpaceClassifier":
        y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        classes, numbers = np.unique(y, return_inverse=True)
        model = StarSpace(**asdict(self.checked()))
        self.model_ = model.train(texts=_texts(X), labels=numbers, example_weights=sample_weight)
        self.classes_ = classes
        return self

    def transform(self, X: Any) -> NDArray[np.float32]:
        check_is_fitted(self)
        return self.model_.embed(_texts(X))

    def predict(self, X: Any) -> NDArray[Any]:
        vectors = self.transform(X)
        predicted = self.classes_[self._scores(vectors).argmax(axis=1)]
        is_known = vectors.any(axis=1)
        return predicted if is_known.all() else np.where(is_known, predicted, self._no_class())

    def decision_function(self, X: Any) -> NDArray[np.float32]:
        """Return each class's similarity; for two classes, the second's less the first's."""
        scores = self._scores(self.transform(X))
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    @available_if(lambda self: self.loss == "softmax")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """A text with no known feature gets equal chances."""
        scores = self._scores(self.transform(X)).astype(np.float64)
        return softmax(scores / self.model_.settings.temperature, axis=1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.sparse = True
        tags.input_tags.two_d_array = False
        return tags

    def _scores(self, vectors: NDArray[np.float32]) -> NDArray[np.float32]:
        """A class that was too rare to get a row can never win."""
        labels = self.model_.candidates(None)
        scores = np.full((len(vectors), len(self.classes_)), -np.inf, np.float32)
        scores[:, np.array(labels.names)] = vectors @ labels.vectors.T
        return scores

    def _no_class(self) -> NDArray[Any]:
        if self.unknown_label is not None:
            # NumPy would turn a mix of numbers and strings into strings.
            is_alike = isinstance(self.unknown_label, str) == isinstance(self.classes_[0], str)
            return np.array(self.unknown_label, None if is_alike else object)
        if isinstance(self.classes_[0], str):
            return np.array(next(name for name in ("", "<unknown>") if name not in self.classes_))
        return np.array(min(int(self.classes_[0]), 0) - 1)


def _texts(X: Any) -> Iterable[Text]:
    if not hasattr(X, "tocsr"):
        if isinstance(X, np.ndarray) and X.ndim > 1:
            raise ValueError("X must be a list of texts or a sparse matrix, not a 2-D array")
        return X
    rows = X.tocsr(copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    columns, values, starts = rows.indices.tolist(), rows.data.tolist(), rows.indptr.tolist()
    spans = map(slice, starts, starts[1:])
    return [dict(zip(columns[span], values[span], strict=True)) for span in spans]
