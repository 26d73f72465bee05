"""Fine-tunes general vectors on cooking questions, and scores them in and out of that domain."""

import argparse
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from gensim.test.utils import datapath

from w2vbench import KeyedVectors, Word2Vec
from w2vbench.io.files import open_text

LABEL = "__label__"
VOTERS = 20
GENERAL_SETS = ("analogy", "WordSim", "SimLex", "MEN")


class Question(NamedTuple):
    words: list[str]
    tags: set[str]


def read_questions(path: Path) -> list[Question]:
    with open_text(path, "utf-8") as file:
        return [
            Question([t for t in tokens if t.isalpha()], {t for t in tokens if t.startswith(LABEL)})
            for tokens in map(str.split, file)
        ]


def tag_precision(vectors: KeyedVectors, train: list[Question], test: list[Question]) -> float:
    """Return how often the commonest tag of a question's nearest training questions is its own."""
    known = KeyedVectors(vectors.vector_size)
    means = vectors.get_mean_vectors([question.words for question in train + test])
    known.add_vectors(range(len(train)), means[: len(train)])
    right = 0
    for question, hits in zip(
        test, known.most_similar_batch(means[len(train) :], VOTERS), strict=True
    ):
        votes = Counter(tag for row, _ in hits for tag in sorted(train[row].tags))
        right += votes.most_common(1)[0][0] in question.tags
    return right / len(test)


def general_scores(vectors: KeyedVectors, data: Path) -> list[float]:
    men = data / "similarity/en/EN-MEN-TR-3k.txt"
    sets = [datapath("wordsim353.tsv"), datapath("simlex999.txt"), men]
    analogy, _ = vectors.evaluate_word_analogies(datapath("questions-words.txt"))
    return [analogy, *(vectors.evaluate_word_pairs(path)[1].statistic for path in sets)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of corpora and evaluation sets")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    data = arguments.data
    train = read_questions(data / "starspace/cooking.train.xz")
    test = read_questions(data / "starspace/cooking.test")
    text = [question.words for question in train]
    general = Word2Vec(corpus_file=data / "corpus/wiki17m.txt.xz", sg=1, workers=-1).wv

    def show(name: str, vectors: KeyedVectors) -> None:
        scores = [tag_precision(vectors, train, test), *general_scores(vectors, data)]
        print(f"{name:24}", *(f"{score:8.3f}" for score in scores), flush=True)

    print(" " * 24, *(f"{name:>8}" for name in ("tags", *GENERAL_SETS)))
    show("pretrained", general)
    show("cooking text alone", Word2Vec(text, sg=1).wv)
    for seed in range(1, arguments.seeds + 1):
        show(
            f"fine-tuned, seed {seed}", Word2Vec.from_pretrained(general, text, sg=1, seed=seed).wv
        )
    show("alpha 0.025", Word2Vec.from_pretrained(general, text, sg=1, alpha=0.025).wv)
    show("new words only", Word2Vec.from_pretrained(general, text, sg=1, freeze=True).wv)


if __name__ == "__main__":
    main()
