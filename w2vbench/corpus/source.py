"""`Source`, the base class of everything that sentences come from, and the `Block` that it yields.

Training reads a source as a stream of ids, whose layout is in `token_ids.pxd`. A user's source
implements `read`, and this module turns its blocks into ids. The package's own sources derive from
`IdSource`: they make the ids themselves, and this module turns those into blocks.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from w2vbench._encode import FIRST_WORD_ID, START_FLAG, SentenceEncoder, TokenInterner
from w2vbench._runtime.arrays import Ids, Integers, Token

if TYPE_CHECKING:
    from w2vbench.corpus.discovery import CorpusPaths
    from w2vbench.corpus.encoded import EncodedCorpus

Tokens = Sequence[Token] | NDArray[Any]


class Block(NamedTuple):
    """Some whole sentences, as arrays with one entry for each word.

    Parameters
    ----------
    tokens : sequence of hashable
        The tokens that `indices` refer to: a list, a range or an array. It may hold tokens that
        the block does not use, and may differ from block to block.
    indices : 1-D array of int
        For each word of the text, its index in `tokens`.
    sentence_ids : 1-D array
        For each word, a value that names its sentence. A new sentence starts wherever the value
        changes, and at the start of every block.
    """

    tokens: Tokens
    indices: Integers
    sentence_ids: NDArray[Any]


class Source(ABC):
    """A corpus that is made as arrays, with no Python object for each word.

    Subclass it and implement `read`. An instance goes wherever `sentences` does, except on a Dask
    cluster. Iterating over it gives each sentence as a list of tokens.

    Attributes
    ----------
    is_one_shot : bool
        Set it to True if `read` gives its sentences only once, as a generator does. They are then
        kept for the later epochs, and `read` is called once.

    Notes
    -----
    This class has private attributes such as `_sentences`. Give yours other names.

    Examples
    --------
    >>> import numpy as np
    >>> class Counting(Source):
    ...     def read(self):
    ...         yield Block(["a", "b", "c"], np.arange(5) % 3, np.array([0, 0, 0, 1, 1]))
    >>> list(Counting())
    [['a', 'b', 'c'], ['a', 'b']]
    """

    is_one_shot = False

    # What the package's own sources may offer beyond `read`. Callers test these, not the class.
    _is_text = False  # its tokens are words in files, so it has `_runs` and `_shards`
    _may_restart = False  # though it seems to be one-shot, a second read is worth a try
    _has_uncut_lines = False  # a sentence is a whole line of a file, however long
    _encoded_corpus: EncodedCorpus | None = None  # a file that holds its ids and counts
    _sentences: Iterable[Any] | None = None  # the user's iterable, which may be a Dask bag

    @abstractmethod
    def read(self) -> Iterator[Block]:
        """Yield the corpus once, from its start.

        It is called to count the words, and again for each epoch unless `version` allows a cache.

        Yields
        ------
        Block
            The next sentences. Blocks of about 100,000 words are the fastest.
        """

    def version(self) -> Hashable | None:
        """Return a value that stays equal for as long as `read` yields the same sentences.

        While it does, training uses the cached ids and does not call `read` again.

        Returns
        -------
        hashable or None
            None, the default, means that the sentences may differ each time.
        """
        return None

    @staticmethod
    def from_files(corpus_file: CorpusPaths, encoding: str = "utf-8") -> Source:
        """Return the source of text files or of an encoded corpus, for another source to wrap.

        Parameters
        ----------
        corpus_file : path, or list of paths
            Anything that `Word2Vec` takes as `corpus_file`.
        encoding : str, default="utf-8"
            The encoding of the text.

        Returns
        -------
        Source
        """
        from w2vbench.corpus.encoded import text_source  # which imports this module

        return text_source(corpus_file, encoding)

    @staticmethod
    def from_sentences(sentences: Iterable[Any]) -> Source:
        """Return the source of Python sentences, for another source to wrap.

        Parameters
        ----------
        sentences : iterable of sequences of hashable
            The sentences, each a list, tuple or array of tokens.

        Returns
        -------
        Source
        """
        from w2vbench.corpus.iterable import SentenceSource  # which imports this module

        return SentenceSource(sentences)

    def __iter__(self) -> Iterator[list[Token]]:
        for block in self.read():
            indices, is_start = _checked(self, block)
            words = [block.tokens[index] for index in indices.tolist()]
            for start, stop in pairwise([*np.flatnonzero(is_start).tolist(), len(words)]):
                yield words[start:stop]

    def _id_blocks(self, interner: TokenInterner, threads: int) -> Iterator[Ids]:
        """Read the source once, and yield its ids as `interner` numbers the tokens."""
        for block in self.read():
            indices, is_start = _checked(self, block)
            if len(indices):
                ids = _intern(block.tokens, indices, interner)
                ids[is_start] |= np.uint32(START_FLAG)
                yield ids

    def _runs(
        self, interner: TokenInterner, threads: int, is_full: Callable[[], bool]
    ) -> Iterator[Iterator[Ids]]:
        """Yield the blocks of ids in runs, for external counting. Only text has this.

        A run ends soon after `is_full()` holds. Between two runs the interner has all their counts,
        and may `forget` its tokens.
        """
        raise NotImplementedError

    def _shards(self, replicas: int) -> Sequence[Sequence[Source]]:
        """Return the parts that each replica of a cluster reads, in order. Only text has this."""
        raise NotImplementedError

    def _cache_key(self, user_code_runs: int) -> Hashable | None:
        """Return the version of the cached ids. For a list, it is how often user code has run."""
        return self.version()

    def _is_same(self, other: Source) -> bool:
        """Return whether ids that were cached from `other` may serve for this source."""
        return self is other


def _checked(source: Source, block: Block) -> tuple[Integers, NDArray[np.bool_]]:
    """Return a valid block's indices, and for each word whether it starts a sentence."""
    where = f"{type(source).__name__}.read"
    if not isinstance(block, Block):
        raise TypeError(f"{where} must yield Blocks, not {block!r:.60}")
    indices, sentence_ids = np.asarray(block.indices), np.asarray(block.sentence_ids)
    if indices.ndim != 1 or indices.shape != sentence_ids.shape:
        raise ValueError(
            f"{where}: indices and sentence_ids must be 1-D and equally long, "
            f"but have the shapes {indices.shape} and {sentence_ids.shape}"
        )
    if len(indices) and indices.dtype.kind not in "iu":
        raise TypeError(f"{where}: indices must be integers, not {indices.dtype}")
    if len(indices) and not 0 <= indices.min() <= indices.max() < len(block.tokens):
        raise IndexError(
            f"{where}: the indices run from {indices.min()} to {indices.max()}, "
            f"but there are {len(block.tokens)} tokens"
        )
    if sentence_ids.dtype.kind == "f" and np.isnan(sentence_ids).any():
        raise ValueError(f"{where}: a sentence id is NaN")
    is_start = np.ones(len(indices), bool)
    is_start[1:] = sentence_ids[1:] != sentence_ids[:-1]
    return indices, is_start


def _intern(tokens: Tokens, indices: Integers, interner: TokenInterner) -> Ids:
    """Return the id of each word. New tokens get their ids in order of first appearance."""
    used, indices = _used_tokens(tokens, indices)
    ids = SentenceEncoder(interner, [used], None).encode(len(used))
    return (ids & np.uint32(START_FLAG - 1))[indices]


def _used_tokens(tokens: Tokens, indices: Integers) -> tuple[Tokens, Integers]:
    """Return the tokens that occur, in order of first appearance, and each word's index in them."""
    positions = np.arange(len(indices))
    by_index = np.empty(len(tokens), np.intp)  # only the entries that are used take time
    by_index[indices[::-1]] = positions[::-1]  # of equal indices, the last assignment stays
    used = indices[by_index[indices] == positions]
    by_index[used] = positions[: len(used)]
    if isinstance(tokens, np.ndarray):
        return tokens[used], by_index[indices]
    return [tokens[index] for index in used.tolist()], by_index[indices]


class IdSource(Source):
    """A source that makes its ids itself, in a kernel."""

    @abstractmethod
    def _id_blocks(self, interner: TokenInterner, threads: int) -> Iterator[Ids]:
        """Read the source once, and yield its ids as `interner` numbers the tokens."""

    def _is_same(self, other: Source) -> bool:
        return type(other) is type(self) and self == other

    def read(self) -> Iterator[Block]:
        """Yield the corpus once, in blocks that each have a new list of just their own tokens."""
        interner = TokenInterner()

        def block_of(parts: list[Ids]) -> Block:
            ids = np.concatenate(parts)
            indices = (ids & START_FLAG - 1).astype(np.intp) - FIRST_WORD_ID
            is_word = indices >= 0  # an empty sentence has an id too
            sentence_ids = np.cumsum(ids >= START_FLAG)[is_word]
            return Block(*_used_tokens(interner.tokens, indices[is_word]), sentence_ids)

        held: list[Ids] = []  # the last sentence so far, which may go on in the next ids
        for ids in self._id_blocks(interner, 1):
            if len(starts := np.flatnonzero(ids >= START_FLAG)) and (held or starts[-1]):
                yield block_of([*held, ids[: starts[-1]]])
                held, ids = [], ids[starts[-1] :]
            held.append(ids)
        if held:
            yield block_of(held)
