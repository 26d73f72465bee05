"""Reads and writes `KeyedVectors` as word2vec and safetensors files."""

from __future__ import annotations

import logging
from contextlib import ExitStack, closing
from typing import IO, Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from w2vbench.compat.keyedvectors.storage import Storage, unknown_row
from w2vbench.io.atomic import write_file
from w2vbench.io.files import FilePath, Readable, name_of
from w2vbench.io.paths import refuse_safetensors_name
from w2vbench.io.safetensors_file import (
    Contents,
    MapMode,
    read_safetensors,
    write_safetensors,
)
from w2vbench.io.word2vec_reader import ReadOptions, read_counts, read_word2vec
from w2vbench.io.word2vec_writer import word2vec_records

logger = logging.getLogger(__name__)

Self = TypeVar("Self", bound="Files")

UNKNOWN_MARK = "w2vbench.unk_token"  # a column in safetensors files, true in that key's row


class Files(Storage):
    """The methods of `KeyedVectors` that read and write word2vec and safetensors files."""

    @classmethod
    def load_word2vec_format(
        cls: type[Self],
        fname: Readable,
        fvocab: Readable | None = None,
        binary: bool = False,
        encoding: str = "utf8",
        unicode_errors: str = "strict",
        limit: int | None = None,
        datatype: DTypeLike = np.float32,
        no_header: bool = False,
        *,
        allow_numbers_in_keys: bool = False,
    ) -> Self:
        """Read a word2vec, GloVe or fastText `.vec` file, compressed or not.

        Parameters
        ----------
        fname : path or open file
            The vectors.
        fvocab : path or open file, optional
            A file with a key and its count on each line. Without it, the counts follow the order of
            the rows.
        binary : bool, default=False
            Whether the values are binary float32, and not text.
        encoding : str, default="utf8"
            The encoding of the keys.
        unicode_errors : str, default="strict"
            What to do with a key that cannot be decoded, as for `bytes.decode`.
        limit : int, optional
            Read only this many vectors.
        datatype : data-type, default=numpy.float32
            The type of the values in memory.
        no_header : bool, default=False
            Take the first line as a vector, even if it looks like a header. GloVe's files load
            without this.
        allow_numbers_in_keys : bool, default=False
            Accept a key such as "route 66" in text, where it looks like a row with one value too
            many.

        Returns
        -------
        KeyedVectors

        Raises
        ------
        ValueError
            If the file is damaged or of another format. The message says where and why.
        """
        options = ReadOptions(
            bool(binary),
            encoding,
            unicode_errors,
            limit,
            datatype,
            no_header,
            bool(allow_numbers_in_keys),
        )
        counts = None if fvocab is None else read_counts(fvocab, encoding, unicode_errors)
        keys, rows, vectors = read_word2vec(fname, options)
        loaded = cls._from_rows(keys, vectors, rows)
        if counts is None:
            loaded.expandos["count"] = np.arange(len(keys), 0, -1)
        else:
            if missing := [key for key in keys if key not in counts]:
                logger.warning("%s lacks %i keys, such as %r", fvocab, len(missing), missing[0])
            loaded.expandos["count"] = np.array([counts.get(key, 0) for key in keys], np.int64)
        message = f"read {vectors.shape} {vectors.dtype} vectors from {name_of(fname)}"
        loaded.add_lifecycle_event(
            "load_word2vec_format", msg=message, binary=binary, encoding=encoding
        )
        return loaded

    def intersect_word2vec_format(
        self,
        fname: Readable,
        lockf: float = 0.0,
        binary: bool = False,
        encoding: str = "utf8",
        unicode_errors: str = "strict",
    ) -> None:
        """Take a file's vectors for the keys that are already here. No key is added.

        Parameters
        ----------
        fname : path or open file
            A word2vec file.
        lockf : float, default=0.0
            Scales the updates of those vectors in later training: 0 freezes them, and 1 trains them
            as usual.
        binary : bool, default=False
            Whether the values are binary float32, and not text.
        encoding : str, default="utf8"
            The encoding of the keys.
        unicode_errors : str, default="strict"
            What to do with a key that cannot be decoded, as for `bytes.decode`.

        Raises
        ------
        ValueError
            If the file's vectors have another size.
        """
        _, rows, vectors = read_word2vec(fname, ReadOptions(bool(binary), encoding, unicode_errors))
        if vectors.shape[1] != self.vector_size:
            raise ValueError(
                f"{fname}: the vector size is {vectors.shape[1]}, not {self.vector_size}"
            )
        shared = [key for key in self.key_to_index if str(key) in rows]
        own_rows = self._rows_of(shared)
        self.vectors[own_rows] = vectors[[rows[str(key)] for key in shared]]
        locks = np.asarray(getattr(self, "vectors_lockf", [1.0]), np.float32)
        self.vectors_lockf = np.resize(locks, len(self))
        self.vectors_lockf[own_rows] = lockf
        self.norms = None
        message = f"took {len(shared)} vectors from {fname}"
        self.add_lifecycle_event("intersect_word2vec_format", msg=message)

    def save_word2vec_format(
        self,
        fname: FilePath | IO[bytes],
        fvocab: FilePath | None = None,
        binary: bool = False,
        total_vec: int | None = None,
        write_header: bool = True,
        prefix: str = "",
        append: bool = False,
        sort_attr: str = "count",
    ) -> None:
        """Write a word2vec file in UTF-8. If that fails, the old file stays.

        Parameters
        ----------
        fname : path or binary file
            Where to write. A suffix such as `.gz` compresses the file.
        fvocab : path, optional
            Where to write each key with its `sort_attr`.
        binary : bool, default=False
            Whether the values are binary float32, and not text.
        total_vec : int, optional
            The number of vectors that the header states, if more will be appended.
        write_header : bool, default=True
            Start with a line that has the number of vectors and their size.
        prefix : str, default=""
            Written before each key.
        append : bool, default=False
            Add to the end of the file.
        sort_attr : str, default="count"
            The rows are written by falling values of this attribute. If the keys lack it, they stay
            in order.
        """
        refuse_safetensors_name(fname)
        self._check_shape()
        self.allocate_vecattrs()
        rows = np.array(self._keyed_rows(), np.int64)
        counts: Any = self.expandos.get(sort_attr)
        if counts is not None:
            rows = rows[::-1][np.argsort(counts[rows[::-1]], kind="stable")[::-1]]
        elif fvocab is not None:
            raise ValueError(f"fvocab needs the attribute {sort_attr!r}, which the keys lack")
        keys = list(map(str, map(self.index_to_key.__getitem__, rows.tolist())))
        if prefix:
            keys = [f"{prefix}{key}" for key in keys]

        with ExitStack() as stack:  # neither file is replaced until both are written
            if fvocab is not None:
                lines = (f"{key} {count}\n" for key, count in zip(keys, counts[rows], strict=True))
                vocabulary = stack.enter_context(write_file(fvocab, append))
                vocabulary.write("".join(lines).encode())
                vocabulary.flush()
            file = stack.enter_context(write_file(fname, append))
            if write_header:
                total = len(keys) if total_vec is None else total_vec
                file.write(f"{total} {self.vector_size}\n".encode())
            with closing(word2vec_records(keys, self.vectors, rows, bool(binary))) as blocks:
                for block in blocks:
                    file.write(block)

    def save_safetensors(self, path: FilePath) -> None:
        """Write the keys, vectors and attributes to a safetensors file, which holds no pickle.

        Parameters
        ----------
        path : path
            Where to write. If that fails, the old file stays.
        """
        self._check_shape()
        self.allocate_vecattrs()
        attributes = dict(self.expandos)
        if (row := unknown_row(self)) >= 0:
            attributes[UNKNOWN_MARK] = np.arange(len(self)) == row
        write_safetensors(path, Contents(self.index_to_key, self.vectors, attributes))

    @classmethod
    def load_safetensors(cls: type[Self], path: Readable, mmap: MapMode = None) -> Self:
        """Open what `save_safetensors` wrote. This runs no code from the file.

        Parameters
        ----------
        path : path or binary file
            The file.
        mmap : {"r", "c"}, optional
            Map the vectors, and do not read them: "r" is read-only, and with "c" changes stay in
            memory. Nothing may write to a mapped file while its vectors are in use.

        Returns
        -------
        KeyedVectors

        Raises
        ------
        ValueError
            If the file is damaged or of another format.
        """
        keys, vectors, attributes = read_safetensors(path, mmap)
        loaded = cls._from_rows(keys, vectors)
        if len(loaded.key_to_index) < len(keys) and len(loaded.key_to_index) < (
            len(keys) - keys.count(None)
        ):
            raise ValueError(f"{path}: a key occurs twice")
        for row in np.flatnonzero(attributes.pop(UNKNOWN_MARK, [])):
            loaded.unk_token = keys[row]
        loaded.expandos = attributes
        return loaded
