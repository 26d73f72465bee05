"""gensim's two evaluation methods, for word pairs and for analogies."""

from __future__ import annotations

import logging
from functools import cache
from itertools import chain, compress
from typing import Any

import numpy as np
from scipy import stats

from w2vbench.compat.keyedvectors.storage import Storage
from w2vbench.io.files import Readable, name_of
from w2vbench.scoring.analogies import score_questions
from w2vbench.scoring.analogy_files import read_analogies
from w2vbench.scoring.lookup import VocabLookup
from w2vbench.scoring.pair_files import Columns, read_pairs
from w2vbench.scoring.similarities import pair_cosines

logger = logging.getLogger(__name__)

MULTIPLIES = {
    "most_similar": False,
    "3cosadd": False,
    "most_similar_cosmul": True,
    "3cosmul": True,
}
OUTCOMES = ("correct", "incorrect", "skipped")


class Evaluation(Storage):
    """The methods of `KeyedVectors` that score it on word pairs and analogies."""

    def evaluate_word_pairs(
        self,
        pairs: Readable,
        delimiter: str | None = "\t",
        encoding: str = "utf8",
        restrict_vocab: int | None = 300000,
        case_insensitive: bool = True,
        dummy4unknown: bool = False,
        *,
        columns: Columns | None = None,
        skip_rows: int = 0,
    ) -> tuple[Any, Any, float]:
        """Correlate the cosines of word pairs with people's ratings of them.

        Parameters
        ----------
        pairs : path or open file
            A file with two words and a score on each line.
        delimiter : str or None, default="\t"
            What separates the columns. Tabs, commas, semicolons and spaces are recognised without
            it.
        encoding : str, default="utf8"
            The encoding of the text.
        restrict_vocab : int or None, default=300000
            Only the keys of the first `restrict_vocab` rows count as known.
        case_insensitive : bool, default=True
            Match words whatever their case. Of keys that differ only in case, the first is used.
        dummy4unknown : bool, default=False
            Give pairs with an unknown word a cosine of 0. Otherwise they are skipped.
        columns : sequence of str or int, optional
            The columns of the two words and the score, by name or by number from 1. They are needed
            only if the file leaves them in doubt.
        skip_rows : int, default=0
            The number of lines at the top of the file that are not read.

        Returns
        -------
        pearson, spearman : tuple of float
            Each correlation, with its p-value.
        unknown : float
            The percentage of pairs with an unknown word.

        Raises
        ------
        ValueError
            If a line cannot be read, or fewer than two pairs can be scored.
        """
        items = read_pairs(pairs, delimiter, encoding, columns, skip_rows)
        words = VocabLookup(self.index_to_key, self.vectors, restrict_vocab, case_insensitive)
        is_known, cosines = pair_cosines(words, items)
        is_used = is_known | bool(dummy4unknown)
        if is_used.sum() < 2:
            raise ValueError(
                f"No valid similarity judgements found in {name_of(pairs)}: "
                f"{(~is_used).sum()} of the {len(items)} pairs have unknown words; "
                f"the keys are such as {words.examples()}"
            )
        both = np.array([item.score for item in items])[is_used], cosines[is_used]
        pearson, spearman = stats.pearsonr(*both), stats.spearmanr(*both)
        unknown = int((~is_known).sum()) / len(items) * 100
        self.log_evaluate_word_pairs(pearson, spearman, unknown, pairs)
        return pearson, spearman, unknown

    def evaluate_word_analogies(
        self,
        analogies: Readable,
        restrict_vocab: int | None = 300000,
        case_insensitive: bool = True,
        dummy4unknown: bool = False,
        similarity_function: str = "most_similar",
        *,
        encoding: str = "utf8",
        skip_rows: int = 0,
        device: str = "cpu",
    ) -> tuple[float, list[dict[str, Any]]]:
        """Score the vectors on questions of the form "a is to b as c is to d".

        Parameters
        ----------
        analogies : path or open file
            A file with four words on each line. A line `: name` starts a section.
        restrict_vocab : int or None, default=300000
            Only the keys of the first `restrict_vocab` rows count as known, and are searched.
        case_insensitive : bool, default=True
            Match words whatever their case. Of keys that differ only in case, the first is used.
        dummy4unknown : bool, default=False
            Count questions with an unknown word as incorrect. Otherwise they are skipped.
        similarity_function : str, default="most_similar"
            "most_similar" or "3cosadd" adds cosines. "most_similar_cosmul" or "3cosmul" multiplies
            them.
        encoding : str, default="utf8"
            The encoding of the text.
        skip_rows : int, default=0
            The number of lines at the top of the file that are not read.
        device : {"cpu", "cuda"}, default="cpu"
            Where to search.

        Returns
        -------
        accuracy : float
            The share of the counted questions that were answered correctly.
        sections : list of dict
            For each section and then for the total: its name under `section`, and its questions
            under `correct`, `incorrect` and `skipped`.

        Raises
        ------
        ValueError
            If a line cannot be read, or every question has an unknown word.
        """
        multiply = MULTIPLIES.get(str(similarity_function).lower())
        if multiply is None:
            raise ValueError(
                f"similarity_function must be in {list(MULTIPLIES)}, not {similarity_function!r}"
            )
        sections = read_analogies(analogies, encoding, skip_rows)
        questions = [question for section in sections for question in section.questions]
        words = VocabLookup(
            self.index_to_key, self.vectors, restrict_vocab, case_insensitive, device
        )
        is_known, is_correct = score_questions(words, questions, multiply)
        is_counted = is_known | dummy4unknown
        if not is_counted.any():
            raise ValueError(
                f"{name_of(analogies)}: all {len(questions)} questions have unknown words; "
                f"the keys are such as {words.examples()}"
            )

        if case_insensitive:  # reported in capitals, as gensim does
            capitals = map(cache(str.upper), chain.from_iterable(questions))
            questions = list(zip(capitals, capitals, capitals, capitals, strict=True))
        masks = dict(
            zip(OUTCOMES, (is_correct, is_counted & ~is_correct, ~is_counted), strict=True)
        )

        def report(name: str, part: slice) -> dict[str, Any]:
            lists = {o: list(compress(questions[part], masks[o][part].tolist())) for o in OUTCOMES}
            logger.info("%s: %i correct, %i incorrect, %i skipped", name, *map(len, lists.values()))
            return {"section": name, **lists}

        reports, start = [], 0
        for section in sections:
            reports.append(report(section.name, slice(start, start + len(section.questions))))
            start += len(section.questions)
        reports.append(report("Total accuracy", slice(None)))
        return int(is_correct.sum()) / int(is_counted.sum()), reports
