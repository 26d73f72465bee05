"""Checks the speed of the kernels and the quality of training against a stored baseline."""

from __future__ import annotations

import argparse
import json
import logging
import math
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean, median, stdev
from typing import Any

import numpy as np
from cases import GROUPS
from cases.case import Inputs
from cases.corpora import Texts
from programs import fair_environment
from timing import time_once

from w2vbench import Word2Vec
from w2vbench.cli.common import run_command
from w2vbench.cli.eval_actions import conclude
from w2vbench.eval.baseline import (
    MIN_TOLERANCE,
    Baseline,
    Check,
    Figure,
    check,
    figure,
    platform_name,
)
from w2vbench.eval.trainers.corpora import write_corpus
from w2vbench.eval.trainers.plan import RECIPES
from w2vbench.eval.trainers.quality import score_vectors
from w2vbench.linalg import group_means
from w2vbench.training.task import KEEP_ALWAYS

TIGHT_SHARE = 0.88  # a kernel that takes 30% longer leaves 0.77
PROCESSES, ROUNDS = 3, 5  # each process lays out its memory differently
RETRIES, RETRY_ROUNDS = 3, 15
BASELINE_PROCESSES, BASELINE_SEEDS = 7, 10
SEED_DEVIATIONS = 6  # another processor's rounding changes a score as another seed would
GATE_SETTINGS: dict[str, Any] = {"vector_size": 50, "alpha": 0.05}
GATE_EPOCHS = {"skip-gram": 4, "cbow": 8, "skip-gram-hs": 2, "cbow-hs": 4}
FIT_EXAMPLES = 30_000
ONE_THREAD = (
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


def own_baseline() -> Baseline:
    """Measure w2vbench's kernels and the quality of its training, long enough to set floors."""
    ratios = _speed_ratios(BASELINE_PROCESSES, 2 * ROUNDS)
    speed = {name: figure(ratio, ratio * TIGHT_SHARE) for name, ratio in ratios.items()}
    # With one thread and with two, since the machine that checks may have either.
    runs = _trained_quality([(seed, 1 + seed % 2) for seed in range(1, BASELINE_SEEDS + 1)])
    quality: dict[str, Figure] = {}
    for name in runs[0]:
        values = [run[name] for run in runs]
        least = MIN_TOLERANCE / 5 if name.endswith("fit") else MIN_TOLERANCE
        quality[name] = figure(
            fmean(values), fmean(values) - max(least, SEED_DEVIATIONS * stdev(values))
        )
    return Baseline("w2vbench", quality, {platform_name(): speed})


def check_own(baseline: Baseline) -> Check:
    floors = {name: stored.floor for name, stored in baseline.speed_here().items()}
    ratios = _speed_ratios(PROCESSES, ROUNDS) if floors else {}
    # A busy spell passes, and a slower kernel stays slow.
    for _ in range(RETRIES):
        if low := [name for name, ratio in ratios.items() if ratio < floors.get(name, 0)]:
            again = _speed_ratios(1, RETRY_ROUNDS, low)
            ratios |= {name: max(ratios[name], again[name]) for name in low}
    return check(baseline, _trained_quality([(1, 2)])[0] if baseline.quality else {}, ratios)


def _speed_ratios(processes: int, rounds: int, names: Sequence[str] = ()) -> dict[str, float]:
    """Return each case's median ratio over some new processes, whose BLAS has one thread."""
    environment = fair_environment() | dict.fromkeys(ONE_THREAD, "1")
    script = f"import gate; gate.print_ratios({rounds}, {list(names)})"
    command, folder = [sys.executable, "-c", script], Path(__file__).parent
    runs = []
    for _ in range(processes):
        done = subprocess.run(
            command, env=environment, cwd=folder, stdout=subprocess.PIPE, check=False
        )
        if done.returncode:
            raise RuntimeError(f"the timed cases ended with status {done.returncode}")
        runs.append(json.loads(done.stdout))
    return {name: median(run[name] for run in runs) for name in runs[0]}


def print_ratios(rounds: int, names: Sequence[str]) -> None:
    """Print as JSON the median, over the rounds, of each reference's time over ours.

    The process is held to one core. Processor time leaves out what other programs take of it.
    """
    logging.disable(logging.WARNING)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [random.choice(sorted(os.sched_getaffinity(0)))])
    with tempfile.TemporaryDirectory() as scratch:
        cases = GROUPS["gate"](Inputs(Texts(None, Path(scratch)), Path(scratch), []))
        chosen = {case.name: case.prepare() for case in cases if case.name in names or not names}
        ratios: dict[str, list[float]] = {name: [] for name in chosen}
        for _ in range(1 + rounds):  # the first warms up
            for name, calls in chosen.items():
                theirs, ours = (
                    time_once(call, clock=time.process_time)
                    for call in (*calls.peers.values(), calls.ours)
                )
                ratios[name].append(calls.scale * theirs / ours)
    print(json.dumps({name: median(found[1:]) for name, found in ratios.items()}))


def _trained_quality(seeds_and_workers: Sequence[tuple[int, int]]) -> list[dict[str, float]]:
    with tempfile.TemporaryDirectory() as folder:
        write_corpus(None, "utf-8", corpus := Path(folder, "corpus.txt"))
        tokens = corpus.read_text("utf-8").split()
        return [dict(_train_all(corpus, tokens, *run)) for run in seeds_and_workers]


def _train_all(
    corpus: Path, tokens: list[str], seed: int, workers: int
) -> Iterator[tuple[str, float]]:
    for name, epochs in GATE_EPOCHS.items():
        settings = RECIPES[name].settings | GATE_SETTINGS
        try:
            model = Word2Vec(
                corpus_file=corpus, epochs=epochs, seed=seed, workers=workers, **settings
            )
        except FloatingPointError:
            continue  # so its figures are reported as not measured
        for set_name, score in score_vectors(model.wv.index_to_key, model.wv.vectors).items():
            yield f"{name}: {set_name}", score.value or 0
        if model.negative:
            yield f"{name}: negative-sampling fit", negative_sampling_fit(model, tokens)


def negative_sampling_fit(model: Any, tokens: Sequence[str]) -> float:
    """Return the share of an untrained model's loss that training has removed.

    The loss is computed with none of the trainer's code. It varies far less with the seed than
    scores on data sets do, and is lowest only if negatives came from the right distribution.
    """
    generator, wv = np.random.default_rng(0), model.wv
    rows = np.array([row for row in map(wv.key_to_index.get, tokens) if row is not None])
    rows = rows[generator.random(len(rows)) * KEEP_ALWAYS <= wv.expandos["sample_int"][rows]]
    centres = generator.integers(model.window, len(rows) - model.window, FIT_EXAMPLES)
    steps = np.array([step for step in range(-model.window, model.window + 1) if step])
    is_near = abs(steps) <= generator.integers(1, model.window + 1, (FIT_EXAMPLES, 1))
    if model.sg:  # each neighbour is an example of its own
        is_near &= np.arange(len(steps)) == generator.integers(len(steps), size=(FIT_EXAMPLES, 1))
    centres, is_near = centres[is_near.any(axis=1)], is_near[is_near.any(axis=1)]
    hidden = np.empty((len(centres), wv.vector_size), np.float32)
    neighbours = rows[centres[:, None] + steps][is_near]
    group_means(wv.vectors, neighbours, is_near.sum(axis=1).cumsum(), None, False, hidden)

    def loss(outputs: Any, sign: int) -> float:
        scores = np.einsum("ed,ed->e", hidden, model.syn1neg[outputs])
        return float(np.logaddexp(0, -sign * scores).mean())

    noise = wv.expandos["count"] ** model.ns_exponent
    drawn = generator.choice(len(wv), (model.negative, len(centres)), p=noise / noise.sum())
    total = loss(rows[centres], 1) + sum(loss(outputs, -1) for outputs in drawn)
    return 1 - total / ((1 + model.negative) * math.log(2))


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("baseline", type=Path, help="a JSON file")
    parser.add_argument("--save", action="store_true", help="measure, and store new floors")
    arguments = parser.parse_args(argv)

    def run() -> None:
        if arguments.save:
            own_baseline().save(arguments.baseline)
        elif (baseline := Baseline.load(arguments.baseline)).kind == "w2vbench":
            conclude(check_own(baseline))
        else:
            raise ValueError(f"{arguments.baseline} is a baseline for `python -m w2vbench.eval`")

    return run_command("gate.py", run)


if __name__ == "__main__":
    sys.exit(main())
