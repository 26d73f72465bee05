"""gensim's `KeyedVectors`. Each group of methods has a module of its own."""

from w2vbench.compat.keyedvectors.evaluation import Evaluation
from w2vbench.compat.keyedvectors.files import Files
from w2vbench.compat.keyedvectors.queries import Similarity


class KeyedVectors(Similarity, Files, Evaluation):
    """Vectors by key, with the attributes and methods of gensim's class.

    Beyond gensim: `most_similar_batch`, `candidates=`, `get_mean_vectors`, `save_safetensors`
    and `load_safetensors`. Queries read the live rows, so their results are never stale.
    """
