"""The class that users meet."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

import w2vbench
from w2vbench.engine.files import FilePath
from w2vbench.engine.formats.word2vec_reader import ReadOptions, read_word2vec
from w2vbench.starspace import files
from w2vbench.starspace.bags import Singles
from w2vbench.starspace.candidates import Candidates, running_keys
from w2vbench.starspace.dictionary import Dictionary
from w2vbench.starspace.lessons import make_lesson
from w2vbench.starspace.metrics import Evaluation
from w2vbench.starspace.ranking import Exam
from w2vbench.starspace.reading import read_task, read_tasks
from w2vbench.starspace.settings import Settings
from w2vbench.starspace.space import Side, Space
from w2vbench.starspace.tasks import KINDS, Kind, Name, Task, Text
from w2vbench.starspace.training import Epoch, train_space

if TYPE_CHECKING:
    from w2vbench import KeyedVectors

Data: TypeAlias = Task | FilePath
Hits: TypeAlias = list[list[tuple[Name, float]]]


class StarSpace:
    """Embeds bags of features so that each query lies near its targets.

    It takes the fields of `Settings` as arguments. Wherever a `Task` is wanted, a path will do,
    and so will the task's fields as arguments.
    """

    def __init__(self, **settings: Any) -> None:
        self.settings = Settings(**settings).checked()
        self.kinds: list[str] = []  # of the tasks of the last training
        self.history: list[Epoch] = []  # likewise
        self._space: Space | None = None
        self._cache: dict[object, Any] = {}

    def train(
        self,
        *data: Data,
        validation: Data | None = None,
        on_epoch: Callable[[Epoch], object] | None = None,
        **fields: Any,
    ) -> "StarSpace":
        """Train on a mix of tasks. A model that has rows goes on from them, and adds new tokens.

        With `validation`, stop once its loss no longer falls, and keep the best epoch.
        """
        settings = self._checked_settings()
        tasks = [_as_task(given, fields) for given in data or [None]]
        readings = read_tasks(tasks, settings)
        old = self._space or Space.of(Dictionary(), settings.dim, [np.empty((0, 0))])
        dictionary = old.dictionary.extended(list(dict.fromkeys(readings)), settings)
        lessons = [
            make_lesson(KINDS[task.kind], reading, dictionary, settings, task.weight)
            for task, reading in zip(tasks, readings, strict=True)
        ]
        del readings
        held_out = None
        if validation is not None:
            task = _like(tasks[0], validation)
            held_out = make_lesson(KINDS[task.kind], read_task(task, settings), dictionary, settings)

        def finish_epoch(epoch: Epoch) -> None:
            self.history.append(epoch)
            if on_epoch:
                self._cache = {}
                on_epoch(epoch)

        random = np.random.default_rng(settings.seed)
        space, before = old.grown(dictionary, settings, random), (self._space, self.kinds)
        self._space, self.kinds, self.history = space, [task.kind for task in tasks], []
        try:
            train_space(space, lessons, held_out, settings, random, finish_epoch)
        except FloatingPointError:
            self._space, self.kinds = before
            raise
        finally:
            self._cache = {}
        return self

    def embed(self, texts: Iterable[Text], side: str = "query") -> Singles:
        """Return a vector for each text: zeros, if it has no known feature.

        The dot product of a query's vector and a target's is their similarity.
        """
        if side not in ("query", "target"):
            raise ValueError(f"side must be 'query' or 'target', not {side!r}")
        settings = self._checked_settings()
        examples = self.space.dictionary.encode(read_task(Task(texts=texts), settings))
        return self.space.embed(examples.bags, examples.wholes(), Side[side.upper()], settings)

    def predict(
        self, texts: Iterable[Text], k: int = 1, *, candidates: Iterable[Text] | None = None
    ) -> Hits:
        """Return each text's best `k` labels with their scores: none, if it has no known feature.

        With `candidates`, return places in that list instead of labels.
        """
        return self._best(Task(texts=texts), k, candidates, exclude_query=False)

    def recommend(
        self,
        histories: Iterable[Iterable[Any]],
        k: int = 10,
        *,
        candidates: Iterable[Text] | None = None,
    ) -> Hits:
        """Return the best `k` labels for each list of labels, other than those.

        With `candidates`, a history is a list of texts, and places among the candidates come back.
        """
        task = Task(labels=histories) if candidates is None else Task(documents=histories)
        return self._best(task, k, candidates, exclude_query=True)

    def evaluate(
        self,
        data: Data | None = None,
        *,
        candidates: FilePath | Iterable[Text] | None = None,
        known: Sequence[Data] = (),
        exclude_query: bool = False,
        pairs_per_example: int = 1000,
        **fields: Any,
    ) -> Evaluation:
        """Rank each example's targets among the labels, or among `candidates`.

        Filtered ranks leave out an example's other labels, and the answers that the `known` data
        give to the same query. With `exclude_query`, even raw ranks leave out the query's labels.
        """
        _check_count("pairs_per_example", pairs_per_example)
        task = _as_task(data, fields, self.kinds[0] if self.kinds else "classification")
        if isinstance(known, Task | str | os.PathLike):
            known = [known]
        exam = self.exam(task, candidates)
        readings = [read_task(_like(task, given), exam.settings) for given in known]
        return exam.evaluate(pairs_per_example, readings, exclude_query)

    def exam(self, task: Task, candidates: FilePath | Iterable[Text] | None) -> Exam:
        settings = self._checked_settings()
        reading = read_task(task, settings)
        if reading.has_documents and candidates is None:
            raise ValueError("documents must be ranked among candidates (a basedoc)")
        rivals = self._candidates(candidates, settings, task.encoding)
        return Exam(self.space, settings, KINDS[task.kind], reading, rivals)

    @property
    def space(self) -> Space:
        if self._space is None:
            raise RuntimeError("the model has not been trained")
        return self._space

    @property
    def labels(self) -> list[Name]:
        """The labels without their prefix, the most frequent first."""
        return list(self.space.dictionary.labels)

    @property
    def word_vectors(self) -> "KeyedVectors":
        """A copy of the words' rows, as queries use them."""
        dictionary = self.space.dictionary
        return self._keyed(dictionary.words, dictionary.word_rows, Side.QUERY)

    @property
    def label_vectors(self) -> "KeyedVectors":
        """A copy of the labels' rows, as targets use them."""
        dictionary = self.space.dictionary
        return self._keyed(dictionary.labels, dictionary.label_rows, Side.TARGET)

    def save(self, path: FilePath) -> None:
        """Write the whole model, atomically and with no pickle."""
        files.write_model(path, self.space, self._checked_settings(), self.kinds)

    @classmethod
    def load(cls, path: FilePath) -> "StarSpace":
        model = cls()
        model._space, model.settings, model.kinds = files.read_model(path)
        return model

    def save_tsv(self, path: FilePath) -> None:
        """Write the original's .tsv, which has no settings, no n-grams and only one table."""
        side = Side.QUERY if self._labels_are_queries() else Side.TARGET
        files.write_tsv(path, self.space, side, self.settings.label_prefix)

    @classmethod
    def load_tsv(cls, path: FilePath, encoding: str = "utf-8", **settings: Any) -> "StarSpace":
        """Read the original's .tsv. Pass the settings that it was trained with."""
        keys, _, vectors = read_word2vec(path, ReadOptions(encoding=encoding, no_header=True))
        return cls._of_vectors(keys, vectors, settings)

    @classmethod
    def from_vectors(cls, vectors: Any, **settings: Any) -> "StarSpace":
        """Start from `KeyedVectors`. Keys that have the label prefix become labels."""
        return cls._of_vectors(vectors.index_to_key, vectors.vectors, settings)

    @classmethod
    def _of_vectors(cls, keys: list[Any], vectors: Any, settings: dict[str, Any]) -> "StarSpace":
        model = cls(**{"dim": vectors.shape[1]} | settings)
        if model.settings.dim != vectors.shape[1]:
            raise ValueError(f"dim is {settings['dim']}, but the vectors have {vectors.shape[1]}")
        model._space = files.space_of_vectors(keys, vectors, model.settings)
        return model

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_cache": {}}  # whose keys would be wrong in another process

    def _checked_settings(self) -> Settings:
        settings, space = self.settings.checked(), self._space
        if space and (settings.dim, settings.share_table) != (space.dim, len(space.tables) == 1):
            raise ValueError("dim and share_table cannot change once a model has rows")
        return settings

    def _labels_are_queries(self) -> bool:
        kinds = {KINDS[kind] for kind in self.kinds}
        return not kinds or not kinds <= {Kind.CLASSIFICATION, Kind.WORDS}

    def _keyed(self, keys: list[Name], rows: slice, side: Side) -> "KeyedVectors":
        if side not in self._cache:
            self._cache[side] = keyed = w2vbench.KeyedVectors(self.space.dim)
            keyed.add_vectors(keys, self.space.vectors(side)[rows])
        return self._cache[side]

    def _candidates(self, given: Any, settings: Settings, encoding: str = "utf-8") -> Candidates:
        if given is None:
            if settings.similarity not in self._cache:
                self._cache[settings.similarity] = Candidates.of_labels(self.space, settings)
            return self._cache[settings.similarity]
        is_file = isinstance(given, str | os.PathLike)
        task = Task(file=given, encoding=encoding) if is_file else Task(texts=given)
        return Candidates.of_documents(self.space, settings, read_task(task, settings))

    def _best(self, task: Task, k: int, candidates: Any, exclude_query: bool) -> Hits:
        _check_count("k", k)
        settings = self._checked_settings()
        rivals, reading = self._candidates(candidates, settings), read_task(task, settings)
        examples = self.space.dictionary.encode(reading)
        sides = examples.wholes(with_labels=exclude_query or self._labels_are_queries())
        queries = self.space.embed(examples.bags, sides, Side.QUERY, settings)
        hidden = rivals.find(np.diff(running_keys(reading))) if exclude_query else None
        rows, scores = rivals.best(queries, k, hidden, sides[:, 1:])
        counts = (rows >= 0).sum(axis=1) * queries.any(axis=1)
        names = map(rivals.names.__getitem__, rows.ravel().tolist())
        hits, width = list(zip(names, scores.ravel().tolist(), strict=True)), rows.shape[1]
        return [hits[i * width : i * width + count] for i, count in enumerate(counts.tolist())]


def _check_count(name: str, value: int) -> None:
    if not (isinstance(value, Integral) and 0 < value <= sys.maxsize):
        raise ValueError(f"{name} must be a positive whole number, not {value!r}")


def _as_task(data: Data | None, fields: dict[str, Any], kind: str = "classification") -> Task:
    if isinstance(data, Task):
        return replace(data, **fields)
    if not isinstance(data, str | os.PathLike | None):
        raise TypeError(f"a Task or a path is expected, not a {type(data).__name__}; use texts=")
    return Task(**{"kind": kind, "file": data} | fields)


def _like(model: Task, data: Data) -> Task:
    """Read a path in the way of another task."""
    if isinstance(data, Task):
        return data
    return _as_task(data, {"file_format": model.file_format, "encoding": model.encoding}, model.kind)
