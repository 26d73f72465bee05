"""Saves our objects as gensim's, atomically, and opens gensim's as ours."""

from __future__ import annotations

import os
import pickle
import secrets
import sys
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, ClassVar, TypeVar

import gensim.models
import gensim.utils
import numpy as np

from w2vbench.compat.unpickling import AllowListUnpickler, ForbiddenPickleError
from w2vbench.io.atomic import local_path, staged, staged_copies, write_by_path
from w2vbench.io.files import FilePath, Readable, name_of, open_file, unchanged
from w2vbench.io.paths import open_any, refuse_safetensors_name
from w2vbench.io.raw_arrays import read_npy
from w2vbench.io.signatures import SIGNATURE_BYTES, other_format

Self = TypeVar("Self", bound="SavedAsGensim")

# A set is the main file and the side files of one save. Each of them ends with this mark and a
# random number for the set. Readers of pickles and of NumPy's files stop before the mark.
SET_MARK = b"\nw2vbench set "
SET_MARK_SIZE = len(SET_MARK) + 32
MAX_RELOADS = 100  # retries of a load during which another process replaced the files


class OldModelError(ValueError, AttributeError):
    """A saved model lacks an attribute. It is an `AttributeError` too, as in gensim."""


class MixedSetError(ValueError):
    """A side file is not from the same save as its main file."""


class SavedAsGensim:
    """A mixin for a subclass of `_gensim_class`, which saves and loads it in gensim's format.

    Only the instance's `__dict__` is saved, so a subclass keeps its caches in slots.
    """

    _gensim_class: ClassVar[Any]
    add_lifecycle_event: Callable[..., None]  # from gensim's class

    def __repr__(self) -> str:
        return str(self)  # gensim's, which gives the number of keys and the vector size

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    @classmethod
    def adopt(cls: type[Self], other: gensim.utils.SaveLoad) -> Self:
        """Return an object of this class that shares the attributes of gensim's object.

        Parameters
        ----------
        other : gensim.models.Word2Vec or gensim.models.KeyedVectors
            The object of gensim's class of the same name. Its arrays are not copied.

        Returns
        -------
        Word2Vec or KeyedVectors
        """
        adopted = object.__new__(cls)
        adopted.__setstate__(vars(other))
        return adopted

    def save(
        self,
        fname_or_handle: FilePath | IO[bytes],
        separately: list[str] | None = None,
        sep_limit: int = 10 * 1024**2,
        ignore: Iterable[str] = frozenset(),
        pickle_protocol: int = gensim.utils.PICKLE_PROTOCOL,
    ) -> None:
        """Write gensim's own format, which plain gensim opens. If that fails, the old files stay.

        Parameters
        ----------
        fname_or_handle : path or binary file
            Where to write. An open file gets one pickle, with all arrays inside.
        separately : list of str, optional
            The attributes to write to side files of their own, which `load` can map. By default,
            those are the large arrays.
        sep_limit : int, default=10 * 1024**2
            The number of values from which an array counts as large.
        ignore : iterable of str, optional
            Attributes that are not saved.
        pickle_protocol : int, optional
            The protocol of the pickle.

        Raises
        ------
        ValueError
            If the keys and the arrays do not fit each other.
        """
        refuse_safetensors_name(fname_or_handle)
        self._check_consistent()  # or the file would replace a good one and then not load
        self.add_lifecycle_event("saving", fname_or_handle=str(fname_or_handle))
        gensim_copy = _as_gensim(self)
        if hasattr(fname_or_handle, "write"):
            pickle.dump(gensim_copy, fname_or_handle, pickle_protocol)  # type: ignore[arg-type]
        elif path := local_path(fname_or_handle):
            with staged(path) as temporary:
                gensim_copy._smart_save(
                    str(temporary), separately, sep_limit, ignore, pickle_protocol
                )
                _mark_set(temporary)
        else:  # a stream can have no side files
            with write_by_path(fname_or_handle) as temporary:
                gensim_copy._smart_save(str(temporary), None, sys.maxsize, ignore, pickle_protocol)

    @classmethod
    def load(
        cls: type[Self],
        fname: Readable,
        mmap: str | None = None,
        *,
        allow: Iterable[Any] = (),
        rethrow: bool = False,
    ) -> Any:
        """Open what `save` or gensim wrote.

        Parameters
        ----------
        fname : path or binary file
            The main file.
        mmap : {"r", "c", "r+"}, optional
            Map the arrays of the side files, with this mode of `numpy.load`.
        allow : iterable of classes and functions, optional
            What the pickle may name, besides this class and the classes that gensim's files hold.
        rethrow : bool, default=False
            Accepted for compatibility with gensim, and not used.

        Returns
        -------
        Word2Vec or KeyedVectors
            The saved object. FastText and Doc2Vec objects keep gensim's classes.

        Raises
        ------
        pickle.UnpicklingError
            If the file names anything that is not allowed.
        ValueError
            If the file is damaged or too old.
        """
        name = name_of(fname)
        loaded = _SetReader(fname, mmap, [cls, *allow]).load()
        if issubclass(cls, gensim.models.Word2Vec) and not isinstance(loaded, cls._gensim_class):
            wanted = cls._gensim_class.__name__
            raise AttributeError(f"{name} holds a {type(loaded).__name__}, not a {wanted} model")
        loaded.add_lifecycle_event("loaded", fname=name)
        return _upgrade(cls, loaded, name)

    def _check_consistent(self) -> None:
        """Raise `ValueError` unless the parts of this object fit each other."""
        raise NotImplementedError


def is_replacement(cls: type) -> bool:
    """Return whether a class is one of our replacements itself, and not a user's subclass."""
    return "_gensim_class" in vars(cls)


def _replacements() -> dict[type, type[SavedAsGensim]]:
    from w2vbench.compat.registry import REPLACEMENTS  # whose classes are built on this module

    return REPLACEMENTS


def _as_gensim(value: Any) -> Any:
    """Return a shallow copy that has gensim's class. A user's subclass keeps its own class."""
    if not isinstance(value, SavedAsGensim):
        return value
    gensim_copy = object.__new__(
        value._gensim_class if is_replacement(type(value)) else type(value)
    )
    vars(gensim_copy).update({name: _as_gensim(part) for name, part in vars(value).items()})
    return gensim_copy


def _upgrade(cls: type[SavedAsGensim], loaded: Any, name: str) -> Any:
    """Let gensim bring an old object up to date, and make it ours."""
    try:
        ours = _replacements().get(type(loaded))
        if ours is not None and issubclass(cls, ours):
            ours = cls
        if ours is not None and isinstance(loaded, gensim.models.Word2Vec):
            loaded = ours.adopt(loaded)  # first, because our tables are faster to rebuild
        loaded._load_specials(name, None, False, None)
        if ours is not None and not isinstance(loaded, SavedAsGensim):
            loaded = ours.adopt(loaded)
        if isinstance(loaded, SavedAsGensim):
            loaded._check_consistent()
    except AttributeError as error:
        raise OldModelError(
            f"{name}: the saved model is too old or damaged: {error}. gensim 3.8 may open it, and "
            "save it again"
        ) from error
    except (ValueError, TypeError, LookupError, OverflowError) as error:
        raise ValueError(f"{name}: the saved model is damaged or too old: {error}") from error
    return loaded


def _mark_set(main: Path) -> None:
    """Append one new mark to every file in the staging folder, if there are side files."""
    files = list(main.parent.iterdir())
    mark = SET_MARK + secrets.token_hex(16).encode()
    for path in files if len(files) > 1 else []:
        with open_any(path, "ab") as file:
            file.write(mark)


class _SetReader:
    """Reads a pickle and the side files that hold its large arrays."""

    def __init__(self, source: Readable, mmap: str | None, allowed: list[Any]) -> None:
        self.source, self.name, self.mmap, self.allowed = source, name_of(source), mmap, allowed
        self.is_compressed, self.side_name = gensim.utils.SaveLoad._adapt_by_suffix(self.name)
        self.mark = b""

    def load(self) -> Any:
        """Return the object. If another process replaces the set meanwhile, read its new one."""
        failed_marks: list[bytes] = []
        while True:
            loaded, self.mark = self._unpickle(self.source)
            if not isinstance(loaded, gensim.utils.SaveLoad):
                raise ValueError(
                    f"{self.name} holds a {type(loaded).__name__}, not a gensim object"
                )
            try:
                self._attach_arrays(loaded, self.name)
                return loaded
            except MixedSetError:
                may_be_newer = self.mark not in failed_marks and local_path(self.source)
                if not may_be_newer or len(failed_marks) == MAX_RELOADS:
                    raise
                failed_marks.append(self.mark)

    def _unpickle(self, source: Readable) -> tuple[Any, bytes]:
        name = name_of(source)
        with open_file(source) as file, unchanged(file, name):
            head = file.peek(SIGNATURE_BYTES) if hasattr(file, "peek") else b""
            if not head.startswith(pickle.PROTO) and (found := other_format(head)):
                raise pickle.UnpicklingError(f"{name}: this is {found}")
            try:
                value = AllowListUnpickler(
                    file, name, self.allowed, _replacements().values()
                ).load()
            except (ForbiddenPickleError, OSError, EOFError):
                raise
            except Exception as error:  # a damaged pickle can raise anything
                raise pickle.UnpicklingError(
                    f"{name}: not a whole file from `save` ({error}); "
                    "for word2vec files, use load_word2vec_format"
                ) from error
            return value, _mark_in(file.read(SET_MARK_SIZE))

    def _attach_arrays(self, owner: Any, prefix: str) -> None:
        """Load an object's side files, in place of gensim's `_load_specials`, which trusts them."""
        state = vars(owner)
        arrays, matrices = state.pop("__numpys", []), state.pop("__scipys", [])
        children = state.get("__recursive_saveloads", [])
        for attribute in (*arrays, *matrices, *children):
            if not (isinstance(attribute, str) and attribute.isidentifier()):
                raise ValueError(f"{self.name}: {attribute!r} is not the name of an attribute")
        for attribute in children:
            self._attach_arrays(state[attribute], f"{prefix}.{attribute}")
        for attribute in arrays:
            state[attribute] = self._array(self.side_name(prefix, attribute), "val")
        for attribute in matrices:
            state[attribute] = matrix = self._matrix(self.side_name(prefix, attribute))
            for part in ("data", "indptr", "indices"):
                name = self.side_name(prefix, attribute, "sparse" if self.is_compressed else part)
                setattr(matrix, part, self._array(name, part))

    def _matrix(self, name: str) -> Any:
        """Return a sparse matrix without its arrays, which have side files of their own."""
        for path in _possible_paths(name):
            with suppress(FileNotFoundError):
                matrix, mark = self._unpickle(path)
                if mark == self.mark:
                    return matrix
        raise self._mismatch(name)

    def _array(self, name: str, entry: str) -> Any:
        if self.is_compressed and self.mmap:
            raise OSError(f"{name} is compressed, so it cannot be opened with mmap")
        mode = "rb+" if self.mmap in ("r+", "readwrite") else "rb"
        for path in _possible_paths(name):
            with suppress(FileNotFoundError), open(path, mode) as file:
                file.seek(max(file.seek(0, os.SEEK_END) - SET_MARK_SIZE, 0))
                if _mark_in(file.read()) == self.mark:
                    file.seek(0)
                    with unchanged(file, name):
                        return self._read_array(file, name, entry)
        raise self._mismatch(name)

    def _read_array(self, file: IO[bytes], name: str, entry: str) -> Any:
        try:
            if not self.is_compressed:
                return read_npy(file, self.mmap)
            with np.load(file, allow_pickle=False) as archive:
                return archive[entry]
        except (ValueError, EOFError, zipfile.BadZipFile) as error:
            raise ValueError(f"{name}: not a whole array of plain numbers: {error}") from error

    def _mismatch(self, name: str) -> MixedSetError:
        os.stat(os.path.expanduser(name))  # a missing file gets the usual error
        return MixedSetError(
            f"{name} and {self.name} are from different saves, or one is cut short"
        )


def _possible_paths(name: str) -> Iterator[FilePath]:
    """Yield the paths at which a side file may be: a save may be under way, or have been killed."""
    path = os.path.expanduser(name)
    yield path
    yield from staged_copies(path)
    yield path  # it may have moved there since the first look


def _mark_in(ending: bytes) -> bytes:
    return ending if ending.startswith(SET_MARK) else b""
