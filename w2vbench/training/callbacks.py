"""Calls gensim-style callbacks around the epochs of any model's training."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol

EVENTS = ("on_train_begin", "on_epoch_begin", "on_epoch_end", "on_train_end")


class Stoppable(Protocol):
    """A model whose training a callback can end."""

    stop_training: bool


class CallbackDispatcher:
    """Tells the callbacks of one training run about each event, and gives them the model.

    Parameters
    ----------
    model : Stoppable
        The model that is being trained.
    callbacks : iterable
        Objects with a method for each of `EVENTS`. Those with the attribute `_runs_last` are called
        after the others, so that a checkpoint sees what those did.
    refresh : callable
        Called before each callback, to bring what the model shows up to date with its weights.
    state : dict
        Gets a dict for each callback that has the attribute `_run_state`, which is set to that
        dict. If a checkpoint saves `state`, those callbacks can resume.
    """

    def __init__(
        self,
        model: Stoppable,
        callbacks: Iterable[Any],
        refresh: Callable[[], object],
        state: dict[str, Any],
    ) -> None:
        self._model, self._refresh = model, refresh
        self.callbacks = sorted(callbacks, key=lambda it: hasattr(it, "_runs_last"))
        stateful = (it for it in self.callbacks if hasattr(it, "_run_state"))
        for number, callback in enumerate(stateful):
            callback._run_state = state.setdefault(f"callback {number}", {})

    def begin_training(self) -> None:
        """Clear the model's `stop_training`, and call `on_train_begin`."""
        self._model.stop_training = False
        self._notify("on_train_begin")

    def begin_epoch(self) -> bool:
        """Call `on_epoch_begin` unless training has been stopped. Return whether it goes on."""
        if not self._model.stop_training:
            self._notify("on_epoch_begin")
        return not self._model.stop_training

    def end_epoch(self) -> None:
        """Call `on_epoch_end`."""
        self._notify("on_epoch_end")

    def end_training(self) -> None:
        """Call `on_train_end`."""
        self._notify("on_train_end")

    def _notify(self, event: str) -> None:
        for callback in self.callbacks:
            self._refresh()
            getattr(callback, event)(self._model)
