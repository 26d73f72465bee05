"""gensim's `Word2Vec`, trained by the engine."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from typing import Any, TypeVar

import gensim.models
import numpy as np
from gensim.utils import keep_vocab_item

from w2vbench.arrays import Floats, Integers, Token
from w2vbench.backends.machine import thread_count
from w2vbench.compat import fine_tuning, vocabulary
from w2vbench.compat.corpora import source_of
from w2vbench.compat.keyedvectors import KeyedVectors
from w2vbench.compat.persistence import SavedAsGensim
from w2vbench.compat.prediction import Prediction
from w2vbench.compat.task import TaskReader, check_output_weights, fit_output_weights
from w2vbench.compat.training import (
    Run,
    check_objective,
    check_sizes,
    check_trainable,
    is_overridden,
    why_no_words,
)
from w2vbench.compat.vocabulary import TrimRule
from w2vbench.engine.corpus import Corpus
from w2vbench.engine.counting import Counts, count_tokens, count_with_pruning
from w2vbench.engine.files import FilePath
from w2vbench.engine.frequencies import cumulative_noise

logger = logging.getLogger(__name__)

Sentences = Iterable[Any]
Self = TypeVar("Self", bound="Word2Vec")

OWN_ARGUMENTS = ("encoding", "softmax", "tie_vectors", "unk_token", "deterministic")


@dataclass
class _Unsaved:
    """The state of a model that is neither saved nor copied."""

    counted: Corpus | None = None  # what `scan_vocab` read, if `train` can use its ids
    is_one_call: bool = False  # one method is both counting and training
    tasks: TaskReader = field(default_factory=TaskReader)


class Word2Vec(SavedAsGensim, Prediction):
    """Trains word vectors. Arguments, attributes and methods are those of gensim's class.

    Beyond gensim: `workers=-1` uses every core, `corpus_file` may be compressed, `sentences` may
    be a generator or a 2-D array, and `encoding` names the encoding of text files.
    `softmax` trains the exact softmax in place of negative sampling. `tie_vectors` trains one
    table as both input and output vectors. `unk_token` is a key that stands for all the words
    left out. `deterministic` makes several workers give the same bits each time. `losses` has
    the mean loss per example of every epoch so far.
    """

    min_count: int
    sample: float
    alpha: float
    min_alpha: float
    syn1neg: Floats
    losses: list[float]

    __slots__ = ("_unsaved_slot",)
    _unsaved_slot: _Unsaved

    _gensim_class = gensim.models.Word2Vec
    # For saved models that lack these attributes.
    encoding = "utf-8"
    compute_loss = softmax = tie_vectors = deterministic = False
    unk_token: Token | None = None
    stop_training = False  # a callback sets it to end `train` before the next epoch
    unfinished_training: dict[str, Any] | None = None  # what `resume` needs

    def __init__(
        self,
        sentences: Sentences | None = None,
        corpus_file: FilePath | None = None,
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
    ) -> None:
        arguments = dict(locals())
        for name in ("self", "__class__", *OWN_ARGUMENTS):
            del arguments[name]
        check_sizes(int(vector_size), int(window), int(negative), int(workers))
        check_objective(softmax, hs, negative, tie_vectors)
        if softmax and not negative:  # unused, but gensim needs it to go on with the model
            arguments["negative"] = 5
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
        corpus_file: FilePath | None = None,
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
        self, sentences: Sentences | None, corpus_file: FilePath | None, **options: Any
    ) -> dict[str, Any]:
        """Count the corpus that is about to be trained, and return its totals for `train`."""
        with self._in_one_call():
            self.build_vocab(
                corpus_iterable=sentences, corpus_file=corpus_file, update=True, **options
            )
        if not self.wv.expandos["count"].any():
            raise ValueError("no word of the corpus is pretrained or reaches min_count")
        return {"total_examples": self.corpus_count, "total_words": self.corpus_total_words}

    @contextmanager
    def _in_one_call(self) -> Iterator[None]:
        self._unsaved.is_one_call = True
        try:
            yield
        finally:
            self._unsaved.is_one_call = False

    @property
    def _tasks(self) -> TaskReader:
        return self._unsaved.tasks

    @property
    def _unsaved(self) -> _Unsaved:
        if not hasattr(self, "_unsaved_slot"):  # loading does not run __init__
            self._unsaved_slot = _Unsaved()
        return self._unsaved_slot

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "wv" and isinstance(value, KeyedVectors):
            value._models().add(self)
        super().__setattr__(name, value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.losses = copy(state.get("losses", []))
        if "wv" in state:
            self.wv = state["wv"]

    def build_vocab(
        self,
        corpus_iterable: Sentences | None = None,
        corpus_file: FilePath | None = None,
        update: bool = False,
        progress_per: int = 10000,
        keep_raw_vocab: bool = False,
        trim_rule: TrimRule | None = None,
        *,
        encoding: str | None = None,
        **kwargs: Any,
    ) -> None:
        """Count a corpus, choose the vocabulary and make the weights."""
        # Only passed on if given, because a subclass's scan_vocab may not know it.
        options: dict[str, Any] = {} if encoding is None else {"encoding": encoding}
        self.corpus_total_words, self.corpus_count = self.scan_vocab(
            corpus_iterable=corpus_iterable,
            corpus_file=corpus_file,
            progress_per=progress_per,
            trim_rule=trim_rule,
            **options,
        )
        self.prepare_vocab(
            update=update, keep_raw_vocab=keep_raw_vocab, trim_rule=trim_rule, **kwargs
        )
        self.prepare_weights(update=update)
        self.add_lifecycle_event("build_vocab", update=update, trim_rule=str(trim_rule))
        if not len(self.wv) and not self._unsaved.is_one_call and not kwargs.get("dry_run"):
            logger.warning("the vocabulary is empty: %s", why_no_words(self))

    def scan_vocab(
        self,
        corpus_iterable: Sentences | None = None,
        corpus_file: FilePath | None = None,
        progress_per: int = 10000,
        workers: int | None = None,
        trim_rule: TrimRule | None = None,
        *,
        encoding: str | None = None,
    ) -> tuple[int, int]:
        """Count a corpus into `raw_vocab`. Return its numbers of words and of sentences."""
        self._unsaved.counted = None
        encoding = encoding or self.encoding
        corpus = Corpus(
            source_of(corpus_iterable, corpus_file, encoding, not self._unsaved.is_one_call)
        )
        if is_overridden(self, "_scan_vocab"):
            return super().scan_vocab(
                corpus_iterable, corpus_file, progress_per, workers, trim_rule
            )
        # Between two calls the user may change a list; of a file, we would know.
        will_train = corpus.is_text or self._unsaved.is_one_call
        threads = thread_count(workers or self.workers)
        logged = 0

        def report(counts: Counts) -> None:
            nonlocal logged
            if counts.sentences - logged >= progress_per:
                logged = counts.sentences
                logger.info("counted %i words in %i sentences", counts.words, counts.sentences)

        if self.max_vocab_size:

            def survives(token: Any, count: int, least: int) -> bool:
                return keep_vocab_item(token, count, least, trim_rule)

            counts = count_with_pruning(
                corpus, threads, will_train, report, self.max_vocab_size, survives
            )
        else:
            counts = count_tokens(corpus, threads, will_train, report)
        self.raw_vocab = counts.by_token
        self._unsaved.counted = corpus if will_train else None
        if trim_rule is not None or type(self) is not Word2Vec:
            corpus.user_code_ran()
        return counts.words, counts.sentences

    def prepare_vocab(
        self,
        update: bool = False,
        keep_raw_vocab: bool = False,
        trim_rule: TrimRule | None = None,
        min_count: int | None = None,
        sample: float | None = None,
        dry_run: bool = False,
    ) -> dict[str, int]:
        """Choose the vocabulary from `raw_vocab`, and derive the tables that training needs."""
        update = update or fine_tuning.awaits_warm_up(self)
        min_count = self.min_count if min_count is None else min_count
        sample = self.sample if sample is None else sample
        if sample and not sample > 0:
            raise ValueError(f"sample must not be negative, not {sample}")
        counts = vocabulary.counts_of(self.raw_vocab)
        self.effective_min_count = vocabulary.least_count(counts, min_count, self.max_final_vocab)
        words, kept_counts = vocabulary.select_words(
            self.raw_vocab, counts, self.effective_min_count, trim_rule
        )
        report = vocabulary.describe_selection(kept_counts, len(counts), sample)
        summary = f"effective_min_count={self.effective_min_count} gives {report}"
        self.add_lifecycle_event("prepare_vocab", msg=summary)
        if dry_run:
            return report

        if update:
            fine_tuning.drop_placeholder_counts(self)
            vocabulary.extend_words(self.wv, words, self.raw_vocab)
        else:
            self.min_count, self.sample = min_count, sample
            vocabulary.replace_words(self.wv, words, kept_counts)
        if self.unk_token is not None and len(self.wv):
            self.wv.unk_token = self.unk_token
            vocabulary.count_unknown_words(self.wv, self.raw_vocab)
        vocabulary.assign_keep_thresholds(self.wv, sample)
        if self.null_word and "\0" not in self.wv.key_to_index:
            self.add_null_word()
        if self.sorted_vocab and not update:
            self.wv.sort_by_descending_frequency()
        if self.hs and update and np.any(getattr(self, "syn1", 0)):
            vocabulary.assign_tree_paths(self.wv, keep_old=True)
        elif self.hs:
            self.create_binary_tree()
        if self.negative:
            self.make_cum_table()
        if not keep_raw_vocab:
            self.raw_vocab = defaultdict(int)
        return report

    def create_binary_tree(self) -> None:
        """Give each word its Huffman `code` and `point`."""
        vocabulary.assign_tree_paths(self.wv)

    def make_cum_table(self, domain: int = 2**31 - 1) -> None:
        """Set `cum_table`, from which negatives are drawn, by the counts and `ns_exponent`."""
        counts = self.wv.expandos.get("count", np.zeros(0, np.int64))
        self.cum_table = cumulative_noise(counts, self.ns_exponent, domain)

    def prepare_weights(self, update: bool = False) -> None:
        """Make the weights, or with `update` add rows for the keys that are new."""
        super().prepare_weights(update or fine_tuning.awaits_warm_up(self))

    def init_weights(self) -> None:
        """Start the weights afresh."""
        self.wv.resize_vectors(seed=self.seed)
        self._make_output_weights()
        self.losses, self.unfinished_training = [], None

    def _make_output_weights(self) -> None:
        for name, is_used in (("syn1", self.hs), ("syn1neg", self.negative)):
            if is_used:
                setattr(self, name, np.zeros((len(self.wv), self.layer1_size), np.float32))
        fit_output_weights(self)

    def update_weights(self) -> None:
        """Add rows for the keys that are new."""
        super().update_weights()
        fit_output_weights(self)

    def train(
        self,
        corpus_iterable: Sentences | None = None,
        corpus_file: FilePath | None = None,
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
            total_examples, total_words = totals.values()
        self._check_training_sanity(
            epochs=epochs, total_examples=total_examples, total_words=total_words
        )
        corpus = self._corpus(corpus_iterable, corpus_file, encoding)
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
        run = Run(self, corpus, self._tasks, queue_factor, list(callbacks))
        run.train(report_delay)
        return run.trained_words, run.words

    def resume(
        self,
        corpus_iterable: Sentences | None = None,
        corpus_file: FilePath | None = None,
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
        corpus = self._corpus(corpus_iterable, corpus_file, encoding)
        run = Run(self, corpus, self._tasks, 2, list(callbacks))
        run.train(report_delay=1.0)
        return run.trained_words, run.words

    def _corpus(
        self, sentences: Sentences | None, corpus_file: FilePath | None, encoding: str | None
    ) -> Corpus:
        source = source_of(sentences, corpus_file, encoding or self.encoding)
        counted, self._unsaved.counted = self._unsaved.counted, None
        return counted if counted is not None and counted.source == source else Corpus(source)

    def _check_corpus_sanity(
        self, corpus_iterable: Any = None, corpus_file: FilePath | None = None, passes: int = 1
    ) -> None:
        source_of(corpus_iterable, corpus_file, self.encoding)

    def reset_from(self, other_model: gensim.models.Word2Vec) -> None:
        """Share the other model's vocabulary, with new weights."""
        if self.unk_token is not None and self.unk_token not in other_model.wv.key_to_index:
            raise ValueError(f"the other model's vocabulary lacks unk_token={self.unk_token!r}")
        super().reset_from(other_model)
        self.wv = KeyedVectors.adopt(self.wv)
        self.wv.vectors_lockf = np.ones(1, np.float32)
        if self.unk_token is None:
            self.unk_token = getattr(other_model.wv, "unk_token", None)
        self.wv.unk_token = self.unk_token
        self.corpus_total_words = other_model.corpus_total_words

    def _follow_order(self, order: Integers) -> None:
        """Move what is stored by row along with the keys of `wv`."""
        fit_output_weights(self)
        if getattr(self, "syn1neg", None) is not None and not self.tie_vectors:
            self.syn1neg = self.syn1neg[order]
        if self.cum_table is not None:
            shares = np.diff(self.cum_table, prepend=0)
            shares = np.pad(shares, (0, len(order) - len(shares)))
            self.cum_table = np.cumsum(shares[order]).astype(np.uint32)

    def _load_specials(self, *args: Any, **kwargs: Any) -> None:
        super()._load_specials(*args, **kwargs)
        if type(self.wv) is gensim.models.KeyedVectors:
            self.wv = KeyedVectors.adopt(self.wv)

    def _check_whole(self) -> None:
        if isinstance(self.wv, KeyedVectors):
            self.wv._check_whole()
        check_output_weights(self)
