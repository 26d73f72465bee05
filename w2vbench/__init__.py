"""A fast drop-in for gensim's `Word2Vec` and `KeyedVectors`, and `StarSpace`."""

import sys
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from w2vbench._moved import MovedModuleImporter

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
    from w2vbench.corpus.encoded import EncodedCorpus, encode_corpus
    from w2vbench.corpus.source import Block, Source
    from w2vbench.starspace import StarSpace

__all__ = [
    "Block",
    "EncodedCorpus",
    "KeyedVectors",
    "Source",
    "StarSpace",
    "UsearchIndexer",
    "Word2Vec",
    "encode_corpus",
    "patch_gensim",
    "unpatch_gensim",
]
__version__ = "0.1.0"

sys.meta_path.append(MovedModuleImporter())

# Loaded on first use, so that what needs no gensim does not wait for its import.
_MODULES = {
    "Block": "corpus.source",
    "EncodedCorpus": "corpus.encoded",
    "KeyedVectors": "compat.keyedvectors",
    "Source": "corpus.source",
    "StarSpace": "starspace",
    "UsearchIndexer": "compat.usearch_indexer",
    "Word2Vec": "compat.word2vec",
    "encode_corpus": "corpus.encoded",
    "patch_gensim": "compat.patch",
    "unpatch_gensim": "compat.patch",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'w2vbench' has no attribute {name!r}")
    return getattr(import_module(f"w2vbench.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
