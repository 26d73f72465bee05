"""Loads and saves files of vectors for the commands, in the format that the suffix gives."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

import w2vbench
from w2vbench.io import safetensors_file
from w2vbench.io.files import FilePath, open_file
from w2vbench.io.paths import suffix_of
from w2vbench.io.word2vec_reader import HEADER, ReadOptions, read_word2vec

FORMAT_BY_SUFFIX = {
    ".txt": "text",
    ".vec": "text",
    ".bin": "binary",
    ".safetensors": "safetensors",
    ".kv": "gensim",
    ".model": "gensim",
}
CHECKED_ROWS = 1000  # rows that are read to recognise a file that is about to be replaced
GENSIM_PICKLE = re.compile(rb"\x80.{1,12}gensim\.models\.(keyedvectors|word2vec)", re.DOTALL)
FORMATS = sorted(set(FORMAT_BY_SUFFIX.values()))
FORMATS_HELP = (
    "A file's suffix gives its format: .txt and .vec are word2vec text (GloVe too), .bin is "
    "word2vec binary, .safetensors holds no pickle, .kv and .model are gensim's own. "
    "Text and binary files may also end in .gz, .bz2 or .xz."
)


@dataclass(frozen=True)
class VectorFile:
    """A file of vectors, with the options for reading it.

    Parameters
    ----------
    path : path
        The file.
    format : {"text", "binary", "safetensors", "gensim"}, optional
        By default, the suffix gives it.
    encoding : str, default="utf-8"
        The encoding of the keys in a word2vec file.
    unicode_errors : str, default="strict"
        What to do with a key that cannot be decoded, as for `bytes.decode`.
    allow_numbers_in_keys : bool, default=False
        Accept a key such as "route 66" in text, where it looks like a row with one value too many.
    """

    path: FilePath
    format: str | None = None  # text, binary, safetensors or gensim; by default from the suffix
    encoding: str = "utf-8"
    unicode_errors: str = "strict"
    allow_numbers_in_keys: bool = False

    def load(self, most: int | None = None) -> w2vbench.KeyedVectors:
        """Read the file.

        Parameters
        ----------
        most : int, optional
            If it is a word2vec file, read only this many rows.

        Returns
        -------
        KeyedVectors
        """
        path = os.fspath(self.path)
        source = format_of(path, self.format, "--from")
        if source == "safetensors":
            return w2vbench.KeyedVectors.load_safetensors(path)
        if source == "gensim":
            loaded = w2vbench.KeyedVectors.load(path)
            return w2vbench.KeyedVectors.adopt(getattr(loaded, "wv", loaded))
        return w2vbench.KeyedVectors.load_word2vec_format(
            path,
            binary=source == "binary",
            encoding=self.encoding,
            unicode_errors=self.unicode_errors,
            limit=most,
            allow_numbers_in_keys=self.allow_numbers_in_keys,
        )


def format_of(path: str, given: str | None, option: str) -> str:
    """Return the given format or that of the suffix. An error names the command's `option`."""
    chosen = given or FORMAT_BY_SUFFIX.get(suffix_of(path))
    if chosen not in FORMATS:
        cause = f"{given!r} is" if given else f"the suffix of {path} names"
        raise ValueError(f"{cause} no format; pass {option} {'|'.join(FORMATS)}")
    return chosen


def holds_vectors(path: FilePath, target: str) -> bool:
    """Return whether a file holds vectors in the format `target`. A damaged one may raise."""
    if target == "safetensors":
        return safetensors_file.format_in(path) == safetensors_file.FORMAT
    if target == "gensim":
        with open_file(path) as file:
            return GENSIM_PICKLE.match(file.read(100)) is not None
    with open_file(path) as file:  # without a header, any table of numbers would do
        has_header = HEADER.fullmatch(file.readline(100).rstrip(b"\r\n"))
    options = ReadOptions(target == "binary", "latin-1", limit=CHECKED_ROWS)
    return bool(has_header and read_word2vec(path, options).keys)


def save_vectors(value: w2vbench.KeyedVectors | w2vbench.Word2Vec, path: str, target: str) -> None:
    """Save in the format `target`. Only the format "gensim" takes a whole model."""
    if target == "gensim":
        value.save(path)
    elif target == "safetensors":
        value.save_safetensors(path)
    else:
        value.save_word2vec_format(path, binary=target == "binary")
