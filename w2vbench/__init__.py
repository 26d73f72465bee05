"""A fast drop-in for gensim's `Word2Vec` and `KeyedVectors`, and `StarSpace`."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if find_spec("w2vbench._native") is None:
    raise ImportError(
        f"w2vbench's kernels are not built in {__path__[0]}. In a checkout, run "
        "`pip install -e .`; to use an installed copy, start Python in another folder."
    )

if TYPE_CHECKING:
    from w2vbench.compat.keyedvectors import KeyedVectors
    from w2vbench.compat.patch import patch_gensim, unpatch_gensim
    from w2vbench.compat.usearch_indexer import UsearchIndexer
    from w2vbench.compat.word2vec import Word2Vec
    from w2vbench.engine.saved_corpus import EncodedCorpus, encode_corpus
    from w2vbench.starspace import StarSpace

__all__ = [
    "EncodedCorpus",
    "KeyedVectors",
    "StarSpace",
    "UsearchIndexer",
    "Word2Vec",
    "encode_corpus",
    "patch_gensim",
    "unpatch_gensim",
]
__version__ = "0.1.0"

# Loaded on first use, so that the engine can be imported without gensim.
_MODULES = {
    "EncodedCorpus": "engine.saved_corpus",
    "KeyedVectors": "compat.keyedvectors",
    "StarSpace": "starspace",
    "UsearchIndexer": "compat.usearch_indexer",
    "Word2Vec": "compat.word2vec",
    "encode_corpus": "engine.saved_corpus",
    "patch_gensim": "compat.patch",
    "unpatch_gensim": "compat.patch",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'w2vbench' has no attribute {name!r}")
    return getattr(import_module(f"w2vbench.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
