"""Classifies the distinct tokens of an input as words, labels or markup, and parses weights."""

from __future__ import annotations

import os
import re
import string
from collections.abc import Callable, Sequence, Set
from enum import IntEnum
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from w2vbench._bags import starting_with
from w2vbench.starspace.bags import Bags, Mask
from w2vbench.starspace.settings import Settings
from w2vbench.starspace.tasks import Name

# The tokeniser treats all white space alike, so line ends and tabs are first replaced by marker
# tokens. These have a random part, so that no input can contain them.
MARK_START = f"\0{os.urandom(6).hex()}"
LINE_MARK, BAG_MARK = f"{MARK_START}n", f"{MARK_START}t"
WEIGHT_TOKEN = "__weight__"
MAX_WEIGHT = 1e12  # so that squared lengths stay within float32

NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
ZEROS = str.maketrans(string.digits, "0" * 10)


class Role(IntEnum):
    """What a token stands for."""

    WORD = 0
    LABEL = 1
    WEIGHT = 2  # a `__weight__` token, which weights the bag that it is in
    MARK = 3  # LINE_MARK or BAG_MARK


class Tokens:
    """The name and role of each id in a task's examples.

    Texts, labels and documents are tokenised separately, and each gets the next range of ids. So
    several ids may have the same name.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.names: list[Name] = []
        self.roles: NDArray[np.uint8] = np.empty(0, np.uint8)
        self.are_in_order: Mask = np.empty(0, bool)  # false in dicts and sets: no n-grams

    def add_labels(self, tokens: list[Any], bags: Bags) -> Bags:
        """Add tokens that are all labels, and return `bags` with their new ids."""
        return self._add(plain_names(tokens, "label"), [Role.LABEL] * len(tokens), bags)

    def add_text(
        self, tokens: list[Any], bags: Bags, markup: Set[Role], locate: Callable[[int], str]
    ) -> Bags:
        """Add the tokens of some text, and return `bags` with their new ids and their weights.

        Tokens that look like labels or weights are words, unless `markup` has those roles. For
        error messages, `locate` names the line or the text at a position in `bags.ids`.
        """
        settings, names = self.settings, plain_names(tokens, "token")
        prefix, weight_start = settings.label_prefix, WEIGHT_TOKEN + settings.weight_separator
        starts = {Role.LABEL: prefix, Role.WEIGHT: weight_start, Role.MARK: MARK_START}
        roles = np.zeros(len(names), np.uint8)
        for role, start in starts.items():
            if role in markup or role == Role.MARK:
                roles[starting_with(names, start)] = role

        weights = np.ones(len(names), np.float32)
        may_weigh = roles < Role.MARK if settings.feature_weights else roles == Role.WEIGHT
        for i in np.flatnonzero(may_weigh).tolist():
            try:
                names[i], weights[i] = self._split_weight(names[i], roles[i] == Role.WEIGHT)
            except ValueError as error:
                raise ValueError(f"{locate(int(np.argmax(bags.ids == i)))}: {error}") from None
        if (weights != 1).any():
            bags = Bags(bags.ids, bags.starts, bags.all_weights * weights[bags.ids])

        if settings.normalize_text:
            names = list(map(normalized, names))
        for i in np.flatnonzero(roles == Role.LABEL).tolist():
            names[i] = names[i][len(prefix) :]
        return self._add(names, roles, bags)

    def named(self, chosen: Mask) -> list[Name]:
        """Return the names of the ids that a mask marks."""
        return list(compress(self.names, chosen.tolist()))

    def only(self, bags: Bags, *roles: Role) -> Bags:
        """Return the bags with only the ids that have one of these roles."""
        return bags.with_only(np.isin(self.roles, roles))

    def _add(self, names: list[Any], roles: Sequence[int] | NDArray[np.uint8], bags: Bags) -> Bags:
        first = len(self.names)
        self.names += names
        self.are_in_order = np.append(self.are_in_order, np.ones(len(names), bool))
        self.roles = np.concatenate([self.roles, np.asarray(roles, np.uint8)])
        return Bags(bags.ids + np.uint32(first), bags.starts, bags.weights) if first else bags

    def _split_weight(self, token: Name, is_of_bag: bool) -> tuple[Name, float]:
        name, separator, number = str(token).rpartition(self.settings.weight_separator)
        if not separator:
            return token, 1.0
        min_weight = 0 if is_of_bag else -MAX_WEIGHT
        if not (name and NUMBER.fullmatch(number) and min_weight <= float(number) <= MAX_WEIGHT):
            raise ValueError(
                f"malformed weight in {token!r:.60}: a name, {self.settings.weight_separator!r} "
                f"and a number from {min_weight:g} to {MAX_WEIGHT:g} are expected"
            )
        return name, float(number)


def plain_names(tokens: Sequence[Any], what: str) -> list[Any]:
    """Return the tokens as Python's own strings and integers, which a model can be saved with."""
    if set(map(type, tokens)) <= {str, int}:
        return list(tokens)
    for token in tokens:
        if not isinstance(token, (str, int, np.integer)):
            raise TypeError(f"a {what} must be text or an integer, not {token!r:.60}")
    return [str(token) if isinstance(token, str) else int(token) for token in tokens]


def normalized(token: Name) -> Name:
    """Lower a token's ASCII letters. If it is ASCII and has no letter, make every digit 0."""
    if not isinstance(token, str):
        return token
    if not token.isascii():
        return token.translate(ASCII_LOWER)
    lower = token.lower()
    return lower if lower.islower() else lower.translate(ZEROS)
