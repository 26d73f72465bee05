"""The state of a model that gensim's classes do not have, and that `save` leaves out."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from w2vbench.compat.task import TaskReader

if TYPE_CHECKING:
    from distributed import Client

    from w2vbench.backends.dask.corpus import ClusterCorpus
    from w2vbench.compat.base import EngineModel
    from w2vbench.corpus.cache import Corpus


@dataclass
class EngineState:
    """Where a model trains, and what it caches between calls. Copies keep only `device`."""

    device: str = "cpu"
    client: Client | None = None
    tasks: TaskReader = field(default_factory=TaskReader)
    # The corpus that `scan_vocab` read, if `train` may use its cached ids.
    counted: Corpus | ClusterCorpus | None = None
    # Whether the method that is counting will train at once, before the user can change the corpus.
    trains_next: bool = False


class CheckedSetting:
    """An attribute of a model that is checked when it is set, and stored in its `EngineState`.

    A saved gensim model may have an attribute of the user's by the same name. That one is returned
    until the setting is assigned.
    """

    def __init__(self, check: Callable[[Any], Any]) -> None:
        self._check = check

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, model: EngineModel | None, owner: type) -> Any:
        if model is None:
            return self
        return model.__dict__.get(self._name, getattr(model._engine_state, self._name))

    def __set__(self, model: EngineModel, value: Any) -> None:
        setattr(model._engine_state, self._name, self._check(value))
        self.__delete__(model)

    def __delete__(self, model: EngineModel) -> None:
        model.__dict__.pop(self._name, None)
