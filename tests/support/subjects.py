"""One way to make, query and change each kind of model. Other processes import this."""

import copy

import numpy as np
from builders import small_model, twins, zipf_sentences

from w2vbench import KeyedVectors, StarSpace, Word2Vec

SENTENCES = zipf_sentences(np.random.default_rng(0), 200, words=60)
LABELS = [sentence[:2] for sentence in SENTENCES]
QUERIES = [[f"w{n}", f"w{n + 1}"] for n in range(1, 9)]


class OfWord2Vec:
    kind = Word2Vec

    def make(self):
        return small_model(SENTENCES, hs=1, epochs=1)

    def ask(self, model):
        return (
            model.wv.most_similar("w1"),
            model.score(QUERIES).tolist(),
            model.log_likelihood(QUERIES),
            model.predict_output_word(["w1"]),
        )

    def change(self, model):
        model.train(SENTENCES, total_examples=len(SENTENCES), epochs=1)


class OfKeyedVectors:
    kind = KeyedVectors

    def make(self):
        """So large that one query is shared among threads."""
        return twins(np.random.default_rng(0), 4000, 512)[0]

    def ask(self, vectors):
        return (
            vectors.most_similar("w1"),
            vectors.most_similar_batch(QUERIES),
            vectors.most_similar_cosmul(["w1", "w2"], "w3"),
            vectors.get_mean_vectors(QUERIES).tolist(),
            vectors.rank("w1", "w2"),
        )

    def change(self, vectors):
        vectors.add_vectors(["new"], vectors["w1"] + 1)


class OfStarSpace:
    kind = StarSpace

    def make(self):
        return StarSpace(dim=16, epochs=1, workers=1).train(texts=SENTENCES, labels=LABELS)

    def ask(self, model):
        return (
            model.label_vectors.most_similar("w1"),
            model.predict(QUERIES, k=3),
            model.recommend(QUERIES, k=3),
            model.nearest(QUERIES),
            model.evaluate(texts=SENTENCES, labels=LABELS).raw.mrr,
        )

    def change(self, model):
        model.train(texts=SENTENCES, labels=LABELS)


SUBJECTS = {it.kind.__name__: it for it in (OfWord2Vec(), OfKeyedVectors(), OfStarSpace())}


def changed(subject, model):
    subject.change(model)
    return model


def answers_after_change(subject, model):
    return subject.ask(changed(subject, copy.deepcopy(model)))
