"""StarSpace (Wu et al., 2017): words, labels, documents, users and graph nodes in one space."""

from typing import TYPE_CHECKING, Any

from w2vbench.starspace.model import StarSpace
from w2vbench.starspace.settings import ORIGINAL, Settings
from w2vbench.starspace.tasks import Task

if TYPE_CHECKING:
    from w2vbench.starspace.classifier import StarSpaceClassifier as StarSpaceClassifier

__all__ = ["ORIGINAL", "Settings", "StarSpace", "Task"]


def __getattr__(name: str) -> Any:
    if name != "StarSpaceClassifier":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from w2vbench.starspace.classifier import StarSpaceClassifier  # scikit-learn is optional

    return StarSpaceClassifier
