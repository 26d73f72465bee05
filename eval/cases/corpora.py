"""The texts and vectors that the cases work on."""

from __future__ import annotations

import gzip
import re
import string
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import gensim.models
import numpy as np
from gensim.test.utils import datapath

import w2vbench

Sentences = Iterable[list[str]]

GCIDE = Path("/usr/share/dictd/gcide.dict.dz")  # from Debian's dict-gcide
# Half of the letters take two bytes in UTF-8, and half take three.
NON_LATIN = str.maketrans(string.ascii_lowercase, "бгджзилпфцчшщ日月火水木金土山川田人口手")


class Texts:
    """Writes each text, in one of the shapes that its methods define, when it is first needed.

    The words are the dictionary's. Without one, they are from gensim's news sample, and every text
    is 50 times shorter than was asked for.
    """

    def __init__(self, dictionary: Path | None, folder: Path) -> None:
        self.dictionary, self.folder = dictionary, folder

    def scaled(self, count: int) -> int:
        """Return a size, or a fiftieth of it for the short texts, but not below 1,000."""
        return count if self.dictionary else min(count, max(count // 50, 1000))

    def __call__(self, shape: str, words: int) -> str:
        words = self.scaled(words)
        path = self.folder / f"{shape}-{words}.txt"
        if not path.exists():
            with path.open("w", encoding="utf-8") as file:
                file.writelines(" ".join(line) + "\n" for line in getattr(self, shape)(words))
        return str(path)

    def entries(self, words: int) -> Iterator[list[str]]:
        """The dictionary's paragraphs in lower case, from the start again if they run out."""
        if self.dictionary:
            text = gzip.decompress(self.dictionary.read_bytes()).decode("latin-1")
        else:
            text = Path(datapath("lee_background.cor")).read_text("utf-8").replace(". ", "\n\n")
        paragraphs = text.lower().split("\n\n")
        while True:
            for paragraph in paragraphs:
                if line := re.findall("[a-z]+", paragraph)[:words]:
                    yield line
                if not (words := words - len(line)):
                    return

    def non_latin(self, words: int) -> Sentences:
        return (" ".join(line).translate(NON_LATIN).split() for line in self.entries(words))

    def one_line(self, words: int) -> Sentences:
        return [[word for line in self.entries(words) for word in line]]

    def triples(self, words: int) -> Sentences:
        (line,) = self.one_line(words)
        return (line[start : start + 3] for start in range(0, words, 3))

    def fifty_words(self, words: int) -> Sentences:
        return _lines_of(np.random.default_rng(1).zipf(1.2, words) % 50)

    def half_distinct(self, words: int) -> Sentences:
        """Half as many distinct words as there are words, which need `min_count=1`."""
        random, distinct = np.random.default_rng(1), words // 2
        repeats = random.zipf(1.1, words - distinct) % distinct
        return _lines_of(random.permutation(np.concatenate([np.arange(distinct), repeats])))


def _lines_of(numbers: np.typing.NDArray[np.int64], length: int = 40) -> Sentences:
    for start in range(0, len(numbers), length):
        yield [f"w{number}" for number in numbers[start : start + length].tolist()]


def zipf_rows(count: int, words: int) -> Any:
    """Return row numbers below `words`, drawn by Zipf's law."""
    chances = 1 / np.arange(1, words + 1)
    return np.random.default_rng(1).choice(words, count, p=chances / chances.sum())


def write_zipf_text(path: Path, tokens: int, words: int) -> str:
    """Write lines of 100 tokens that are drawn by Zipf's law, and return the path."""
    lines = zipf_rows(tokens, words).reshape(-1, 100).tolist()
    path.write_text("".join(" ".join(f"w{row}" for row in line) + "\n" for line in lines))
    return str(path)


def random_vectors(count: int, dim: int) -> tuple[Any, Any]:
    """Return the same vectors as gensim's class and as ours."""
    theirs = gensim.models.KeyedVectors(dim)
    rows = np.random.default_rng(1).standard_normal((count, dim), np.float32) / 4
    theirs.add_vectors([f"w{row}" for row in range(count)], rows)
    theirs.expandos["count"] = np.arange(count, 0, -1)
    return theirs, w2vbench.KeyedVectors.adopt(theirs)
