"""StarSpace's settings: their limits, our defaults, and the original program's defaults."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from types import MappingProxyType
from typing import Any, TypeVar

import numpy as np

from w2vbench.starspace.tasks import Kind

T = TypeVar("T")

MAX_BATCH_VALUES = 1 << 28  # a thread's scores and vectors for one batch

CHOICES = {"loss": ("hinge", "softmax"), "similarity": ("cosine", "dot")}
# Both ends are allowed. Whole bounds ask for whole numbers.
RANGES: dict[str, tuple[float, float]] = {
    "dim": (1, 1 << 16),
    "epochs": (-1, 10**9),
    "lr": (0.0, 1e6),
    "min_lr": (0.0, 1e6),
    "margin": (-1e6, 1e6),
    "temperature": (1e-4, 1e6),
    "length_power": (0.0, 4.0),
    "negatives": (1, 1 << 20),
    "max_violations": (1, 10**9),
    "batch_size": (1, 1 << 16),
    "max_norm": (0.0, 1e18),
    "init_sd": (1e-12, 1e6),
    "query_dropout": (0.0, 0.999),
    "target_dropout": (0.0, 0.999),
    "window": (1, 10**9),
    "min_count": (0, 10**18),
    "min_label_count": (0, 10**18),
    "min_ngram_count": (1, 10**18),
    "ngrams": (-1, 32),
    "buckets": (1, 1 << 28),
    "max_seconds": (0.0, math.inf),
    "patience": (0, 10**9),
    "seed": (0, (1 << 64) - 1),
    "workers": (-1, 10**9),
}


@dataclass
class Settings:
    """The settings of a `StarSpace` model. `ORIGINAL` has the original program's defaults.

    Parameters
    ----------
    dim : int, default=60
        The number of values in a vector.
    epochs : int, default=-1
        The number of passes over the examples. -1 gives each task 5 passes for each label of its
        mean example, or as many as make 25,000 pairs, but at most 200.
    lr : float, default=0.005
        The learning rate at the start.
    min_lr : float, default=0.0
        The learning rate at the end.
    loss : {"softmax", "hinge"}, default="softmax"
        How a target is ranked against its negatives.
    similarity : {"cosine", "dot"}, default="cosine"
        How a query and a target are scored.
    margin : float, default=0.05
        By how much a target should beat a negative, for the hinge loss.
    temperature : float, default=0.1
        Divides the scores of the softmax.
    correct_sampling : bool, default=True
        Make the sampled softmax over labels estimate the one over all labels. If False, scores
        ignore how common a label is.
    length_power : float, default=0.5
        For "dot", a sum of n rows is divided by n to this power.
    negatives : int, default=50
        The number of negatives that a batch draws, and its pairs share.
    max_violations : int, default=10
        The hinge loss uses only the first so many negatives within the margin.
    batch_size : int, default=16
        The number of pairs in a batch.
    adagrad : bool, default=True
        Train by Adagrad. If False, by plain SGD.
    max_norm : float, default=1.0
        The largest length of a row, or 0 for no limit.
    init_sd : float, default=0.01
        The standard deviation of a row's first values.
    query_dropout : float, default=0.0
        The chance that a feature of a query is left out of a step.
    target_dropout : float, default=0.0
        The same for a target.
    window : int, default=5
        For the kind "words", the largest distance between a word and a neighbour.
    share_table : bool, default=True
        If False, targets have a table of their own.
    min_count : int, default=1
        Rarer words get no row.
    min_label_count : int, default=1
        Rarer labels get no row.
    min_ngram_count : int, default=2
        Rarer n-grams get no row.
    ngrams : int, default=-1
        The length of the longest word n-gram. -1 is 2 in classification, and otherwise 1.
    buckets : int, default=2_000_000
        The number of buckets into which n-grams are hashed.
    label_prefix : str, default="__label__"
        Tokens that start with this are labels.
    feature_weights : bool, default=False
        Read a token such as `word:0.5` as a word and its weight.
    weight_separator : str, default=":"
        What comes before such a weight.
    normalize_text : bool, default=False
        Lower ASCII letters, and turn the digits of tokens without letters into 0.
    max_seconds : float, default=inf
        Stop training after so long.
    patience : int, default=10
        With validation data, the number of epochs in a row that may fail to improve.
    seed : int, default=1
        Seeds the first rows and all sampling. With one worker, a seed always gives the same model.
    workers : int, default=-1
        The number of threads, or -1 for one on each core.
    """

    dim: int = 60
    epochs: int = -1
    lr: float = 0.005
    min_lr: float = 0.0
    loss: str = "softmax"
    similarity: str = "cosine"
    margin: float = 0.05
    temperature: float = 0.1
    correct_sampling: bool = True
    length_power: float = 0.5
    negatives: int = 50
    max_violations: int = 10
    batch_size: int = 16
    adagrad: bool = True
    max_norm: float = 1.0
    init_sd: float = 0.01
    query_dropout: float = 0.0
    target_dropout: float = 0.0
    window: int = 5
    share_table: bool = True
    min_count: int = 1
    min_label_count: int = 1
    min_ngram_count: int = 2
    ngrams: int = -1
    buckets: int = 2_000_000
    label_prefix: str = "__label__"
    feature_weights: bool = False
    weight_separator: str = ":"
    normalize_text: bool = False
    max_seconds: float = math.inf
    patience: int = 10
    seed: int = 1
    workers: int = -1

    @property
    def longest_ngram(self) -> int:
        """The length of the longest n-gram that any task may use."""
        return 2 if self.ngrams == -1 else self.ngrams

    def learns_ngrams(self, kind: Kind) -> bool:
        """Return whether tasks of a kind add n-grams to the model.

        Parameters
        ----------
        kind : Kind
            The kind of task.

        Returns
        -------
        bool
        """
        return (
            kind == Kind.CLASSIFICATION
            if self.ngrams == -1
            else self.ngrams > 1 and kind != Kind.WORDS
        )

    def checked(self) -> Settings:
        """Return a copy in plain Python types, or raise an error that names the setting."""
        result = Settings(
            **{
                field.name: check_setting(field.name, getattr(self, field.name))
                for field in fields(Settings)
            }
        )
        pairs, negatives = result.batch_size, result.negatives
        if pairs * negatives + (2 * pairs + negatives) * result.dim > MAX_BATCH_VALUES:
            raise ValueError("a batch would take over 1 GB; lower batch_size, negatives or dim")
        return result


def takes_settings(cls: type[T]) -> type[T]:
    """Copy the description of each setting into the Parameters section of a class's docstring."""
    heading = re.compile(r"Parameters\n *-+\n")
    if cls.__doc__ and Settings.__doc__:  # `python -OO` drops docstrings
        described = heading.split(Settings.__doc__)[1].rstrip() + "\n"
        cls.__doc__ = heading.sub(lambda found: found[0] + described, cls.__doc__)
    return cls


def check_setting(name: str, value: Any, shown_as: str | None = None) -> Any:
    """Return the value in the type of the setting."""
    kind = type(getattr(Settings, name))
    if kind is bool:
        is_right = isinstance(value, (Integral, np.bool_)) and value in (0, 1)
        wanted = "true or false"
    elif name in CHOICES:
        is_right, wanted = value in CHOICES[name], " or ".join(map(repr, CHOICES[name]))
    elif kind is str:
        is_right = isinstance(value, str) and value.split() == [value]
        wanted = "text without white space"
    else:
        least, most = RANGES[name]
        is_number: bool = isinstance(value, Integral if kind is int else Real)
        is_right = is_number and least <= value <= most
        wanted = f"a {'whole ' * (kind is int)}number from {least:,} to {most:,}"
        if name in ("workers", "ngrams"):
            is_right, wanted = is_right and value != 0, f"-1 or a whole number from 1 to {most:,}"
    if not is_right:
        raise ValueError(f"{shown_as or name} must be {wanted}, not {value!r}")
    return kind(value)


# The original's defaults, where ours differ.
ORIGINAL: Mapping[str, Any] = MappingProxyType(
    {
        "dim": 100,
        "epochs": 5,
        "lr": 0.01,
        "min_lr": 1e-9,
        "loss": "hinge",
        "temperature": 1.0,
        "correct_sampling": False,
        "batch_size": 5,
        "init_sd": 0.001,
        "min_ngram_count": 1,
        "ngrams": 1,
    }
)
