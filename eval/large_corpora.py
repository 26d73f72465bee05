"""Measures and checks training on corpora and vocabularies far beyond the usual size.

    python eval/large_corpora.py CORPUS FOLDER [CASE ...]

FOLDER keeps the generated texts, 7 GB in all. TMPDIR needs 9 GB, and the case `table` 10 GB of
memory. Each case runs in a process of its own, and raises an error if a result is wrong.
"""

from __future__ import annotations

import argparse
import os
import tempfile
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from functools import partial
from itertools import repeat
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any
from unittest import mock

import gensim.models
import numpy as np

from w2vbench import Word2Vec, encode_corpus
from w2vbench._runtime.arrays import Integers
from w2vbench._runtime.machine import thread_count
from w2vbench.corpus.cache import Corpus
from w2vbench.corpus.counting import count_compactly
from w2vbench.corpus.temp_array import TempArray
from w2vbench.corpus.text import TextSource
from w2vbench.eval.trainers.corpora import write_corpus
from w2vbench.eval.trainers.trial import peak_bytes
from w2vbench.io.atomic import write_file

TOPICS, TOPIC_WORDS = 20, 10
PLANTED = [f"t{topic}_{n}" for topic in range(TOPICS) for n in range(TOPIC_WORDS)]
LINE_WORDS = 20
ZIPF_WORDS, RARE_WORDS, COMMON_WORDS = 3_000_000, 32_000_000, 100_000


def require(holds: object, claim: str) -> None:
    if not holds:
        raise RuntimeError(f"wrong: {claim}")
    print(f"  checked: {claim}")


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def kept(path: Path, pieces: Callable[[], Iterable[bytes]]) -> Path:
    if not path.exists():
        with write_file(path) as file:
            file.writelines(pieces())
    return path


def spell(numbers: Integers) -> Iterator[bytes]:
    """Yield the numbers as words of eight digits, in lines."""
    for start in range(0, len(numbers), LINE_WORDS * 50_000):
        part = numbers[start : start + LINE_WORDS * 50_000]
        text = np.full((len(part), 9), ord(" "), np.uint8)
        for place in range(8):
            text[:, 7 - place] = part // 10**place % 10 + ord("0")
        text[LINE_WORDS - 1 :: LINE_WORDS, 8] = ord("\n")
        yield text.tobytes()


def planted(folder: Path) -> Path:
    """Return a text whose lines keep to one topic each, so its words must end up as neighbours."""
    random = np.random.default_rng(0)
    rows = random.integers(TOPICS, size=(20_000, 1)) * TOPIC_WORDS
    rows = rows + random.integers(TOPIC_WORDS, size=(len(rows), LINE_WORDS))
    lines = (" ".join([*map(PLANTED.__getitem__, row), "\n"]).encode() for row in rows.tolist())
    return kept(folder / "planted.txt", lambda: lines)


def check_topics(model: Word2Vec) -> None:
    # Planted words meet no others, so they share one long component, which says nothing of topics.
    rows = [model.wv.key_to_index[word] for word in PLANTED]
    model.wv.vectors[rows] -= model.wv.vectors[rows].mean(axis=0)
    model.wv.norms = None
    nearest = model.wv.most_similar_batch(PLANTED, TOPIC_WORDS - 1)
    topics = [{key.partition("_")[0] for key, _ in hits} for hits in nearest]
    require(
        topics == [{word.partition("_")[0]} for word in PLANTED],
        f"of all {len(model.wv):,} words, each planted one is nearest to the others of its topic",
    )


def check_counts(model: Word2Vec, expected: Integers) -> None:
    """`expected[n]` is the count of the word that spells n, or 0 if it must be left out."""
    counts = np.zeros_like(expected)
    rows = [row for word, row in model.wv.key_to_index.items() if word.isdigit()]
    counts[[int(model.wv.index_to_key[row]) for row in rows]] = model.wv.expandos["count"][rows]
    require(np.array_equal(counts, expected), f"the counts of {len(rows):,} words are exact")


def report_memory(model: Word2Vec) -> None:
    weights = model.wv.vectors.nbytes + model.syn1neg.nbytes
    print(f"  peak memory {peak_bytes() / 1e6:,.0f} MB; the weights have {weights / 1e6:,.0f} MB")


def billion(corpus: Path, folder: Path) -> None:
    """One epoch of CBOW on a billion words, between two runs on the corpus that they repeat."""

    def train(path: Path, copies: int, epochs: int) -> tuple[Word2Vec, float]:
        model = Word2Vec(min_count=5 * copies, workers=-1)  # so the vocabulary is the same
        counting = seconds(lambda: model.build_vocab(corpus_file=path))
        words = model.corpus_total_words
        run = partial(model.train, corpus_file=path, total_words=words, epochs=epochs)
        speed = words * epochs / seconds(run)
        print(f"  {words:,} words: counted in {counting:.1f} s, trained at {speed:,.0f} a second")
        return model, speed

    small, before = train(corpus, 1, 10)
    copies, counts = -(-(10**9) // small.corpus_total_words), small.wv.expandos["count"]
    del small
    path = kept(folder / "billion.txt", lambda: repeat(corpus.read_bytes() + b"\n", copies))
    large, speed = train(path, copies, 1)
    report_memory(large)
    print(f"  {2 * speed / (before + train(corpus, 1, 10)[1]):.0%} of the small corpus's speed")
    require((large.wv.expandos["count"] == copies * counts).all(), "every count is exact")


def zipf_counts(words: int, least: int) -> Integers:
    return least * words // np.arange(1, words + 1)


def _write_zipf(path: Path) -> None:
    words = np.repeat(np.arange(ZIPF_WORDS, dtype=np.int32), zipf_counts(ZIPF_WORDS, 1))
    kept(path, lambda: spell(np.random.default_rng(0).permutation(words)))


def zipf(corpus: Path, folder: Path) -> None:
    """A vocabulary of 3 million words, with topics in its last rows and the text's last lines."""
    in_own_process(_write_zipf, path := folder / "zipf.txt")
    files: Any = [path, *[planted(folder)] * 20]  # topics part only if often drawn as negatives
    model = Word2Vec(
        corpus_file=files,
        min_count=1,
        sorted_vocab=0,
        alpha=0.005,  # CBOW overshoots on lines of only ten words
        min_alpha=0.005,  # the rate would be 0 at the end
        epochs=1,
        workers=-1,
    )
    print(f"  {model.corpus_total_words:,} words")
    report_memory(model)
    check_counts(model, zipf_counts(ZIPF_WORDS, 1))
    check_topics(model)


def tokens(corpus: Path, folder: Path) -> None:
    """One word over 2**31 times, and then the topics; from text, and from an encoded corpus."""
    filler, copies = kept(folder / "filler.txt", lambda: [(b"a " * 1023 + b"a\n") * 2**14]), 129
    files: Any = [*[filler] * copies, planted(folder)]
    words = copies * 2**24 + len(files[-1].read_bytes().split())
    settings: dict[str, Any] = {"vector_size": 16, "sample": 1e-6, "min_alpha": 0.025, "epochs": 1}
    settings["ns_exponent"] = 0  # or nearly every negative would be the filler
    # One worker, so that the two must give the same bits.
    model = Word2Vec(corpus_file=files, workers=1, **settings)
    report_memory(model)
    require(model.corpus_total_words == words > 2**31, f"{words:,} words were counted")
    require(model.wv.get_vecattr("a", "count") == copies * 2**24, "one count is over 2**31")
    with tempfile.TemporaryDirectory() as scratch:
        encoded = encode_corpus(files, Path(scratch, "tokens.w2vcorpus"))
        again = Word2Vec(corpus_file=encoded, workers=1, **settings)
    require((again.wv.vectors == model.wv.vectors).all(), "the encoded corpus gives the same bits")
    check_topics(model)


def table(corpus: Path, folder: Path) -> None:
    """Topics in the rows that lie past 2**31 floats."""
    size, unused = 2048, 2**20 + 1
    model = Word2Vec(vector_size=size, min_count=1, sample=0, sorted_vocab=0, workers=-1)
    counts = dict.fromkeys(map(str, range(unused)), 1) | dict.fromkeys(PLANTED, 10**12)
    model.build_vocab_from_freq(counts)
    before = zlib.crc32(model.wv.vectors[:unused].data)
    for model.sg in (0, 1):
        model.wv.vectors[unused:] = model.wv.vectors[: len(PLANTED)]
        model.syn1neg[unused:] = 0
        model.train(corpus_file=planted(folder), total_examples=20_000, epochs=1)
        check_topics(model)
    require(
        zlib.crc32(model.wv.vectors[:unused].data) == before,
        f"the {unused * size:,} floats before them are unchanged",
    )


def rare_words() -> Integers:
    """Return words that occur once, twice far apart, and often."""
    random = np.random.default_rng(0)
    once = np.arange(COMMON_WORDS, COMMON_WORDS + RARE_WORDS, dtype=np.int32)
    common = np.repeat(np.arange(COMMON_WORDS), zipf_counts(COMMON_WORDS, 10))
    return random.permutation(np.concatenate([once, once[::8], common], dtype=np.int32))


def _write_rare(path: Path) -> None:
    kept(path, lambda: spell(rare_words()))


def _unmapped_bytes() -> int:
    status = Path("/proc/self/status")  # Linux alone tells
    return int(status.read_text().split("RssAnon:")[1].split()[0]) * 1024 if status.exists() else 0


def rare(corpus: Path, folder: Path) -> None:
    """Counting 32 million distinct words."""
    in_own_process(_write_rare, folder / "rare.txt")
    model, before = Word2Vec(workers=-1), peak_bytes()
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(seconds, lambda: model.build_vocab(corpus_file=folder / "rare.txt"))
        own = [_unmapped_bytes()]
        while wait([run], 0.01).not_done:
            own.append(_unmapped_bytes())
    taken = run.result()
    print(f"  at most {max(own) / 1e6:,.0f} MB that are not the page cache's")
    print(f"  {model.corpus_total_words:,} words in {taken:.1f} s; {before / 1e6:.0f} MB before")
    report_memory(model)
    check_counts(model, zipf_counts(COMMON_WORDS, 10))
    in_own_process(_count_with_gensim, folder / "rare.txt")


def _count_with_gensim(path: Path) -> None:
    taken = seconds(lambda: gensim.models.Word2Vec().build_vocab(corpus_file=str(path)))
    print(f"  gensim: {taken:.1f} s, and a peak of {peak_bytes() / 1e6:,.0f} MB")


def counting(corpus: Path, folder: Path) -> None:
    """`build_vocab` from each kind of corpus, and gensim's."""
    lines, parts = corpus.read_bytes().splitlines(keepends=True), folder / "parts"
    parts.mkdir(exist_ok=True)
    for n in range(10_000):
        part = lines[n * len(lines) // 10_000 : (n + 1) * len(lines) // 10_000]
        kept(parts / f"{n:05}.txt", part.copy)
    encoded = encode_corpus(corpus, folder / "corpus.w2vcorpus")
    ours, theirs = partial(Word2Vec, workers=-1), gensim.models.Word2Vec
    runs = {
        "one file": (ours, corpus),
        "10,000 files": (ours, parts),
        "encoded": (ours, encoded),
        "gensim": (theirs, str(corpus)),
        "max_vocab_size=100000": (partial(ours, max_vocab_size=100_000), corpus),
        "gensim, max_vocab_size=100000": (partial(theirs, max_vocab_size=100_000), str(corpus)),
    }
    times: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(3):
        for name, (make, given) in runs.items():
            times[name].append(seconds(partial(make().build_vocab, corpus_file=given)))
    for name, taken in times.items():
        print(f"  {name}: {median(taken):.2f} s")
    _serial_shares([corpus] * 10)


def _serial_shares(files: list[Path]) -> None:
    """Two threads do what cannot be shared out: this one reads, and another stores the ids."""
    storing, append = 0.0, TempArray.append

    def timed(spool: TempArray, ids: Integers) -> None:
        nonlocal storing
        start = time.thread_time()
        append(spool, ids)
        storing += time.thread_time() - start

    own, total = time.thread_time(), time.process_time()
    with mock.patch.object(TempArray, "append", timed):
        count_compactly(Corpus(TextSource(tuple(files))), thread_count(), True, lambda counts: None)
    own, total = time.thread_time() - own, time.process_time() - total
    print(f"  of {total:.1f} processor seconds on {len(files)} copies, ", end="")
    print(f"reading has {own / total:.0%} and storing {storing / total:.0%}")


def in_own_process(function: Callable[..., None], *arguments: Path) -> None:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pool.submit(function, *arguments).result()


def main() -> None:
    cases = {case.__name__: case for case in (billion, zipf, tokens, table, rare, counting)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", metavar="case", help=f"of {', '.join(cases)}")
    arguments = parser.parse_args()
    os.makedirs(arguments.folder, exist_ok=True)
    if not (corpus := arguments.folder / "corpus.txt").exists():
        write_corpus(arguments.corpus, "utf-8", corpus)
    for name in arguments.cases or cases:
        print(f"{name}, {thread_count()} cores: {cases[name].__doc__}", flush=True)
        in_own_process(cases[name], corpus, arguments.folder)


if __name__ == "__main__":
    main()
