"""Carries out a plan: trains each model with each library and peer, at the same settings."""

from __future__ import annotations

import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from itertools import product
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Any, NamedTuple

import pooch

from w2vbench import KeyedVectors, encode_corpus
from w2vbench.corpus.discovery import ENCODED_SUFFIX
from w2vbench.eval import _PickledByName
from w2vbench.eval.evaluation import Score
from w2vbench.eval.statistics import group_by
from w2vbench.eval.trainers.corpora import write_corpus
from w2vbench.eval.trainers.peers import MODEL_PLACEHOLDERS, placeholders
from w2vbench.eval.trainers.plan import DEFAULT_MODELS, DEFAULTS, RECIPES, Plan, Recipe
from w2vbench.eval.trainers.quality import score_vectors
from w2vbench.eval.trainers.trial import (
    HOST,
    VECTORS,
    Measurement,
    Trial,
    describe_machine,
    is_finished,
    run_trial,
)
from w2vbench.io.files import FilePath

if TYPE_CHECKING:
    from w2vbench.eval.trainers.cluster import Cluster

MODELS = {name: RECIPES[name].settings for name in DEFAULT_MODELS}
MIN_SHARE_READ = 0.98  # a run that reads less of the corpus is marked as having skipped text


@dataclass
class Result(_PickledByName):
    """The settings, timings and quick scores of one training run."""

    corpus: str
    model: str
    variant: str  # names the corpus and the settings that vary within the plan
    library: str
    source: str
    settings: dict[str, Any]
    measurement: Measurement
    words_per_second: float | None  # of the corpus, over all epochs and the whole time
    skipped_text: bool  # gensim's corpus_file drops parts of long lines
    scores: dict[str, Score]
    speed_up: float | None = None  # over gensim's faster run
    host: str | None = None  # set if a cluster made the run

    @property
    def label(self) -> str:
        return f"{self.model} {self.variant}".strip()

    @property
    def name(self) -> str:
        return f"{self.label} ({self.library})"


@dataclass
class Training(_PickledByName):
    """All runs of a plan, with the vectors to evaluate. `train` returns it."""

    corpus: str
    settings: dict[str, Any]
    results: list[Result]
    vectors: dict[str, list[KeyedVectors]]  # by `Result.name`, one for each seed
    references: dict[str, str]  # for each name, gensim's at those settings, or else the first
    machine: dict[str, Any] = field(default_factory=describe_machine)  # on which it ran

    def by_trainer(self) -> list[list[Result]]:
        """Return the runs in groups that differ only in their seeds."""
        return list(group_by(self.results, lambda run: (run.name, run.source)).values())

    def best_runs(self) -> list[list[Result]]:
        """Return each library's runs from its faster source, unless those skipped text."""
        return [
            min(sources, key=lambda runs: (runs[0].skipped_text, median_seconds(runs)))
            for sources in group_by(self.by_trainer(), lambda runs: runs[0].name).values()
        ]


class _Step(NamedTuple):
    """A run that is yet to be made or read, and the folder that keeps it."""

    model: str
    variant: str
    trial: Trial
    folder: Path
    description: str


def train(
    plan: Plan,
    runs: FilePath | None = None,
    announce: Callable[[str], object] = lambda step: None,
    scheduler: str | None = None,
) -> Training:
    """Train all that a plan asks for, and time each run in a process of its own.

    Parameters
    ----------
    plan : Plan
        What to train.
    runs : path, optional
        A folder in which finished runs are kept, so that they are not made again.
    announce : callable, optional
        Called with a line of text for each run.
    scheduler : str, optional
        The address of a Dask scheduler, on whose workers to train.

    Returns
    -------
    Training
        It has the timings in `results`, and the `vectors` and `references` for `evaluate`.
    """
    vectors = {}
    with ExitStack() as stack:
        cluster = None
        if scheduler is not None:
            import w2vbench.backends.dask  # noqa: F401  # names the extra if Dask is missing
            from w2vbench.eval.trainers.cluster import connect

            cluster = stack.enter_context(connect(scheduler))
        machine = cluster.machine if cluster else describe_machine()
        settings = _with_cores(DEFAULTS | dict(plan.settings), machine)
        training = Training(", ".join(plan.corpora), settings, [], {}, {}, machine)
        # The vectors are memory-mapped, and on POSIX a mapping outlives its deleted file.
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for corpus in plan.corpora:
            steps = _prepare(plan, corpus, scratch, Path(runs or scratch), machine)
            if cluster:
                _run_on(cluster, steps, plan.compares_libraries, announce)
            for step in steps:
                if not cluster:
                    state = "already trained" if is_finished(step.folder) else "training"
                    announce(f"{state} {step.description}")
                measured = run_trial(step.trial, step.folder)
                trained = KeyedVectors.load_safetensors(step.folder / VECTORS, "r")
                result = _result(corpus, step, measured, trained)
                training.results.append(result)
                vectors[id(result)] = trained
    training.results.sort(key=lambda run: run.library in plan.peers)
    _set_speed_ups(training)
    for best in training.best_runs():
        training.vectors[best[0].name] = [vectors[id(result)] for result in best]
    first = next(iter(training.vectors))
    gensim_runs = {run.label: run.name for run in training.results if run.library == "gensim"}
    for run in training.results:
        reference = gensim_runs.get(run.label, first)
        if reference != run.name:
            training.references[run.name] = reference
    return training


def _with_cores(settings: dict[str, Any], machine: dict[str, Any]) -> dict[str, Any]:
    return settings | {"workers": machine["cores"]} if settings["workers"] == -1 else settings


def _prepare(
    plan: Plan, corpus: str, scratch: Path, runs: Path, machine: dict[str, Any]
) -> list[_Step]:
    """Write a corpus in the forms that its runs read, and return those runs."""
    source, text = plan.corpora[corpus], scratch / "corpus.txt"
    write_corpus(None if source is None else os.fspath(source), plan.encoding, text)
    digest, steps = pooch.file_hash(text), []
    for model, variant, trial in _trials(plan, text, machine):
        variant = f"{variant} on {corpus}".strip() if len(plan.corpora) > 1 else variant
        folder = runs / _folder_name(model, replace(trial, corpus=digest), machine)
        label, seed = f"{model} {variant}".strip(), f", seed {trial.settings['seed']}"
        description = f"{label} with {trial.library} ({trial.source}{seed * (plan.seeds > 1)})"
        steps.append(_Step(model, variant, trial, folder, description))
    if "encoded" in plan.sources:
        encode_corpus(text, text.with_suffix(ENCODED_SUFFIX))
    return steps


def _run_on(
    cluster: Cluster,
    steps: list[_Step],
    compares_libraries: bool,
    announce: Callable[[str], object],
) -> None:
    """Make the missing runs on a cluster.

    A speed-up needs both its times from one host, so the runs that are compared are sent as a
    group, and if one is missing, all are made again.
    """
    groups = group_by(
        steps, lambda step: (step.model, step.variant) if compares_libraries else step.folder
    )
    left = []
    for group in groups.values():
        if all(is_finished(step.folder) for step in group) and len(set(map(_host, group))) == 1:
            for step in group:
                announce(f"already trained {step.description}")
        else:
            left.append({step.folder: step.trial for step in group})
    described = {step.folder: step.description for step in steps}
    if left:
        announce(f"training {sum(map(len, left))} runs on the cluster")
        cluster.run(left, lambda folder, host: announce(f"trained {described[folder]} on {host}"))


def _host(step: _Step) -> str | None:
    return (step.folder / HOST).read_text("utf-8") if (step.folder / HOST).exists() else None


def _trials(plan: Plan, text: Path, machine: dict[str, Any]) -> Iterator[tuple[str, str, Trial]]:
    """Yield the model, variant and trial of each run.

    The trainers are interleaved within each seed, so that a busy period slows them all alike.
    """
    for variant, common in plan.grid():
        for seed in range(common["seed"], common["seed"] + plan.seeds):
            for model, library, source in _trainers(plan):
                recipe = RECIPES.get(model, Recipe({}))
                settings = _with_cores(common, machine) | {"seed": seed} | recipe.settings
                if library == "w2vbench" and plan.device != "cpu":
                    settings["device"] = plan.device
                command = plan.peers.get(library, "")
                corpus = text.with_suffix(ENCODED_SUFFIX) if source == "encoded" else text
                trial = Trial(library, source, str(corpus), settings, recipe.product, command)
                yield model, variant, trial


def _trainers(plan: Plan) -> list[tuple[str, str, str]]:
    """Return (model, library, source) triples. Peers are first, so a wrong command fails early."""
    found = [
        (model, name, "command")
        for name, command in plan.peers.items()
        for model in _peer_models(command, list(dict.fromkeys(plan.models)))
    ]
    for model in plan.models:
        if RECIPES[model].gensim_has_it:
            found += product([model], plan.libraries, plan.sources)
        else:
            source = "encoded" if "encoded" in plan.sources else "corpus_file"
            found.append((model, "w2vbench", source))
    return list(dict.fromkeys(found))


def _peer_models(command: str, models: list[str]) -> list[str]:
    """Return the models that a peer's command trains, or ["peer"] if that cannot be told."""
    used = placeholders(command) & MODEL_PLACEHOLDERS
    usual = [model for model in models if RECIPES[model].gensim_has_it]
    if not used:
        return usual if len(usual) == 1 else ["peer"]
    return [m for m in usual if "hs" in used or "hs" not in RECIPES[m].settings] or ["peer"]


def _folder_name(model: str, trial: Trial, machine: dict[str, Any]) -> str:
    """Return a name that hashes all that a run depends on. `trial.corpus` is a checksum here."""
    identity = json.dumps([asdict(trial), machine], sort_keys=True)
    return f"{model}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}"


def _result(corpus: str, step: _Step, measured: Measurement, vectors: KeyedVectors) -> Result:
    model, variant, trial, *_ = step
    words = measured.corpus_words * trial.settings["epochs"]
    knows_epochs = not trial.command or "epochs" in placeholders(trial.command)
    return Result(
        *(corpus, model, variant, trial.library, trial.source, trial.settings, measured),
        words_per_second=words / measured.seconds if knows_epochs else None,
        skipped_text=(measured.words_read or words) < MIN_SHARE_READ * words,
        scores=score_vectors(vectors.index_to_key, vectors.vectors),
        host=_host(step),
    )


def median_seconds(runs: list[Result]) -> float:
    return median(run.measurement.seconds for run in runs)


def median_speed_up(runs: list[Result]) -> float | None:
    """Return gensim's median time over that of these runs, or None if gensim did not run."""
    first = runs[0]
    return first.speed_up and first.speed_up * first.measurement.seconds / median_seconds(runs)


def _set_speed_ups(training: Training) -> None:
    best = training.best_runs()
    gensims = {runs[0].label: median_seconds(runs) for runs in best if runs[0].library == "gensim"}
    for run in training.results:
        if run.label in gensims:
            run.speed_up = gensims[run.label] / run.measurement.seconds
