"""What can be set, within which limits, and the defaults: ours and the original's."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from types import MappingProxyType
from typing import Any

import numpy as np

from w2vbench.starspace.tasks import Kind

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
    """docs/starspace.md explains each of these."""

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
        return 2 if self.ngrams == -1 else self.ngrams

    def learns_ngrams(self, kind: Kind) -> bool:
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
