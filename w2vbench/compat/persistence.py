"""Saves our objects as gensim's, atomically, and opens gensim's as ours."""

from __future__ import annotations

import os
import pickle
import secrets
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any, ClassVar, TypeVar

import gensim.models
import gensim.utils
import numpy as np

from w2vbench.backends.machine import thread_count
from w2vbench.backends.threads import share_out
from w2vbench.compat.unpickling import AllowListUnpickler, ForbiddenPickleError
from w2vbench.engine.atomic import local_path, staged
from w2vbench.engine.files import FilePath, open_file
from w2vbench.engine.paths import open_any

Self = TypeVar("Self", bound="SavedAsGensim")

# Ends each file of a set, followed by a random number for the set. Readers of pickles and of
# NumPy's files stop before it.
SET_MARK = b"\nw2vbench set "
SET_MARK_SIZE = len(SET_MARK) + 32
BYTES_PER_READ = 1 << 24


class SavedAsGensim:
    """Mixed into a subclass of `_gensim_class`. Its slots hold caches, which are never saved."""

    _gensim_class: ClassVar[Any]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    @classmethod
    def adopt(cls: type[Self], other: Any) -> Self:
        """Return an object of this class that shares the attributes of gensim's object."""
        adopted = object.__new__(cls)
        adopted.__setstate__(vars(other))
        return adopted

    def save(
        self: Any,
        fname_or_handle: FilePath | IO[bytes],
        separately: list[str] | None = None,
        sep_limit: int = 10 * 1024**2,
        ignore: Iterable[str] = frozenset(),
        pickle_protocol: int = gensim.utils.PICKLE_PROTOCOL,
    ) -> None:
        """Write gensim's own format. If that fails, the old files stay."""
        self._check_whole()  # or the file would replace a good one and then not load
        self.add_lifecycle_event("saving", fname_or_handle=str(fname_or_handle))
        twin = _as_gensim(self)
        options = (separately, sep_limit, ignore, pickle_protocol)
        if hasattr(fname_or_handle, "write"):
            pickle.dump(twin, fname_or_handle, pickle_protocol)  # type: ignore[arg-type]
        elif path := local_path(fname_or_handle):
            with staged(path) as temporary:
                _save_set(twin, str(temporary), *options)
                _mark_set(temporary)
        else:
            twin._smart_save(os.fspath(fname_or_handle), *options)

    @classmethod
    def load(
        cls: type[Self],
        fname: FilePath,
        mmap: str | None = None,
        *,
        allow: Iterable[Any] = (),
        rethrow: bool = False,
    ) -> Any:
        """Open what `save` or gensim wrote. FastText and Doc2Vec objects stay gensim's.

        The file may name only the classes that gensim's files hold, this class, and the classes
        and functions in `allow`.
        """
        name = os.fspath(fname)
        reader = _SetReader(name, mmap, [cls, *allow])
        loaded = reader.load()
        if issubclass(cls, gensim.models.Word2Vec) and not isinstance(loaded, cls._gensim_class):
            raise AttributeError(f"{name} holds a {type(loaded).__name__}, not a Word2Vec model")
        loaded.add_lifecycle_event("loaded", fname=name)
        return _upgrade(cls, loaded, name)

    def _check_whole(self) -> None:
        """Raise `ValueError` unless the parts of this object fit each other."""
        raise NotImplementedError


def our_class_for(value: object) -> type[SavedAsGensim] | None:
    """Return our class for an object of exactly one of gensim's two."""
    import w2vbench  # the two classes are built on this module

    if type(value) is gensim.models.Word2Vec:
        return w2vbench.Word2Vec
    return w2vbench.KeyedVectors if type(value) is gensim.models.KeyedVectors else None


def _as_gensim(value: Any) -> Any:
    """Return a shallow copy of gensim's class. A user's subclass stays what it is."""
    if not isinstance(value, SavedAsGensim):
        return value
    is_ours = type(value).__module__.startswith("w2vbench.")
    twin = object.__new__(value._gensim_class if is_ours else type(value))
    vars(twin).update({name: _as_gensim(part) for name, part in vars(value).items()})
    return twin


def _upgrade(cls: type[SavedAsGensim], loaded: Any, name: str) -> Any:
    """Let gensim bring an old object up to date, and make it ours."""
    try:
        ours = our_class_for(loaded)
        if ours is not None and issubclass(cls, ours):
            ours = cls
        if ours is not None and isinstance(loaded, gensim.models.Word2Vec):
            loaded = ours.adopt(loaded)  # first, because our tables are faster to rebuild
        loaded._load_specials(name, None, False, None)
        if ours is not None and not isinstance(loaded, SavedAsGensim):
            loaded = ours.adopt(loaded)
        if isinstance(loaded, SavedAsGensim):
            loaded._check_whole()
    except (ValueError, TypeError, LookupError, OverflowError) as error:
        raise ValueError(f"{name}: the saved model is damaged or too old: {error}") from error
    return loaded


def _save_set(
    twin: Any,
    name: str,
    separately: list[str] | None,
    sep_limit: int,
    ignore: Iterable[str],
    protocol: int,
) -> None:
    """Do as gensim's `_smart_save`, but write large vectors while their keys are being pickled."""
    is_compressed, side_name = twin._adapt_by_suffix(name)
    is_plain = type(twin) is gensim.models.KeyedVectors and separately is None and not ignore
    if not is_plain or is_compressed or np.size(twin.vectors) < sep_limit:
        return twin._smart_save(name, separately, sep_limit, ignore, protocol)
    vectors = np.ascontiguousarray(vars(twin).pop("vectors"))
    restores = twin._save_specials(name, None, sep_limit, ignore, protocol, False, side_name)
    vars(twin)["__numpys"].append("vectors")
    try:
        with ThreadPoolExecutor(1, "w2vbench-write") as pool:
            written = pool.submit(np.save, side_name(name, "vectors"), vectors)
            gensim.utils.pickle(twin, name, protocol)
            return written.result()
    finally:
        for owner, arrays in restores:  # a user's own attributes are not copies
            vars(owner).update(arrays)


def _mark_set(main: Path) -> None:
    files = list(main.parent.iterdir())
    mark = SET_MARK + secrets.token_hex(16).encode()
    for path in files if len(files) > 1 else []:
        with open_any(path, "ab") as file:
            file.write(mark)


class _SetReader:
    """Reads a pickle and the side files that hold its large arrays."""

    def __init__(self, name: str, mmap: Any, allowed: list[Any]) -> None:
        self.name, self.mmap, self.allowed = name, mmap, allowed
        self.is_compressed, self.side_name = gensim.utils.SaveLoad._adapt_by_suffix(name)
        self.mark = b""

    def load(self) -> Any:
        loaded, self.mark = self._unpickle(self.name)
        if not isinstance(loaded, gensim.utils.SaveLoad):
            raise ValueError(f"{self.name} holds a {type(loaded).__name__}, not a gensim object")
        self._attach_arrays(loaded, self.name)
        return loaded

    def _unpickle(self, name: str) -> tuple[Any, bytes]:
        with open_file(name, "rb") as file:
            try:
                value = AllowListUnpickler(file, name, self.allowed).load()
            except (ForbiddenPickleError, OSError, EOFError):
                raise
            except Exception as error:  # a damaged pickle can raise anything
                raise pickle.UnpicklingError(
                    f"{name}: not a whole file from `save` ({error}); "
                    "for word2vec files, use load_word2vec_format"
                ) from error
            return value, _mark_in(file.read(SET_MARK_SIZE))

    def _attach_arrays(self, owner: Any, prefix: str) -> None:
        """Do the part of gensim's `_load_specials` that opens files, which would trust them."""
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
            state[attribute] = matrix = self._unpickle(self.side_name(prefix, attribute))[0]
            for part in ("data", "indptr", "indices"):
                name = self.side_name(prefix, attribute, "sparse" if self.is_compressed else part)
                setattr(matrix, part, self._array(name, part))

    def _array(self, name: str, entry: str) -> Any:
        if self.is_compressed and self.mmap:
            raise OSError(f"{name} is compressed, so it cannot be opened with mmap")
        name = os.path.expanduser(name)
        with open(name, "rb") as file:
            file.seek(max(os.fstat(file.fileno()).st_size - SET_MARK_SIZE, 0))
            if _mark_in(file.read()) != self.mark:
                raise ValueError(
                    f"{name} and {self.name} are from different saves, or one is cut short. "
                    "If a save was killed, its other files are in a folder .saving-* beside them"
                )
        try:
            if self.mmap:
                return np.load(name, self.mmap, allow_pickle=False)
            if not self.is_compressed:
                return _read_array(name)
            with np.load(name, allow_pickle=False) as archive:
                return archive[entry]
        except (ValueError, EOFError) as error:
            raise ValueError(f"{name}: not a whole array of plain numbers: {error}") from error


def _read_array(name: str) -> Any:
    """Read a .npy file on all cores: most of the time goes into clearing and copying memory."""
    if os.path.getsize(name) < 2 * BYTES_PER_READ:
        return np.load(name, allow_pickle=False)
    with open(name, "rb") as file:
        mapped = np.load(name, "r", allow_pickle=False)  # checks the header, and reads no value
        array = np.empty_like(mapped, subok=False)
        memory = array.reshape(-1, order="A").view(np.uint8)

        def read(_: int, start: int) -> None:
            piece = memory[start : start + BYTES_PER_READ]
            if os.preadv(file.fileno(), [piece.data], mapped.offset + start) < len(piece):
                raise EOFError("the file is cut short")

        share_out(range(thread_count()), read, range(0, len(memory), BYTES_PER_READ))
    return array


def _mark_in(ending: bytes) -> bytes:
    return ending if ending.startswith(SET_MARK) else b""
