"""gensim's `KeyedVectors`. Each group of methods has a module of its own."""

import gensim.models

from w2vbench.compat.keyedvectors.evaluation import Evaluation
from w2vbench.compat.keyedvectors.files import Files
from w2vbench.compat.keyedvectors.queries import Similarity


class KeyedVectors(Similarity, Files, Evaluation):
    """Vectors by key, with similarity queries. It has the attributes and methods of gensim's class.

    Queries read the rows as they are now, so their results are right after any change.

    Parameters
    ----------
    vector_size : int
        The number of values in a vector.
    count : int, default=0
        The number of rows to allocate for `add_vector`.
    dtype : data-type, default=numpy.float32
        The type of the values.
    mapfile_path : optional
        Accepted for gensim's sake, and not used.

    Attributes
    ----------
    vectors : ndarray of shape (keys, vector_size)
        One row for each key.
    index_to_key : list
        Each row's key.
    key_to_index : dict
        Each key's row.
    unk_token : hashable or None
        The key whose vector a lookup of an unknown key returns.

    Examples
    --------
    >>> vectors = KeyedVectors(2)
    >>> vectors.add_vectors(["north", "east", "up"], [[0, 1], [1, 0], [0.1, 1]])
    >>> [key for key, cosine in vectors.most_similar("north")]
    ['up', 'east']
    """

    _gensim_class = gensim.models.KeyedVectors
