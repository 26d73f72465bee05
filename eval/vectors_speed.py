"""Times each operation of KeyedVectors beside gensim's, in turns, on random vectors."""

import argparse
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any

import gensim.models
import numpy as np
from gensim.test.utils import datapath

import w2vbench
from w2vbench.engine.analogy_files import read_analogies
from w2vbench.engine.pair_files import read_pairs
from w2vbench.eval.report import align

Call = Callable[[], object]
Race = tuple[str, Call, Call]  # the operation, the peer's way, and ours

ROUNDS = 5
SHORTEST_TURN = 0.1  # seconds
LONG_TURN = 5  # a peer that takes longer than this runs once
QUESTIONS, PAIRS = datapath("questions-words.txt"), datapath("simlex999.txt")


def make_vectors(count: int, dim: int) -> tuple[Any, Any]:
    words = [w for section in read_analogies(QUESTIONS) for q in section.questions for w in q]
    words += [word for pair in read_pairs(PAIRS) for word in pair[:2]]
    keys = list(dict.fromkeys([*map(str.lower, words), *(f"word{n}" for n in range(count))]))[
        :count
    ]
    rows = np.random.default_rng(1).standard_normal((count, dim), np.float32) * np.float32(0.3)
    both = gensim.models.KeyedVectors(dim), w2vbench.KeyedVectors(dim)
    for vectors in both:
        vectors.add_vectors(keys, rows)
        vectors.expandos["count"] = np.arange(count, 0, -1)
    return both


def races(theirs: Any, ours: Any, folder: Path) -> Iterator[Race]:
    def both(name: str, call: Callable[[Any], object]) -> Race:
        return name, lambda: call(theirs), lambda: call(ours)

    text, binary, native = (str(folder / name) for name in ("a.txt", "a.bin", "a.kv"))
    ours.save_word2vec_format(text)
    ours.save_word2vec_format(binary, binary=True)
    ours.save(native)
    content = Path(binary).read_bytes()

    def write_safely() -> None:
        with open(f"{binary}.new", "wb") as file:
            file.write(content)
            os.fsync(file.fileno())
        os.replace(f"{binary}.new", binary)

    yield both("load text", lambda kv: kv.load_word2vec_format(text))
    yield both("save text", lambda kv: kv.save_word2vec_format(text))
    yield both("load binary", lambda kv: kv.load_word2vec_format(binary, binary=True))
    yield (save := both("save binary", lambda kv: kv.save_word2vec_format(binary, binary=True)))
    yield "save binary, beside write + fsync + rename", write_safely, save[2]
    # Each its own file, since gensim's `save` writes over files that were flushed to disk.
    yield both("save", lambda kv: kv.save(f"{native}.{id(kv)}"))
    yield both("load", lambda kv: kv.load(native))
    yield from _query_races(both, theirs, ours)


def _query_races(
    both: Callable[[str, Callable[[Any], object]], Race], theirs: Any, ours: Any
) -> Iterator[Race]:
    random, keys = np.random.default_rng(2), np.array(ours.index_to_key, object)
    queries = random.choice(keys, 1000).tolist()
    a = queries[0]
    chances = 1 / np.arange(1, len(keys) + 1)
    words = random.choice(keys, (100_000, 20), p=chances / chances.sum())
    documents = [" ".join(document).split() for document in words]  # new strings, as from a file

    def batch() -> object:
        return ours.most_similar_batch(queries)

    yield "1,000 queries", lambda: [theirs.most_similar(query) for query in queries], batch
    if find_spec("faiss"):
        import faiss

        index = faiss.IndexFlatIP(ours.vector_size)
        index.add(unit := ours.get_normed_vectors())
        rows = [ours.key_to_index[query] for query in queries]
        yield (
            "1,000 queries, beside faiss's flat index",
            lambda: index.search(unit[rows], 11),
            batch,
        )
    yield both("evaluate_word_analogies", lambda kv: kv.evaluate_word_analogies(QUESTIONS))
    yield (
        "means of 100,000 documents",
        lambda: [theirs.get_mean_vector(document) for document in documents],
        lambda: ours.get_mean_vectors(documents),
    )
    yield (one := both("most_similar", lambda kv: kv.most_similar(a)))
    yield (
        "most_similar, beside a bare matrix-vector product",
        lambda: ours.vectors @ ours[a],
        one[2],
    )
    yield from (both(name, call) for name, call in short_calls(queries, ours.vector_size).items())


def short_calls(queries: list[str], dim: int) -> dict[str, Callable[[Any], object]]:
    """Return the other queries, as functions of either library's vectors."""
    a, b, c, *others = queries[:20]
    row = np.ones(dim, np.float32)
    return {
        "most_similar, topn=1000": lambda kv: kv.most_similar(a, topn=1000),
        "most_similar, topn=20000": lambda kv: kv.most_similar(a, topn=20000),
        "most_similar, topn=None": lambda kv: kv.most_similar(a, topn=None),
        "most_similar, restrict_vocab=100": lambda kv: kv.most_similar(a, restrict_vocab=100),
        "most_similar_cosmul": lambda kv: kv.most_similar_cosmul([a, b], [c]),
        "rank": lambda kv: kv.rank(a, b),
        "closer_than": lambda kv: kv.closer_than(a, b),
        "distances": lambda kv: kv.distances(a),
        "distances to 2 keys": lambda kv: kv.distances(a, [b, c]),
        "doesnt_match": lambda kv: kv.doesnt_match(others[:4]),
        "similarity": lambda kv: kv.similarity(a, b),
        "n_similarity": lambda kv: kv.n_similarity([a, b], others),
        "get_mean_vector of 1 key": lambda kv: kv.get_mean_vector([a]),
        "get_mean_vector of 17 keys": lambda kv: kv.get_mean_vector(others),
        "get_vector, norm=True": lambda kv: kv.get_vector(a, norm=True),
        "get_normed_vectors": lambda kv: kv.get_normed_vectors(),
        "kv[key]": lambda kv: kv[a],
        "kv[1,000 keys]": lambda kv: kv[queries],
        "kv[key] = vector": lambda kv: kv.__setitem__(a, row),
        "key in kv": lambda kv: "absent" in kv,
        "vectors_for_all": lambda kv: kv.vectors_for_all(queries),
        "evaluate_word_pairs": lambda kv: kv.evaluate_word_pairs(PAIRS),
    }


def turn(call: Call) -> float:
    """Return the seconds of one call, from as many as fill a turn."""
    start, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < SHORTEST_TURN:
        for _ in range(calls or 1):
            call()
        calls += calls or 1
    return elapsed / calls


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, help="the number of vectors")
    parser.add_argument("dim", type=int)
    parser.add_argument("--only", default="", metavar="PATTERN", help="of the operations to time")
    arguments = parser.parse_args()
    rows = [["operation", "peer, ms", "w2vbench, ms", "ratio"]]
    with tempfile.TemporaryDirectory() as folder:
        for name, peer, ours in races(*make_vectors(arguments.count, arguments.dim), Path(folder)):
            if not re.search(arguments.only, name):
                continue
            peer_turns: list[float] = []
            our_turns = []
            for _ in range(ROUNDS):
                if max(peer_turns, default=0) < LONG_TURN:
                    peer_turns.append(turn(peer))
                    time.sleep(0.15)  # BLAS threads spin for a while after their work
                our_turns.append(turn(ours))
            theirs, own = 1000 * median(peer_turns), 1000 * median(our_turns)
            rows.append(
                [
                    name,
                    *(f"{ms:,.0f}" if ms >= 100 else f"{ms:.3g}" for ms in (theirs, own)),
                    f"{theirs / own:.2f}",
                ]
            )
    print(align(rows, 1))


if __name__ == "__main__":
    main()
