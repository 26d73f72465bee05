"""StarSpace's settings, each declared once with its limits, its defaults and its flag."""

from __future__ import annotations

import inspect
import math
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

import numpy as np

from w2vbench.starspace.tasks import Kind

T = TypeVar("T")

MAX_BATCH_VALUES = 1 << 28  # of the scores and vectors that a thread holds for one batch


class Spec(NamedTuple):
    """All that is declared about one setting. Its type is that of its default."""

    default: Any
    original: Any  # the original program's default
    flag: str  # on the command line, without the dash
    valid: tuple[Any, ...]  # a number's minimum and maximum, or the strings to choose from
    text: str  # for docstrings and for --help


def _setting(
    default: T, flag: str, valid: tuple[Any, ...] = (), *, original: T | None = None, text: str
) -> T:
    """Return a field of `Settings`. Give `original` only where it differs from our default."""
    spec = Spec(default, default if original is None else original, flag, valid, text)
    return field(default=default, metadata={"spec": spec})


@dataclass
class Settings:
    """The settings of a `StarSpace` model. `ORIGINAL` has the original program's defaults.

    Parameters
    ----------
    """

    # fmt: off
    dim: int = _setting(60, "dim", (1, 1 << 16), original=100,
        text="The number of values in a vector.")
    epochs: int = _setting(-1, "epoch", (-1, 10**9), original=5,
        text="The number of passes over the examples. -1 gives each task 5 passes for each label "
        "of its mean example, or as many as make 25,000 pairs, but at most 200.")
    lr: float = _setting(0.005, "lr", (0.0, 1e6), original=0.01,
        text="The learning rate at the start.")
    min_lr: float = _setting(0.0, "termLr", (0.0, 1e6), original=1e-9,
        text="The learning rate at the end.")
    loss: str = _setting("softmax", "loss", ("hinge", "softmax"), original="hinge",
        text="How a target is ranked against its negatives: hinge or softmax.")
    similarity: str = _setting("cosine", "similarity", ("cosine", "dot"),
        text="How a query and a target are scored: cosine or dot.")
    margin: float = _setting(0.05, "margin", (-1e6, 1e6),
        text="By how much a target should beat a negative, for the hinge loss.")
    temperature: float = _setting(0.1, "temperature", (1e-4, 1e6), original=1.0,
        text="Divides the scores of the softmax.")
    correct_sampling: bool = _setting(True, "correctSampling", original=False,
        text="Make the sampled softmax over labels estimate the one over all labels. Without "
        "this, scores ignore how common a label is.")
    length_power: float = _setting(0.5, "p", (0.0, 4.0),
        text="For the similarity dot, a sum of n rows is divided by n to this power.")
    negatives: int = _setting(50, "negSearchLimit", (1, 1 << 20),
        text="The number of negatives that a batch draws, and its pairs share.")
    max_violations: int = _setting(10, "maxNegSamples", (1, 10**9),
        text="The hinge loss uses only the first so many negatives within the margin.")
    batch_size: int = _setting(16, "batchSize", (1, 1 << 16), original=5,
        text="The number of pairs in a batch.")
    adagrad: bool = _setting(True, "adagrad", text="Train by Adagrad, in place of plain SGD.")
    max_norm: float = _setting(1.0, "norm", (0.0, 1e18),
        text="The largest length of a row, or 0 for no limit.")
    init_sd: float = _setting(0.01, "initRandSd", (1e-12, 1e6), original=0.001,
        text="The standard deviation of a new row's values.")
    query_dropout: float = _setting(0.0, "dropoutLHS", (0.0, 0.999),
        text="The chance that a feature of a query is left out of a step.")
    target_dropout: float = _setting(0.0, "dropoutRHS", (0.0, 0.999),
        text="The chance that a feature of a target or a negative is left out of a step.")
    window: int = _setting(5, "ws", (1, 10**9),
        text="In training on words, the largest distance between a word and a neighbour.")
    share_table: bool = _setting(True, "shareEmb",
        text="Use one table for queries and targets, in place of one for each.")
    min_count: int = _setting(1, "minCount", (0, 10**18), text="Rarer words get no row.")
    min_label_count: int = _setting(1, "minCountLabel", (0, 10**18),
        text="Rarer labels get no row.")
    min_ngram_count: int = _setting(2, "minCountNgram", (1, 10**18), original=1,
        text="Rarer n-grams get no row.")
    ngrams: int = _setting(-1, "ngrams", (-1, 32), original=1,
        text="The length of the longest word n-gram. -1 is 2 in classification, and otherwise 1.")
    buckets: int = _setting(2_000_000, "bucket", (1, 1 << 28),
        text="The number of buckets into which n-grams are hashed.")
    label_prefix: str = _setting("__label__", "label",
        text="Tokens that start with this are labels.")
    feature_weights: bool = _setting(False, "useWeight",
        text="Read a token such as word:0.5 as a word and its weight.")
    weight_separator: str = _setting(":", "weightSep",
        text="The text between a word and its weight.")
    normalize_text: bool = _setting(False, "normalizeText",
        text="Put ASCII letters in lower case, and turn digits into 0 in tokens without letters.")
    max_seconds: float = _setting(math.inf, "maxTrainTime", (0.0, math.inf),
        text="Stop training after so many seconds.")
    patience: int = _setting(10, "validationPatience", (0, 10**9),
        text="With validation data, the number of epochs in a row that may fail to improve.")
    seed: int = _setting(1, "seed", (0, (1 << 64) - 1),
        text="Seeds new rows and all sampling. With one thread, it always gives the same model.")
    workers: int = _setting(-1, "thread", (-1, 10**9),
        text="The number of threads, or -1 for one on each core.")
    # fmt: on

    def checked(self) -> Settings:
        """Return a copy in plain Python types, or raise an error that names the setting."""
        result = Settings(**{name: check_setting(name, getattr(self, name)) for name in SPECS})
        pairs, negatives = result.batch_size, result.negatives
        if pairs * negatives + (2 * pairs + negatives) * result.dim > MAX_BATCH_VALUES:
            raise ValueError("a batch would take over 1 GB; lower batch_size, negatives or dim")
        return result


SPECS: dict[str, Spec] = {each.name: each.metadata["spec"] for each in fields(Settings)}

# The original's defaults, where ours differ.
ORIGINAL: Mapping[str, Any] = MappingProxyType(
    {name: spec.original for name, spec in SPECS.items() if spec.original != spec.default}
)


def ngram_length(settings: Settings, kind: Kind = Kind.CLASSIFICATION) -> int:
    """Return the length of the longest n-gram that a kind of task adds to a model; 1 is none."""
    if settings.ngrams == -1:
        return 2 if kind == Kind.CLASSIFICATION else 1
    return 1 if kind == Kind.WORDS else settings.ngrams


def check_setting(name: str, value: Any, shown_as: str | None = None) -> Any:
    """Return a value in the type of its setting, or raise `ValueError` if it is not valid."""
    kind, valid = type(SPECS[name].default), SPECS[name].valid
    if kind is bool:
        is_valid = isinstance(value, (Integral, np.bool_)) and value in (0, 1)
        wanted = "true or false"
    elif kind is str and valid:
        is_valid, wanted = value in valid, " or ".join(map(repr, valid))
    elif kind is str:
        is_valid = isinstance(value, str) and value.split() == [value]
        wanted = "text without white space"
    else:
        low, high = valid
        is_valid = isinstance(value, Integral if kind is int else Real) and low <= value <= high
        wanted = f"a {'whole ' * (kind is int)}number from {low:,} to {high:,}"
        if name in ("workers", "ngrams"):
            is_valid, wanted = is_valid and value != 0, f"-1 or a whole number from 1 to {high:,}"
    if not is_valid:
        raise ValueError(f"{shown_as or name} must be {wanted}, not {value!r}")
    return kind(value)


def takes_settings(cls: type[T]) -> type[T]:
    """Describe each setting at the start of the Parameters section of a class's docstring."""
    described = heading = "Parameters\n----------\n"
    for name, spec in SPECS.items():
        described += f"{name} : {type(spec.default).__name__}, default={spec.default!r}\n"
        described += textwrap.indent(textwrap.fill(spec.text, 92), "    ") + "\n"
    if cls.__doc__:  # `python -OO` drops docstrings
        cls.__doc__ = (inspect.cleandoc(cls.__doc__) + "\n").replace(heading, described)
    return cls


takes_settings(Settings)
