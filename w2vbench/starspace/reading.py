"""Reads a task's files or lists into examples."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from w2vbench._bags import ngram_buckets, token_hashes
from w2vbench._encode import FIRST_WORD_ID, START_FLAG, TextEncoder, TokenInterner
from w2vbench._runtime.arrays import Ids
from w2vbench._runtime.caching import cached_property
from w2vbench._runtime.machine import thread_count
from w2vbench.corpus.iterable import SentenceSource
from w2vbench.corpus.text import TextSource
from w2vbench.io.files import BOM
from w2vbench.starspace.bags import Bags, Examples, Float32s, Indices, starts_for
from w2vbench.starspace.settings import Settings, ngram_length
from w2vbench.starspace.tasks import KINDS, Kind, Task
from w2vbench.starspace.tokens import BAG_MARK, LINE_MARK, MAX_WEIGHT, Role, Tokens

TEXTS_PER_BLOCK = 4096


@dataclass(frozen=True, eq=False)
class ParsedData:
    """A task's examples. Their ids index `tokens`, and are not yet the rows of any model."""

    source: str  # for messages
    tokens: Tokens
    examples: Examples
    has_documents: bool

    @cached_property
    def ngrams(self) -> Bags:
        """The buckets of each bag's n-grams."""
        is_part = self.tokens.are_in_order & (self.tokens.roles == Role.WORD)
        if not is_part.any():
            return Bags.empty(len(self.examples.bags))
        settings, words = self.tokens.settings, self.examples.bags.with_only(is_part)
        hashes = token_hashes(self.tokens.names)[words.ids]
        return Bags(*ngram_buckets(hashes, words.starts, ngram_length(settings), settings.buckets))


def read_task(task: Task, settings: Settings) -> ParsedData:
    """Read and tokenise a task's files or lists."""
    tokens = Tokens(settings)
    if task.file is None:
        return ParsedData(
            "the lists", tokens, _read_lists(task, tokens), task.documents is not None
        )
    source = ", ".join(map(str, task.paths))
    return ParsedData(source, tokens, _read_files(task, tokens), task.file_format == "labelDoc")


def read_tasks(tasks: Iterable[Task], settings: Settings) -> list[ParsedData]:
    """Read each task. Those on the same files share one result, so that tokens count once."""
    parsed_tasks: dict[object, ParsedData] = {}
    result = []
    for task in tasks:
        # The words of documents are the same whichever of them is the query.
        has_query = task.file_format == "labelDoc" and KINDS[task.kind] == Kind.CLASSIFICATION
        source = (task.paths, task.file_format, task.encoding) if task.paths else task
        if KINDS[task.kind] == Kind.WORDS and (source, True) in parsed_tasks:
            has_query = True
        if (source, has_query) not in parsed_tasks:
            parsed_tasks[source, has_query] = read_task(task, settings)
        result.append(parsed_tasks[source, has_query])
    return result


def _read_files(task: Task, tokens: Tokens) -> Examples:
    has_documents = task.file_format == "labelDoc"

    def mark(text: str) -> str:
        # Concatenated files can have a BOM in any line.
        text = text.replace(BOM, "").replace("\n", f" {LINE_MARK} ")
        return text.replace("\t", f" {BAG_MARK} ") if has_documents else text

    interner, threads = TokenInterner(), thread_count(tokens.settings.workers)
    blocks: list[Ids] = []
    ends = []
    for path in task.paths:
        blocks += TextSource((path,), task.encoding, False, prepare=mark)._id_blocks(
            interner, threads
        )
        ends.append(sum(map(len, blocks)))
    lines = _marked_lines(blocks)
    del blocks[:]

    def locate(position: int) -> str:
        file = int(np.searchsorted(ends, position, "right"))
        before, upto = np.searchsorted(lines.starts, [[0, *ends][file], position])
        return f"{task.paths[file]}, line {upto - before}"

    if "".join(interner.tokens).count("\0") > 1 + (BAG_MARK in interner.tokens):
        raise ValueError(
            f"{locate(_first_with_nul(interner.tokens, lines.ids))}: there is a NUL byte, so this "
            f"is not {task.encoding} text. Pass the file's `encoding`, such as encoding='utf-16'"
        )
    text = tokens.add_text(interner.tokens, lines, {Role.LABEL, Role.WEIGHT}, locate)
    if not has_documents:
        return _labelled_lines(text, tokens)
    starts = np.append(np.flatnonzero(tokens.roles[text.ids] == Role.MARK), len(text.ids))
    documents = _documents(replace(text, starts=starts), tokens)
    firsts = np.searchsorted(starts, lines.starts)
    if KINDS[task.kind] != Kind.CLASSIFICATION:
        return _without_blank_labels(Examples.of(Bags.empty(len(lines)), documents, firsts))
    is_query = np.zeros(len(documents), bool)
    is_query[firsts[:-1]] = True
    parts = documents.taken(is_query), documents.taken(~is_query)
    return _without_blank_labels(Examples.of(*parts, firsts - np.arange(len(firsts))))


def _first_with_nul(tokens: list[str], ids: Ids) -> int:
    has_nul = np.array(["\0" in token and token not in (LINE_MARK, BAG_MARK) for token in tokens])
    return int(has_nul[ids].argmax())


def _without_blank_labels(examples: Examples) -> Examples:
    return examples.keeping_labels(examples.bags.sizes > 0)


def _marked_lines(blocks: Iterable[Ids]) -> Bags:
    """Return a bag for each line. Each starts with `LINE_MARK`, the first token to be interned."""
    ids = np.concatenate([np.empty(0, np.uint32), *blocks])
    ids -= np.uint32(FIRST_WORD_ID)
    return Bags(ids, np.append(np.flatnonzero(ids == 0), len(ids)))


def _labelled_lines(lines: Bags, tokens: Tokens) -> Examples:
    labels, words = tokens.only(lines, Role.LABEL), tokens.only(lines, Role.WORD)
    return Examples.of(words, labels.singly(), labels.starts, _bag_weights(lines, tokens))


def _documents(bags: Bags, tokens: Tokens) -> Bags:
    documents, factors = tokens.only(bags, Role.WORD, Role.LABEL), _bag_weights(bags, tokens)
    return documents if factors is None else documents.scaled(factors)


def _bag_weights(bags: Bags, tokens: Tokens) -> Float32s | None:
    """Return the weight that a `__weight__` token gives each bag, or None if there are none."""
    if Role.WEIGHT not in tokens.roles:
        return None
    marks, weights = tokens.only(bags, Role.WEIGHT), np.ones(len(bags), np.float32)
    weights[np.repeat(np.arange(len(bags)), marks.sizes)] = marks.all_weights
    return weights


def _read_lists(task: Task, tokens: Tokens) -> Examples:
    if task.labels is None and task.documents is None:
        examples = _labelled_lines(_read_texts(task.texts, "texts", tokens, {Role.LABEL}), tokens)
    else:
        if task.labels is not None:
            _refuse_indicators(task.labels)
            groups = [as_labels(labels) for labels in as_list(task.labels, "labels")]
            labels = tokens.add_labels(*_encode_sequences(groups))
            labels, firsts = labels.singly(), labels.starts
        else:
            groups = as_list(task.documents, "documents")
            groups = [as_list(group, "an example's documents") for group in groups]
            texts = _read_texts(chain.from_iterable(groups), "documents", tokens)
            labels, firsts = _documents(texts, tokens), starts_for(list(map(len, groups)))
        words = Bags.empty(len(groups))
        if task.texts is not None:
            words = _documents(_read_texts(task.texts, "texts", tokens), tokens)
        if len(words) != len(groups):
            raise ValueError(f"there are {len(words)} texts, but labels for {len(groups)}")
        examples = _without_blank_labels(Examples.of(words, labels, firsts))
    if task.example_weights is None:
        return examples
    weights = _weights(task.example_weights, 0, "an example's weight")
    if len(weights) != len(examples):
        raise ValueError(f"there are {len(examples)} examples, but {len(weights)} weights")
    return replace(examples, weights=weights)


def as_list(items: Any, what: str) -> list[Any]:
    """Return a collection as a list of Python values. `what` names it in an error."""
    if isinstance(items, (str, bytes, Mapping)) or getattr(items, "columns", None) is not None:
        raise TypeError(f"{what} must be a list, not a {type(items).__name__}")
    if hasattr(items, "to_pylist"):  # an Arrow column
        return items.to_pylist()
    return items.tolist() if isinstance(items, np.ndarray) else list(items)


def _refuse_indicators(labels: Any) -> None:
    """Raise an error if the labels look like a one-hot or multi-hot matrix."""
    is_wide = isinstance(labels, np.ndarray) and labels.ndim == 2 and labels.shape[1] > 1
    if is_wide and labels.dtype.kind in "biuf" and np.isin(labels, (0, 1)).all():
        raise ValueError("labels must list each example's labels, not mark them with 0 and 1")


def as_labels(labels: Any) -> list[Any]:
    """Return one label, or several, as a list."""
    is_one = isinstance(labels, (str, bytes)) or not hasattr(labels, "__iter__")
    return [labels] if is_one else list(labels)


def _weights(values: Iterable[float], min_weight: float, what: str) -> Float32s:
    weights: NDArray[np.float64] = np.fromiter(values, np.float64)
    for bad in weights[~((min_weight <= weights) & (weights <= MAX_WEIGHT))]:
        raise ValueError(f"{what} must be from {min_weight:g} to {MAX_WEIGHT:g}, not {bad}")
    return weights.astype(np.float32)


def _read_texts(given: Any, what: str, tokens: Tokens, markup: Set[Role] = frozenset()) -> Bags:
    """Return a bag for each text. `markup` is as for `Tokens.add_text`."""
    texts = as_list(given, what)
    kinds = set(map(type, texts))
    if all(issubclass(kind, str) for kind in kinds):
        interner = TokenInterner()
        bags = _marked_lines(_encode_strings(texts, interner))
        found = interner.tokens
    else:
        texts = [text.replace(BOM, "").split() if isinstance(text, str) else text for text in texts]
        found, bags = _encode_sequences(texts)
    if any(issubclass(kind, Mapping) for kind in kinds):
        values = (text.values() if isinstance(text, Mapping) else [1] * len(text) for text in texts)
        weights = _weights(chain.from_iterable(values), -MAX_WEIGHT, "a feature's weight")
        bags = replace(bags, weights=weights)
    in_order = len(found)  # the tokens from here on are those of dicts and sets
    if all(issubclass(kind, (Mapping, Set)) for kind in kinds):
        in_order = 0
    elif any(issubclass(kind, (Mapping, Set)) for kind in kinds):
        shifts = np.array(
            [in_order * isinstance(text, (Mapping, Set)) for text in texts], np.uint32
        )
        found, bags = found * 2, replace(bags, ids=bags.ids + np.repeat(shifts, bags.sizes))

    def locate(position: int) -> str:
        return f"text {np.searchsorted(bags.starts, position, 'right')} of the {what}"

    first, bags = len(tokens.names), tokens.add_text(found, bags, markup, locate)
    tokens.are_in_order[first + in_order :] = False
    return bags


def _encode_strings(texts: list[str], interner: TokenInterner) -> Iterator[Ids]:
    encoder = TextEncoder(interner)
    for start in range(0, len(texts), TEXTS_PER_BLOCK):
        joined = f" {LINE_MARK} ".join(["", *texts[start : start + TEXTS_PER_BLOCK]])
        ids = encoder.split(joined.replace(BOM, ""), False)
        encoder.finish(ids)
        yield ids


def _encode_sequences(sequences: list[Any]) -> tuple[list[Any], Bags]:
    interner = TokenInterner()
    ids = np.concatenate(
        [np.empty(0, np.uint32), *SentenceSource(sequences)._id_blocks(interner, 1)]
    )
    starts: Indices = np.append(np.flatnonzero(ids >= START_FLAG), len(ids))
    numbers = np.arange(-FIRST_WORD_ID, len(interner.tokens), dtype=np.int32)
    return interner.tokens, Bags(ids & np.uint32(START_FLAG - 1), starts).translated(numbers)
