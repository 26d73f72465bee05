"""What a backend is asked to train. Kernels trust these values, so they are checked here."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from w2vbench._runtime.arrays import Floats, Ids, Integers
from w2vbench._runtime.caching import cached_property

KEEP_ALWAYS = 2**32 - 1  # the keep threshold of a word that is never subsampled
LONGEST_USUAL_SENTENCE = 1000
LIMITS = {
    "vector_size": 1 << 20,
    "window": (1 << 31) - 1,
    "negative": 1 << 20,
    "batch_words": (1 << 31) - 1,
}


def check_size(name: str, value: int, minimum: int = 1) -> None:
    """Raise `ValueError` unless a setting is between `minimum` and its entry in `LIMITS`."""
    if not minimum <= value <= LIMITS[name]:
        raise ValueError(f"{name} must be between {minimum} and {LIMITS[name]:,}, not {value}")


@dataclass(frozen=True)
class NegativeSampling:
    """The negative-sampling objective."""

    vectors: Floats  # (words, dim) output weights
    aliases: NDArray[np.uint32]  # from `alias_table`
    negatives: int

    def shares(self) -> NDArray[np.float64]:
        """Return each word's chance to be drawn."""
        own, others = self.aliases[:, 0] / 2**32, self.aliases[:, 1]
        return (own + np.bincount(others, 1 - own, len(own))) / len(own)


@dataclass(frozen=True)
class Paths:
    """Each word's path from the root of the Huffman tree: `starts[w]:starts[w + 1]` for word w."""

    starts: NDArray[np.int64]
    nodes: NDArray[np.uint32]
    codes: NDArray[np.uint8]

    # Cached, so that the time of a short call does not grow with the vocabulary.
    @cached_property
    def shortest(self) -> int:
        return int(np.diff(self.starts).min(initial=len(self.nodes)))

    @cached_property
    def highest_node(self) -> int:
        return int(self.nodes.max(initial=0))


@dataclass(frozen=True)
class HierarchicalSoftmax:
    """The hierarchical-softmax objective."""

    vectors: Floats  # (words, dim) weights of the inner nodes
    paths: Paths

    def check(self, words: int) -> None:
        """Raise `ValueError` unless there is a path for each word, with nodes that have vectors."""
        paths = self.paths
        if not (
            len(paths.starts) == words + 1
            and paths.starts[0] == 0
            and paths.starts[-1] == len(paths.nodes) == len(paths.codes)
            and paths.shortest >= 0
            and paths.highest_node < len(self.vectors)
        ):
            raise ValueError(f"the softmax tree does not fit the {words} words")


@dataclass(frozen=True)
class Softmax:
    """The exact-softmax objective."""

    vectors: Floats  # (words, dim) output weights


@dataclass(frozen=True)
class TrainingTask:
    """A model's weights, which training changes in place, and its settings.

    The output weights of `noise` or `softmax` may be `input_vectors` itself, which ties them.
    """

    input_vectors: Floats  # (words, dim)
    counts: Integers  # of each word in the corpus
    keep_thresholds: NDArray[np.uint32]  # each word's chance to survive subsampling, times 2**32
    noise: NegativeSampling | None = None
    tree: HierarchicalSoftmax | None = None
    softmax: Softmax | None = None  # in place of the other two
    locks: NDArray[np.float32] | None = None  # scales the updates of word w by locks[w % size]
    skip_gram: bool = False
    cbow_mean: bool = True
    window: int = 5
    shrink_windows: bool = True
    rate_step: int = 10_000  # tokens between changes of the learning rate
    learns: bool = True  # if False, only the loss is computed, and the weights do not change

    def __post_init__(self) -> None:
        words = len(self.keep_thresholds)
        shape = (words, self.input_vectors.shape[-1])
        check_size("vector_size", shape[1])
        check_size("window", self.window)
        check_size("batch_words", self.rate_step)
        if not words or (self.locks is not None and not len(self.locks)):
            raise ValueError("the vocabulary and the locks must not be empty")
        for weights in self.weights():
            if weights.shape != shape:
                raise ValueError(f"weights of shape {weights.shape} do not fit a {shape} model")
            if weights.dtype.kind != "f" or (self.learns and not weights.flags.writeable):
                raise ValueError(
                    "weights must be writable floats; load the model without mmap='r', "
                    "or give joblib mmap_mode='c'"
                )
        if self.noise is not None:
            check_size("negative", self.noise.negatives)
            if self.noise.aliases.shape != (words, 2):
                raise ValueError(f"the noise distribution does not cover the {words} words")
        if self.tree is not None:
            self.tree.check(words)

    @property
    def neighbours(self) -> int:
        """The mean number of neighbours of a centre word, in a sentence of a usual length."""
        window = min(self.window, LONGEST_USUAL_SENTENCE)
        return window + 1 if self.shrink_windows else 2 * window

    @property
    def can_merge_negatives(self) -> bool:
        """Whether this is skip-gram by negative sampling alone, with untied and unlocked inputs."""
        is_untied = self.noise is not None and self.noise.vectors is not self.input_vectors
        is_plain = self.tree is None and self.locks is None
        return self.skip_gram and self.learns and is_untied and is_plain

    def kept_shares(self) -> NDArray[np.float64]:
        """Return each word's share of the text after subsampling."""
        kept = self.counts[: len(self.keep_thresholds)] * (self.keep_thresholds + 1.0)
        return kept / max(kept.sum(), 1)

    def weights(self) -> list[Floats]:
        """Return the input vectors, and then the output weights of each objective."""
        objectives = (self.noise, self.tree, self.softmax)
        return [self.input_vectors, *(part.vectors for part in objectives if part is not None)]

    def tables(self) -> list[Floats]:
        """Return the weights, with tied ones only once."""
        return list({id(weights): weights for weights in self.weights()}.values())

    def with_tables(self, tables: Sequence[Floats]) -> TrainingTask:
        """Return the task with these in place of its `tables()`."""
        new = {id(old): tables[number] for number, old in enumerate(self.tables())}
        noise, tree, softmax = self.noise, self.tree, self.softmax
        return replace(
            self,
            input_vectors=tables[0],
            noise=noise and replace(noise, vectors=new[id(noise.vectors)]),
            tree=tree and replace(tree, vectors=new[id(tree.vectors)]),
            softmax=softmax and replace(softmax, vectors=new[id(softmax.vectors)]),
        )


@dataclass(frozen=True)
class Job:
    """A chunk of the corpus: `ids[first:last]` are trained, and the rest are only neighbours."""

    ids: Ids
    first: int
    last: int
    position: int  # of `ids[first]` in the corpus
    word_numbers: NDArray[np.int32] | None  # each token's row or -1; None if ids refer to rows
    start_rate: float = 0.0
    end_rate: float = 0.0
    seed: int = 0
    loss_boundaries: Sequence[int] = ()  # where in `ids` a new entry of `JobResult.losses` begins
    ends_sentence: bool = True


class JobResult(NamedTuple):
    """The counts and the loss of one trained job."""

    trained_words: int
    examples: int  # skip-gram's pairs, or CBOW's windows
    losses: NDArray[np.float64]  # before the job's first loss boundary, and after each

    @property
    def loss(self) -> float:
        return float(self.losses.sum())
