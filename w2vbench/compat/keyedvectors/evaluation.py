"""gensim's two evaluation methods, on the engine's readers and scoring."""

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
        """Return Pearson's and Spearman's correlation, and the percentage of unknown pairs.

        `columns` are those of the two words and the score, by name or by number from 1. They are
        needed only if the file leaves them in doubt. `skip_rows` lines at the top are not read.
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
        """Return the accuracy, and for each section and then the total its lists of questions.

        The lists are `correct`, `incorrect`, and `skipped` for questions with an unknown word.
        With `dummy4unknown` those count as incorrect. `skip_rows` lines at the top are not read.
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
