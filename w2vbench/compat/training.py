"""Runs the epochs of one `train` call on a backend, with gensim's callbacks and logging."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from w2vbench._runtime.arrays import Vocabulary
from w2vbench._runtime.machine import thread_count
from w2vbench._runtime.progress import training_progress
from w2vbench.backends.interface import Backend
from w2vbench.compat import fine_tuning
from w2vbench.compat.checks import is_overridden
from w2vbench.compat.keyedvectors.storage import unknown_row
from w2vbench.training.callbacks import CallbackDispatcher
from w2vbench.training.epoch import Epoch, Totals
from w2vbench.training.task import TrainingTask

if TYPE_CHECKING:
    from w2vbench.compat.base import EngineModel


def decay_power(epochs: int, parts: int, skip_gram: bool) -> float:
    """Return the power p of the schedule: at progress t, the rate has made t ** p of its fall.

    With `corpus_file`, each of gensim's workers lowers the learning rate only by its own progress
    through the whole file. So within an epoch the rate falls 1 / `parts` as far as it should, and
    stays higher, which gives better vectors in short runs. This curve has the same mean rate, but
    it has no jumps and ends at `min_alpha`. With one part, both are a straight line.
    """
    if parts == 1:
        return 1
    mean_fall = (epochs - 1 + 1 / parts) / (2 * epochs)
    if not skip_gram:
        # CBOW is still far from converged in a short run, and needs a higher rate to match gensim,
        # whose workers also read some text twice. In a long run, that would only add noise.
        mean_fall *= (epochs + 4) / (epochs + 10)
    return 1 / mean_fall - 1  # the mean of t ** p is 1 / (p + 1)


@dataclass
class Run:
    """One call of `train` or `resume`, which does what is left of `model.unfinished_training`."""

    model: EngineModel
    backend: Backend
    callbacks: Sequence[Any]
    from_file: bool  # whether the corpus was given as `corpus_file`
    queue_factor: int = 2
    trained_words: int = 0
    words: int = 0
    _vocabulary: Vocabulary | None = None

    def __post_init__(self) -> None:
        assert self.model.unfinished_training is not None
        self.state = self.model.unfinished_training
        self.total_examples, self.total_words = self.state["examples"], self.state["words"]
        self.dispatcher = CallbackDispatcher(
            self.model, self.callbacks, self.backend.synchronize, self.state
        )

    def train(self, report_delay: float) -> None:
        """Train the remaining epochs, and call the callbacks around them."""
        model, start = self.model, time.perf_counter()
        self.dispatcher.begin_training()
        with closing(self.backend), training_progress(report_delay) as show_progress:
            if fine_tuning.awaits_warm_up(model):
                self._warm_up()
            for number in range(self.state["epochs_done"], model.epochs):
                if not self.dispatcher.begin_epoch():
                    break
                self._train_epoch(number, show_progress)
                model.unfinished_training = self.state | {"epochs_done": number + 1}
                self.dispatcher.end_epoch()
        model._log_train_end(self.words, self.trained_words, time.perf_counter() - start, 0)
        model.train_count += 1
        model.unfinished_training = None
        model._clear_post_train()
        self.dispatcher.end_training()

    def _warm_up(self) -> None:
        """Fit the output weights to the frozen pretrained vectors, at a constant learning rate."""
        model = self.model
        for _ in range(0 if model.tie_vectors else fine_tuning.WARM_UP_EPOCHS):
            task = replace(model._make_task(), locks=fine_tuning.warm_up_locks(model))
            self._run_pass(task, 0, lambda progress: model.alpha, False, lambda totals: None)
        fine_tuning.end_warm_up(model)

    def _train_epoch(self, number: int, show_progress: Callable[[float, int], None]) -> None:
        model, start = self.model, time.perf_counter()

        power = 1.0
        if not is_overridden(model, "_get_next_alpha"):
            power = decay_power(model.epochs, self._file_parts(), bool(model.sg))

        def rate(progress: float) -> float:
            if power != 1:
                progress = ((number + progress) / model.epochs) ** power * model.epochs - number
            return model._get_next_alpha(progress, number)

        def report(totals: Totals) -> None:
            show_progress((number + totals.progress) / model.epochs, self.words + totals.words)

        is_last = number == model.epochs - 1
        totals = self._run_pass(model._make_task(), number, rate, is_last, report)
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
            mixes_jobs=self._file_parts() > 1,
            total_epochs=model.epochs,
            is_last=is_last,
        )
        try:
            totals = self.backend.train_epoch(
                task, self._current_vocabulary(), unknown_row(model.wv), epoch, report
            )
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

    def _file_parts(self) -> int:
        """Return how many parts of the corpus gensim would read side by side in this call."""
        if not (self.from_file and self.backend.can_mix_jobs):
            return 1
        return thread_count() if self.model.workers == -1 else self.model.workers

    def _counted_words(self) -> int | None:
        """Return the corpus's number of words, if it seems to be the one that was counted.

        The approximations depend on that number, and the first sentences estimate it badly.
        """
        is_counted = self.total_examples == self.model.corpus_count
        return self.model.corpus_total_words if is_counted else None

    def _current_vocabulary(self) -> Vocabulary:
        """Return the model's vocabulary, as a new object if a callback has changed it."""
        live = self.model.wv.key_to_index
        if not self.dispatcher.callbacks and type(live) is dict:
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
