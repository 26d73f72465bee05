"""Scores StarSpace's defaults on recommendation, sentences and semi-supervised classification."""

import argparse
import csv
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

import numpy as np
from scipy.stats import spearmanr

from w2vbench import StarSpace, Word2Vec
from w2vbench._runtime.arrays import Floats
from w2vbench.eval.report import align
from w2vbench.io.files import open_text
from w2vbench.linalg import unit_rows
from w2vbench.starspace import Task

LABELLED_ROWS = 500
SEEDS = range(1, 6)
DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def read_lines(path: Path) -> list[str]:
    with open_text(path, "utf-8") as file:
        return list(file)


def recommendation(data: Path) -> Iterator[list[str]]:
    """Each known artist of a test user is ranked among those that the user does not have."""
    train, test = data / "starspace/lastfm.train.xz", data / "starspace/lastfm.test.xz"
    ours = StarSpace().train(train, kind="recommendation").evaluate(test).filtered

    plays = Counter(artist for line in read_lines(train) for artist in line.split())
    counts = np.array(list(plays.values()))
    hits: dict[int, list[float]] = {1: [], 10: [], 50: []}
    for line in read_lines(test):
        own = np.array([plays[artist] for artist in line.split() if artist in plays])
        if len(own) > 1:
            above, tied = (
                compare(counts, own[:, None]).sum(1) - compare(own, own[:, None]).sum(1)
                for compare in (np.greater, np.equal)
            )
            for k, shares in hits.items():
                shares.append(np.clip((k - above) / (tied + 1), 0, 1).mean())
    for k, shares in hits.items():
        popular = sum(shares) / ours.examples
        yield [f"Last.fm, filtered hit@{k}", "popularity", f"{popular:.4f}", f"{ours.hits(k):.4f}"]


def sentences(data: Path) -> Iterator[list[str]]:
    """All models learn from the same articles."""
    train = data / "starspace/wiki.train.xz"
    with (data / "sentences/stsb-en-test.csv").open(encoding="utf-8", newline="") as file:
        first, second, gold = zip(*csv.reader(file), strict=True)
    spelled = (re.sub(r"[0-9]", lambda d: f" {DIGITS[int(d[0])]} ", s) for s in first + second)
    texts = [re.findall("[a-z]+", text.lower()) for text in spelled]

    def correlation(vectors: Floats) -> str:
        left, right = np.split(unit_rows(vectors), 2)
        return f"{spearmanr((left * right).sum(axis=1), list(map(float, gold)))[0]:.4f}"

    model = StarSpace().train(train, kind="sentence", file_format="labelDoc")
    corpus = [part.split() for line in read_lines(train) for part in line.split("\t")]
    words = Word2Vec(corpus, sg=1, epochs=20, workers=-1).wv
    means = correlation(StarSpace.from_vectors(words).embed(texts))
    yield ["STS benchmark, Spearman", "mean skip-gram", means, correlation(model.embed(texts))]


def semi_supervised(data: Path) -> Iterator[list[str]]:
    """The other rows of the training file, without their labels, are the unlabelled text."""
    lines, scores = read_lines(data / "starspace/agnews.train.xz"), []
    for seed in SEEDS:
        shuffled = [lines[i] for i in np.random.default_rng(seed).permutation(len(lines))]
        labelled = Task(texts=shuffled[:LABELLED_ROWS])
        text = Task("words", texts=[line.partition(" ")[2] for line in shuffled[LABELLED_ROWS:]])
        models = (StarSpace(seed=seed).train(*mix) for mix in ([labelled], [labelled, text]))
        scores.append([m.evaluate(data / "starspace/agnews.test.xz").raw.hits(1) for m in models])
    means = list(map(mean, zip(*scores, strict=True)))
    for name, row in zip(
        [*(f"seed {seed}" for seed in SEEDS), "mean"], [*scores, means], strict=True
    ):
        yield [f"AG News, 500 labels, {name}", "no other text", *(f"{value:.4f}" for value in row)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that has starspace/ and sentences/")
    data = parser.parse_args().data
    rows = [["measure", "baseline", "its score", "StarSpace"]]
    for part in (recommendation, sentences, semi_supervised):
        rows += part(data)
    print(align(rows, 2))


if __name__ == "__main__":
    main()
