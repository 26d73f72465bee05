"""Turns the corpus arguments of gensim's methods into a `Source`."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from gensim.models.word2vec import MAX_WORDS_IN_BATCH, LineSentence, PathLineSentences, Text8Corpus

from w2vbench._encode import FIRST_WORD_ID, START_FLAG, TokenInterner
from w2vbench.corpus.discovery import CorpusPaths, is_path
from w2vbench.corpus.encoded import text_source
from w2vbench.corpus.iterable import SentenceSource
from w2vbench.corpus.source import Source
from w2vbench.corpus.text import TextSource

logger = logging.getLogger(__name__)

Sentences = Iterable[Any]


def source_of(
    sentences: Sentences | None,
    corpus_file: CorpusPaths | None,
    encoding: str,
    warn_of_strings: bool = False,
) -> Source:
    """Return the source for the one corpus argument that is given, or raise `TypeError`."""
    if (sentences is None) == (corpus_file is None):
        raise TypeError("give exactly one of corpus_iterable (or sentences) and corpus_file")
    if isinstance(corpus_file, Source):
        raise TypeError("a Source goes in corpus_iterable (or sentences), not in corpus_file")
    if corpus_file is not None:
        return text_source(corpus_file, encoding)
    if isinstance(sentences, Source):
        return sentences
    if is_path(sentences) or not isinstance(sentences, Iterable):
        raise TypeError(
            f"the corpus must be an iterable of token lists, not {sentences!r:.60}; "
            "a path goes in corpus_file"
        )
    on_text = cache(_warn_of_strings) if warn_of_strings else None  # cached: it warns once
    return _native_reader(sentences, encoding) or SentenceSource(sentences, on_text)


@dataclass(frozen=True)
class TextSentences:
    """The sentences of a text source as lists of words, for code that was written for gensim."""

    source: Source

    def __iter__(self) -> Iterator[list[str]]:
        interner = TokenInterner(per_block=True)
        sentence: list[str] = []
        for ids in self.source._id_blocks(interner, 1):
            tokens = interner.tokens
            for number in ids.tolist():
                if sentence and (number >= START_FLAG or len(sentence) == MAX_WORDS_IN_BATCH):
                    yield sentence
                    sentence = []
                sentence.append(tokens[number % START_FLAG - FIRST_WORD_ID])
            interner.forget()
        if sentence:
            yield sentence


def _warn_of_strings() -> None:
    logger.warning(
        "Each 'sentences' item should be a list of words (usually unicode strings). Found a "
        "plain string: its characters are counted as words, and train will refuse it"
    )


def _native_reader(reader: Any, encoding: str) -> TextSource | None:
    """Return the source that reads what one of gensim's readers would, if `reader` is one."""
    iterate = type(reader).__iter__
    if iterate is LineSentence.__iter__:
        paths, line_limit = [reader.source], reader.limit
    elif iterate is PathLineSentences.__iter__:
        paths, line_limit = reader.input_files, reader.limit
    elif iterate is Text8Corpus.__iter__:
        paths, line_limit = [reader.fname], None
    else:
        return None
    if not all(map(is_path, paths)):  # an open file
        return None
    if reader.max_sentence_length < 1:
        raise ValueError(f"max_sentence_length must be positive, not {reader.max_sentence_length}")
    return TextSource(
        tuple(map(os.fsdecode, paths)),
        encoding,
        lines_are_sentences=iterate is not Text8Corpus.__iter__,
        longest_sentence=reader.max_sentence_length,
        line_limit=line_limit,
    )
