"""Callbacks for `Word2Vec` and `StarSpace`: early stopping and checkpoints."""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gensim.models.callbacks import CallbackAny2Vec

from w2vbench._runtime.arrays import Floats
from w2vbench.compat.word2vec import Word2Vec
from w2vbench.io.atomic import check_location
from w2vbench.io.files import FilePath
from w2vbench.io.paths import refuse_safetensors_name
from w2vbench.starspace.model import StarSpace
from w2vbench.training.early_stopping import BestEpoch

__all__ = ["Checkpoint", "EarlyStopping"]

Model = Word2Vec | StarSpace


class EarlyStopping(CallbackAny2Vec):
    """Ends training once the model's score has stopped improving.

    Parameters
    ----------
    score : callable, optional
        `score(model)` is higher for a better model. The default is minus the epoch's loss.
    patience : int, default=2
        Stop after this many epochs in a row that fail to beat the best score.
    min_delta : float, default=0.0
        The least gain that counts as beating it.
    restore_best : bool, optional
        End with the weights of the best epoch, which takes a copy of them. That is the default only
        with a `score`, since the loss can rise while the vectors still improve.
    """

    def __init__(
        self,
        score: Callable[[Any], float] | None = None,
        patience: int = 2,
        min_delta: float = 0.0,
        restore_best: bool | None = None,
    ) -> None:
        if patience < 1 or not min_delta >= 0:
            raise ValueError("patience must be at least 1, and min_delta must not be negative")
        self.score = score or (lambda model: -_last_loss(model))
        self.patience, self.min_delta = patience, min_delta
        self.restore_best = score is not None if restore_best is None else restore_best
        self._run_state: dict[str, Any] = {}  # `CallbackDispatcher` replaces it for each run

    @property
    def scores(self) -> list[float]:
        """The score after each epoch of the last training."""
        return BestEpoch(self._run_state).scores

    @property
    def best_epoch(self) -> int | None:
        """The index of the best score in `scores`, or None before the first."""
        return BestEpoch(self._run_state).index

    def on_train_begin(self, model: Model) -> None:
        """Stop a resumed run at once if it had already stopped improving.

        Parameters
        ----------
        model : Word2Vec or StarSpace
            The model that is being trained.
        """
        self._stop_if_stalled(model)

    def on_epoch_end(self, model: Model) -> None:
        """Score the model, and stop training if it has not improved for `patience` epochs.

        Parameters
        ----------
        model : Word2Vec or StarSpace
            The model that is being trained.
        """
        score, weights = float(self.score(model)), _weights(model) if self.restore_best else []
        BestEpoch(self._run_state).record(score, weights, self.min_delta)
        self._stop_if_stalled(model)

    def _stop_if_stalled(self, model: Model) -> None:
        if BestEpoch(self._run_state).epochs_since >= self.patience:
            model.stop_training = True

    def on_train_end(self, model: Model) -> None:
        """Put the best epoch's weights back, if they were kept.

        Parameters
        ----------
        model : Word2Vec or StarSpace
            The model that is being trained.
        """
        BestEpoch(self._run_state).restore(_weights(model))


class Checkpoint(CallbackAny2Vec):
    """Saves the model during training, and when training ends.

    Each save replaces one file in one step, so a run that is killed leaves the last one whole. Go
    on with `Word2Vec.load(path).resume(corpus)`. A `StarSpace` has no `resume`: load it and call
    `train`, which starts a new schedule of learning rates.

    Parameters
    ----------
    path : path
        Where to save.
    every : int, default=1
        The number of epochs between two saves.
    """

    _runs_last = True

    def __init__(self, path: FilePath, every: int = 1) -> None:
        if every < 1:
            raise ValueError(f"every must be at least 1, not {every}")
        self.path, self.every = Path(path).expanduser(), every
        refuse_safetensors_name(self.path)
        check_location(self.path)

    def on_epoch_end(self, model: Model) -> None:
        """Save the model if `every` more epochs are done.

        Parameters
        ----------
        model : Word2Vec or StarSpace
            The model that is being trained.
        """
        if _epochs_done(model) % self.every == 0:
            self._save(model)

    def on_train_end(self, model: Model) -> None:
        """Save the finished model.

        Parameters
        ----------
        model : Word2Vec or StarSpace
            The model that is being trained.
        """
        self._save(model)

    def _save(self, model: Model) -> None:
        if isinstance(model, StarSpace):
            model.save(self.path)
        else:
            model.save(self.path, sep_limit=sys.maxsize)


def _last_loss(model: Model) -> float:
    return model.history[-1].loss if isinstance(model, StarSpace) else model.losses[-1]


def _epochs_done(model: Model) -> int:
    if isinstance(model, StarSpace):
        return len(model.history)
    assert model.unfinished_training is not None
    return model.unfinished_training["epochs_done"]


def _weights(model: Model) -> list[Floats]:
    if isinstance(model, StarSpace):
        return list(model._trained.tables)
    outputs = (getattr(model, name, None) for name in ("syn1", "syn1neg"))
    return [model.wv.vectors, *(weights for weights in outputs if weights is not None)]
