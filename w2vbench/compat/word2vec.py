"""The `Word2Vec` model: its settings, and what it predicts beyond the vectors in `wv`."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

import gensim.matutils
import gensim.models
import numpy as np

from w2vbench._runtime.arrays import Floats, Token
from w2vbench._runtime.machine import thread_count
from w2vbench.backends.cpu.likelihood import mean_log_likelihood, sentence_log_likelihoods
from w2vbench.backends.devices import check_device_options
from w2vbench.compat import fine_tuning
from w2vbench.compat.base import EngineModel
from w2vbench.compat.checks import check_objective, check_sizes
from w2vbench.compat.corpora import Sentences, source_of
from w2vbench.compat.keyedvectors import KeyedVectors
from w2vbench.compat.keyedvectors.storage import unknown_row
from w2vbench.compat.task import output_vectors
from w2vbench.compat.vocabulary import TrimRule
from w2vbench.corpus.cache import Corpus, EpochData
from w2vbench.corpus.discovery import CorpusPaths
from w2vbench.corpus.source import Source
from w2vbench.io.files import FilePath
from w2vbench.training.oov import context_rows, infer_vector
from w2vbench.training.task import TrainingTask

if TYPE_CHECKING:
    from distributed import Client

logger = logging.getLogger(__name__)

Self = TypeVar("Self", bound="Word2Vec")

OWN_ARGUMENTS = (
    "encoding",
    "softmax",
    "tie_vectors",
    "unk_token",
    "deterministic",
    "device",
    "client",
)


class Word2Vec(EngineModel, gensim.models.Word2Vec):
    """Trains word vectors by skip-gram or CBOW (Mikolov et al., 2013).

    It has the arguments, attributes and methods of gensim's class. If a corpus is given, the
    constructor builds the vocabulary and trains. Otherwise, call `build_vocab` and then `train`.

    Parameters
    ----------
    sentences : iterable of sequences of hashable, or Source, optional
        The corpus, as sentences of tokens. A 2-D array or a generator will do. Give either this or
        `corpus_file`.
    corpus_file : path, list of paths or EncodedCorpus, optional
        Text with one sentence a line, compressed or not; a folder or pattern of such files; or an
        encoded corpus.
    vector_size : int, default=100
        The number of values in a vector.
    alpha : float, default=0.025
        The learning rate at the start.
    window : int, default=5
        The largest distance between a word and a neighbour.
    min_count : int, default=5
        Rarer words are left out of the vocabulary.
    max_vocab_size : int, optional
        While counting, forget the rarest tokens whenever there are more than this. The counts are
        then approximate. Text files are counted in bounded memory without it.
    sample : float, default=1e-3
        Words with a larger share of the corpus than this are subsampled. 0 keeps them all.
    seed : int or None, default=1
        Seeds the first weights and all sampling. With `workers=1` or `deterministic`, a seed always
        gives the same vectors.
    workers : int, default=3
        The number of threads, or -1 for one on each core.
    min_alpha : float, default=0.0001
        The learning rate at the end.
    sg : {0, 1}, default=0
        1 trains skip-gram, and 0 CBOW.
    hs : {0, 1}, default=0
        1 trains by hierarchical softmax. To train by that alone, also pass `negative=0`.
    negative : int, default=5
        The number of negative samples for each example. 0 turns negative sampling off.
    ns_exponent : float, default=0.75
        Negatives are drawn in proportion to their counts to this power.
    cbow_mean : {0, 1}, default=1
        1 makes CBOW take the mean of the context's vectors, and 0 their sum.
    hashfxn : callable, default=hash
        Stored as gensim does. Training does not use it.
    epochs : int, default=5
        The number of passes over the corpus.
    null_word : {0, 1}, default=0
        1 adds the key "\\0" to the vocabulary.
    trim_rule : callable, optional
        `trim_rule(word, count, min_count)` returns gensim's `RULE_KEEP`, `RULE_DISCARD` or
        `RULE_DEFAULT`, and so overrides `min_count` for that word.
    sorted_vocab : {0, 1}, default=1
        1 orders the rows by falling count.
    batch_words : int, default=10000
        The number of words between two changes of the learning rate.
    compute_loss : bool, default=False
        Add up the loss for `get_latest_training_loss`. `losses` is recorded either way.
    callbacks : sequence of CallbackAny2Vec, optional
        Called when training and each epoch begin and end.
    comment : str, optional
        A note that is stored with the model.
    max_final_vocab : int, optional
        Raise `min_count` until no more than this many words are left.
    shrink_windows : bool, default=True
        Draw each word's window from 1 to `window`, so that near neighbours count more.
    encoding : str, default="utf-8"
        The encoding of the text.
    softmax : bool, default=False
        Train the exact softmax in place of negative sampling. Its time grows with the size of the
        vocabulary.
    tie_vectors : bool, default=False
        Train one table as both the input and the output vectors.
    unk_token : hashable, optional
        A key that is trained in place of every word that the vocabulary leaves out. Lookups of
        unknown words then return its vector.
    deterministic : bool, default=False
        Make several workers give the same vectors each time, at some cost in speed.
    device : {"cpu", "cuda"}, default="cpu"
        Where to train.
    client : dask.distributed.Client, optional
        Count and train on this cluster. The corpus must then be files or a Dask bag.

    Attributes
    ----------
    wv : KeyedVectors
        The word vectors.
    losses : list of float
        The mean loss per example in each epoch so far.
    corpus_count, corpus_total_words : int
        The numbers of sentences and of words in the corpus that was last counted.
    stop_training : bool
        A callback sets it to end training before the next epoch.

    Raises
    ------
    ValueError
        If a setting is out of range, or cannot be combined with another.
    RuntimeError
        If no word reaches `min_count`.

    Examples
    --------
    >>> sentences = [["the", "cat", "sat"], ["the", "dog", "ran"]] * 100
    >>> model = Word2Vec(sentences, vector_size=16, sg=1)
    >>> model.wv["cat"].shape
    (16,)
    """

    _gensim_class = gensim.models.Word2Vec

    def __init__(
        self,
        sentences: Sentences | None = None,
        corpus_file: CorpusPaths | None = None,
        vector_size: int = 100,
        alpha: float = 0.025,
        window: int = 5,
        min_count: int = 5,
        max_vocab_size: int | None = None,
        sample: float = 1e-3,
        seed: int | None = 1,
        workers: int = 3,
        min_alpha: float = 0.0001,
        sg: int = 0,
        hs: int = 0,
        negative: int = 5,
        ns_exponent: float = 0.75,
        cbow_mean: int = 1,
        hashfxn: Callable[[Any], int] = hash,
        epochs: int = 5,
        null_word: int = 0,
        trim_rule: TrimRule | None = None,
        sorted_vocab: int = 1,
        batch_words: int = 10000,
        compute_loss: bool = False,
        callbacks: Sequence[Any] = (),
        comment: str | None = None,
        max_final_vocab: int | None = None,
        shrink_windows: bool = True,
        *,
        encoding: str = "utf-8",
        softmax: bool = False,
        tie_vectors: bool = False,
        unk_token: Token | None = None,
        deterministic: bool = False,
        device: str = "cpu",
        client: Client | None = None,
    ) -> None:
        """Set up the model, and train it if there is a corpus. See the class for the arguments."""
        arguments = dict(locals())
        for name in ("self", "__class__", *OWN_ARGUMENTS):
            del arguments[name]
        check_sizes(int(vector_size), int(window), int(negative), int(workers))
        check_objective(softmax, hs, negative, tie_vectors)
        check_device_options(device, bool(hs), bool(softmax), bool(deterministic))
        if softmax and not negative:  # unused here, but gensim needs it to train the saved model
            arguments["negative"] = 5
        self.device, self.client = device, client
        self.unk_token = unk_token
        self.encoding, self.deterministic = encoding, bool(deterministic)
        self.softmax, self.tie_vectors = bool(softmax), bool(tie_vectors)
        self.losses = []
        if not hasattr(self, "wv"):  # a subclass may bring its own
            self.wv = KeyedVectors(int(vector_size))
        with self._training_next():
            super().__init__(**arguments)

    @classmethod
    def from_pretrained(
        cls: type[Self],
        keyed_vectors: gensim.models.KeyedVectors,
        sentences: Sentences | None = None,
        corpus_file: CorpusPaths | None = None,
        *,
        freeze: bool | Iterable[Any] = False,
        trim_rule: TrimRule | None = None,
        callbacks: Sequence[Any] = (),
        **settings: Any,
    ) -> Self:
        """Return a model that starts from a copy of these vectors, trained on the corpus if given.

        Words of the corpus that reach `min_count` are added.

        Parameters
        ----------
        keyed_vectors : KeyedVectors
            The pretrained vectors.
        sentences : iterable of sequences of hashable, or Source, optional
            The corpus, as sentences of tokens. A 2-D array or a generator will do. Give either this
            or `corpus_file`.
        corpus_file : path, list of paths or EncodedCorpus, optional
            Text with one sentence a line, compressed or not; a folder or pattern of such files; or
            an encoded corpus.
        freeze : bool or iterable of keys, default=False
            The keys whose vectors do not change. True freezes all pretrained keys.
        trim_rule : callable, optional
            `trim_rule(word, count, min_count)` returns gensim's `RULE_KEEP`, `RULE_DISCARD` or
            `RULE_DEFAULT`, and so overrides `min_count` for that word.
        callbacks : sequence of CallbackAny2Vec, optional
            Called when training and each epoch begin and end.
        **settings
            The constructor's other arguments. `alpha` defaults to 0.0125.

        Returns
        -------
        Word2Vec

        Raises
        ------
        ValueError
            If no word of the corpus is pretrained or reaches `min_count`.
        """
        size = keyed_vectors.vectors.shape[1]
        if settings.setdefault("vector_size", size) != size:
            raise ValueError(f"vector_size must be that of the pretrained vectors, {size}")
        settings.setdefault("alpha", fine_tuning.RATE)
        model = cls(**settings)
        fine_tuning.take_vectors(model, keyed_vectors, freeze)
        if sentences is not None or corpus_file is not None:
            model.train(
                corpus_iterable=sentences,
                corpus_file=corpus_file,
                epochs=model.epochs,
                callbacks=callbacks,
                **model._count_for_fine_tuning(sentences, corpus_file, trim_rule=trim_rule),
            )
        return model

    def _make_task(self) -> TrainingTask:
        return self._engine_state.tasks.read(self, self.wv.vectors, self.wv.vectors_lockf)

    def _load_specials(self, *args: Any, **kwargs: Any) -> None:
        super()._load_specials(*args, **kwargs)
        if type(self.wv) is gensim.models.KeyedVectors:
            self.wv = KeyedVectors.adopt(self.wv)

    def reset_from(self, other_model: gensim.models.Word2Vec) -> None:
        """Share another model's vocabulary, and start the weights afresh.

        Parameters
        ----------
        other_model : Word2Vec
            A model whose vocabulary has been built.

        Raises
        ------
        ValueError
            If that vocabulary lacks this model's `unk_token`.
        """
        if self.unk_token is not None and self.unk_token not in other_model.wv.key_to_index:
            raise ValueError(f"the other model's vocabulary lacks unk_token={self.unk_token!r}")
        super().reset_from(other_model)
        self.wv = KeyedVectors.adopt(self.wv)
        self.wv.vectors_lockf = np.ones(1, np.float32)
        if self.unk_token is None:
            self.unk_token = getattr(other_model.wv, "unk_token", None)
        self.wv.unk_token = self.unk_token
        self.corpus_total_words = other_model.corpus_total_words

    @property
    def output_wv(self) -> KeyedVectors:
        """Each word's output vector u, in a new object that shares the model's rows."""
        return self._with_same_keys(output_vectors(self))

    @property
    def average_wv(self) -> KeyedVectors:
        """The mean of each word's input and output vectors, computed each time this is read."""
        average = output_vectors(self) + self.wv.vectors
        average /= 2
        return self._with_same_keys(average)

    def _with_same_keys(self, vectors: Floats) -> KeyedVectors:
        wv = self.wv
        made = KeyedVectors._from_rows(list(wv.index_to_key), vectors, dict(wv.key_to_index))
        made.expandos = {"count": wv.expandos["count"].copy()}
        made.unk_token = getattr(wv, "unk_token", None)
        return made

    def predict_output_word(
        self, context_words_list: Iterable[Any], topn: int = 10
    ) -> list[tuple[Any, float]] | None:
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
        task = self._engine_state.tasks.read_for_scoring(self, by_tree=not self.negative)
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
            Score only this many sentences.
        chunksize : int, default=100
            Accepted for compatibility with gensim, and not used.
        queue_factor : int, default=2
            Accepted for compatibility with gensim, and not used.
        report_delay : float, default=1
            Accepted for compatibility with gensim, and not used.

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
        task = self._engine_state.tasks.read_for_scoring(self, by_tree=True)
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
