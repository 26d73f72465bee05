"""The cells of the benchmark matrix: each a piece of work, as the peer does it and as we do."""

from __future__ import annotations

import gzip
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import gensim.models
import numpy as np
import starspace_speed
import trainer_speed
import vectors_speed
from gensim.models.word2vec import LineSentence
from gensim.test.utils import datapath
from matrix_corpora import Texts
from starspace_speed import run
from timing import Call

import w2vbench
from w2vbench._native import simd_levels
from w2vbench.eval.trainers.quality import PAIR_SETS

MILLION = 1_000_000
WORKERS = 2
TREE = {"hs": 1, "negative": 0}
MODELS = {"skip-gram": {"sg": 1, "epochs": 1}, "CBOW": {"sg": 0, "epochs": 2}}


class Race(NamedTuple):
    peers: dict[str, Call]  # the peer's modes, of which the fastest counts
    ours: Call


class Cell(NamedTuple):
    name: str
    rule: str  # a key of matrix.MIN_RATIOS
    prepare: Callable[[], Race]


@dataclass(frozen=True)
class Inputs:
    texts: Texts
    folder: Path
    vector_shapes: list[list[int]]
    starspace_data: Path | None
    original: str | None  # a build of the original StarSpace
    fasttext: str | None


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


def training_cells(inputs: Inputs) -> Iterator[Cell]:
    for name, training in TRAININGS.items():
        for model in training.models:
            prepare = partial(_from_file, inputs, training, MODELS[model])
            yield Cell(f"{model}, {name}", "training", prepare)
    for source in ("a list", "an iterable", "a 2-D array", "a gzip file"):
        yield Cell(f"CBOW, from {source}", "training", partial(_from_source, inputs, source))
    for size, settings in (("small", {}), ("large", {}), ("small hs", TREE), ("large hs", TREE)):
        prepare = partial(_short_calls, inputs, size.startswith("large"), settings)
        yield Cell(f"2,000 calls of train on a {size} model", "training", prepare)
    if inputs.fasttext:
        for mode in trainer_speed.FASTTEXT_MODES:
            prepare = partial(_exact_softmax, inputs, inputs.fasttext, mode)
            yield Cell(f"exact softmax, {mode}, beside fastText", "none", prepare)


def _both(call: Callable[[Any], object], theirs: Any = gensim.models, ours: Any = w2vbench) -> Race:
    return Race({"gensim": partial(call, theirs)}, partial(call, ours))


def _from_file(inputs: Inputs, training: Training, model: dict[str, Any]) -> Race:
    text = inputs.texts(training.shape, training.words)
    settings = {"workers": WORKERS, **model, **training.settings}
    theirs = partial(gensim.models.Word2Vec, **settings)
    peers: dict[str, Call] = {"gensim, list": lambda: theirs(list(LineSentence(text)))}
    if training.shape != "one_line":  # of which it would skip most
        peers["gensim, corpus_file"] = partial(theirs, corpus_file=text)

    def ours() -> None:
        with patch.dict(os.environ, W2VBENCH_SIMD=training.simd):
            w2vbench.Word2Vec(corpus_file=text, **settings, **training.own_settings)

    return Race(peers, ours)


class _Iterable:
    """Hides a list, at no cost of its own."""

    def __init__(self, sentences: list[list[str]]) -> None:
        self.sentences = sentences

    def __iter__(self) -> Iterator[list[str]]:
        return iter(self.sentences)


def _from_source(inputs: Inputs, source: str) -> Race:
    text = Path(inputs.texts("entries", MILLION))
    theirs: Any = list(LineSentence(text))
    ours = theirs
    if source == "an iterable":
        theirs = ours = _Iterable(theirs)
    elif source == "a 2-D array":
        ours = np.random.default_rng(1).integers(20_000, size=(MILLION // 40, 40))
        theirs = ours.tolist()
    elif source == "a gzip file":
        (packed := inputs.folder / "text.gz").write_bytes(gzip.compress(text.read_bytes()))
        theirs = ours = LineSentence(str(packed))
    settings: dict[str, Any] = {"workers": WORKERS, **MODELS["CBOW"]}
    return Race(
        {"gensim": partial(gensim.models.Word2Vec, theirs, **settings)},
        partial(w2vbench.Word2Vec, ours, **settings),
    )


def _models(inputs: Inputs, text: str, **settings: Any) -> tuple[Any, Any]:
    """Return the same model as gensim's class and as ours."""
    path = str(inputs.folder / "both.model")
    w2vbench.Word2Vec(corpus_file=text, epochs=1, workers=WORKERS, **settings).save(path)
    return gensim.models.Word2Vec.load(path), w2vbench.Word2Vec.load(path)


def _short_calls(inputs: Inputs, is_large: bool, settings: dict[str, Any]) -> Race:
    text = inputs.texts("half_distinct" if is_large else "entries", MILLION)
    sentences = list(LineSentence(text, limit=10_000))

    def train(model: Any) -> None:
        for start in range(0, len(sentences), 5):
            model.train(sentences[start : start + 5], total_examples=5, epochs=1)

    return _both(train, *_models(inputs, text, min_count=1 if is_large else 5, **settings))


def _exact_softmax(inputs: Inputs, program: str, mode: str) -> Race:
    text = Path(inputs.texts("entries", 5000))
    ours, theirs = trainer_speed.softmax_calls(program, mode, text, inputs.folder, WORKERS)
    return Race({"fastText": theirs}, ours)


def model_cells(inputs: Inputs) -> Iterator[Cell]:
    """The other methods of Word2Vec."""
    text = partial(inputs.texts, "entries", MILLION)
    sentences = cache(lambda: list(LineSentence(text())))
    models = cache(lambda: _models(inputs, text(), hs=1))
    counts = {f"w{rank}": 5 + MILLION // rank for rank in range(1, 100_001)}

    def counted(library: Any, **settings: Any) -> Any:
        model = library.Word2Vec(workers=WORKERS, **settings)
        model.build_vocab(sentences())
        return model

    def saved(model: Any) -> str:
        model.save(path := str(inputs.folder / f"{id(model)}.model"))
        return path

    path = cache(lambda: saved(models()[1]))
    of_libraries: dict[str, Callable[[Any], object]] = {
        "build_vocab of a file": lambda it: it.Word2Vec().build_vocab(corpus_file=text()),
        "build_vocab of a list": counted,
        "build_vocab with max_vocab_size": partial(counted, max_vocab_size=20_000),
        "build_vocab with a trim_rule": partial(counted, trim_rule=lambda *_: 0),
        "build_vocab, then update": lambda it: counted(it).build_vocab(
            sentences()[:1000], update=True
        ),
        "the hs tree of 100,000 words": lambda it: it.Word2Vec(**TREE).build_vocab_from_freq(
            counts
        ),
        "Word2Vec.load": lambda it: it.Word2Vec.load(path()),
    }
    of_models: dict[str, Callable[[Any], object]] = {
        "Word2Vec.save": saved,
        "score": lambda model: model.score(sentences()[:10_000], 10_000),
        "score of one sentence": lambda model: model.score(sentences()[500:501], 1),
        "predict_output_word": lambda model: model.predict_output_word(["the", "water", "of"]),
    }

    def of_library(call: Callable[[Any], object]) -> Race:
        call(w2vbench)  # makes its inputs
        return _both(call)

    def of_model(call: Callable[[Any], object]) -> Race:
        sentences()
        return _both(call, *models())

    for prepare, calls in ((of_library, of_libraries), (of_model, of_models)):
        yield from (Cell(name, "usual", partial(prepare, call)) for name, call in calls.items())


def command_cells(inputs: Inputs) -> Iterator[Cell]:
    """Each side is a fresh process. gensim's is the shortest script that does the same."""
    output = str(inputs.folder / "output.bin")
    text = partial(inputs.texts, "entries", MILLION)
    python = partial(run, sys.executable)

    @cache
    def vectors() -> str:
        path = str(inputs.folder / "vectors.txt")
        _models(inputs, text())[1].wv.save_word2vec_format(path)
        return path

    def race(script: str, given: Callable[[], str], command: str) -> Race:
        """In `command`, IN and OUT stand for the files."""
        files = {"IN": given(), "OUT": output}
        imports = "from gensim.models import Word2Vec, KeyedVectors"
        script = f"{imports}; IN, OUT = {tuple(files.values())}; {script}"
        arguments = [files.get(word, word) for word in command.split()]
        return Race({"gensim": partial(python, "-c", script)}, partial(python, "-m", *arguments))

    load = "kv = KeyedVectors.load_word2vec_format(IN); "
    train = f"kv = Word2Vec(corpus_file=IN, workers={WORKERS}).wv; "
    save = "kv.save_word2vec_format(OUT, binary=True)"
    score = f"kv.evaluate_word_analogies({datapath('questions-words.txt')!r})"
    score += "".join(f"; kv.evaluate_word_pairs({datapath(f)!r})" for f in PAIR_SETS.values())
    trainer = f"--workers {WORKERS} --models cbow --libraries w2vbench --sources corpus_file"
    for rule, script, given, command in (
        ("training", train + save, text, f"w2vbench train IN OUT --workers {WORKERS}"),
        ("usual", load + score, vectors, "w2vbench.eval IN --sets bundled"),
        ("training", train + score, text, f"w2vbench.eval --corpus IN --sets bundled {trainer}"),
    ):
        name = " ".join(command.split()[:2]).replace("IN", "VECTORS")
        yield Cell(name, rule, partial(race, script, given, command))

    def start(name: str, library: Any) -> None:
        python("-c", f"from {library.__name__} import {name}")

    for name in ("Word2Vec", "KeyedVectors"):
        yield Cell(f"import {name}", "start-up", partial(_both, partial(start, name)))


def vector_cells(inputs: Inputs) -> Iterator[Cell]:
    for count, size in inputs.vector_shapes:
        both = vectors_speed.make_vectors(count, size)
        for name, peer, ours in vectors_speed.races(*both, inputs.folder):
            peer_name = name.partition(", beside ")[2] or "gensim"
            rule = "usual" if peer_name == "gensim" else "none"
            yield Cell(f"{count:,} x {size}: {name}", rule, partial(Race, {peer_name: peer}, ours))


def starspace_cells(inputs: Inputs) -> Iterator[Cell]:
    if inputs.starspace_data is None:
        return
    files = starspace_speed.Files(inputs.starspace_data, inputs.folder)

    @cache
    def races(number: int, program: str) -> dict[str, Race]:
        """Only for a case that is chosen, because this trains a model."""
        peer_name = "fastText" if cases[number] in starspace_speed.FASTTEXT else "StarSpace"
        found = starspace_speed.races(cases[number], program, files)
        return {name: Race({peer_name: peer}, ours) for name, peer, ours in found}

    def race(number: int, program: str, name: str) -> Race:
        return races(number, program)[name]

    cases = starspace_speed.REFERENCE + starspace_speed.FASTTEXT
    for number, case in enumerate(cases):
        is_fasttext = case in starspace_speed.FASTTEXT
        program = inputs.fasttext if is_fasttext else inputs.original
        steps = ["train"] if is_fasttext else ["train", "test"]
        for name in map(", ".join, product(steps, ["command", "in Python"])):
            if program:
                prepare = partial(race, number, program, name)
                yield Cell(f"StarSpace, {case.name}, {name}", "none", prepare)
