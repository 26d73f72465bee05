"""Lists our replacement for each of gensim's classes. Loading and `patch_gensim` follow it."""

from w2vbench.compat.keyedvectors import KeyedVectors
from w2vbench.compat.persistence import SavedAsGensim
from w2vbench.compat.word2vec import Word2Vec

REPLACEMENTS: dict[type, type[SavedAsGensim]] = {
    ours._gensim_class: ours for ours in (KeyedVectors, Word2Vec)
}
