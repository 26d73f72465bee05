"""Makes up examples of a classifier's old labels when it learns new ones (`rehearse=True`).

This is a form of generative replay, also called pseudo-rehearsal. Old labels that the new examples
lack must be negatives, or they would keep beating the new labels. But as negatives alone they would
be forgotten, so they get examples too: random bags of the old model's words, each with the label
that the old model predicts for it.
"""

from __future__ import annotations

import numpy as np

from w2vbench.starspace.bags import Bags, Examples, Indices, starts_for
from w2vbench.starspace.candidates import Candidates
from w2vbench.starspace.dictionary import Dictionary
from w2vbench.starspace.settings import Settings
from w2vbench.starspace.space import EmbeddingTables, Side


def with_replay(
    examples: Examples, usable: Indices, old: EmbeddingTables, grown: Dictionary, settings: Settings
) -> Examples:
    """Add up to one made-up example for each that has a new label. Ids are rows of `grown`."""
    if not (old.dictionary.words and old.dictionary.labels):
        return examples
    is_label = np.arange(len(examples.bags)) >= len(examples)
    words, labels = examples.bags.taken(~is_label), examples.bags.taken(is_label)
    first_label = grown.label_rows.start
    is_new = np.zeros(len(examples.bags), bool)
    is_new[is_label] = labels.ids >= first_label + len(old.dictionary.labels)
    has_new = np.diff(starts_for(is_new)[examples.label_starts]) > 0
    sizes = words.with_only(np.arange(len(grown)) < first_label).sizes[usable[has_new[usable]]]
    if not len(sizes):
        return examples

    # Words are in order of frequency, so Zipf's law approximates their probabilities.
    chances = 1 / (np.arange(len(old.dictionary.words)) + 2)
    random = np.random.default_rng(settings.seed)
    ids = random.choice(len(chances), sizes.sum(), p=chances / chances.sum())
    texts = Bags(ids.astype(np.uint32), starts_for(sizes))
    sides = Examples(texts, np.full(len(texts) + 1, len(texts))).as_sides()
    queries = old.embed(texts, sides, Side.QUERY, settings)
    answers = Candidates.of_labels(old, settings).best(queries, 1)[0][:, 0] + first_label
    is_lacking = ~np.isin(answers, labels.ids)
    added = Bags(answers[is_lacking].astype(np.uint32), np.arange(is_lacking.sum() + 1))
    weights = examples.weights
    if weights is not None:
        weights = np.append(weights, np.full(len(added), weights[usable].mean(), np.float32))
    firsts = np.append(examples.label_starts[:-1] - len(examples), len(labels) + added.starts)
    words = words.followed_by(texts.taken(is_lacking))
    return Examples.of(words, labels.followed_by(added), firsts, weights)
