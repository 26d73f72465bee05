"""Trains each model with both libraries at the same settings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from w2vbench.eval.quality import Score, score_vectors
from w2vbench.eval.trial import Measurement, Trial, run_trial

MODELS = {"skip-gram": {"sg": 1}, "cbow": {"sg": 0}}
TRAINERS = list(product(["w2vbench", "gensim"], ["corpus_file", "iterable"]))
LEAST_SHARE_READ = 0.98


@dataclass
class Result:
    model: str
    library: str
    source: str
    measurement: Measurement
    words_per_second: float  # of the corpus, over all epochs and the whole time
    skipped_text: bool  # gensim's corpus_file drops parts of long lines
    scores: dict[str, Score]
    speed_up: float = 1.0  # over gensim's faster run


def compare(
    corpus: Path, models: Sequence[str], settings: dict[str, Any], announce: Callable[[str], None]
) -> list[Result]:
    results = []
    for model in models:
        runs = []
        for library, source in TRAINERS:
            announce(f"training {model} with {library} ({source})")
            runs.append(_run(model, Trial(library, source, str(corpus), settings | MODELS[model])))
        rivals = [run for run in runs if run.library == "gensim"]
        best = min(rivals, key=lambda run: (run.skipped_text, run.measurement.seconds))
        for run in runs:
            run.speed_up = best.measurement.seconds / run.measurement.seconds
        results += runs
    return results


def _run(model: str, trial: Trial) -> Result:
    outcome = run_trial(trial)
    measured = outcome.measurement
    words = measured.corpus_words * trial.settings["epochs"]
    return Result(
        model,
        trial.library,
        trial.source,
        measured,
        words_per_second=words / measured.seconds,
        skipped_text=measured.words_read < LEAST_SHARE_READ * words,
        scores=score_vectors(outcome.keys, outcome.vectors),
    )
