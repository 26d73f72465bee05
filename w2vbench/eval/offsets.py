"""Lays out the pairs of one relation in a plane."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from w2vbench.scoring.analogy_files import Relation
from w2vbench.scoring.lookup import VocabLookup, all_known

MAX_PAIRS = 8


@dataclass(frozen=True)
class Picture:
    model: str
    set: str
    section: str
    pairs: list[tuple[str, str]]
    points: list[list[list[float]]]  # for each pair, each word's x and y


def picture_offsets(
    model: str, words: VocabLookup, set_name: str, relation: Relation
) -> Picture | None:
    """Project the most frequent pairs that share no word on two principal components."""
    pairs = [(word, answers[0]) for word, answers in relation.pairs]
    rows = words.rows_of(pairs, 2)
    known = np.flatnonzero(all_known(rows))
    chosen: list[int] = []
    for place in known[np.argsort(rows[known].max(axis=1), kind="stable")].tolist():
        if len(chosen) < MAX_PAIRS and not np.isin(rows[place], rows[chosen]).any():
            chosen.append(place)
    if len(chosen) < 2 or words.vectors.shape[1] < 2:
        return None
    units = words.units(rows[chosen].ravel())
    left, scales, _ = np.linalg.svd(units - units.mean(axis=0), full_matrices=False)
    points = (left * scales)[:, :2].reshape(-1, 2, 2)
    points *= np.where((points[:, 1] - points[:, 0]).sum(axis=0) < 0, -1, 1)  # all point one way
    shown = [pairs[place] for place in chosen]
    return Picture(model, set_name, relation.name, shown, points.round(4).tolist())
