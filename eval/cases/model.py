"""The methods of `Word2Vec` other than `train`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import gensim.models
import numpy as np
from gensim.models.word2vec import LineSentence

import w2vbench
from cases.case import WORKERS, Calls, Case, Inputs, Rule, agree, beside_gensim
from cases.training import MILLION, TREE, same_models


def cases(inputs: Inputs) -> Iterator[Case]:
    text = partial(inputs.texts, "entries", MILLION)
    sentences = cache(lambda: list(LineSentence(text())))
    models = cache(lambda: same_models(inputs, text(), hs=1))
    ranks = range(1, inputs.texts.scaled(100_000) + 1)
    counts = {f"w{rank}": 5 + MILLION // rank for rank in ranks}

    def counted(library: Any, corpus_file: str | None = None, **settings: Any) -> Any:
        model = library.Word2Vec(workers=WORKERS, **settings)
        model.build_vocab(None if corpus_file else sentences(), corpus_file)
        return model

    def updated(library: Any) -> Any:
        (model := counted(library)).build_vocab(sentences()[:1000], update=True)
        return model

    def with_tree(library: Any) -> Any:
        (model := library.Word2Vec(**TREE)).build_vocab_from_freq(counts)
        return model

    def saved(model: Any) -> str:
        model.save(path := str(inputs.folder / f"{id(model)}.model"))
        return path

    def of_library(call: Callable[[Any], object]) -> Calls:
        call(w2vbench)  # makes its inputs
        return beside_gensim(call, gensim.models, w2vbench)

    def of_model(call: Callable[[Any], object], is_right: Callable[[Any], object]) -> Calls:
        sentences()
        return beside_gensim(call, *models())._replace(is_right=is_right)

    def are_log_probabilities(scores: Any) -> bool:  # gensim's leave out confident mistakes
        return bool(len(scores) and np.isfinite(scores).all() and scores.sum() < 0)

    path = cache(lambda: saved(models()[1]))
    of_libraries: dict[str, Callable[[Any], object]] = {
        "build_vocab of a file": lambda library: counted(library, text()),
        "build_vocab of a list": counted,
        "build_vocab with max_vocab_size": partial(counted, max_vocab_size=20_000),
        "build_vocab with a trim_rule": partial(counted, trim_rule=lambda *_: 0),
        "build_vocab, then update": updated,
        "the hs tree of 100,000 words": with_tree,
        "Word2Vec.load": lambda library: library.Word2Vec.load(path()),
    }
    for name, call in of_libraries.items():
        rule: Rule = "level" if name == "Word2Vec.load" else "usual"
        yield Case(name, rule, partial(of_library, call))
    yield Case(
        "Word2Vec.save",
        "level",
        partial(
            of_model, saved, lambda path: agree(gensim.utils.SaveLoad.load(path).wv, models()[0].wv)
        ),
    )
    scorers: dict[str, Callable[[Any], object]] = {
        "score": lambda model: model.score(sentences()[:10_000], 10_000),
        "score of one sentence": lambda model: model.score(sentences()[500:501], 1),
    }
    for name, call in scorers.items():
        yield Case(name, "usual", partial(of_model, call, are_log_probabilities))
    yield Case(
        "predict_output_word",
        "usual",
        lambda: beside_gensim(lambda it: it.predict_output_word(["the", "water", "of"]), *models()),
    )
