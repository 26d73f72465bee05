"""`EngineModel`, which gives one of gensim's model classes our counting and training."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from functools import partial
from typing import Any

import numpy as np
from gensim.utils import keep_vocab_item

from w2vbench._encode import plain_keys
from w2vbench._runtime.arrays import Integers, Token
from w2vbench._runtime.machine import thread_count
from w2vbench.backends.devices import check_client, check_cluster_options, check_device
from w2vbench.backends.interface import Backend, open_backend
from w2vbench.compat import fine_tuning, vocabulary
from w2vbench.compat.checks import check_trainable, is_overridden, why_no_words
from w2vbench.compat.corpora import Sentences, TextSentences, source_of
from w2vbench.compat.gensim_model import GensimModel
from w2vbench.compat.keyedvectors import KeyedVectors
from w2vbench.compat.persistence import SavedAsGensim, is_replacement
from w2vbench.compat.state import CheckedSetting, EngineState
from w2vbench.compat.task import check_output_weights, fit_output_weights
from w2vbench.compat.training import Run
from w2vbench.compat.vocabulary import RawVocab, TrimRule
from w2vbench.corpus.cache import Corpus
from w2vbench.corpus.counting import Counts, Survives, count_compactly, count_with_pruning
from w2vbench.corpus.discovery import CorpusPaths
from w2vbench.corpus.source import Source
from w2vbench.corpus.token_counts import TokenCounts
from w2vbench.training.distributions import cumulative_noise
from w2vbench.training.task import TrainingTask

logger = logging.getLogger(__name__)

PICKLED_DEVICE = "w2vbench_device"


class EngineModel(SavedAsGensim, GensimModel):
    """The base of every model that replaces one of gensim's: vocabulary, training and saving.

    A model lists this class and then gensim's as its bases, sets `_gensim_class` to the latter, and
    implements `_make_task`. docs/architecture.md has an example.
    """

    __slots__ = ("_engine_state_slot",)  # a slot is not saved
    _engine_state_slot: EngineState

    device = CheckedSetting(lambda name: "cpu" if name is None else check_device(name))
    client = CheckedSetting(check_client)

    # Defaults, also for the saved models that lack these attributes.
    encoding = "utf-8"
    compute_loss = softmax = tie_vectors = deterministic = False
    unk_token: Token | None = None
    stop_training = False  # a callback sets it to end `train` before the next epoch
    unfinished_training: dict[str, Any] | None = None  # what `resume` needs
    losses: list[float]

    def _make_task(self) -> TrainingTask:
        """Return the model's weights and settings as they are now. Each epoch calls this."""
        raise NotImplementedError

    @property
    def _engine_state(self) -> EngineState:
        if not hasattr(self, "_engine_state_slot"):  # loading does not run __init__
            self._engine_state_slot = EngineState()
        return self._engine_state_slot

    @contextmanager
    def _training_next(self) -> Iterator[None]:
        """Tell `scan_vocab` that `train` follows at once, so that it can cache any corpus's ids."""
        self._engine_state.trains_next = True
        try:
            yield
        finally:
            self._engine_state.trains_next = False

    def __setattr__(self, name: str, value: Any) -> None:
        # If the user sorts the vectors, the model's output weights must follow.
        if name == "wv" and isinstance(value, KeyedVectors):
            value._models().add(self)
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        device = self._engine_state.device
        return super().__getstate__() | ({} if device == "cpu" else {PICKLED_DEVICE: device})

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # Checked only when training starts, so that a machine with no GPU can still query.
        self._engine_state.device = self.__dict__.pop(PICKLED_DEVICE, "cpu")
        self.losses = copy(state.get("losses", []))
        if "wv" in state:
            self.wv = state["wv"]

    def _check_consistent(self) -> None:
        if isinstance(self.wv, KeyedVectors):
            self.wv._check_consistent()
        check_output_weights(self)

    def build_vocab(
        self,
        corpus_iterable: Sentences | None = None,
        corpus_file: CorpusPaths | None = None,
        update: bool = False,
        progress_per: int = 10000,
        keep_raw_vocab: bool = False,
        trim_rule: TrimRule | None = None,
        *,
        encoding: str | None = None,
        **kwargs: Any,
    ) -> None:
        """Count a corpus, choose the vocabulary, and make the weights.

        Parameters
        ----------
        corpus_iterable : iterable of sequences of hashable, or Source, optional
            The sentences. A 2-D array or a generator will do. Give either this or `corpus_file`.
        corpus_file : path, list of paths or EncodedCorpus, optional
            Text with one sentence a line, compressed or not; a folder or pattern of such files; or
            an encoded corpus.
        update : bool, default=False
            Add to the present vocabulary, whose words keep their rows and weights.
        progress_per : int, default=10000
            The number of sentences between two log messages.
        keep_raw_vocab : bool, default=False
            Keep the counts of all tokens in `raw_vocab`, which can take much memory.
        trim_rule : callable, optional
            `trim_rule(word, count, min_count)` returns gensim's `RULE_KEEP`, `RULE_DISCARD` or
            `RULE_DEFAULT`, and so overrides `min_count` for that word.
        encoding : str, optional
            The encoding of the text; by default the model's.
        **kwargs
            Passed to `prepare_vocab`.
        """
        # Only passed on if given, because a subclass's scan_vocab may not know it.
        options: dict[str, Any] = {} if encoding is None else {"encoding": encoding}
        with self._compact_raw_vocab(unless=keep_raw_vocab or kwargs.get("dry_run", False)):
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
        if not len(self.wv) and not self._engine_state.trains_next and not kwargs.get("dry_run"):
            logger.warning("the vocabulary is empty: %s", why_no_words(self))

    def build_vocab_from_freq(self, word_freq: Any, *args: Any, **kwargs: Any) -> None:
        """Choose the vocabulary and make the weights, from counts that you already have.

        Parameters
        ----------
        word_freq : dict
            Each word's count.
        *args
            `keep_raw_vocab`, `corpus_count`, `trim_rule` and `update`, in that order.
            `corpus_count` is the number of sentences, and the others are as for `build_vocab`.
        **kwargs
            The same, by name.
        """
        words = list(word_freq.keys())
        if (plain := plain_keys(words)) is not words:
            word_freq = {key: word_freq[word] for key, word in zip(plain, words, strict=False)}
        super().build_vocab_from_freq(word_freq, *args, **kwargs)

    @contextmanager
    def _compact_raw_vocab(self, unless: bool) -> Iterator[None]:
        """Make `raw_vocab` a `TokenCounts` during the block, if no user code could see it."""
        steps = (self.scan_vocab, self.prepare_vocab)
        if unless or not all(getattr(s, "__module__", "").startswith("w2vbench.") for s in steps):
            yield
            return
        before, self.raw_vocab = getattr(self, "raw_vocab", None), TokenCounts()
        try:
            yield
        finally:
            if isinstance(self.raw_vocab, TokenCounts):
                self.raw_vocab = before or defaultdict(int)

    def scan_vocab(
        self,
        corpus_iterable: Sentences | None = None,
        corpus_file: CorpusPaths | None = None,
        progress_per: int = 10000,
        workers: int | None = None,
        trim_rule: TrimRule | None = None,
        *,
        encoding: str | None = None,
    ) -> tuple[int, int]:
        """Count a corpus into `raw_vocab`. This is the first step of `build_vocab`.

        Parameters
        ----------
        corpus_iterable : iterable of sequences of hashable, or Source, optional
            The sentences. A 2-D array or a generator will do. Give either this or `corpus_file`.
        corpus_file : path, list of paths or EncodedCorpus, optional
            Text with one sentence a line, compressed or not; a folder or pattern of such files; or
            an encoded corpus.
        progress_per : int, default=10000
            The number of sentences between two log messages.
        workers : int, optional
            The number of threads; by default the model's.
        trim_rule : callable, optional
            As for `build_vocab`. It is used only if the model has a `max_vocab_size`.
        encoding : str, optional
            The encoding of the text; by default the model's.

        Returns
        -------
        tuple of int
            The numbers of words and of sentences.
        """
        self._engine_state.counted = None
        encoding = encoding or self.encoding
        source = source_of(
            corpus_iterable, corpus_file, encoding, not self._engine_state.trains_next
        )
        corpus = Corpus(source)
        if is_overridden(self, "_scan_vocab"):
            if corpus_file is not None:  # gensim would take it for one file of UTF-8
                corpus_iterable, corpus_file = TextSentences(source), None
            return super().scan_vocab(
                corpus_iterable, corpus_file, progress_per, workers, trim_rule
            )
        survives = partial(keep_vocab_item, trim_rule=trim_rule) if trim_rule else None
        if self._engine_state.client is not None:
            check_cluster_options(self._engine_state.device, self.softmax)
            if source._encoded_corpus is None:  # an encoded corpus already has its counts
                return self._scan_on_cluster(source, survives)
        # Cache the ids only if `train` follows at once, or an edit of the corpus would be noticed.
        caches_ids = corpus.notices_changes() or self._engine_state.trains_next
        threads = thread_count(workers or self.workers)
        logged = 0

        def report(counts: Counts) -> None:
            nonlocal logged
            if counts.sentences - logged >= progress_per:
                logged = counts.sentences
                logger.info("counted %i words in %i sentences", counts.words, counts.sentences)

        tokens: RawVocab
        if self.max_vocab_size:
            counts = count_with_pruning(
                corpus, threads, caches_ids, report, self.max_vocab_size, survives
            )
            tokens = counts.by_token
        else:
            tokens, counts = count_compactly(corpus, threads, caches_ids, report)
        if isinstance(tokens, TokenCounts) and not isinstance(self.raw_vocab, TokenCounts):
            tokens = tokens.as_dict()
        self.raw_vocab = tokens
        self._engine_state.counted = corpus if caches_ids else None
        if trim_rule is not None or not is_replacement(type(self)):
            corpus.user_code_ran()
        return counts.words, counts.sentences

    def _scan_on_cluster(self, source: Source, survives: Survives | None) -> tuple[int, int]:
        """Count a corpus into `raw_vocab` on the workers. Return its words and sentences."""
        from w2vbench.backends.dask.corpus import ClusterCorpus

        corpus = ClusterCorpus(self._engine_state.client, source)
        counts = corpus.count(self.max_vocab_size, survives)
        self.raw_vocab = defaultdict(int, counts.by_token)
        # A bag's data may change unnoticed before a later `train`. A change to a file is noticed.
        is_kept = self._engine_state.trains_next or not corpus.is_bag
        self._engine_state.counted = corpus if is_kept else None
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
        """Choose the vocabulary from `raw_vocab`. This is the second step of `build_vocab`.

        Parameters
        ----------
        update : bool, default=False
            Add to the present vocabulary, whose words keep their rows and weights.
        keep_raw_vocab : bool, default=False
            Keep the counts of all tokens in `raw_vocab`, which can take much memory.
        trim_rule : callable, optional
            `trim_rule(word, count, min_count)` returns gensim's `RULE_KEEP`, `RULE_DISCARD` or
            `RULE_DEFAULT`, and so overrides `min_count` for that word.
        min_count : int, optional
            Rarer words are left out; by default the model's.
        sample : float, optional
            The threshold of subsampling; by default the model's.
        dry_run : bool, default=False
            Only return the report, and leave the vocabulary as it is.

        Returns
        -------
        dict
            The numbers of words that are kept, dropped and subsampled.
        """
        update = update or fine_tuning.awaits_warm_up(self)
        min_count = self.min_count if min_count is None else min_count
        sample = self.sample if sample is None else sample
        if sample and not sample > 0:
            raise ValueError(f"sample must not be negative, not {sample}")
        counts = vocabulary.counts_of(self.raw_vocab)
        self.effective_min_count = vocabulary.effective_min_count(
            counts, min_count, self.max_final_vocab
        )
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
            adds_keys = self.unk_token is not None or self.null_word
            sorts_next = bool(self.sorted_vocab) and not adds_keys and type(self.wv) is KeyedVectors
            vocabulary.replace_words(self.wv, words, kept_counts, sorts_next)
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
        """Set `cum_table`, from which negatives are drawn, by the counts and `ns_exponent`.

        Parameters
        ----------
        domain : int, default=2**31 - 1
            The table's last and highest value.
        """
        counts = self.wv.expandos.get("count", np.zeros(0, np.int64))
        self.cum_table = cumulative_noise(counts, self.ns_exponent, domain)

    def prepare_weights(self, update: bool = False) -> None:
        """Make the weights. This is the last step of `build_vocab`.

        Parameters
        ----------
        update : bool, default=False
            Keep the present weights, and add rows for the new keys.
        """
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

    def _follow_order(self, order: Integers) -> None:
        """Reorder the output vectors and the noise distribution along with the keys of `wv`."""
        fit_output_weights(self)
        if getattr(self, "syn1neg", None) is not None and not self.tie_vectors:
            self.syn1neg = self.syn1neg[order]
        if self.cum_table is not None:
            shares = np.diff(self.cum_table, prepend=0)
            shares = np.pad(shares, (0, len(order) - len(shares)))
            self.cum_table = np.cumsum(shares[order]).astype(np.uint32)

    def _count_for_fine_tuning(
        self, sentences: Sentences | None, corpus_file: CorpusPaths | None, **options: Any
    ) -> dict[str, Any]:
        """Count the corpus that is about to be trained, and return its totals for `train`."""
        with self._training_next():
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
            Accepted for compatibility with gensim, and not used.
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
        assert epochs is not None  # gensim's check has refused that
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
        state = self._engine_state
        counted, state.counted = state.counted, None
        if state.client is not None:
            check_cluster_options(state.device, self.softmax)
        return open_backend(source, state.device, state.client, counted)

    def _check_corpus_sanity(
        self, corpus_iterable: Any = None, corpus_file: CorpusPaths | None = None, passes: int = 1
    ) -> None:
        source_of(corpus_iterable, corpus_file, self.encoding)
