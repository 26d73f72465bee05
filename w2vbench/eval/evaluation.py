"""Scores models on data sets, and compares them by paired tests on the same items."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from w2vbench.backends.devices import check_device
from w2vbench.eval import MAX_WORDS, _PickledByName
from w2vbench.eval.datasets.loading import Sets, load_sets
from w2vbench.eval.datasets.tasks import (
    NO_OFFSET,
    Analogies,
    DataSet,
    Mask,
    Outcomes,
    SentencePairs,
)
from w2vbench.eval.models import Model, as_model
from w2vbench.eval.statistics import Estimate, difference, estimate, value_of, verdicts
from w2vbench.scoring.analogy_files import Relation
from w2vbench.scoring.lookup import VocabLookup, all_known

# covered: the items that a model knows, among its own words.
# shared:  the items that all models know, among the words that all have.
# full:    every item; an unknown analogy is wrong, and an unknown pair has cosine 0.
Scope = Literal["covered", "shared", "full"]

# A section's gain may be luck, so it is shrunk by n / (n + this) to choose the one to picture.
PRIOR_QUESTIONS = 100
MAX_PICTURED_PAIRS = 8


@dataclass(frozen=True)
class Score(_PickledByName):
    """A score with its coverage."""

    value: float | None  # Spearman's correlation, or accuracy; None if too little is known
    known: int  # items whose words all have vectors
    total: int


@dataclass(frozen=True)
class SetScore(_PickledByName):
    """One model's score on one set, by one method and in one scope."""

    model: str
    set: str
    task: str
    method: str
    scope: Scope
    value: float | None  # the mean over seeds; None if too little is known
    interval: tuple[float, float] | None  # 95%, over the choice of items
    spread: float | None  # the standard deviation over seeds
    seeds: list[float]
    known: int
    total: int
    sections: dict[str, Score]


@dataclass(frozen=True)
class Comparison(_PickledByName):
    """The paired test of one score between a model and its reference."""

    model: str
    reference: str
    set: str
    task: str
    method: str
    scope: Scope
    difference: float | None
    interval: tuple[float, float] | None
    p_value: float | None  # unadjusted; the verdict is corrected for multiple tests
    verdict: str  # "better", "worse" or "no difference shown"


@dataclass(frozen=True)
class ModelInfo(_PickledByName):
    """A model's name and size."""

    name: str
    rows: int  # the number that were used
    words: int  # the number of distinct spellings in those rows
    vector_size: int
    seeds: int
    has_counts: bool  # if not, SIF takes frequencies from the order of the words
    first_words: str = ""  # a few of its keys, to show their spelling


@dataclass(frozen=True)
class Picture(_PickledByName):
    """The word pairs of one analogy section, projected on a plane to show their offsets."""

    model: str
    set: str
    section: str
    pairs: list[tuple[str, str]]
    points: list[list[list[float]]]  # for each pair, each word's x and y


@dataclass
class Evaluation(_PickledByName):
    """The scores of some models, and the tests between them. `evaluate` returns it.

    Parameters
    ----------
    models : list of ModelInfo
        Each model's name and size.
    shared_words : int
        The number of words that all models know.
    restrict_vocab : int or None
        As given to `evaluate`.
    case_insensitive : bool
        As given to `evaluate`.
    left_out : dict
        The sets that could not be loaded, each with the reason.
    scores : list of SetScore, optional
        Every score, with its interval and coverage.
    comparisons : list of Comparison, optional
        The paired tests between each model and its reference.
    pictures : list of Picture, optional
        The plots of analogy offsets for the HTML report.
    """

    models: list[ModelInfo]
    shared_words: int
    restrict_vocab: int | None
    case_insensitive: bool
    left_out: dict[str, str]
    scores: list[SetScore] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)

    def score(
        self,
        model: str,
        set: str,
        method: str | None = None,
        scope: Scope = "covered",
        task: str | None = None,
    ) -> SetScore:
        """Return one score.

        Parameters
        ----------
        model : str
            The model's name.
        set : str
            The data set's name.
        method : str, optional
            How the set was scored; by default its first method.
        scope : {"covered", "shared", "full"}, default="covered"
            The items that count: those that this model knows, those that all models know, or all.
        task : str, optional
            The task, for a set that has several; by default its first.

        Returns
        -------
        SetScore

        Raises
        ------
        KeyError
            If there is no such score.
        """
        for found in self.scores:
            if (found.model, found.set, found.scope) == (model, set, scope) and (
                method in (None, found.method) and task in (None, found.task)
            ):
                return found
        raise KeyError(f"there is no {scope} score of {model} on {set} by {method or 'any method'}")


class _Key(NamedTuple):
    set: str
    task: str
    method: str
    scope: Scope


def evaluate(
    models: Mapping[str, Any],
    sets: Sets | Iterable[DataSet] | None = None,
    *,
    references: Mapping[str, str] | None = None,
    restrict_vocab: int | None = MAX_WORDS,
    case_insensitive: bool = True,
    device: str = "cpu",
) -> Evaluation:
    """Score each model on each data set, and compare the models by paired tests.

    Parameters
    ----------
    models : dict
        The models by name. Each is a path, a `VectorFile`, `KeyedVectors` or `Word2Vec`, or a list
        of these that differ only in their seeds.
    sets : iterable of data sets, optional
        From `load_sets`, `pair_set` or `analogy_set`; by default all published sets.
    references : dict, optional
        For a model's name, the name of the model to compare it with. By default, each is compared
        with the first.
    restrict_vocab : int or None, default=300000
        Only the keys of this many rows, from the start, count as known.
    case_insensitive : bool, default=True
        Match words whatever their case. Of keys that differ only in case, the first is used.
    device : {"cpu", "cuda"}, default="cpu"
        Where to search for the answers to analogies.

    Returns
    -------
    Evaluation
    """
    if not isinstance(models, Mapping):
        raise TypeError("models must be a dict of names and models")
    if not models:
        raise ValueError("there is no model to score")
    if restrict_vocab is not None and restrict_vocab < 1:
        raise ValueError(f"restrict_vocab must be positive or None, not {restrict_vocab}")
    check_device(device)
    first, *others = models
    references = dict.fromkeys(others, first) if references is None else references
    if unknown := {*references, *references.values()} - set(models):
        raise ValueError(f"references names {sorted(unknown)}, which are not among the models")
    sets = load_sets() if sets is None else sets if isinstance(sets, Sets) else Sets(list(sets))
    check_sets(sets)

    groups = {}
    for name, given in models.items():
        sources = given if isinstance(given, (list, tuple)) else [given]
        runs = [
            as_model(name, source, restrict_vocab, case_insensitive, device) for source in sources
        ]
        groups[name] = _within(runs, _shared_spellings(runs))
    shared = _shared_spellings([runs[0] for runs in groups.values()])
    infos = [_describe(name, runs) for name, runs in groups.items()]
    result = Evaluation(infos, len(shared), restrict_vocab, case_insensitive, sets.left_out)
    estimates = _score_all(result, groups, shared, sets.loaded)
    for name, reference in references.items():
        result.comparisons += _compare(name, reference, estimates)
    result.pictures = _pictures(result, groups, sets.loaded)
    return result


def _describe(name: str, runs: list[Model]) -> ModelInfo:
    words, has_counts = runs[0].words, runs[0].has_counts
    rows, size = len(words.labels), words.vectors.shape[1]
    return ModelInfo(name, rows, len(words), size, len(runs), has_counts, words.examples())


def check_sets(sets: Sets) -> None:
    """Raise an error unless there is at least one data set, and each has a name of its own."""
    if any(isinstance(found, str) for found in sets.loaded):
        raise TypeError("sets must be data sets, not names; pass load_sets(names)")
    names = [found.name for found in sets.loaded]
    if not names:
        reasons = "".join(f"; {name}: {why}" for name, why in sets.left_out.items())
        raise ValueError(f"there is no data set to score on{reasons}")
    if len(set(names)) < len(names):
        raise ValueError(f"two data sets have the name {max(names, key=names.count)}")


def _shared_spellings(models: Sequence[Model]) -> Set[str | None]:
    if not models:
        raise ValueError("a list of runs is empty")
    shared = models[0].words.spellings
    for model in models[1:]:
        if not shared <= model.words.spellings:
            shared = shared & model.words.spellings
    return shared


def _within(runs: list[Model], shared: Set[str | None]) -> list[Model]:
    return [run if len(run.words) == len(shared) else run.within(shared) for run in runs]


def _score_all(
    result: Evaluation, groups: dict[str, list[Model]], shared: Set[str | None], sets: list[DataSet]
) -> dict[str, dict[_Key, Estimate]]:
    """Add the scores to `result`, and return the estimates for the paired tests, by model."""
    words_differ = any(info.words != len(shared) for info in result.models)
    has_sentences = any(isinstance(found, SentencePairs) for found in sets)
    paired: dict[str, dict[_Key, Estimate]] = {}
    first = None
    for name, runs in groups.items():
        restricted = _within(runs, shared)
        first = first or restricted[0]
        # SIF gets the first model's word frequencies if only one of the two has counts.
        # Otherwise the same vectors would score differently with and without their counts.
        if has_sentences and runs[0].has_counts != first.has_counts:
            weighted = [run.with_frequencies_of(first) for run in restricted]
        else:
            weighted = restricted
        paired[name] = {}
        for data in sets:
            outcomes = _outcomes(data, runs)
            own = _score(name, data.name, outcomes, "covered")
            result.scores += [score for score, _ in own]
            if len(groups) == 1:
                continue
            compared = weighted if isinstance(data, SentencePairs) else restricted
            on_shared = own
            if any(other is not run for other, run in zip(compared, runs, strict=True)):
                on_shared = _score(name, data.name, _outcomes(data, compared), "shared")
            scopes: dict[Scope, list[tuple[SetScore, Estimate]]] = {"shared": on_shared}
            if words_differ:
                scopes["full"] = _score(name, data.name, outcomes, "full")
            for scope, scored in scopes.items():
                for score, found in scored:
                    result.scores.append(replace(score, scope=scope))
                    paired[name][_Key(data.name, score.task, score.method, scope)] = found
    return paired


def _outcomes(data: DataSet, runs: Sequence[Model]) -> list[tuple[Outcomes, ...]]:
    """Return for each method a tuple of every run's outcomes."""
    return list(zip(*map(data.score_items, runs), strict=True))


def _score(
    model: str, set_name: str, outcomes: list[tuple[Outcomes, ...]], scope: Scope
) -> list[tuple[SetScore, Estimate]]:
    scored = []
    for runs in outcomes:
        first = runs[0]
        chosen = first.is_known | (scope == "full")
        found = estimate([run.sample(chosen) for run in runs])
        score = SetScore(
            *(model, set_name, first.task, first.method, scope),
            *(found.value, found.interval, found.spread, found.values),
            known=int(first.is_known.sum()),
            total=len(chosen),
            sections=dict(_sections(runs, chosen)),
        )
        scored.append((score, found))
    return scored


def _sections(runs: Sequence[Outcomes], chosen: Mask) -> Iterator[tuple[str, Score]]:
    for name, span in runs[0].sections:
        inside = np.zeros(len(chosen), bool)
        inside[span] = chosen[span]
        values = [value for run in runs if (value := value_of(run.sample(inside))) is not None]
        is_known = runs[0].is_known[span]
        mean = float(np.mean(values)) if values else None
        yield name, Score(mean, int(is_known.sum()), len(is_known))


def _compare(
    model: str, reference: str, estimates: dict[str, dict[_Key, Estimate]]
) -> Iterator[Comparison]:
    for scope in ("shared", "full"):
        keys = [key for key in estimates[model] if key.scope == scope]
        found = [difference(estimates[model][key], estimates[reference][key]) for key in keys]
        for key, change, verdict in zip(keys, found, verdicts(found), strict=True):
            yield Comparison(model, reference, *key, *change, verdict)


def _pictures(
    result: Evaluation, groups: dict[str, list[Model]], sets: list[DataSet]
) -> list[Picture]:
    """Return each model's picture of the section where the offset helps the first model most."""
    gains = []
    for data in sets:
        if isinstance(data, Analogies):
            offset, plain = (
                result.score(result.models[0].name, data.name, method).sections
                for method in ("3CosAdd", NO_OFFSET)
            )
            for relation in data.relations:
                found, base = offset[relation.name], plain[relation.name]
                if found.value is not None:
                    weight = found.known / (found.known + PRIOR_QUESTIONS)
                    gain = (found.value - (base.value or 0)) * weight
                    gains.append((gain, data.name, relation))
    if not gains:
        return []
    _, set_name, best = max(gains, key=lambda gain: gain[0])
    pictures = (_picture_offsets(n, runs[0].words, set_name, best) for n, runs in groups.items())
    return list(filter(None, pictures))


def _picture_offsets(
    model: str, words: VocabLookup, set_name: str, relation: Relation
) -> Picture | None:
    """Project the most frequent pairs that share no word on two principal components."""
    pairs = [(word, answers[0]) for word, answers in relation.pairs]
    rows = words.rows_of(pairs, 2)
    known = np.flatnonzero(all_known(rows))
    chosen: list[int] = []
    for index in known[np.argsort(rows[known].max(axis=1), kind="stable")].tolist():
        if len(chosen) < MAX_PICTURED_PAIRS and not np.isin(rows[index], rows[chosen]).any():
            chosen.append(index)
    if len(chosen) < 2 or words.vectors.shape[1] < 2:
        return None
    units = words.units(rows[chosen].ravel())
    left, scales, _ = np.linalg.svd(units - units.mean(axis=0), full_matrices=False)
    points = (left * scales)[:, :2].reshape(-1, 2, 2)
    points *= np.where((points[:, 1] - points[:, 0]).sum(axis=0) < 0, -1, 1)  # all point one way
    shown = [pairs[index] for index in chosen]
    return Picture(model, set_name, relation.name, shown, points.round(4).tolist())
