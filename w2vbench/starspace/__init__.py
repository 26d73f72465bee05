"""StarSpace (Wu et al., 2017): words, labels, documents, users and graph nodes in one space."""

from w2vbench.starspace.model import StarSpace
from w2vbench.starspace.settings import ORIGINAL, Settings
from w2vbench.starspace.tasks import Task

__all__ = ["ORIGINAL", "Settings", "StarSpace", "Task"]
