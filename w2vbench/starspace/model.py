"""The `StarSpace` model: training, prediction, evaluation and saving."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from inspect import signature
from itertools import compress
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

import w2vbench
from w2vbench.io.files import FilePath, Readable
from w2vbench.io.paths import refuse_safetensors_name
from w2vbench.io.word2vec_reader import ReadOptions, read_word2vec
from w2vbench.starspace import files
from w2vbench.starspace.bags import Float32s
from w2vbench.starspace.candidates import Candidates, cumulative_keys
from w2vbench.starspace.dictionary import Dictionary
from w2vbench.starspace.metrics import Evaluation
from w2vbench.starspace.ranking import RankingEvaluator
from w2vbench.starspace.reading import as_list, read_task, read_tasks
from w2vbench.starspace.settings import Settings, ngram_length, takes_settings
from w2vbench.starspace.space import EmbeddingTables, Side
from w2vbench.starspace.tasks import KINDS, Kind, Name, Task, Text
from w2vbench.starspace.training import Epoch, train_embeddings
from w2vbench.starspace.training_sets import make_training_set, used_bags
from w2vbench.training.callbacks import EVENTS, CallbackDispatcher

if TYPE_CHECKING:
    from w2vbench import KeyedVectors

MAX_PAIRS = 1000  # ranked for one example, which can have as many as its labels squared

Data = Task | FilePath
Pool = Iterable[Text] | FilePath | Candidates
Hits = list[list[tuple[Name, float]]]


@takes_settings
class StarSpace:
    """Embeds bags of features so that each query lies near its targets (Wu et al., 2017).

    It classifies and tags texts, recommends items, and completes graphs. Its keyword arguments are
    the fields of `Settings`. Wherever a `Task` is wanted, a path will do, and so will the task's
    fields as arguments.

    Parameters
    ----------

    Attributes
    ----------
    settings : Settings
        The settings, which may be changed between calls of `train`.
    history : list of (number, loss, validation_loss)
        A named tuple for each epoch of the last training.
    kinds : list of str
        The kinds of the last training's tasks.
    file_format : str
        The file format of the first of those tasks.
    stop_training : bool
        A callback sets this to end training before the next epoch.

    Examples
    --------
    >>> texts, labels = ["dry dough", "dull knife"], ["bread", "tools"]
    >>> model = StarSpace(workers=1).train(texts=texts, labels=labels)
    >>> model.predict(["dough"])[0][0][0]
    'bread'
    """

    __module__ = "w2vbench.starspace"  # so that pickles use the public name

    stop_training = False

    def __init__(self, **settings: Any) -> None:
        self.settings = Settings(**settings).checked()
        self.kinds: list[str] = []
        self.file_format = "fastText"
        self.history: list[Epoch] = []
        self._embeddings: EmbeddingTables | None = None
        self._cache: dict[object, Any] = {}

    __init__.__signature__ = signature(Settings.__init__).replace(  # type: ignore[attr-defined]
        parameters=[
            each.replace(kind=each.KEYWORD_ONLY) if each.name != "self" else each
            for each in signature(Settings.__init__).parameters.values()
        ]
    )

    def __repr__(self) -> str:
        if self._embeddings is None:
            return f"StarSpace<untrained, dim={self.settings.dim}>"
        words, labels = self._embeddings.dictionary.words, self._embeddings.dictionary.labels
        return f"StarSpace<words={len(words)}, labels={len(labels)}, dim={self._embeddings.dim}>"

    def train(
        self,
        *data: Data,
        validation: Data | None = None,
        callbacks: Iterable[Any] = (),
        on_epoch: Callable[[Epoch], object] | None = None,
        rehearse: bool = False,
        **fields: Any,
    ) -> StarSpace:
        """Train on a mix of tasks. A trained model continues from its rows, and adds new tokens.

        Parameters
        ----------
        *data : Task or path
            The tasks.
        validation : Task or path, optional
            Held-out examples. Training stops once their loss no longer falls, and keeps the best
            epoch.
        callbacks : iterable, optional
            Objects with gensim's four callback methods, such as those of `w2vbench.callbacks`:
            `on_train_begin`, `on_epoch_begin`, `on_epoch_end` and `on_train_end`. Each is given the
            model, whose `history` and predictions are current. Set `model.stop_training = True` in
            one to end training before the next epoch.
        on_epoch : callable, optional
            Called after each epoch, before the callbacks, with its entry in `history`.
        rehearse : bool, default=False
            When a classifier learns new labels, also train on made-up examples of its old ones, so
            that it forgets less.
        **fields
            Fields of `Task`, such as `kind`, `texts` and `labels`.

        Returns
        -------
        StarSpace
            This model.

        Raises
        ------
        ValueError
            If the examples cannot be read.
        FloatingPointError
            If training diverges. The model is then as it was before.
        """
        dispatcher = CallbackDispatcher(self, callbacks, self._clear_cache, {})
        for callback in dispatcher.callbacks:
            if not all(hasattr(callback, event) for event in EVENTS):
                raise TypeError(
                    f"a callback must have {', '.join(EVENTS)}; pass a function as on_epoch="
                )
        settings = self._checked_settings()
        tasks = [_as_task(given, fields) for given in data or [None]]
        parsed_tasks = read_tasks(tasks, settings)
        old = self._embeddings or EmbeddingTables.of(Dictionary(), settings.dim, [np.empty((0, 0))])
        learns_ngrams = (ngram_length(settings, KINDS[task.kind]) > 1 for task in tasks)
        with_ngrams = list(compress(parsed_tasks, learns_ngrams))
        used = used_bags((KINDS[task.kind] for task in tasks), parsed_tasks)
        dictionary = old.dictionary.extended(used, with_ngrams, settings)
        replayed = old if rehearse else None
        training_sets = [
            make_training_set(KINDS[task.kind], parsed, dictionary, settings, task.weight, replayed)
            for task, parsed in zip(tasks, parsed_tasks, strict=True)
        ]
        file_format = "labelDoc" if parsed_tasks[0].has_documents else "fastText"
        del parsed_tasks, with_ngrams, used
        held_out = None
        if validation is not None:
            task = _task_like(tasks[0], validation)
            held_out = make_training_set(
                KINDS[task.kind], read_task(task, settings), dictionary, settings
            )

        def end_epoch(epoch: Epoch) -> None:
            self.history.append(epoch)
            if on_epoch:
                self._clear_cache()
                on_epoch(epoch)
            dispatcher.end_epoch()

        random = np.random.default_rng(settings.seed)
        before = dict(vars(self))
        embeddings = old.grown(dictionary, settings, random)
        self._embeddings, self.history = embeddings, []
        self.kinds, self.file_format = [task.kind for task in tasks], file_format
        try:
            dispatcher.begin_training()
            train_embeddings(
                embeddings,
                training_sets,
                held_out,
                settings,
                random,
                dispatcher.begin_epoch,
                end_epoch,
            )
            dispatcher.end_training()
        except FloatingPointError:
            vars(self).update(before)
            raise
        finally:
            self._clear_cache()
        return self

    def embed(self, texts: Iterable[Text], side: str = "query") -> Float32s:
        """Return a vector for each text.

        Parameters
        ----------
        texts : iterable of texts
            Each is a string, a list of tokens, or a dict of tokens and their weights.
        side : {"query", "target"}, default="query"
            The role of the texts. The dot product of a query's vector and a target's is their
            similarity.

        Returns
        -------
        ndarray of shape (texts, dim)
            A text with no known feature gets zeros.
        """
        if side not in ("query", "target"):
            raise ValueError(f"side must be 'query' or 'target', not {side!r}")
        settings = self._checked_settings()
        examples = self._trained.dictionary.encode(read_task(Task(texts=texts), settings))
        return self._trained.embed(examples.bags, examples.as_sides(), Side[side.upper()], settings)

    def predict(self, texts: Iterable[Text], k: int = 1, *, candidates: Pool | None = None) -> Hits:
        """Return each text's best labels.

        Parameters
        ----------
        texts : iterable of texts
            Each is a string, a list of tokens, or a dict of tokens and their weights.
        k : int, default=1
            The number of results for each query.
        candidates : list of texts, path, or the result of `candidates`, optional
            Choose among these texts in place of the labels, and return their indices.

        Returns
        -------
        list of lists of (label, float)
            The labels and their scores, the best first. A text with no known feature gets none.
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
        """Return the best labels for each history, other than those that it holds.

        Parameters
        ----------
        histories : iterable of lists
            Each user's labels. If `candidates` are texts and the model has words, they are texts
            too.
        k : int, default=10
            The number of results for each query.
        candidates : list of labels or texts, path, or the result of `candidates`, optional
            What to choose from. They are labels if the model's labels were trained as queries and
            the list names any. Otherwise they are texts, and their indices are returned.

        Returns
        -------
        list of lists of (label, float)
            The labels and their scores, the best first.
        """
        if not isinstance(candidates, (str, os.PathLike, Candidates, type(None))):
            candidates = as_list(candidates, "candidates")
            if self._are_labels(candidates):
                candidates = self.candidates(None).among(candidates)
        pool = self.candidates(candidates)
        has_labels = pool.document_keys is None or not self._trained.dictionary.words
        task = Task(labels=histories) if has_labels else Task(documents=histories)
        return self._best(task, k, pool, True, exclude_query=True)

    def nearest(self, texts: Iterable[Text], k: int = 5) -> Hits:
        """Return the words and labels that are nearest to each text.

        Parameters
        ----------
        texts : iterable of texts
            Each is a string, a list of tokens, or a dict of tokens and their weights.
        k : int, default=5
            The number of results for each query.

        Returns
        -------
        list of lists of (token, float)
            The tokens and their scores, the best first. Labels have their prefix.
        """
        return self._best(Task(texts=texts), k, self._cached(Candidates.of_tokens), True)

    def candidates(self, given: Pool | None, encoding: str = "utf-8") -> Candidates:
        """Embed texts once, for use as `candidates` in many calls.

        Parameters
        ----------
        given : list of texts, path or None
            The texts, or a file with one on each line. None stands for all labels. A model that has
            no words takes a list of its labels too.
        encoding : str, default="utf-8"
            The encoding of the file.

        Returns
        -------
        Candidates
        """
        if given is None:
            return self._cached(Candidates.of_labels)
        if isinstance(given, Candidates):
            return given
        if isinstance(given, (str, os.PathLike)):
            task = Task(file=given, encoding=encoding)
        else:
            given = as_list(given, "candidates")
            if not self._trained.dictionary.words and self._are_labels(given):
                return self.candidates(None).among(given)
            task = Task(texts=given)
        settings = self._checked_settings()
        return Candidates.of_documents(self._trained, settings, read_task(task, settings))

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
        """Rank each example's targets among all labels, or among `candidates`.

        Parameters
        ----------
        data : Task or path, optional
            The test examples. A path is read as the first task of the last training was.
        candidates : list of texts, path, or the result of `candidates`, optional
            What to rank among. Targets that are documents need this.
        known : sequence of tasks or paths, optional
            More data, such as the training set. Filtered ranks leave out the answers that they give
            to the same query, besides the example's other labels.
        exclude_query : bool, default=False
            Leave the query's own labels out of the raw ranks too.
        pairs_per_example : int, default=1000
            The maximum number of pairs that are ranked for one example.
        **fields
            Fields of `Task`, such as `kind`, `texts` and `labels`.

        Returns
        -------
        Evaluation
            Its parts `raw`, `filtered` and `any_label` each have `hits(k)`, `mean_rank` and `mrr`.
        """
        _check_count("pairs_per_example", pairs_per_example)
        if isinstance(known, (Task, str, os.PathLike)):
            known = [known]
        evaluator = self._evaluator(self._task_like_first(data, **fields), candidates, known)
        return evaluator.evaluate(pairs_per_example, exclude_query)

    def _task_like_first(self, data: Data | None, **fields: Any) -> Task:
        """Return a task that defaults to the kind and file format of the first one trained."""
        if not isinstance(data, Task):
            kind = self.kinds[0] if self.kinds else "classification"
            fields = {"kind": kind, "file_format": self.file_format} | fields
        return _as_task(data, fields)

    def _evaluator(
        self, task: Task, candidates: Pool | None, known: Sequence[Data]
    ) -> RankingEvaluator:
        """Read the examples, the candidates and the known answers that `evaluate` was given."""
        settings = self._checked_settings()
        parsed = read_task(task, settings)
        if parsed.has_documents and candidates is None:
            raise ValueError("documents must be ranked among candidates (a basedoc)")
        pool = self.candidates(candidates, task.encoding)
        others = [read_task(_task_like(task, given), settings) for given in known]
        return RankingEvaluator(self._trained, settings, KINDS[task.kind], parsed, pool, others)

    @property
    def _trained(self) -> EmbeddingTables:
        """The model's dictionary and tables. Reading it before training raises `RuntimeError`."""
        if self._embeddings is None:
            raise RuntimeError("the model has not been trained")
        return self._embeddings

    @property
    def labels(self) -> list[Name]:
        """The labels without their prefix. Each training appends its new ones by frequency."""
        return list(self._trained.dictionary.labels)

    @property
    def word_vectors(self) -> KeyedVectors:
        """A copy of the words' rows, as queries use them."""
        dictionary = self._trained.dictionary
        return self._keyed(dictionary.words, dictionary.word_rows, Side.QUERY)

    @property
    def label_vectors(self) -> KeyedVectors:
        """A copy of the labels' rows, as targets use them."""
        dictionary = self._trained.dictionary
        return self._keyed(dictionary.labels, dictionary.label_rows, Side.TARGET)

    def save(self, path: FilePath) -> None:
        """Write the whole model to a safetensors file, which holds no pickle.

        Parameters
        ----------
        path : path
            Where to write. If that fails, the old file stays.
        """
        files.write_model(path, self._saved(self._trained))

    @classmethod
    def load(cls, path: Readable) -> StarSpace:
        """Open what `save` wrote. This runs no code from the file.

        Parameters
        ----------
        path : path or binary file
            The file.

        Returns
        -------
        StarSpace

        Raises
        ------
        ValueError
            If the file is damaged or of another format.
        """
        model = cls()
        model._restore(files.read_model(path))
        return model

    def save_tsv(self, path: FilePath, *, allow_incomplete: bool = False) -> None:
        """Write the original's .tsv, which has no settings, no n-grams and only one table.

        Parameters
        ----------
        path : path
            Where to write.
        allow_incomplete : bool, default=False
            Write the file even if it lacks rows that the model's predictions use.

        Raises
        ------
        ValueError
            If it would lack such rows, and that is not allowed.
        """
        if (lost := self._lost_in_tsv()) and not allow_incomplete:
            raise ValueError(
                f"a .tsv cannot hold this model's {lost}, and would predict worse; use `save`, "
                "or pass allow_incomplete=True"
            )
        refuse_safetensors_name(path)
        side = Side.QUERY if self._labels_are_queries() else Side.TARGET
        files.write_tsv(path, self._trained, side, self.settings.label_prefix)

    @classmethod
    def load_tsv(cls, path: Readable, encoding: str = "utf-8", **settings: Any) -> StarSpace:
        """Read the original's .tsv.

        Parameters
        ----------
        path : path or open file
            The file.
        encoding : str, default="utf-8"
            The encoding of the text.
        **settings
            The settings that the model was trained with, which the file does not hold.

        Returns
        -------
        StarSpace
        """
        keys, _, vectors = read_word2vec(path, ReadOptions(encoding=encoding, no_header=True))
        return cls._of_vectors(keys, vectors, settings)

    @classmethod
    def from_vectors(cls, vectors: Any, **settings: Any) -> StarSpace:
        """Return a model that starts from pretrained vectors.

        Parameters
        ----------
        vectors : KeyedVectors
            The vectors. Keys that have the label prefix become labels.
        **settings
            The constructor's arguments. `max_norm` defaults to 0, so that training does not shorten
            these rows.

        Returns
        -------
        StarSpace
        """
        return cls._of_vectors(vectors.index_to_key, vectors.vectors, {"max_norm": 0} | settings)

    @classmethod
    def _of_vectors(cls, keys: list[Any], vectors: Any, settings: dict[str, Any]) -> StarSpace:
        model = cls(**{"dim": vectors.shape[1]} | settings)
        if model.settings.dim != vectors.shape[1]:
            raise ValueError(f"dim is {settings['dim']}, but the vectors have {vectors.shape[1]}")
        model._embeddings = files.embeddings_of_vectors(keys, vectors, model.settings)
        return model

    def __getstate__(self) -> dict[str, Any]:
        """Return what `save` writes, the history and any attributes of the user's, as plain data.

        A pickle thus names no internal class, and those are free to change.
        """
        left_out = ("_embeddings", "settings", "kinds", "file_format", "_cache")
        return {name: value for name, value in vars(self).items() if name not in left_out} | {
            "history": list(map(tuple, self.history)),
            "_version": files.VERSION,
            "_tensors": files.to_tensors(self._saved(self._embeddings)),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = state | {"_cache": {}, "history": list(map(Epoch._make, state["history"]))}
        if (version := state.pop("_version", 0)) > files.VERSION:
            raise ValueError(f"this pickle's format version {version} needs a newer w2vbench")
        if version:
            self._restore(files.from_tensors(state.pop("_tensors")))
        else:  # a pickle without a version holds the attributes themselves
            self._embeddings = state.pop("_space")
        vars(self).update(state)

    def _saved(self, embeddings: EmbeddingTables | None) -> files.Saved:
        return files.Saved(embeddings, self._checked_settings(), self.kinds, self.file_format)

    def _restore(self, saved: files.Saved) -> None:
        self._embeddings, self.settings, self.kinds, self.file_format = saved

    def _clear_cache(self) -> None:
        """Drop the copies of rows that queries keep, because the rows have changed."""
        self._cache = {}

    def _checked_settings(self) -> Settings:
        """Return a checked copy of the settings. Refuse changes that the tables rule out."""
        settings, embeddings = self.settings.checked(), self._embeddings
        if embeddings:
            fixed = {"dim": embeddings.dim, "share_table": len(embeddings.tables) == 1}
            if len(embeddings.dictionary.buckets):
                fixed["buckets"] = embeddings.dictionary.bucket_count
            for name, value in fixed.items():
                if getattr(settings, name) != value:
                    raise ValueError(f"the model's {name} is {value}, and cannot change")
        return settings

    def _labels_are_queries(self) -> bool:
        """Tell whether training put labels in queries. If its kinds are unknown, assume so."""
        kinds = {KINDS[kind] for kind in self.kinds}
        return not kinds or not kinds <= {Kind.CLASSIFICATION, Kind.WORDS}

    def _lost_in_tsv(self) -> str | None:
        """Name the rows that predictions use and that a .tsv has no room for, if there are any."""
        if len(self._trained.dictionary.buckets):
            return "n-grams"
        has_both_roles = self._labels_are_queries() or self.file_format == "labelDoc"
        return "second table" if len(self._trained.tables) > 1 and has_both_roles else None

    def _are_labels(self, candidates: list[Any]) -> bool:
        """Tell whether a list names any label of a model that recommends labels."""
        recommends = self._labels_are_queries() and self.file_format != "labelDoc"
        return recommends and any(map(self._trained.dictionary.has_label, candidates))

    def _keyed(self, keys: list[Name], rows: slice, side: Side) -> KeyedVectors:
        if side not in self._cache:
            keyed = w2vbench.KeyedVectors(self._trained.dim)
            keyed.add_vectors(keys, self._trained.vectors(side)[rows])
            self._cache[side] = keyed  # only when complete, since other threads may read it
        return self._cache[side]

    def _cached(self, make: Callable[[EmbeddingTables, Settings], Candidates]) -> Candidates:
        settings = self._checked_settings()
        key = make.__name__, settings.similarity
        if key not in self._cache:
            self._cache[key] = make(self._trained, settings)
        return self._cache[key]

    def _best(
        self, task: Task, k: int, pool: Candidates, with_labels: bool, exclude_query: bool = False
    ) -> Hits:
        """Return the names and scores of the best `k` candidates for each of a task's examples."""
        _check_count("k", k)
        settings = self._checked_settings()
        parsed = read_task(task, settings)
        examples = self._trained.dictionary.encode(parsed)
        sides = examples.as_sides(with_labels)
        queries = self._trained.embed(examples.bags, sides, Side.QUERY, settings)
        hidden = pool.find(np.diff(cumulative_keys(parsed))) if exclude_query else None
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


def _task_like(template: Task, data: Data) -> Task:
    """Return a task as it is, or a path as a task with the kind and format of `template`."""
    if isinstance(data, Task):
        return data
    fields = {name: getattr(template, name) for name in ("kind", "file_format", "encoding")}
    return _as_task(data, fields)
