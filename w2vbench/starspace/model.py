"""The class that users meet."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import compress
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

import w2vbench
from w2vbench.io.files import FilePath, Readable
from w2vbench.io.paths import refuse_safetensors_name
from w2vbench.io.word2vec_reader import ReadOptions, read_word2vec
from w2vbench.starspace import files
from w2vbench.starspace.bags import Singles
from w2vbench.starspace.candidates import Candidates, running_keys
from w2vbench.starspace.dictionary import Dictionary
from w2vbench.starspace.metrics import Evaluation
from w2vbench.starspace.ranking import RankingEvaluator
from w2vbench.starspace.reading import as_list, read_task, read_tasks
from w2vbench.starspace.settings import Settings
from w2vbench.starspace.space import Side, Space
from w2vbench.starspace.tasks import KINDS, Kind, Name, Task, Text
from w2vbench.starspace.training import Epoch, train_space
from w2vbench.starspace.training_sets import make_training_set, taught_bags

if TYPE_CHECKING:
    from w2vbench import KeyedVectors

MAX_PAIRS = 1000  # of one example, whose pairs can be as many as its labels squared

Data = Task | FilePath
Pool = Iterable[Text] | FilePath | Candidates
Hits = list[list[tuple[Name, float]]]


class StarSpace:
    """Embeds bags of features so that each query lies near its targets.

    It takes the fields of `Settings` as arguments. Wherever a `Task` is wanted, a path will do,
    and so will the task's fields as arguments.
    """

    def __init__(self, **settings: Any) -> None:
        self.settings = Settings(**settings).checked()
        self.kinds: list[str] = []  # of the tasks of the last training
        self.file_format = "fastText"  # of its first task
        self.history: list[Epoch] = []
        self._space: Space | None = None
        self._cache: dict[object, Any] = {}

    def train(
        self,
        *data: Data,
        validation: Data | None = None,
        on_epoch: Callable[[Epoch], object] | None = None,
        rehearse: bool = False,
        **fields: Any,
    ) -> StarSpace:
        """Train on a mix of tasks. A model that has rows goes on from them, and adds new tokens.

        With `validation`, stop once its loss no longer falls, and keep the best epoch. With
        `rehearse`, a classifier that learns new labels also trains on made-up examples of its old
        ones.
        """
        settings = self._checked_settings()
        tasks = [_as_task(given, fields) for given in data or [None]]
        readings = read_tasks(tasks, settings)
        old = self._space or Space.of(Dictionary(), settings.dim, [np.empty((0, 0))])
        learns_ngrams = (settings.learns_ngrams(KINDS[task.kind]) for task in tasks)
        with_ngrams = list(compress(readings, learns_ngrams))
        taught = taught_bags((KINDS[task.kind] for task in tasks), readings)
        dictionary = old.dictionary.extended(taught, with_ngrams, settings)
        rehearsed = old if rehearse else None
        training_sets = [
            make_training_set(
                KINDS[task.kind], reading, dictionary, settings, task.weight, rehearsed
            )
            for task, reading in zip(tasks, readings, strict=True)
        ]
        file_format = "labelDoc" if readings[0].has_documents else "fastText"
        del readings, with_ngrams, taught
        held_out = None
        if validation is not None:
            task = _like(tasks[0], validation)
            held_out = make_training_set(
                KINDS[task.kind], read_task(task, settings), dictionary, settings
            )

        def finish_epoch(epoch: Epoch) -> None:
            self.history.append(epoch)
            if on_epoch:
                self._cache = {}
                on_epoch(epoch)

        random = np.random.default_rng(settings.seed)
        before = dict(vars(self))
        self._space, self.history = old.grown(dictionary, settings, random), []
        self.kinds, self.file_format = [task.kind for task in tasks], file_format
        try:
            train_space(self._space, training_sets, held_out, settings, random, finish_epoch)
        except FloatingPointError:
            vars(self).update(before)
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

    def predict(self, texts: Iterable[Text], k: int = 1, *, candidates: Pool | None = None) -> Hits:
        """Return each text's best `k` labels with their scores: none, if it has no known feature.

        With `candidates`, return places in that list instead of labels.
        """
        pool = self.candidates(candidates)
        return self._best(Task(texts=texts), k, pool, self._labels_are_queries())

    def recommend(
        self,
        histories: Iterable[Iterable[Any]],
        k: int = 10,
        *,
        candidates: Pool | None = None,
    ) -> Hits:
        """Return the best `k` labels for each list of labels, other than those.

        If the model's labels were trained as queries, `candidates` may list the labels to choose
        from. Or else they are texts, and their places come back. A history is then a list of texts
        too, if the model has any words.
        """
        if not isinstance(candidates, (str, os.PathLike, Candidates, type(None))):
            candidates = as_list(candidates, "candidates")
            if self._are_labels(candidates):
                candidates = self.candidates(None).among(candidates)
        pool = self.candidates(candidates)
        has_labels = pool.document_keys is None or not self.space.dictionary.words
        task = Task(labels=histories) if has_labels else Task(documents=histories)
        return self._best(task, k, pool, True, exclude_query=True)

    def nearest(self, texts: Iterable[Text], k: int = 5) -> Hits:
        """Return the `k` words, and labels with their prefix, that are nearest to each text."""
        return self._best(Task(texts=texts), k, self._cached(Candidates.of_tokens), True)

    def candidates(self, given: Pool | None, encoding: str = "utf-8") -> Candidates:
        """Embed a list of texts, or a file's lines, for use as `candidates` in many calls.

        A model that has no words takes a list of its labels too.
        """
        if given is None:
            return self._cached(Candidates.of_labels)
        if isinstance(given, Candidates):
            return given
        if isinstance(given, (str, os.PathLike)):
            task = Task(file=given, encoding=encoding)
        else:
            given = as_list(given, "candidates")
            if not self.space.dictionary.words and self._are_labels(given):
                return self.candidates(None).among(given)
            task = Task(texts=given)
        settings = self._checked_settings()
        return Candidates.of_documents(self.space, settings, read_task(task, settings))

    def evaluate(
        self,
        data: Data | None = None,
        *,
        candidates: Pool | None = None,
        known: Sequence[Data] = (),
        exclude_query: bool = False,
        pairs_per_example: int = MAX_PAIRS,
        **fields: Any,
    ) -> Evaluation:
        """Rank each example's targets among the labels, or among `candidates`.

        Filtered ranks leave out an example's other labels, and the answers that the `known` data
        give to the same query. With `exclude_query`, even raw ranks leave out the query's labels.
        """
        _check_count("pairs_per_example", pairs_per_example)
        if isinstance(known, (Task, str, os.PathLike)):
            known = [known]
        exam = self.exam(self.task_like_first(data, **fields), candidates, known)
        return exam.evaluate(pairs_per_example, exclude_query)

    def task_like_first(self, data: Data | None, **fields: Any) -> Task:
        """Return a task of the kind and the file format of the first that was trained."""
        if not isinstance(data, Task):
            kind = self.kinds[0] if self.kinds else "classification"
            fields = {"kind": kind, "file_format": self.file_format} | fields
        return _as_task(data, fields)

    def exam(self, task: Task, candidates: Pool | None, known: Sequence[Data]) -> RankingEvaluator:
        """Read what `evaluate` ranks."""
        settings = self._checked_settings()
        reading = read_task(task, settings)
        if reading.has_documents and candidates is None:
            raise ValueError("documents must be ranked among candidates (a basedoc)")
        pool = self.candidates(candidates, task.encoding)
        others = [read_task(_like(task, given), settings) for given in known]
        return RankingEvaluator(self.space, settings, KINDS[task.kind], reading, pool, others)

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
    def word_vectors(self) -> KeyedVectors:
        """A copy of the words' rows, as queries use them."""
        dictionary = self.space.dictionary
        return self._keyed(dictionary.words, dictionary.word_rows, Side.QUERY)

    @property
    def label_vectors(self) -> KeyedVectors:
        """A copy of the labels' rows, as targets use them."""
        dictionary = self.space.dictionary
        return self._keyed(dictionary.labels, dictionary.label_rows, Side.TARGET)

    def save(self, path: FilePath) -> None:
        """Write the whole model, atomically and with no pickle."""
        saved = files.Saved(self.space, self._checked_settings(), self.kinds, self.file_format)
        files.write_model(path, saved)

    @classmethod
    def load(cls, path: Readable) -> StarSpace:
        model = cls()
        model._space, model.settings, model.kinds, model.file_format = files.read_model(path)
        return model

    def save_tsv(self, path: FilePath, *, allow_incomplete: bool = False) -> None:
        """Write the original's .tsv, which has no settings, no n-grams and only one table.

        A model that would lose rows which its predictions use is refused, unless
        `allow_incomplete` is true.
        """
        if (lost := self._lost_in_tsv()) and not allow_incomplete:
            raise ValueError(
                f"a .tsv cannot hold this model's {lost}, and would predict worse; use `save`, "
                "or pass allow_incomplete=True"
            )
        refuse_safetensors_name(path)
        side = Side.QUERY if self._labels_are_queries() else Side.TARGET
        files.write_tsv(path, self.space, side, self.settings.label_prefix)

    @classmethod
    def load_tsv(cls, path: Readable, encoding: str = "utf-8", **settings: Any) -> StarSpace:
        """Read the original's .tsv. Pass the settings that it was trained with."""
        keys, _, vectors = read_word2vec(path, ReadOptions(encoding=encoding, no_header=True))
        return cls._of_vectors(keys, vectors, settings)

    @classmethod
    def from_vectors(cls, vectors: Any, **settings: Any) -> StarSpace:
        """Start from `KeyedVectors`. Keys that have the label prefix become labels.

        Unless you pass a `max_norm`, training does not cut these rows short.
        """
        return cls._of_vectors(vectors.index_to_key, vectors.vectors, {"max_norm": 0} | settings)

    @classmethod
    def _of_vectors(cls, keys: list[Any], vectors: Any, settings: dict[str, Any]) -> StarSpace:
        model = cls(**{"dim": vectors.shape[1]} | settings)
        if model.settings.dim != vectors.shape[1]:
            raise ValueError(f"dim is {settings['dim']}, but the vectors have {vectors.shape[1]}")
        model._space = files.space_of_vectors(keys, vectors, model.settings)
        return model

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_cache": {}}  # which can be large, and is quick to fill

    def _checked_settings(self) -> Settings:
        settings, space = self.settings.checked(), self._space
        if space:
            fixed = {"dim": space.dim, "share_table": len(space.tables) == 1}
            if len(space.dictionary.buckets):
                fixed["buckets"] = space.dictionary.bucket_count
            for name, value in fixed.items():
                if getattr(settings, name) != value:
                    raise ValueError(f"the model's {name} is {value}, and cannot change")
        return settings

    def _labels_are_queries(self) -> bool:
        kinds = {KINDS[kind] for kind in self.kinds}
        return not kinds or not kinds <= {Kind.CLASSIFICATION, Kind.WORDS}

    def _lost_in_tsv(self) -> str | None:
        """Name the rows that predictions use and that a .tsv has no room for, if there are any."""
        if len(self.space.dictionary.buckets):
            return "n-grams"
        has_both_roles = self._labels_are_queries() or self.file_format == "labelDoc"
        return "second table" if len(self.space.tables) > 1 and has_both_roles else None

    def _are_labels(self, candidates: list[Any]) -> bool:
        """Tell whether a list names any label of a model that recommends labels."""
        recommends = self._labels_are_queries() and self.file_format != "labelDoc"
        return recommends and any(map(self.space.dictionary.has_label, candidates))

    def _keyed(self, keys: list[Name], rows: slice, side: Side) -> KeyedVectors:
        if side not in self._cache:
            keyed = w2vbench.KeyedVectors(self.space.dim)
            keyed.add_vectors(keys, self.space.vectors(side)[rows])
            self._cache[side] = keyed  # only now, because other threads may be looking
        return self._cache[side]

    def _cached(self, make: Callable[[Space, Settings], Candidates]) -> Candidates:
        settings = self._checked_settings()
        key = make.__name__, settings.similarity
        if key not in self._cache:
            self._cache[key] = make(self.space, settings)
        return self._cache[key]

    def _best(
        self, task: Task, k: int, pool: Candidates, with_labels: bool, exclude_query: bool = False
    ) -> Hits:
        _check_count("k", k)
        settings = self._checked_settings()
        reading = read_task(task, settings)
        examples = self.space.dictionary.encode(reading)
        sides = examples.wholes(with_labels)
        queries = self.space.embed(examples.bags, sides, Side.QUERY, settings)
        hidden = pool.find(np.diff(running_keys(reading))) if exclude_query else None
        rows, scores = pool.best(queries, k, hidden, sides[:, 1:])
        counts = (rows >= 0).sum(axis=1) * queries.any(axis=1)
        names = map(pool.names.__getitem__, rows.ravel().tolist())
        hits, width = list(zip(names, scores.ravel().tolist(), strict=True)), rows.shape[1]
        return [hits[i * width : i * width + count] for i, count in enumerate(counts.tolist())]


def _check_count(name: str, value: int) -> None:
    if not (isinstance(value, Integral) and 0 < value <= sys.maxsize):
        raise ValueError(f"{name} must be a positive whole number, not {value!r}")


def _as_task(data: Data | None, fields: dict[str, Any]) -> Task:
    if isinstance(data, Task):
        return replace(data, **fields)
    if not isinstance(data, (str, os.PathLike, type(None))):
        raise TypeError(f"a Task or a path is expected, not a {type(data).__name__}; use texts=")
    return Task(**fields) if data is None else Task(file=data, **fields)


def _like(model: Task, data: Data) -> Task:
    """Read a path in the way of another task."""
    if isinstance(data, Task):
        return data
    fields = {"kind": model.kind, "file_format": model.file_format, "encoding": model.encoding}
    return _as_task(data, fields)
