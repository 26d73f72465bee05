"""gensim's `Word2Vec`, trained by the engine."""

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
    """Trains word vectors. Arguments, attributes and methods are those of gensim's class.

    Beyond gensim: `workers=-1` uses every core, `corpus_file` may be compressed, `sentences` may
    be a generator or a 2-D array, and `encoding` names the encoding of text files.
    `softmax` trains the exact softmax in place of negative sampling. `tie_vectors` trains one
    table as both input and output vectors. `unk_token` is a key that stands for all the words
    left out. `deterministic` makes several workers give the same bits each time. `device="cuda"`
    trains on a GPU, and `client` on the workers of a Dask cluster. `losses` has
    the mean loss per example of every epoch so far.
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

        Words of the corpus that reach `min_count` are added. The keys in `freeze`, or with True
        all pretrained keys, keep their vectors. `settings` are the constructor's, but `alpha`
        defaults to half as much.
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
        """Update the weights from a corpus. Return the numbers of words trained and read."""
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
        """Finish the last `train` on the same corpus, from the epoch and rate that it reached."""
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
