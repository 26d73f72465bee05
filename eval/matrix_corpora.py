"""The texts of the benchmark matrix. No approximation or tile was chosen on them."""

from __future__ import annotations

import gzip
import re
import string
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

Sentences = Iterable[list[str]]

GCIDE = Path("/usr/share/dictd/gcide.dict.dz")  # from Debian's dict-gcide
# Half of the letters take two bytes in UTF-8, and half take three.
NON_LATIN = str.maketrans(string.ascii_lowercase, "бгджзилпфцчшщ日月火水木金土山川田人口手")


class Texts:
    """Writes each text, in one of the `shapes` that its methods define, when it is first needed."""

    def __init__(self, dictionary: Path, folder: Path) -> None:
        self.dictionary, self.folder = dictionary, folder

    def __call__(self, shape: str, words: int) -> str:
        path = self.folder / f"{shape}-{words}.txt"
        if not path.exists():
            with path.open("w", encoding="utf-8") as file:
                file.writelines(" ".join(line) + "\n" for line in getattr(self, shape)(words))
        return str(path)

    def entries(self, words: int) -> Iterator[list[str]]:
        """The dictionary's paragraphs in lower case, from the start again if they run out."""
        with gzip.open(self.dictionary, "rt", encoding="latin-1") as file:
            paragraphs = file.read().lower().split("\n\n")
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
