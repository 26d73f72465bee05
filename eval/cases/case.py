"""`Case`: one piece of work, as we do it and as a peer does."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import gensim.models
import numpy as np
from timing import Call

from cases.corpora import Texts

WORKERS = 2
Rule = Literal["training", "usual", "level", "start-up", "none"]  # see `matrix.min_ratio`


class Calls(NamedTuple):
    """The calls to time, with their inputs ready."""

    peers: dict[str, Call]  # the peer's modes, of which the fastest counts
    ours: Call
    is_right: Callable[[Any], object]  # given what `ours` returned
    scale: float = 1  # our work over the peer's, if that was cut so that both take about as long


class Case(NamedTuple):
    """A named piece of work. Its inputs are made only if it is chosen."""

    name: str
    rule: Rule
    prepare: Callable[[], Calls]


@dataclass(frozen=True)
class Inputs:
    """What the cases work on. Those that need a program or data that is not given are left out."""

    texts: Texts
    folder: Path  # for scratch files
    vector_shapes: list[list[int]]  # counts and sizes
    starspace_data: Path | None = None
    original: str | None = None  # a build of the original StarSpace
    fasttext: str | None = None


def beside_gensim(call: Callable[[Any], object], theirs: Any, ours: Any) -> Calls:
    """Return one call on gensim's object and on ours. The results must agree."""
    peer = partial(call, theirs)
    return Calls({"gensim": peer}, partial(call, ours), lambda result: agree(result, peer()))


def agree(ours: Any, theirs: Any) -> bool:
    """Return whether two results are equal but for rounding."""
    if isinstance(theirs, gensim.models.Word2Vec):  # the two libraries' random weights differ
        return agree(ours.wv.index_to_key, theirs.wv.index_to_key)
    if isinstance(theirs, gensim.models.KeyedVectors):
        return ours.index_to_key == theirs.index_to_key and agree(ours.vectors, theirs.vectors)
    if isinstance(theirs, list | tuple):
        return len(ours) == len(theirs) and all(map(agree, ours, theirs))
    if isinstance(theirs, np.ndarray | np.floating | float):
        return np.shape(ours) == np.shape(theirs) and np.allclose(ours, theirs, atol=1e-4)
    return bool(ours == theirs)
