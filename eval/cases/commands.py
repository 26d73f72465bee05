"""The commands, and starting up."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

from gensim.test.utils import datapath
from programs import run

from cases.case import WORKERS, Calls, Case, Inputs, Rule, beside_gensim
from cases.training import MILLION, same_models
from w2vbench.eval.trainers.quality import PAIR_SETS


def cases(inputs: Inputs) -> Iterator[Case]:
    """Each side is a fresh process. gensim's is the shortest script that does the same."""
    output = str(inputs.folder / "output.bin")
    text = partial(inputs.texts, "entries", MILLION)
    python = partial(run, sys.executable)

    @cache
    def vectors() -> str:
        path = str(inputs.folder / "vectors.txt")
        same_models(inputs, text())[1].wv.save_word2vec_format(path)
        return path

    def calls(script: str, given: Callable[[], str], command: str) -> Calls:
        """In `command`, IN and OUT stand for the files."""
        files = {"IN": given(), "OUT": output}
        imports = "from gensim.models import Word2Vec, KeyedVectors"
        script = f"{imports}; IN, OUT = {tuple(files.values())}; {script}"
        arguments = [files.get(word, word) for word in command.split()]
        Path(output).unlink(missing_ok=True)
        return Calls(
            {"gensim": partial(python, "-c", script)},
            partial(python, "-m", *arguments),
            lambda printed: Path(output).exists() if "OUT" in command else "simlex999" in printed,
        )

    load = "kv = KeyedVectors.load_word2vec_format(IN); "
    train = f"kv = Word2Vec(corpus_file=IN, workers={WORKERS}).wv; "
    save = "kv.save_word2vec_format(OUT, binary=True)"
    score = f"kv.evaluate_word_analogies({datapath('questions-words.txt')!r})"
    score += "".join(f"; kv.evaluate_word_pairs({datapath(f)!r})" for f in PAIR_SETS.values())
    trainer = f"--workers {WORKERS} --models cbow --libraries w2vbench --sources corpus_file"
    commands: list[tuple[Rule, str, Callable[[], str], str]] = [
        ("training", train + save, text, f"w2vbench train IN OUT --workers {WORKERS}"),
        ("usual", load + score, vectors, "w2vbench.eval IN --sets bundled"),
        ("training", train + score, text, f"w2vbench.eval --corpus IN --sets bundled {trainer}"),
    ]
    for rule, script, given, command in commands:
        name = " ".join(command.split()[:2]).replace("IN", "VECTORS")
        yield Case(name, rule, partial(calls, script, given, command))

    def start(name: str, library: str) -> str:
        return python("-c", f"from {library} import {name}; print({name}.__name__)")

    for name in ("Word2Vec", "KeyedVectors"):
        prepare = partial(beside_gensim, partial(start, name), "gensim.models", "w2vbench")
        yield Case(f"import {name}", "start-up", prepare)
