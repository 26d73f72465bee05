"""Training, from a corpus to vectors."""

from __future__ import annotations

import gzip
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import gensim.models
import numpy as np
import trainer_speed
from gensim.models.word2vec import LineSentence
from timing import Call

import w2vbench
from cases.case import WORKERS, Calls, Case, Inputs, beside_gensim
from w2vbench._native import simd_levels

MILLION = 1_000_000
TREE = {"hs": 1, "negative": 0}
MODELS = {"skip-gram": {"sg": 1, "epochs": 1}, "CBOW": {"sg": 0, "epochs": 2}}


@dataclass(frozen=True)
class Training:
    """From a text file to vectors."""

    settings: dict[str, Any] = field(default_factory=dict)
    words: int = MILLION
    shape: str = "entries"
    own_settings: dict[str, Any] = field(default_factory=dict)  # which gensim lacks
    simd: str = ""
    models: tuple[str, ...] = tuple(MODELS)


TRAININGS = {
    "defaults": Training(),
    "non-Latin text": Training(shape="non_latin"),
    "one giant line": Training(shape="one_line"),
    "2 million lines of 3 tokens": Training({"epochs": 1}, 6 * MILLION, "triples"),
    "1,000 tokens": Training({"epochs": 5, "min_count": 1}, 1000),
    "vocabulary of 50": Training({"sample": 0}, shape="fifty_words"),
    "vocabulary of 3 million": Training(
        {"epochs": 1, "min_count": 1}, 6 * MILLION, "half_distinct", models=("CBOW",)
    ),
    **{f"size {size}": Training({"vector_size": size}) for size in (16, 50, 128, 300, 1000)},
    "window 2": Training({"window": 2}),
    "window 30": Training({"window": 30}, MILLION // 2),
    "negative 1": Training({"negative": 1}),
    "negative 25": Training({"negative": 25}, MILLION // 2),
    "sample 0": Training({"sample": 0}),
    "1 worker": Training({"workers": 1}),
    "16 workers": Training({"workers": 16}),
    **{f"SIMD {level}": Training(simd=level) for level in simd_levels()[1:]},
    "hs": Training(TREE),
    "deterministic": Training(own_settings={"deterministic": True}),
}


def cases(inputs: Inputs) -> Iterator[Case]:
    for name, training in TRAININGS.items():
        for model in training.models:
            prepare = partial(_from_file, inputs, training, MODELS[model])
            yield Case(f"{model}, {name}", "training", prepare)
    for source in ("a list", "an iterable", "a 2-D array", "a gzip file"):
        yield Case(f"CBOW, from {source}", "training", partial(_from_source, inputs, source))
    for size, settings in (("small", {}), ("large", {}), ("small hs", TREE), ("large hs", TREE)):
        prepare = partial(_short_calls, inputs, size.startswith("large"), settings)
        yield Case(f"2,000 calls of train on a {size} model", "training", prepare)
    if inputs.fasttext:
        for mode in trainer_speed.FASTTEXT_MODES:
            prepare = partial(_exact_softmax, inputs, inputs.fasttext, mode)
            yield Case(f"exact softmax, {mode}, beside fastText", "none", prepare)


def _has_trained(model: w2vbench.Word2Vec) -> bool:
    return len(model.losses) == model.epochs and bool(np.isfinite(model.losses).all())


def _from_file(inputs: Inputs, training: Training, model: dict[str, Any]) -> Calls:
    text = inputs.texts(training.shape, training.words)
    settings = {"workers": WORKERS, **model, **training.settings}
    theirs = partial(gensim.models.Word2Vec, **settings)
    peers: dict[str, Call] = {"gensim, list": lambda: theirs(list(LineSentence(text)))}
    if training.shape != "one_line":  # of which it would skip most
        peers["gensim, corpus_file"] = partial(theirs, corpus_file=text)

    def ours() -> w2vbench.Word2Vec:
        with patch.dict(os.environ, W2VBENCH_SIMD=training.simd):
            return w2vbench.Word2Vec(corpus_file=text, **settings, **training.own_settings)

    return Calls(peers, ours, _has_trained)


class _Iterable:
    """Hides a list, at no cost of its own."""

    def __init__(self, sentences: list[list[str]]) -> None:
        self.sentences = sentences

    def __iter__(self) -> Iterator[list[str]]:
        return iter(self.sentences)


def _from_source(inputs: Inputs, source: str) -> Calls:
    text = Path(inputs.texts("entries", MILLION))
    theirs: Any = list(LineSentence(text))
    ours = theirs
    if source == "an iterable":
        theirs = ours = _Iterable(theirs)
    elif source == "a 2-D array":
        ours = np.random.default_rng(1).integers(
            inputs.texts.scaled(20_000), size=(inputs.texts.scaled(MILLION) // 40, 40)
        )
        theirs = ours.tolist()
    elif source == "a gzip file":
        (packed := inputs.folder / "text.gz").write_bytes(gzip.compress(text.read_bytes()))
        theirs = ours = LineSentence(str(packed))
    settings: dict[str, Any] = {"workers": WORKERS, **MODELS["CBOW"]}
    return Calls(
        {"gensim": partial(gensim.models.Word2Vec, theirs, **settings)},
        partial(w2vbench.Word2Vec, ours, **settings),
        _has_trained,
    )


def same_models(inputs: Inputs, text: str, **settings: Any) -> tuple[Any, Any]:
    """Return the same model as gensim's class and as ours."""
    path = str(inputs.folder / "both.model")
    w2vbench.Word2Vec(corpus_file=text, epochs=1, workers=WORKERS, **settings).save(path)
    return gensim.models.Word2Vec.load(path), w2vbench.Word2Vec.load(path)


def _short_calls(inputs: Inputs, is_large: bool, settings: dict[str, Any]) -> Calls:
    text = inputs.texts("half_distinct" if is_large else "entries", MILLION)
    sentences = list(LineSentence(text, limit=10_000))

    def train(model: Any) -> int:
        """Return the words that were read."""
        parts = (sentences[start : start + 5] for start in range(0, len(sentences), 5))
        return sum(model.train(part, total_examples=5, epochs=1)[1] for part in parts)

    return beside_gensim(
        train, *same_models(inputs, text, min_count=1 if is_large else 5, **settings)
    )


def _exact_softmax(inputs: Inputs, program: str, mode: str) -> Calls:
    text = Path(inputs.texts("entries", 5000))
    ours, theirs = trainer_speed.softmax_calls(program, mode, text, inputs.folder, WORKERS)
    return Calls({"fastText": theirs}, ours, _has_trained)
