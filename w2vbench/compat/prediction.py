"""What a trained model says about words and texts, beyond the vectors in `wv`."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import gensim.matutils
import numpy as np

from w2vbench._runtime.arrays import Floats, Token
from w2vbench._runtime.machine import thread_count
from w2vbench.backends.cpu.likelihood import mean_log_likelihood, sentence_log_likelihoods
from w2vbench.compat.corpora import source_of
from w2vbench.compat.keyedvectors import KeyedVectors
from w2vbench.compat.keyedvectors.storage import unknown_row
from w2vbench.compat.state import State
from w2vbench.compat.task import output_vectors
from w2vbench.corpus.cache import Corpus, EpochData
from w2vbench.corpus.source import Source
from w2vbench.io.files import FilePath
from w2vbench.training.oov import context_rows, infer_vector

logger = logging.getLogger(__name__)


class Prediction(State):
    @property
    def output_wv(self) -> KeyedVectors:
        """Each word's vector as a target, u, in a new object that shares the model's rows."""
        return self._with_same_keys(output_vectors(self))

    @property
    def average_wv(self) -> KeyedVectors:
        """(u + v) / 2 for each word, computed afresh each time this is read."""
        average = output_vectors(self) + self.wv.vectors
        average /= 2
        return self._with_same_keys(average)

    def _with_same_keys(self, vectors: Floats) -> KeyedVectors:
        wv = self.wv
        made = KeyedVectors._from_rows(list(wv.index_to_key), vectors, dict(wv.key_to_index))
        made.expandos = {"count": wv.expandos["count"].copy()}
        made.unk_token = getattr(wv, "unk_token", None)
        return made

    def predict_output_word(self, context_words_list: Iterable[Any], topn: int = 10) -> Any:
        """Return the likeliest centre words, given some neighbours.

        Parameters
        ----------
        context_words_list : iterable of keys
            The neighbours. Unknown ones are skipped.
        topn : int, default=10
            The number of results.

        Returns
        -------
        list of (key, float), or None
            The words and their probabilities, or None if no neighbour is known.
        """
        outputs = output_vectors(self)
        rows = [self.wv.get_index(word) for word in context_words_list if word in self.wv]
        if not rows:
            logger.warning("none of the context words is known, so nothing can be predicted")
            return None
        hidden = self.wv.vectors[rows].sum(axis=0) / (len(rows) if self.cbow_mean else 1)
        scores = outputs @ hidden
        best = gensim.matutils.argsort(scores, topn, reverse=True)
        scores -= scores[best[0]] if len(best) else scores.max()
        weights = np.exp(scores, out=scores)
        keys = map(self.wv.index_to_key.__getitem__, best)
        return list(zip(keys, weights[best] / weights.sum(), strict=True))

    def log_likelihood(
        self,
        corpus_iterable: Iterable[Any] | None = None,
        corpus_file: FilePath | None = None,
        *,
        encoding: str | None = None,
    ) -> float:
        """Return the mean log P(o|c) of a text, over all whole windows, with no subsampling.

        P is the exact softmax of u . v, or the tree's probability if the model has only `hs`. The
        model does not change.

        Parameters
        ----------
        corpus_iterable : iterable of sequences of hashable, or Source, optional
            The sentences. A 2-D array or a generator will do. Give either this or `corpus_file`.
        corpus_file : path, list of paths or EncodedCorpus, optional
            Text with one sentence a line, compressed or not; a folder or pattern of such files; or
            an encoded corpus.
        encoding : str, optional
            The encoding of the text; by default the model's.

        Returns
        -------
        float
            The mean over skip-gram's pairs, or over CBOW's windows.
        """
        task = self._unsaved.tasks.read_for_scoring(self, by_tree=not self.negative)
        data = self._read(source_of(corpus_iterable, corpus_file, encoding or self.encoding))
        return mean_log_likelihood(task, data, thread_count(self.workers))

    def score(
        self,
        sentences: Iterable[Any],
        total_sentences: int | None = None,
        chunksize: int = 100,
        queue_factor: int = 2,
        report_delay: float = 1,
    ) -> Floats:
        """Return the log probability of each sentence under hierarchical softmax.

        Parameters
        ----------
        sentences : iterable of sequences of hashable
            The sentences to score.
        total_sentences : int, optional
            Score only so many.
        chunksize : int, default=100
            Accepted for gensim's sake, and not used.
        queue_factor : int, default=2
            Not used either.
        report_delay : float, default=1
            Not used either.

        Returns
        -------
        ndarray of float32
            One value for each sentence.

        Raises
        ------
        RuntimeError
            If the model was not trained with `hs=1`.
        """
        if not self.hs:
            raise RuntimeError("score needs a model that was trained with hs=1")
        task = self._unsaved.tasks.read_for_scoring(self, by_tree=True)
        if total_sentences is not None:
            sentences = islice(sentences, int(total_sentences))
        data = self._read(source_of(sentences, None, self.encoding, warn_of_strings=True))
        return sentence_log_likelihoods(task, data, thread_count(self.workers)).astype(np.float32)

    def _read(self, source: Source) -> EpochData:
        vocabulary = self.wv.key_to_index
        vocabulary = vocabulary if type(vocabulary) is dict else dict(vocabulary)
        data = Corpus(source).next_pass(vocabulary, thread_count(self.workers), is_last=True)
        return data.with_unk_index(unknown_row(self.wv))

    def infer_word(self, contexts: Iterable[Sequence[Any]], word: Token | None = None) -> Floats:
        """Return a vector for an unseen word from example sentences. The model does not change.

        Parameters
        ----------
        contexts : iterable of sequences of hashable
            Sentences in which the word is used.
        word : hashable, optional
            If given, only the tokens within twice the window of it count.

        Returns
        -------
        ndarray of shape (vector_size,)

        Raises
        ------
        ValueError
            If the contexts have no known word.
        """
        rows = context_rows(contexts, self.wv.key_to_index, word, 2 * int(self.window))
        return infer_vector(self.wv.vectors, self.wv.expandos["count"], rows)
