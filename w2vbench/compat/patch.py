"""Makes libraries that construct gensim's classes themselves get ours."""

import sys
from functools import wraps
from typing import Any

import gensim.models

from w2vbench.compat.registry import REPLACEMENTS

# The methods that the patch has replaced, with None for an inherited one. Empty unless patched.
_originals: dict[tuple[type, str], Any] = {}


class Patch:
    """Undoes `patch_gensim` at the end of a `with` block, unless gensim was patched before."""

    def __init__(self, was_patched: bool) -> None:
        self._was_patched = was_patched

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        if not self._was_patched:
            unpatch_gensim()


def patch_gensim() -> Patch:
    """Make constructing or loading gensim's `Word2Vec` or `KeyedVectors` give ours from now on.

    This speeds up libraries that use gensim inside. It works however and whenever the classes were
    imported. Subclasses, FastText and Doc2Vec among them, stay as they are.

    Returns
    -------
    context manager
        The end of a `with` block undoes the patch, as `unpatch_gensim` does.
    """
    if _originals:
        return Patch(was_patched=True)
    for theirs in REPLACEMENTS:
        # This is never undone, since Python cannot give a class its inherited __new__ back.
        theirs.__new__ = _constructor(theirs)  # type: ignore[method-assign]
        _redirect(theirs, "load")
    _redirect(gensim.models.KeyedVectors, "load_word2vec_format")
    return Patch(was_patched=False)


def unpatch_gensim() -> None:
    """Undo `patch_gensim`. Objects made in the meantime stay ours."""
    while _originals:
        (theirs, name), original = _originals.popitem()
        if original is None:
            delattr(theirs, name)
        else:
            setattr(theirs, name, original)


def _constructor(theirs: Any) -> Any:
    """Return a `__new__` for gensim's class that makes our class while the patch is active."""

    @wraps(theirs.__init__)  # keeps the class's signature
    def construct(cls: type, *args: Any, **kwargs: Any) -> Any:
        if _originals and cls is theirs:
            caller = sys._getframe(1).f_globals.get("__name__", "")
            # gensim builds Doc2Vec from these classes, and we build on what gensim makes.
            if caller.partition(".")[0] not in ("gensim", "w2vbench"):
                return object.__new__(REPLACEMENTS[cls])
        return object.__new__(cls)

    return staticmethod(construct)


def _redirect(theirs: type, name: str) -> None:
    """Make a class method of gensim's class call ours, except on a subclass."""
    function = getattr(theirs, name).__func__
    _originals[theirs, name] = vars(theirs).get(name)

    def load(cls: type, *args: Any, **kwargs: Any) -> Any:
        if cls is theirs:
            return getattr(REPLACEMENTS[cls], name)(*args, **kwargs)
        return function(cls, *args, **kwargs)

    setattr(theirs, name, classmethod(load))
