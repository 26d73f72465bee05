"""The `Word2Vec` class: its constructor, and the methods that train."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import gensim.models

from w2vbench._runtime.arrays import Token
from w2vbench.backends.devices import (
    check_client,
    check_cluster_options,
    check_device,
    check_device_options,
)
from w2vbench.backends.interface import Backend, open_backend
from w2vbench.compat import fine_tuning
from w2vbench.compat.building import Building
from w2vbench.compat.checks import check_objective, check_sizes, check_trainable
from w2vbench.compat.corpora import Sentences, source_of
from w2vbench.compat.keyedvectors import KeyedVectors
from w2vbench.compat.prediction import Prediction
from w2vbench.compat.task import check_output_weights
from w2vbench.compat.training import Run
from w2vbench.compat.vocabulary import TrimRule
from w2vbench.corpus.discovery import CorpusPaths
from w2vbench.corpus.source import Source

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


class Word2Vec(Building, Prediction):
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
        Raise `min_count` until no more than so many words are left.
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
        client: Any = None,
    ) -> None:
        """Set up the model, and train it if there is a corpus. See the class for the arguments."""
        arguments = dict(locals())
        for name in ("self", "__class__", *OWN_ARGUMENTS):
            del arguments[name]
        check_sizes(int(vector_size), int(window), int(negative), int(workers))
        check_objective(softmax, hs, negative, tie_vectors)
        check_device_options(device, bool(hs), bool(softmax), bool(deterministic))
        if softmax and not negative:  # unused, but gensim needs it to go on with the model
            arguments["negative"] = 5
        self._unsaved.device, self._unsaved.client = check_device(device), check_client(client)
        self.unk_token = unk_token
        self.encoding, self.deterministic = encoding, bool(deterministic)
        self.softmax, self.tie_vectors = bool(softmax), bool(tie_vectors)
        self.losses = []
        if not hasattr(self, "wv"):  # a subclass may bring its own
            self.wv = KeyedVectors(int(vector_size))
        with self._in_one_call():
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

    def _count_for_fine_tuning(
        self, sentences: Sentences | None, corpus_file: CorpusPaths | None, **options: Any
    ) -> dict[str, Any]:
        """Count the corpus that is about to be trained, and return its totals for `train`."""
        with self._in_one_call():
            self.build_vocab(
                corpus_iterable=sentences, corpus_file=corpus_file, update=True, **options
            )
        if not self.wv.expandos["count"].any():
            raise ValueError("no word of the corpus is pretrained or reaches min_count")
        return {"total_examples": self.corpus_count, "total_words": self.corpus_total_words}

    def train(
        self,
        corpus_iterable: Sentences | None = None,
        corpus_file: CorpusPaths | None = None,
        total_examples: int | None = None,
        total_words: int | None = None,
        epochs: int | None = None,
        start_alpha: float | None = None,
        end_alpha: float | None = None,
        word_count: int = 0,
        queue_factor: int = 2,
        report_delay: float = 1.0,
        compute_loss: bool | None = None,
        callbacks: Sequence[Any] = (),
        *,
        encoding: str | None = None,
    ) -> tuple[int, int]:
        """Update the weights from a corpus. The vocabulary must have been built.

        Parameters
        ----------
        corpus_iterable : iterable of sequences of hashable, or Source, optional
            The sentences. A 2-D array or a generator will do. Give either this or `corpus_file`.
        corpus_file : path, list of paths or EncodedCorpus, optional
            Text with one sentence a line, compressed or not; a folder or pattern of such files; or
            an encoded corpus.
        total_examples : int, optional
            The number of sentences in the corpus, usually `corpus_count`. The learning rate falls
            by this, or else by `total_words`; give at least one.
        total_words : int, optional
            The number of words in the corpus.
        epochs : int, optional
            The number of passes over the corpus. It must be given.
        start_alpha : float, optional
            The learning rate at the start. It replaces the model's `alpha`.
        end_alpha : float, optional
            The learning rate at the end. It replaces the model's `min_alpha`.
        word_count : int, default=0
            Accepted for gensim's sake, and not used.
        queue_factor : int, default=2
            The number of jobs that may wait for each thread.
        report_delay : float, default=1.0
            The seconds between two log messages about progress.
        compute_loss : bool, optional
            Replaces the model's setting, unless it is None.
        callbacks : sequence of CallbackAny2Vec, optional
            Called when training and each epoch begin and end.
        encoding : str, optional
            The encoding of the text; by default the model's.

        Returns
        -------
        trained_words : int
            The number of words that subsampling kept, over all epochs.
        words : int
            The number of words that were read.

        Raises
        ------
        RuntimeError
            If the vocabulary is empty.
        ValueError
            If `epochs` or both totals are missing, or an epoch reads no words.
        FloatingPointError
            If the weights diverge, which a lower learning rate prevents.
        """
        self.alpha = start_alpha or self.alpha
        self.min_alpha = end_alpha or self.min_alpha
        check_trainable(self)
        if fine_tuning.awaits_counts(self):  # so the caller cannot have known the totals
            totals = self._count_for_fine_tuning(corpus_iterable, corpus_file, encoding=encoding)
            total_examples, total_words = totals["total_examples"], totals["total_words"]
        self._check_training_sanity(
            epochs=epochs, total_examples=total_examples, total_words=total_words
        )
        source = source_of(corpus_iterable, corpus_file, encoding or self.encoding)
        backend = self._open_backend(source)
        self.epochs = epochs
        if compute_loss is not None:
            self.compute_loss = compute_loss
        self.running_training_loss = 0.0
        settings = ("workers", "sg", "hs", "negative", "sample", "window", "shrink_windows")
        described = " ".join(f"{name}={getattr(self, name)}" for name in settings)
        self.add_lifecycle_event("train", msg=f"training {self} with {described}")
        self.unfinished_training = {
            "epochs_done": 0,
            "examples": total_examples,
            "words": total_words,
        }
        run = Run(self, backend, list(callbacks), corpus_file is not None, queue_factor)
        run.train(report_delay)
        return run.trained_words, run.words

    def resume(
        self,
        corpus_iterable: Sentences | None = None,
        corpus_file: CorpusPaths | None = None,
        callbacks: Sequence[Any] = (),
        *,
        encoding: str | None = None,
    ) -> tuple[int, int]:
        """Finish the last `train` on the same corpus, from the epoch and rate that it reached.

        If that call had finished, nothing is trained.

        Parameters
        ----------
        corpus_iterable : iterable of sequences of hashable, or Source, optional
            The sentences. A 2-D array or a generator will do. Give either this or `corpus_file`.
        corpus_file : path, list of paths or EncodedCorpus, optional
            Text with one sentence a line, compressed or not; a folder or pattern of such files; or
            an encoded corpus.
        callbacks : sequence of CallbackAny2Vec, optional
            Called when training and each epoch begin and end.
        encoding : str, optional
            The encoding of the text; by default the model's.

        Returns
        -------
        tuple of int
            The numbers of words trained and read, as from `train`.

        Raises
        ------
        RuntimeError
            If the model was never trained.
        """
        if self.unfinished_training is None:
            if not self.train_count:
                raise RuntimeError("there is no training to resume; call train")
            return 0, 0
        check_trainable(self)
        source = source_of(corpus_iterable, corpus_file, encoding or self.encoding)
        run = Run(self, self._open_backend(source), list(callbacks), corpus_file is not None)
        run.train(report_delay=1.0)
        return run.trained_words, run.words

    def _open_backend(self, source: Source) -> Backend:
        """Return the backend for one call of `train`, with the ids that `scan_vocab` cached."""
        state = self._unsaved
        counted, state.counted = state.counted, None
        if state.client is not None:
            check_cluster_options(state.device, self.softmax)
        return open_backend(source, state.device, state.client, counted)

    def _check_corpus_sanity(
        self, corpus_iterable: Any = None, corpus_file: CorpusPaths | None = None, passes: int = 1
    ) -> None:
        source_of(corpus_iterable, corpus_file, self.encoding)

    def _load_specials(self, *args: Any, **kwargs: Any) -> None:
        super()._load_specials(*args, **kwargs)
        if type(self.wv) is gensim.models.KeyedVectors:
            self.wv = KeyedVectors.adopt(self.wv)

    def _check_whole(self) -> None:
        if isinstance(self.wv, KeyedVectors):
            self.wv._check_whole()
        check_output_weights(self)
