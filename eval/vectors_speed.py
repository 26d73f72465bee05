"""Times each operation of KeyedVectors beside gensim's, in turns, on random vectors."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import gensim.models
import numpy as np
from gensim.test.utils import datapath
from timing import Call, seconds

import w2vbench
from w2vbench.eval.report import align
from w2vbench.scoring.analogy_files import read_analogies
from w2vbench.scoring.pair_files import read_pairs

Race = tuple[str, Call, Call]  # the operation, the peer's way, and ours
Both = Callable[[str, Callable[[Any], object]], Race]

ROUNDS = 5
ENOUGH = 5  # seconds, after which a side gets no more turns
QUESTIONS, PAIRS = datapath("questions-words.txt"), datapath("simlex999.txt")
MIN_TO_EVALUATE = 2000  # keys, since the sets' words come first among them

# count, dim, and what the keys start with
SHAPES = [
    (400_000, 300, "word"),
    (20_000, 100, "word"),
    (50, 16, "word"),
    (50, 1000, "слово"),
    (3000, 50, "単語"),
    (30_000, 1000, "word"),
    (3_000_000, 16, "слово"),
]


def make_vectors(count: int, dim: int, stem: str = "word") -> tuple[Any, Any]:
    words = [w for section in read_analogies(QUESTIONS) for q in section.questions for w in q]
    words += [word for pair in read_pairs(PAIRS) for word in pair[:2]]
    words = list(map(str.lower, words)) if count >= MIN_TO_EVALUATE else []
    keys = list(dict.fromkeys([*words, *(f"{stem}{n}" for n in range(count))]))[:count]
    rows = np.random.default_rng(1).standard_normal((count, dim), np.float32) * np.float32(0.3)
    both = gensim.models.KeyedVectors(dim), w2vbench.KeyedVectors(dim)
    for vectors in both:
        vectors.add_vectors(keys, rows)
        vectors.expandos["count"] = np.arange(count, 0, -1)
    return both


def races(theirs: Any, ours: Any, folder: Path) -> Iterator[Race]:
    def both(name: str, call: Callable[[Any], object]) -> Race:
        return name, lambda: call(theirs), lambda: call(ours)

    yield from _file_races(both, theirs, ours, folder)
    yield from _query_races(both, theirs, ours)
    yield from (both(name, call) for name, call in _changes(ours).items())


def _file_races(both: Both, theirs: Any, ours: Any, folder: Path) -> Iterator[Race]:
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

    def save_safely() -> None:
        theirs.save(str(folder / "new.kv"))
        for path in list(folder.glob("new.kv*")):
            with path.open("rb+") as file:
                os.fsync(file.fileno())
            path.replace(folder / path.name.replace("new", "safe"))

    def save_anew(kv: Any) -> None:
        with tempfile.TemporaryDirectory(dir=folder) as empty:
            kv.save(os.path.join(empty, "a.kv"))

    yield both("load text", lambda kv: kv.load_word2vec_format(text))
    yield both("save text", lambda kv: kv.save_word2vec_format(text))
    yield both("load binary", lambda kv: kv.load_word2vec_format(binary, binary=True))
    yield (save := both("save binary", lambda kv: kv.save_word2vec_format(binary, binary=True)))
    yield "save binary, beside write + fsync + rename", write_safely, save[2]
    # Each its own file, since gensim's `save` writes over files that were flushed to disk.
    yield (save := both("save", lambda kv: kv.save(f"{native}.{id(kv)}")))
    yield "save, beside gensim's save + fsync + rename", save_safely, save[2]
    yield both("save to a new file, and delete it", save_anew)
    yield both("load", lambda kv: kv.load(native))
    yield both("load, mmap", lambda kv: kv.load(native, mmap="r"))

    def python(*arguments: str) -> Call:
        return partial(
            subprocess.run, [sys.executable, *arguments], check=True, capture_output=True
        )

    script = "import sys; from gensim.models import KeyedVectors; _, path, last = sys.argv; "
    script += "kv = KeyedVectors.load_word2vec_format(path, binary=True); "
    for command, last, ending in (
        ("query", ours.index_to_key[0], "print(kv.most_similar(last))"),
        ("convert", str(folder / "b.txt"), "kv.save_word2vec_format(last)"),
    ):
        peer = python("-c", script + ending, binary, last)
        yield f"command: {command}", peer, python("-m", "w2vbench", command, binary, last)


def _query_races(both: Both, theirs: Any, ours: Any) -> Iterator[Race]:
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
    if find_spec("ot"):
        yield both("wmdistance", lambda kv: kv.wmdistance(documents[0], documents[1]))
    if len(keys) >= MIN_TO_EVALUATE:
        yield both("evaluate_word_analogies", lambda kv: kv.evaluate_word_analogies(QUESTIONS))
        yield both("evaluate_word_pairs", lambda kv: kv.evaluate_word_pairs(PAIRS))


def short_calls(queries: list[str], dim: int) -> dict[str, Callable[[Any], object]]:
    """Return the other queries, as functions of either library's vectors."""
    a, b, c, *others = queries[:20]
    row = np.ones(dim, np.float32)
    return {
        "most_similar, analogy": lambda kv: kv.most_similar([a, b], [c]),
        "most_similar, topn=1000": lambda kv: kv.most_similar(a, topn=1000),
        "most_similar, topn=20000": lambda kv: kv.most_similar(a, topn=20000),
        "most_similar, topn=None": lambda kv: kv.most_similar(a, topn=None),
        "most_similar, restrict_vocab=100": lambda kv: kv.most_similar(a, restrict_vocab=100),
        "most_similar_cosmul": lambda kv: kv.most_similar_cosmul([a, b], [c]),
        "most_similar_to_given": lambda kv: kv.most_similar_to_given(a, others),
        "similar_by_key": lambda kv: kv.similar_by_key(a),
        "similar_by_vector": lambda kv: kv.similar_by_vector(row),
        "relative_cosine_similarity": lambda kv: kv.relative_cosine_similarity(a, b),
        "rank": lambda kv: kv.rank(a, b),
        "closer_than": lambda kv: kv.closer_than(a, b),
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


def _changes(like: Any) -> dict[str, Callable[[Any], object]]:
    """Return the methods that write, as functions of either library's vectors."""
    keys, rows, dim = like.index_to_key[:], like.vectors.copy(), like.vector_size
    first = list(zip(keys[:1000], rows, strict=False))

    def add_singly(kv: Any) -> None:
        made = type(kv)(dim, len(first))
        for key, row in first:
            made.add_vector(key, row)

    return {
        "fill_norms, force=True": lambda kv: kv.fill_norms(force=True),
        "fill_norms, again": lambda kv: kv.fill_norms(),
        "set_vecattr": lambda kv: kv.set_vecattr(keys[0], "count", len(keys)),
        "kv[key] = vector": lambda kv: kv.__setitem__(keys[0], rows[0]),
        "add_vector, into up to 1,000 free rows": add_singly,
        "add_vectors of all": lambda kv: type(kv)(dim).add_vectors(keys, rows),
        "add_vectors, replacing all": lambda kv: kv.add_vectors(keys, rows, replace=True),
        "resize_vectors": lambda kv: kv.resize_vectors(),
        "sort_by_descending_frequency": lambda kv: kv.sort_by_descending_frequency(),
        "unit_normalize_all": lambda kv: kv.unit_normalize_all(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", help="of vectors (default: several shapes)")
    parser.add_argument("dim", type=int, nargs="?", default=100)
    parser.add_argument("--stem", default="word", help="what the keys start with")
    parser.add_argument("--only", default="", metavar="PATTERN", help="of the operations to time")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    arguments = parser.parse_args()
    for shape in [(arguments.count, arguments.dim, arguments.stem)] if arguments.count else SHAPES:
        rows = [["{:,} x {:,}, {}".format(*shape), "peer, ms", "w2vbench, ms", "ratio"]]
        with tempfile.TemporaryDirectory() as folder:
            for name, peer, ours in races(*make_vectors(*shape), Path(folder)):
                if re.search(arguments.only, name):
                    medians = seconds(peer, ours, turns=arguments.rounds, enough=ENOUGH)
                    theirs, own = (1000 * time for time in medians)
                    times = (f"{ms:,.0f}" if ms >= 100 else f"{ms:.3g}" for ms in (theirs, own))
                    rows.append([name, *times, f"{theirs / own:.2f}"])
        print(align(rows, 1), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
