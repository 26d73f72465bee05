"""The queries of `KeyedVectors` and the methods that change it, on random vectors."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

import gensim.models
import numpy as np
from gensim.test.utils import datapath

import w2vbench
from cases.case import Calls, Case, Inputs, agree, beside_gensim
from cases.corpora import zipf_rows
from w2vbench.scoring.analogy_files import read_analogies
from w2vbench.scoring.pair_files import read_pairs

QUESTIONS, PAIRS = datapath("questions-words.txt"), datapath("simlex999.txt")
MIN_TO_EVALUATE = 2000  # keys, since the sets' words come first among them


def make_vectors(count: int, dim: int) -> tuple[Any, Any]:
    """Return equal vectors as gensim's class and as ours, with the bundled sets' words as keys."""
    words = [w for section in read_analogies(QUESTIONS) for q in section.questions for w in q]
    words += [word for pair in read_pairs(PAIRS) for word in pair[:2]]
    words = list(map(str.lower, words)) if count >= MIN_TO_EVALUATE else []
    keys = list(dict.fromkeys([*words, *(f"word{n}" for n in range(count))]))[:count]
    rows = np.random.default_rng(1).standard_normal((count, dim), np.float32) * np.float32(0.3)
    both = gensim.models.KeyedVectors(dim), w2vbench.KeyedVectors(dim)
    for vectors in both:
        vectors.add_vectors(keys, rows)
        vectors.expandos["count"] = np.arange(count, 0, -1)
    return both


def cases(inputs: Inputs) -> Iterator[Case]:
    for count, dim in inputs.vector_shapes:
        for name, rule, prepare in _cases(inputs, *make_vectors(count, dim)):
            yield Case(f"{count:,} x {dim}: {name}", rule, prepare)


def _cases(inputs: Inputs, theirs: Any, ours: Any) -> Iterator[Case]:
    keys, dim = ours.index_to_key[:], ours.vector_size
    queries = np.random.default_rng(2).choice(np.array(keys, object), 1000).tolist()

    @cache
    def documents() -> list[list[str]]:
        rows = zipf_rows(20 * inputs.texts.scaled(100_000), len(keys)).reshape(-1, 20)
        words = np.array(keys, object)[rows]
        return [" ".join(document).split() for document in words]  # new strings, as from a file

    def batch(peers: dict[str, Callable[[], object]]) -> Calls:
        def is_right(found: Any) -> bool:
            return agree(found[-1], theirs.most_similar(queries[-1]))

        return Calls(peers, lambda: ours.most_similar_batch(queries), is_right)

    def beside_faiss() -> Calls:
        import faiss

        index = faiss.IndexFlatIP(dim)
        index.add(unit := ours.get_normed_vectors())
        rows = [ours.key_to_index[query] for query in queries]
        return batch({"faiss's flat index": lambda: index.search(unit[rows], 11)})

    def means() -> Calls:
        return Calls(
            {"gensim": lambda: list(map(theirs.get_mean_vector, documents()))},
            partial(ours.get_mean_vectors, documents()),
            lambda found: agree(found[-1], theirs.get_mean_vector(documents()[-1])),
        )

    def beside_product() -> Calls:
        calls = beside_gensim(lambda kv: kv.most_similar(queries[0]), theirs, ours)
        peer = {"a bare matrix-vector product": lambda: ours.vectors @ ours[queries[0]]}
        return calls._replace(peers=peer)

    def one_by_one() -> Calls:
        return batch({"gensim": lambda: list(map(theirs.most_similar, queries))})

    yield Case("1,000 queries", "usual", one_by_one)
    if find_spec("faiss"):
        yield Case("1,000 queries, beside faiss's flat index", "none", beside_faiss)
    yield Case("means of 100,000 documents", "usual", means)
    yield Case("most_similar, beside a bare matrix-vector product", "none", beside_product)
    calls = _short_calls(queries, dim)
    if find_spec("ot"):
        calls["wmdistance"] = lambda kv: kv.wmdistance(queries[:20], queries[20:40])
    if len(keys) >= MIN_TO_EVALUATE:
        calls["evaluate_word_analogies"] = lambda kv: kv.evaluate_word_analogies(QUESTIONS)[0]
        calls["evaluate_word_pairs"] = lambda kv: kv.evaluate_word_pairs(PAIRS)[1][0]
    for name, call in (calls | _changes(keys, ours.vectors.copy())).items():
        yield Case(name, "usual", partial(beside_gensim, call, theirs, ours))


def _short_calls(queries: list[str], dim: int) -> dict[str, Callable[[Any], object]]:
    """Return the other queries, as functions of either library's vectors."""
    a, b, c, *others = queries[:20]
    row = np.ones(dim, np.float32)
    return {
        "most_similar": lambda kv: kv.most_similar(a),
        "most_similar, analogy": lambda kv: kv.most_similar([a, b], [c]),
        "most_similar, topn=1000": lambda kv: kv.most_similar(a, topn=1000)[:10],
        "most_similar, topn=20000": lambda kv: kv.most_similar(a, topn=20000)[:10],
        "most_similar, topn=None": lambda kv: kv.most_similar(a, topn=None),
        "most_similar, restrict_vocab=100": lambda kv: kv.most_similar(a, restrict_vocab=100),
        "most_similar_cosmul": lambda kv: kv.most_similar_cosmul([a, b], [c]),
        "most_similar_to_given": lambda kv: kv.most_similar_to_given(a, others),
        "similar_by_key": lambda kv: kv.similar_by_key(a),
        "similar_by_vector": lambda kv: kv.similar_by_vector(row),
        "relative_cosine_similarity": lambda kv: kv.relative_cosine_similarity(a, b),
        "rank": lambda kv: kv.rank(a, b),
        "closer_than": lambda kv: len(kv.closer_than(a, b)),
        "distance": lambda kv: kv.distance(a, b),
        "distances": lambda kv: kv.distances(a),
        "distances to 2 keys": lambda kv: kv.distances(a, [b, c]),
        "cosine_similarities": lambda kv: kv.cosine_similarities(row, kv.vectors[:50]),
        "doesnt_match": lambda kv: kv.doesnt_match(others[:4]),
        "rank_by_centrality": lambda kv: kv.rank_by_centrality(others),
        "similarity": lambda kv: kv.similarity(a, b),
        "n_similarity": lambda kv: kv.n_similarity([a, b], others),
        "get_mean_vector of 1 key": lambda kv: kv.get_mean_vector([a]),
        "get_mean_vector of 17 keys": lambda kv: kv.get_mean_vector(others),
        "get_vector, norm=True": lambda kv: kv.get_vector(a, norm=True),
        "get_normed_vectors": lambda kv: kv.get_normed_vectors(),
        "get_index": lambda kv: kv.get_index(a),
        "get_vecattr": lambda kv: kv.get_vecattr(a, "count"),
        "kv[key]": lambda kv: kv[a],
        "kv[row]": lambda kv: kv[7],
        "kv[2 keys]": lambda kv: kv[[a, b]],
        "kv[1,000 keys]": lambda kv: kv[queries],
        "key in kv": lambda kv: "absent" in kv,
        "vectors_for_all": lambda kv: kv.vectors_for_all(queries),
    }


def _changes(keys: list[str], rows: Any) -> dict[str, Callable[[Any], object]]:
    """Return the methods that write, as functions that return the vectors."""
    dim = rows.shape[1]
    first = list(zip(keys[:1000], rows, strict=False))

    def add_singly(kv: Any) -> Any:
        made = type(kv)(dim, len(first))
        for key, row in first:
            made.add_vector(key, row)
        return made

    def add_all(kv: Any) -> Any:
        (made := type(kv)(dim)).add_vectors(keys, rows)
        return made

    return {
        "fill_norms, force=True": lambda kv: kv.fill_norms(force=True) or kv,
        "fill_norms, again": lambda kv: kv.fill_norms() or kv,
        "set_vecattr": lambda kv: kv.set_vecattr(keys[0], "count", len(keys)) or kv,
        "kv[key] = vector": lambda kv: kv.__setitem__(keys[0], rows[0]) or kv,
        "add_vector, into up to 1,000 free rows": add_singly,
        "add_vectors of all": add_all,
        "add_vectors, replacing all": lambda kv: kv.add_vectors(keys, rows, replace=True) or kv,
        "resize_vectors": lambda kv: kv.resize_vectors() or kv,
        "sort_by_descending_frequency": lambda kv: kv.sort_by_descending_frequency() or kv,
        "unit_normalize_all": lambda kv: kv.unit_normalize_all() or kv,
    }
