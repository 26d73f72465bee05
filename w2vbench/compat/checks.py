"""Refuses settings and subclasses that the kernels cannot train."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from w2vbench._runtime.machine import check_workers
from w2vbench.backends.devices import check_device, check_device_options
from w2vbench.training.task import check_size

if TYPE_CHECKING:
    from w2vbench.compat.base import EngineModel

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


def is_overridden(model: EngineModel, hook: str) -> bool:
    """Return whether a method of gensim's class has been replaced, on the model or its class."""
    method = getattr(model, hook)
    return getattr(method, "__func__", method) is not getattr(model._gensim_class, hook)


def check_sizes(vector_size: int, window: int, negative: int, workers: int) -> None:
    """Raise `ValueError` if one of these settings is out of range."""
    check_size("vector_size", vector_size)
    check_size("window", window)
    check_size("negative", negative, minimum=0)
    check_workers(workers)


def check_objective(softmax: bool, hs: int, negative: int, tie_vectors: bool) -> None:
    """Raise `ValueError` if these settings of the objective cannot be combined."""
    if softmax and hs:
        raise ValueError("softmax=True and hs=1 are two forms of one objective; choose one")
    if tie_vectors and not (softmax or negative):
        raise ValueError("tie_vectors needs output vectors: use negative sampling or softmax=True")


def check_trainable(model: EngineModel) -> None:
    """Raise an error that says why, if the model cannot be trained as it is."""
    check_objective(model.softmax, model.hs, model.negative, model.tie_vectors)
    device = check_device(model._engine_state.device)
    check_device_options(device, bool(model.hs), model.softmax, model.deterministic)
    check_sizes(model.vector_size, model.window, model.negative, model.workers)
    for name in ("alpha", "min_alpha"):
        if not 0 <= getattr(model, name) < math.inf:
            raise ValueError(f"{name} must be finite and not negative, not {getattr(model, name)}")
    for hook in UNSUPPORTED_HOOKS:
        if is_overridden(model, hook):
            raise NotImplementedError(
                f"{type(model).__name__} overrides {hook}, which w2vbench's trainer never calls; "
                f"use callbacks, or subclass gensim's {model._gensim_class.__name__}"
            )
    if not len(model.wv) and "count" in model.wv.expandos:
        raise RuntimeError(f"the vocabulary is empty: {why_no_words(model)}")


def why_no_words(model: EngineModel) -> str:
    """Return the reason why the vocabulary is empty, for a message."""
    if not (model.corpus_total_words or model.raw_vocab):
        return "the corpus is empty"
    return f"no word reaches min_count={model.effective_min_count} (or passes trim_rule)"
