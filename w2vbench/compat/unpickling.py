"""Opens pickles that name only the classes which gensim's files hold."""

import collections
import pickle
from collections.abc import Iterable
from importlib import import_module
from typing import IO, Any

import numpy as np


def _names(modules: str, names: str) -> set[tuple[str, str]]:
    return {(module, name) for module in modules.split() for name in names.split()}


GENSIM_CLASSES = _names(
    "gensim.models.keyedvectors gensim.models.word2vec "
    "gensim.models.doc2vec gensim.models.fasttext",
    "KeyedVectors Word2VecKeyedVectors EuclideanKeyedVectors Doc2VecKeyedVectors "
    "FastTextKeyedVectors Vocab CompatVocab Doctag Word2Vec Word2VecVocab Word2VecTrainables "
    "Doc2Vec Doc2VecVocab Doc2VecTrainables FastText FastTextVocab FastTextTrainables",
)
PLAIN_DATA = (
    _names("builtins __builtin__", "hash int long float str list dict tuple set frozenset object")
    | _names("collections", "defaultdict OrderedDict Counter")
    | _names("pathlib pathlib._local", "PosixPath WindowsPath PurePosixPath PureWindowsPath")
    | _names("numpy.core.multiarray numpy._core.multiarray", "scalar")
    | _names("numpy.core.numeric numpy._core.numeric", "_frombuffer")
    | _names(
        "numpy.random numpy.random._pickle",
        "__RandomState_ctor __randomstate_ctor __generator_ctor __bit_generator_ctor",
    )
    | _names("numpy.random.bit_generator", "SeedSequence __pyx_unpickle_SeedSequence")
    | {
        ("numpy", "dtype"),
        ("numpy.random._mt19937", "MT19937"),
        ("numpy.random._pcg64", "PCG64"),
        ("gensim.utils", "call_on_class_only"),
    }
)


class ForbiddenPickleError(pickle.UnpicklingError, ValueError):
    """A pickle names a class or function that is not on the allow-list."""


def _empty_array(kind: object, shape: object, dtype: object) -> np.ndarray[Any, Any]:
    return np.empty(0, np.int8)  # the pickle then sets its type, shape and values


def _encode_latin1(text: str, encoding: str) -> bytes:
    return text.encode("latin1")  # how the oldest protocols spell bytes


def _new_instance(cls: type, base: object, state: object) -> object:
    return cls()


def _without_constructor(real: type) -> type:
    """Return a class that makes bare instances of `real`, so that a pickle runs no constructor."""
    return type(real.__name__, (), {"__new__": lambda *args: object.__new__(real)})


# Safe substitutes. With the originals, a pickle could map files or use any bytes as addresses.
REPLACED: dict[tuple[str, str], object] = {
    **dict.fromkeys(_names("numpy", "ndarray memmap matrix"), None),
    **dict.fromkeys(
        _names("numpy.core.multiarray numpy._core.multiarray", "_reconstruct"), _empty_array
    ),
    **dict.fromkeys(_names("copyreg copy_reg", "_reconstructor"), _new_instance),
    ("_codecs", "encode"): _encode_latin1,
    ("UserString", "defaultdict"): collections.defaultdict,  # an old Python's name for it
}


class AllowListUnpickler(pickle.Unpickler):
    """Unpickles gensim's classes, our `replacements` for them, plain data, and the `allowed`."""

    def __init__(
        self, file: IO[bytes], name: object, allowed: Iterable[Any], replacements: Iterable[type]
    ) -> None:
        super().__init__(file, encoding="latin1")
        self._name = name
        self._ours = {(cls.__module__, cls.__qualname__) for cls in replacements}
        self._allowed = {(item.__module__, item.__qualname__): item for item in allowed}

    def find_class(self, module: str, name: str) -> Any:
        # gensim 3 kept the classes of still older files in a package that gensim 4 lacks.
        module = module.replace("gensim.models.deprecated.", "gensim.models.")
        key = (module, name)
        if key in GENSIM_CLASSES and not hasattr(import_module(module), name):
            raise ForbiddenPickleError(
                f"{self._name}: the saved model is too old, since gensim no longer has its class "
                f"{name}. gensim 3.8 may open it, and save it again"
            )
        if key in GENSIM_CLASSES or key in self._ours:
            return _without_constructor(super().find_class(module, name))
        if key in self._allowed:
            return self._allowed[key]
        if key in REPLACED:
            return REPLACED[key]
        if key in PLAIN_DATA:
            return super().find_class(module, name)
        raise ForbiddenPickleError(
            f"{self._name}: refusing to load {module}.{name}, which gensim's files do not hold. "
            f"If it is your own and you trust the file, pass allow=[{name}]"
        )
