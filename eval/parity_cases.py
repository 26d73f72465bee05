"""The corpora and scores on which our quality is held against gensim's."""

from __future__ import annotations

import gzip
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from gensim.test.utils import datapath
from hostile_corpora import ORDERS, event_log, group_score
from numpy.typing import NDArray

from w2vbench import KeyedVectors
from w2vbench.eval.trainers.corpora import write_corpus
from w2vbench.eval.trainers.quality import PAIR_SETS, analogy_score, similarity_score
from w2vbench.io.files import open_text
from w2vbench.scoring.lookup import VocabLookup

Scorer = Callable[[KeyedVectors], dict[str, float]]
Problem = tuple[list[list[Any]], Scorer]


@dataclass(frozen=True)
class Case:
    make: Callable[[int], Problem]  # given a seed
    settings: dict[str, Any] = field(default_factory=dict)
    seeds: int = 5
    from_file: bool = False  # both libraries get a `corpus_file`, not a list


def cases(data: Path, gcide: Path | None = None) -> dict[str, Case]:
    """Return the cases by name. Those on the GCIDE dictionary need its file."""
    return _usual_cases(data) | _hostile_cases() | _mode_cases(data, gcide)


def _hostile_cases() -> dict[str, Case]:
    variants: dict[str, dict[str, Any]] = {
        "": {},
        ", window 15": {"window": 15},
        ", cbow_mean 0": {"cbow_mean": 0},
        ", hs": {"hs": 1, "negative": 0},
    }
    found = {  # with runs, one seed's scores vary by 0.02
        order + name: Case(partial(_log, order), settings, 30 if order == "runs" else 5)
        for order, (name, settings) in product(ORDERS, variants.items())
    }
    for order in ("runs", "sorted topics"):
        found[f"{order}, file, workers 8"] = Case(partial(_log, order), {"workers": 8}, 5, True)
    return found


def _mode_cases(data: Path, gcide: Path | None) -> dict[str, Case]:
    """Return the cases in which gensim's result depends on its mode, epochs and workers."""
    usual = _usual_cases(data)
    found = {  # these train for long, so a rate that stays high could only add noise
        f"{name}, file": replace(usual[name], from_file=True)
        for name in ("bundled", "10,000 nodes", "Last.fm", "Last.fm, hs", "30 nodes")
    }
    for epochs, workers in product((1, 2, 5), (2, 8)):
        name = f"epochs {epochs}, workers {workers}"
        settings = {"epochs": epochs, "workers": workers}
        wiki = partial(_text, data, str(data / "corpus/wiki17m.txt.xz"))
        found[f"wiki17m, file, {name}"] = Case(wiki, settings, 1, from_file=True)
        if gcide:
            dictionary = partial(_dictionary, data, gcide)
            found[f"gcide, file, {name}"] = Case(dictionary, settings, 3, from_file=True)
            found[f"gcide, list, {name}"] = Case(dictionary, settings, 3)
    return found


def _usual_cases(data: Path) -> dict[str, Case]:
    wiki = partial(_text, data, str(data / "corpus/wiki17m.txt.xz"))
    bundled = partial(_text, data, None)
    small_graph = partial(_walks, nodes=30, communities=3, inside=4, outside=2.5, walks=20)
    large_graph = partial(_walks, nodes=10_000, communities=50, inside=4, outside=5, walks=5)
    graph = {"vector_size": 128, "window": 10, "min_count": 1}
    harder = {"negative": 15, "alpha": 0.05}
    tree = {"hs": 1, "negative": 0}
    return {
        "wiki17m": Case(wiki),
        "wiki17m, negative 15, alpha 0.05": Case(wiki, harder, seeds=1),
        "bundled": Case(bundled, {"epochs": 20}),
        "bundled, negative 15, alpha 0.05": Case(bundled, {"epochs": 10, **harder}),
        "30 nodes": Case(small_graph, graph, seeds=200),
        "30 nodes, sample 0": Case(small_graph, {**graph, "sample": 0}, seeds=200),
        "30 nodes, negative 15, alpha 0.05": Case(small_graph, {**graph, **harder}, seeds=200),
        "10,000 nodes": Case(large_graph, {**graph, "epochs": 2}),
        "Last.fm": Case(partial(_baskets, data), {"epochs": 20}),
        "Last.fm, window 50": Case(partial(_baskets, data), {"epochs": 10, "window": 50}),
        "bundled, hs": Case(bundled, tree, seeds=15),  # one seed's scores vary by 0.02
        "30 nodes, hs": Case(small_graph, {**graph, **tree}, seeds=200),
        "Last.fm, hs": Case(partial(_baskets, data), {"epochs": 20, **tree}),
    }


@cache
def _sentences(corpus: str | None) -> list[list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        write_corpus(corpus, "utf-8", path := Path(folder, "corpus.txt"))
        with open_text(path, "utf-8") as file:
            # gensim would cut off the rest of a longer sentence.
            lines = map(str.split, file)
            return [line[i : i + 10_000] for line in lines for i in range(0, len(line), 10_000)]


def _text(data: Path, corpus: str | None, seed: int) -> Problem:
    return _sentences(corpus), text_scorer(data)


@cache
def _paragraphs(gcide: Path) -> list[list[str]]:
    text = gzip.decompress(gcide.read_bytes()).decode("latin-1").lower()
    return list(filter(None, map(re.compile("[a-z]+").findall, text.split("\n\n"))))


def _dictionary(data: Path, gcide: Path, seed: int) -> Problem:
    """A dictionary is a text in alphabetical order, so its topics are sorted too."""
    return _paragraphs(gcide), text_scorer(data)


def _log(order: str, seed: int) -> Problem:
    # gensim would cut off the rest of a longer sentence.
    return [events[:10_000] for events in event_log(order, seed)], group_score


def text_scorer(data: Path) -> Scorer:
    paths = {name: datapath(file) for name, file in PAIR_SETS.items()}
    paths["men"] = str(data / "similarity/en/EN-MEN-TR-3k.txt")

    def score(vectors: KeyedVectors) -> dict[str, float]:
        words = VocabLookup(vectors.index_to_key, vectors.vectors, None, case_insensitive=True)
        scores = {name: similarity_score(words, path) for name, path in paths.items()}
        scores["analogy"] = analogy_score(words, datapath("questions-words.txt"))
        return {name: found.value or 0.0 for name, found in scores.items()}

    return score


def _walks(
    seed: int, nodes: int, communities: int, inside: float, outside: float, walks: int
) -> Problem:
    """Random walks of 40 steps on a graph whose nodes have so many links inside and outside."""
    random = np.random.default_rng(seed)
    community = np.arange(nodes) % communities
    near = np.repeat(np.arange(nodes), int(inside / 2))
    hops = random.integers(1, nodes // communities, len(near)) * communities
    far = random.integers(nodes, size=(2, int(nodes * outside / 2)))
    links = np.concatenate([[near, (near + hops) % nodes], far], axis=1)

    def score(vectors: KeyedVectors) -> dict[str, float]:
        keys = [str(node) for node in range(nodes)]
        hits = vectors.most_similar_batch(keys, topn=min(10, nodes // communities - 1))
        neighbours = np.array([[int(key) for key, _ in found] for found in hits])
        return {"same community": float((community[neighbours] == community[:, None]).mean())}

    return random_walks(random, links, nodes, walks, 40), score


def random_walks(
    random: np.random.Generator, links: NDArray[np.int64], nodes: int, walks: int, length: int
) -> list[list[str]]:
    """Return so many walks from each node, along the undirected links in the two rows given."""
    sources, targets = np.unique(np.concatenate([links, links[::-1]], axis=1), axis=1)
    starts = np.searchsorted(sources, np.arange(nodes + 1))
    steps = [random.permutation(np.tile(np.arange(nodes), walks))]
    while len(steps) < length:
        steps.append(targets[random.integers(starts[steps[-1]], starts[steps[-1] + 1])])
    return np.stack(steps, axis=1).astype(str).tolist()


def _baskets(data: Path, seed: int) -> Problem:
    """Users' artists. The score is how many of a new user's are found from their other half."""

    def read(name: str) -> list[list[str]]:
        with open_text(data / "starspace" / name, "utf-8") as file:
            return [line.split() for line in file]

    def score(vectors: KeyedVectors) -> dict[str, float]:
        users = [
            [artist for artist in user if artist in vectors] for user in read("lastfm.test.xz")
        ]
        users = [user for user in users if len(user) > 1]
        hits = vectors.most_similar_batch([user[::2] for user in users], topn=100)
        found = sum(
            len(set(user[1::2]) & dict(h).keys()) for user, h in zip(users, hits, strict=True)
        )
        return {"recall at 100": found / sum(len(user[1::2]) for user in users)}

    return read("lastfm.train.xz"), score
