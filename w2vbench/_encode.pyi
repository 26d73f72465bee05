from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

START_FLAG: int
FIRST_WORD_ID: int

class Lexicon:
    tokens: list[Any]
    known: dict[Any, int] | None
    per_block: bool
    def __init__(
        self,
        known: dict[Any, int] | None = None,
        per_block: bool = False,
        on_miss: Callable[[Any], int] | None = None,
    ) -> None: ...
    def forget(self) -> None: ...

class TextEncoder:
    def __init__(self, lexicon: Lexicon) -> None: ...
    def split(self, text: str, lines_are_sentences: bool) -> NDArray[np.uint32]: ...
    def finish(self, numbers: NDArray[np.uint32]) -> None: ...

class SentenceEncoder:
    has_ended: bool
    all_plain: bool
    def __init__(
        self, lexicon: Lexicon, sentences: Iterable[Any], on_text: Callable[[], None] | None = None
    ) -> None: ...
    def encode(self, wanted: int) -> NDArray[np.uint32]: ...

def count_ids(ids: NDArray[np.uint32], counts: NDArray[np.int64]) -> None: ...
def measure_ids(ids: NDArray[np.uint32]) -> tuple[int, int]: ...
def cut_sentences(ids: NDArray[np.uint32], longest: int, length: int) -> int: ...
