"""Small models and corpora for tests."""

import gensim.models
import numpy as np
from gensim.models.callbacks import CallbackAny2Vec

from w2vbench import KeyedVectors, Word2Vec

SMALL = {"vector_size": 16, "min_count": 1, "sample": 0, "workers": 1}


def small_model(*args, **options):
    return Word2Vec(*args, **SMALL | options)


def assert_same_model(first, second):
    assert first.wv.index_to_key == second.wv.index_to_key
    np.testing.assert_array_equal(first.wv.vectors, second.wv.vectors)


def as_text(sentences):
    return "".join(" ".join(sentence) + "\n" for sentence in sentences)


def zipf_sentences(random, count, words=300, longest=30):
    lengths = random.integers(1, longest, count)
    return [[f"w{n}" for n in random.zipf(1.3, length) % words] for length in lengths]


def keyed(rows, kind=KeyedVectors, dtype=np.float32):
    vectors = kind(len(next(iter(rows.values()))), dtype=dtype)
    vectors.add_vectors(list(rows), np.array(list(rows.values()), dtype))
    return vectors


def twins(random, count, dim, dtype=np.float32):
    """The same random vectors as our class and as gensim's."""
    values = random.normal(size=(count, dim)) * random.uniform(0.5, 3, (count, 1))
    rows = {f"w{n}": row for n, row in enumerate(values)}
    return keyed(rows, dtype=dtype), keyed(rows, gensim.models.KeyedVectors, dtype)


class On(CallbackAny2Vec):
    """A callback made of functions, such as `On(epoch_end=print)`."""

    def __init__(self, **functions):
        for event, function in functions.items():
            setattr(self, f"on_{event}", function)
