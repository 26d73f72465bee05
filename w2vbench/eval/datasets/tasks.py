"""A class of data set for each task, which scores a model on every item."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import permutations
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from w2vbench.eval import _PickledByName
from w2vbench.eval.models import Model
from w2vbench.eval.statistics import Mean, Pearson, QuestionAccuracy, Sample, Spearman, value_of
from w2vbench.io.files import FilePath
from w2vbench.scoring import analogies, similarities
from w2vbench.scoring.analogy_files import (
    UNNAMED_SECTION,
    RatedRelation,
    Relation,
    Section,
    read_analogies,
    read_relations,
)
from w2vbench.scoring.lookup import VocabLookup, all_known
from w2vbench.scoring.pair_files import Columns, Pair, read_pairs

Mask = NDArray[np.bool_]
RowArray = NDArray[np.int64]

TAG = re.compile(r"-[nvjar]$")  # a part of speech, as in MEN's `sun-n`
NO_OFFSET = "no offset"
MIN_PAIRS = 3  # for a correlation, or to learn a relation from


@dataclass(frozen=True)
class Outcomes:
    """How a model did on every item of a set, by one method.

    An unknown analogy counts as wrong, and an unknown pair has cosine 0.
    """

    task: str
    method: str
    is_known: Mask
    sample: Callable[[Mask], Sample]  # returns the sample of the items that a mask selects
    sections: Sequence[tuple[str, slice]] = ()


class DataSet(Protocol):
    """What `evaluate` needs of a data set."""

    @property
    def name(self) -> str: ...

    def __len__(self) -> int:
        """Return the number of items, as its authors count them."""

    def score_items(self, model: Model) -> Iterator[Outcomes]: ...


@dataclass(frozen=True)
class WordPairs(_PickledByName):
    """Word pairs with human ratings, scored by the correlation of the cosines with the ratings."""

    name: str
    pairs: list[Pair]

    def __len__(self) -> int:
        return len(self.pairs)

    def score_items(self, model: Model) -> Iterator[Outcomes]:
        cosines = similarities.pair_cosines(model.words, self.pairs)
        if not cosines.is_known.any() and all(TAG.search(w) for p in self.pairs for w in p[:2]):
            bare = [Pair(TAG.sub("", a), TAG.sub("", b), score) for a, b, score in self.pairs]
            cosines = similarities.pair_cosines(model.words, bare)
        return self._correlations("similarity", "", cosines)

    def _correlations(
        self, task: str, prefix: str, cosines: similarities.Cosines
    ) -> Iterator[Outcomes]:
        gold = np.array([pair.score for pair in self.pairs])

        def sample(kind: type[Spearman | Pearson], chosen: Mask) -> Sample:
            chosen = chosen & (chosen.sum() >= MIN_PAIRS)
            return kind(gold[chosen], cosines.values[chosen])

        for kind in (Spearman, Pearson):
            yield Outcomes(task, prefix + kind.__name__, cosines.is_known, partial(sample, kind))


class SentencePairs(WordPairs):
    """Rated sentence pairs. A sentence is the mean of its word vectors, plain or SIF-weighted."""

    def score_items(self, model: Model) -> Iterator[Outcomes]:
        for prefix, frequencies in (("mean ", None), ("SIF ", model.frequencies)):
            cosines = similarities.sentence_cosines(model.words, self.pairs, frequencies)
            yield from self._correlations("sentences", prefix, cosines)


@dataclass(frozen=True)
class RatedRelations(_PickledByName):
    """Word pairs rated by how well they show a relation, as in SemEval-2012 task 2."""

    name: str
    relations: list[RatedRelation]

    def __len__(self) -> int:
        return sum(len(relation.pairs) for relation in self.relations)

    def score_items(self, model: Model) -> Iterator[Outcomes]:
        found = [similarities.offset_cosines(model.words, relation) for relation in self.relations]
        is_known, cosines = map(np.concatenate, zip(*found, strict=True))
        gold = np.array([pair.score for relation in self.relations for pair in relation.pairs])
        sections = _spans([(relation.name, len(relation.pairs)) for relation in self.relations])

        def sample(chosen: Mask) -> Sample:
            parts = [
                (gold[span][chosen[span]], cosines[span][chosen[span]]) for _, span in sections
            ]
            scores = [value_of(Spearman(*part)) for part in parts if len(part[0]) >= MIN_PAIRS]
            return Mean(np.array([score or 0.0 for score in scores]))

        yield Outcomes("relation degrees", "Spearman", is_known, sample, sections)


@dataclass(frozen=True)
class OddOnesOut(_PickledByName):
    """Groups of words in which the model must find the one that does not belong."""

    name: str
    groups: list[tuple[str, ...]]  # of four words, of which the last is the odd one

    def __len__(self) -> int:
        return len(self.groups)

    def score_items(self, model: Model) -> Iterator[Outcomes]:
        odd = similarities.odd_ones_out(model.words, self.groups)
        yield Outcomes("odd one out", "accuracy", odd >= 0, partial(_accuracy, odd == 3))


@dataclass(frozen=True)
class Analogies(_PickledByName):
    """Questions of the form "a is to b as c is to d", grouped by relation."""

    name: str
    relations: list[Relation]
    questions: list[RowArray]  # for each relation, the indices of (example pair, asked pair)

    @classmethod
    def of_questions(cls, name: str, sections: Sequence[Section]) -> Analogies:
        """Return the set of the given four-word questions. Sections of one name are merged."""
        merged: dict[str, list[tuple[str, ...]]] = {}
        for section in filter(lambda section: section.questions, sections):
            merged.setdefault(section.name, []).extend(section.questions)
        relations, questions = [], []
        for title, quartets in merged.items():
            indices: dict[tuple[str, ...], int] = {}
            both = [indices.setdefault(p, len(indices)) for q in quartets for p in (q[:2], q[2:])]
            relations.append(Relation(title, [(word, (answer,)) for word, answer in indices]))
            questions.append(np.array(both, np.int64).reshape(-1, 2))
        return cls(name, relations, questions)

    @classmethod
    def of_relations(cls, name: str, relations: list[Relation]) -> Analogies:
        """Return the set that asks each pair with each other pair of its relation as example."""
        orders = (list(permutations(range(len(relation.pairs)), 2)) for relation in relations)
        return cls(name, relations, [np.array(o, np.int64).reshape(-1, 2) for o in orders])

    def __len__(self) -> int:
        return sum(map(len, self.questions))

    def score_items(self, model: Model) -> Iterator[Outcomes]:
        key = _AnswerKey(model.words, self.relations)
        sections = _spans([(relation.name, len(relation.pairs)) for relation in self.relations])
        yield from self._ask_questions(model.words, key, sections)
        if any(relation.name != UNNAMED_SECTION for relation in self.relations):
            yield from _ask_pairs(model.words, key, sections)

    def _ask_questions(
        self, words: VocabLookup, key: _AnswerKey, relations: list[tuple[str, slice]]
    ) -> Iterator[Outcomes]:
        parts = list(zip(relations, self.questions, strict=True))
        questions = np.concatenate([own + span.start for (_, span), own in parts])
        sections = _spans([(name, len(own)) for (name, _), own in parts])
        examples, asked = questions.T
        is_known = key.can_be_example[examples] & key.can_be_asked[asked]
        given = np.column_stack([key.rows[examples], key.rows[asked, 0]])[is_known]

        def sample(is_correct: Mask, chosen: Mask) -> Sample:
            return QuestionAccuracy(is_correct[chosen], questions[chosen])

        for method, answers in {
            "3CosAdd": analogies.answer_by_offset(words, given),
            "3CosMul": analogies.answer_by_offset(words, given, multiply=True),
            NO_OFFSET: analogies.nearest_other(words, given[:, 2], given[:, :2]),
        }.items():
            is_correct = key.judge(asked, is_known, answers)
            yield Outcomes("analogy", method, is_known, partial(sample, is_correct), sections)


def _ask_pairs(
    words: VocabLookup, key: _AnswerKey, sections: list[tuple[str, slice]]
) -> Iterator[Outcomes]:
    """Ask each pair once, with the rest of its relation as the examples."""
    is_known, relations = key.can_be_asked.copy(), []
    for _, span in sections:
        rows = key.learnt_rows[span][is_known[span]]
        if len(set(rows[:, 0].tolist())) >= MIN_PAIRS:
            relations.append(rows)
        else:
            is_known[span] = False
    asked = key.rows[is_known, 0]
    for method, answers in {
        "3CosAvg": analogies.answer_by_mean_offset(words, relations) if relations else asked,
        "LRCos": analogies.answer_by_class(words, relations) if relations else asked,
        NO_OFFSET: analogies.nearest_other(words, asked, np.empty((len(asked), 0), np.int64)),
    }.items():
        is_correct = key.judge(np.arange(len(is_known)), is_known, answers)
        yield Outcomes("relations", method, is_known, partial(_accuracy, is_correct), sections)


class _AnswerKey:
    """The model's rows for the words of each pair. Pairs are numbered across all relations."""

    def __init__(self, words: VocabLookup, relations: Sequence[Relation]) -> None:
        pairs = [pair for relation in relations for pair in relation.pairs]
        self.rows = words.rows_of(((word, answers[0]) for word, answers in pairs), 2)
        owners = np.repeat(np.arange(len(pairs)), [len(answers) for _, answers in pairs])
        answers = words.rows(answer for _, answers in pairs for answer in answers)
        owners, answers = owners[answers >= 0], answers[answers >= 0]
        self.learnt_rows = self.rows.copy()  # with the first answer that is known
        answered, firsts = np.unique(owners, return_index=True)
        self.learnt_rows[answered, 1] = answers[firsts]
        self.can_be_example: Mask = all_known(self.rows)
        self.can_be_asked: Mask = all_known(self.learnt_rows)
        self._right = answers * len(pairs) + owners

    def judge(self, asked: RowArray, is_known: Mask, answers: RowArray) -> Mask:
        """Return which questions are answered correctly. `answers` covers the known ones."""
        is_correct = np.zeros(len(asked), bool)
        is_correct[is_known] = np.isin(answers * len(self.rows) + asked[is_known], self._right)
        return is_correct


def _accuracy(is_correct: Mask, chosen: Mask) -> Sample:
    return Mean(is_correct[chosen])


def _spans(sizes: Sequence[tuple[str, int]]) -> list[tuple[str, slice]]:
    """Return the name and slice of each section, from their names and sizes."""
    ends = np.cumsum([size for _, size in sizes]).tolist()
    return [(name, slice(end - size, end)) for (name, size), end in zip(sizes, ends, strict=True)]


def pair_set(
    path: FilePath, encoding: str = "utf-8", columns: Columns | None = None, skip_rows: int = 0
) -> WordPairs:
    """Read your own file of rated word pairs, as a data set for `evaluate`.

    Parameters
    ----------
    path : path
        A file with two words and a score on each line.
    encoding : str, default="utf-8"
        The encoding of the text.
    columns : sequence of str or int, optional
        The columns of the two words and the score, by name or by number from 1. They are needed
        only if the file leaves them in doubt.
    skip_rows : int, default=0
        The number of lines at the top of the file that are not read.

    Returns
    -------
    WordPairs

    Raises
    ------
    ValueError
        If a line cannot be read.
    """
    return WordPairs(Path(path).name, read_pairs(path, None, encoding, columns, skip_rows))


def analogy_set(path: FilePath, encoding: str = "utf-8", skip_rows: int = 0) -> Analogies:
    """Read your own analogies, as a data set for `evaluate`.

    Parameters
    ----------
    path : path
        A file with four words on each line, or a folder of relations that is laid out like BATS.
    encoding : str, default="utf-8"
        The encoding of the text.
    skip_rows : int, default=0
        The number of lines at the top of the file that are not read.

    Returns
    -------
    Analogies

    Raises
    ------
    ValueError
        If a line cannot be read, or there are no questions.
    """
    if not Path(path).is_dir():
        return Analogies.of_questions(Path(path).name, read_analogies(path, encoding, skip_rows))
    files = sorted(file for file in Path(path).rglob("*.txt") if not file.name.startswith("."))
    found = Analogies.of_relations(
        Path(path).resolve().name, read_relations(files, encoding, skip_rows)
    )
    if not len(found):
        raise ValueError(f"{path}: there is no .txt file of two pairs or more in the folder")
    return found
