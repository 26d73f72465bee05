"""StarSpace, beside the original program and beside fastText."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import starspace_speed
from starspace_speed import FASTTEXT, REFERENCE, WAYS, Experiment, Files

from cases.case import Calls, Case, Inputs


def cases(inputs: Inputs) -> Iterator[Case]:
    if inputs.starspace_data is None:
        return
    files = Files(inputs.starspace_data, inputs.folder)
    for experiments, program, steps in (
        (REFERENCE, inputs.original, {"train": _training, "test": _testing}),
        (FASTTEXT, inputs.fasttext, {"train": _training}),
    ):
        for experiment, step, way in product(experiments, steps, WAYS):
            if program:
                prepare = partial(steps[step], experiment, program, files, way)
                yield Case(f"StarSpace, {experiment.name}, {step}, {way}", "none", prepare)


def _train(experiment: Experiment, files: Files, way: str) -> str:
    """Train with our command, and return the path of the model."""
    WAYS[way](*starspace_speed.train_arguments(experiment, files, model := files.output("ours")))
    return model


def _training(experiment: Experiment, program: str, files: Files, way: str) -> Calls:
    files(f"{experiment.data}.train")  # unpacked before anything is timed

    def peer() -> None:
        starspace_speed.peer_training(experiment, program, files, files.output("theirs"))

    return Calls(
        {"fastText" if experiment in FASTTEXT else "StarSpace": peer},
        partial(_train, experiment, files, way),
        lambda model: Path(model).exists(),
    )


def _testing(experiment: Experiment, program: str, files: Files, way: str) -> Calls:
    model = _train(experiment, files, "in Python")
    calls = starspace_speed.ranking_calls(experiment, program, files, f"{model}.tsv")
    return Calls({"StarSpace": calls["peer"]}, calls[way], lambda printed: "hit@1" in printed)
