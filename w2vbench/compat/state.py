"""The attributes of a `Word2Vec`, which the groups of its methods share."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from typing import Any

import gensim.models

from w2vbench._runtime.arrays import Floats, Token
from w2vbench.backends.devices import check_client, check_device
from w2vbench.compat.keyedvectors import KeyedVectors
from w2vbench.compat.persistence import SavedAsGensim
from w2vbench.compat.task import TaskReader

PICKLED_DEVICE = "w2vbench_device"


@dataclass
class _Unsaved:
    """The state of a model that `save` leaves out. Copies and pickles keep only `device`."""

    counted: Any = None  # the corpus that `scan_vocab` read, if `train` can use its ids
    is_one_call: bool = False  # one method is both counting and training
    tasks: TaskReader = field(default_factory=TaskReader)
    device: str = "cpu"
    client: Any = None


class UnsavedSetting:
    """A checked attribute that lives in `_Unsaved`.

    A saved gensim model may have an attribute of the user's by the same name. That one is returned
    until the setting is assigned.
    """

    def __init__(self, check: Callable[[Any], Any]) -> None:
        self._check = check

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, model: State | None, owner: type) -> Any:
        if model is None:
            return self
        return model.__dict__.get(self._name, getattr(model._unsaved, self._name))

    def __set__(self, model: State, value: Any) -> None:
        setattr(model._unsaved, self._name, self._check(value))
        self.__delete__(model)

    def __delete__(self, model: State) -> None:
        model.__dict__.pop(self._name, None)


class State(SavedAsGensim, gensim.models.Word2Vec):
    min_count: int
    sample: float
    alpha: float
    min_alpha: float
    syn1neg: Floats
    losses: list[float]

    __slots__ = ("_unsaved_slot",)
    _unsaved_slot: _Unsaved

    device = UnsavedSetting(lambda name: "cpu" if name is None else check_device(name))
    client = UnsavedSetting(check_client)

    _gensim_class = gensim.models.Word2Vec
    # For saved models that lack these attributes.
    encoding = "utf-8"
    compute_loss = softmax = tie_vectors = deterministic = False
    unk_token: Token | None = None
    stop_training = False  # a callback sets it to end `train` before the next epoch
    unfinished_training: dict[str, Any] | None = None  # what `resume` needs

    @contextmanager
    def _in_one_call(self) -> Iterator[None]:
        self._unsaved.is_one_call = True
        try:
            yield
        finally:
            self._unsaved.is_one_call = False

    @property
    def _unsaved(self) -> _Unsaved:
        if not hasattr(self, "_unsaved_slot"):  # loading does not run __init__
            self._unsaved_slot = _Unsaved()
        return self._unsaved_slot

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "wv" and isinstance(value, KeyedVectors):
            value._models().add(self)
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        device = self._unsaved.device
        return super().__getstate__() | ({} if device == "cpu" else {PICKLED_DEVICE: device})

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # Checked only when training starts, so that a machine with no GPU can still query.
        self._unsaved.device = self.__dict__.pop(PICKLED_DEVICE, "cpu")
        self.losses = copy(state.get("losses", []))
        if "wv" in state:
            self.wv = state["wv"]
