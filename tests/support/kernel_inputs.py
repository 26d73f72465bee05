"""Random tasks, and jobs of given words, for the training kernels."""

import numpy as np

from w2vbench._encode import FIRST_WORD_ID, START_FLAG
from w2vbench._native import alias_table
from w2vbench.training.distributions import huffman_paths
from w2vbench.training.task import HierarchicalSoftmax, Job, NegativeSampling, Paths, TrainingTask

RATE = 0.05
KEEP_ALL = 2**32 - 1


def make_task(random, words=20, dim=20, negatives=5, hs=False, scale=1.0, **settings):
    def weights():
        return (random.normal(size=(words, dim)) * scale / dim**0.25).astype(np.float32)

    counts = 1000 // np.arange(1, words + 1) + 1
    nodes, codes = huffman_paths(counts)
    paths = Paths(np.cumsum([0, *map(len, nodes)]), np.concatenate(nodes), np.concatenate(codes))
    return TrainingTask(
        weights(),
        counts,
        np.full(words, KEEP_ALL, np.uint32),
        NegativeSampling(weights(), alias_table(counts), negatives) if negatives else None,
        HierarchicalSoftmax(weights(), paths) if hs else None,
        **{"shrink_windows": False, **settings},
    )


def make_job(sentences, seed=1, rate=RATE):
    ids = [
        FIRST_WORD_ID + word + START_FLAG * (place == 0)
        for sentence in sentences
        for place, word in enumerate(sentence)
    ]
    return Job(np.array(ids, np.uint32), 0, len(ids), 0, None, rate, rate, seed)
