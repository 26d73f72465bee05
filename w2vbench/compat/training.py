"""gensim's `train`: its checks, callbacks and bookkeeping around the engine's epochs."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import gensim.models

from w2vbench.arrays import Vocabulary
from w2vbench.backends.cuda.residence import Residence
from w2vbench.backends.devices import check_device_options
from w2vbench.backends.machine import thread_count
from w2vbench.backends.task import TrainingTask, check_size
from w2vbench.compat import fine_tuning
from w2vbench.compat.corpora import with_unknown_words
from w2vbench.compat.task import TaskReader
from w2vbench.engine.corpus import Corpus
from w2vbench.engine.progress import training_progress
from w2vbench.engine.training import Epoch, Totals, train_epoch

# Parts of gensim's own training loop, which has no counterpart here.
UNSUPPORTED_HOOKS = (
    "_do_train_job",
    "_do_train_epoch",
    "_train_epoch",
    "_train_epoch_corpusfile",
    "_worker_loop",
    "_worker_loop_corpusfile",
    "_job_producer",
    "_get_thread_working_mem",
    "_raw_word_count",
    "_log_epoch_progress",
    "_log_progress",
)


def is_overridden(model: Any, hook: str) -> bool:
    method = getattr(model, hook)
    return getattr(method, "__func__", method) is not getattr(gensim.models.Word2Vec, hook)


def check_sizes(vector_size: int, window: int, negative: int, workers: int) -> None:
    check_size("vector_size", vector_size)
    check_size("window", window)
    check_size("negative", negative, least=0)
    if workers < 1 and workers != -1:
        raise ValueError(f"workers must be positive, or -1 for all cores, not {workers}")


def check_objective(softmax: bool, hs: int, negative: int, tie_vectors: bool) -> None:
    if softmax and hs:
        raise ValueError("softmax=True and hs=1 are two forms of one objective; choose one")
    if tie_vectors and not (softmax or negative):
        raise ValueError("tie_vectors needs output vectors: use negative sampling or softmax=True")


def check_trainable(model: Any) -> None:
    check_objective(model.softmax, model.hs, model.negative, model.tie_vectors)
    check_device_options(model._unsaved.device, bool(model.hs), model.softmax, model.deterministic)
    check_sizes(model.vector_size, model.window, model.negative, model.workers)
    for name in ("alpha", "min_alpha"):
        if not 0 <= getattr(model, name) < math.inf:
            raise ValueError(f"{name} must be finite and not negative, not {getattr(model, name)}")
    for hook in UNSUPPORTED_HOOKS:
        if is_overridden(model, hook):
            raise NotImplementedError(
                f"{type(model).__name__} overrides {hook}, which w2vbench's trainer never calls; "
                "use callbacks, or subclass gensim's Word2Vec"
            )
    if not len(model.wv) and "count" in model.wv.expandos:
        raise RuntimeError(f"the vocabulary is empty: {why_no_words(model)}")


def why_no_words(model: Any) -> str:
    if not (model.corpus_total_words or model.raw_vocab):
        return "the corpus is empty"
    return f"no word reaches min_count={model.effective_min_count} (or passes trim_rule)"


@dataclass
class Run:
    """One call of `train` or `resume`, which does what is left of `model.unfinished_training`."""

    model: Any
    corpus: Corpus
    tasks: TaskReader
    queue_factor: int
    callbacks: Sequence[Any]
    trained_words: int = 0
    words: int = 0
    _vocabulary: Vocabulary | None = None

    def __post_init__(self) -> None:
        self._residence = Residence()
        self.state = self.model.unfinished_training
        self.total_examples, self.total_words = self.state["examples"], self.state["words"]
        # A checkpoint must see what the other callbacks did, and hold what they need to go on.
        self.callbacks = sorted(self.callbacks, key=lambda it: hasattr(it, "_runs_last"))
        for number, keeper in enumerate(it for it in self.callbacks if hasattr(it, "_run_state")):
            keeper._run_state = self.state.setdefault(f"callback {number}", {})

    def train(self, report_delay: float) -> None:
        model, start = self.model, time.perf_counter()
        model.stop_training = False
        self._notify("on_train_begin")
        if fine_tuning.awaits_warm_up(model):
            self._warm_up()
        with training_progress(report_delay) as show_progress, self._residence:
            for number in range(self.state["epochs_done"], model.epochs):
                if not model.stop_training:
                    self._notify("on_epoch_begin")
                if model.stop_training:
                    break
                self._train_epoch(number, show_progress)
                model.unfinished_training = self.state | {"epochs_done": number + 1}
                self._notify("on_epoch_end")
        model._log_train_end(self.words, self.trained_words, time.perf_counter() - start, 0)
        model.train_count += 1
        model.unfinished_training = None
        model._clear_post_train()
        self._notify("on_train_end")

    def _notify(self, event: str) -> None:
        for callback in self.callbacks:
            self._residence.bring_back()
            self.corpus.user_code_ran()
            getattr(callback, event)(self.model)

    def _warm_up(self) -> None:
        model = self.model
        for _ in range(0 if model.tie_vectors else fine_tuning.WARM_UP_EPOCHS):
            task = replace(self.tasks.read(model), locks=fine_tuning.warm_up_locks(model))
            self._run_pass(task, 0, lambda progress: model.alpha, False, lambda totals: None)
        fine_tuning.end_warm_up(model)

    def _train_epoch(self, number: int, show_progress: Callable[[float, int], None]) -> None:
        model, start = self.model, time.perf_counter()

        def rate(progress: float) -> float:
            return model._get_next_alpha(progress, number)

        def report(totals: Totals) -> None:
            show_progress((number + totals.progress) / model.epochs, self.words + totals.words)

        is_last = number == model.epochs - 1
        totals = self._run_pass(self.tasks.read(model), number, rate, is_last, report)
        seconds = time.perf_counter() - start
        self.trained_words += totals.trained_words
        self.words += totals.words
        if isinstance(model.losses, list):  # a saved model may hold a user's own attribute
            model.losses.append(totals.loss / totals.examples if totals.examples else math.nan)
        if model.compute_loss:
            model.running_training_loss += totals.loss
        model.total_train_time += seconds
        model._log_epoch_end(
            number,
            totals.sentences,
            self.total_examples,
            totals.words,
            self.total_words,
            totals.trained_words,
            seconds,
            False,
        )

    def _run_pass(
        self,
        task: TrainingTask,
        number: int,
        rate: Callable[[float], float],
        is_last: bool,
        report: Callable[[Totals], None],
    ) -> Totals:
        model = self.model
        epoch = Epoch(
            rate=rate,
            expected_sentences=self.total_examples,
            expected_words=self.total_words or self._counted_words(),
            seed=int.from_bytes(model.random.bytes(8), "little"),
            workers=model.workers,
            queue_factor=self.queue_factor,
            deterministic=bool(model.deterministic),
            device=model._unsaved.device,
            residence=self._residence,
        )
        try:
            totals = self._train_pass(task, epoch, is_last, report)
        except FloatingPointError:
            raise FloatingPointError(
                f"in epoch {number + 1}, the weights are not finite (NaN or inf) or have "
                f"diverged; lower alpha={model.alpha:g}, or check the vectors that were set by hand"
            ) from None
        finally:
            model.wv.norms = None
        if not totals.words:
            raise ValueError(self._why_nothing_was_read(number))
        return totals

    def _train_pass(
        self, task: TrainingTask, epoch: Epoch, is_last: bool, report: Callable[[Totals], None]
    ) -> Totals:
        threads = thread_count(epoch.workers)
        data = self.corpus.next_pass(self._current_vocabulary(), threads, is_last)
        return train_epoch(task, with_unknown_words(data, self.model.wv), epoch, report)

    def _counted_words(self) -> int | None:
        """The shortcuts follow the corpus's size, which its first sentences tell badly."""
        is_counted = self.total_examples == self.model.corpus_count
        return self.model.corpus_total_words if is_counted else None

    def _current_vocabulary(self) -> Vocabulary:
        """Return the model's vocabulary, as a new object if a callback has changed it."""
        live = self.model.wv.key_to_index
        if not self.callbacks and type(live) is dict:
            return live
        if self._vocabulary is None or self._vocabulary != live:
            self._vocabulary = dict(live)
        return self._vocabulary

    def _why_nothing_was_read(self, epoch: int) -> str:
        count, unit = self.total_examples, "sentences"
        if not count:
            count, unit = self.total_words, "words"
        return (
            f"the corpus is empty in epoch {epoch + 1}: {count or 0} {unit} expected, none read. "
            "A generator can be read only once; give each call its own, or pass a list"
        )
