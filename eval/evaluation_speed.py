"""Times all published sets beside gensim on the Google set alone, and checks that scores agree."""

import argparse
import sys
from functools import partial
from pathlib import Path

import gensim.models
from gensim.test.utils import datapath
from timing import seconds

from w2vbench.eval import Evaluation, evaluate, load_sets
from w2vbench.eval.report import align
from w2vbench.eval.trainers.quality import PAIR_SETS

TOLERANCE = 1e-4  # gensim's cosines are float32, so near ties may fall the other way


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vectors", help="a .kv file")
    parser.add_argument("data", type=Path, help="the folder of evaluation sets")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    vectors = gensim.models.KeyedVectors.load(arguments.vectors)

    def everything() -> Evaluation:
        return evaluate({"vectors": vectors}, load_sets("all", arguments.data))

    google = partial(vectors.evaluate_word_analogies, datapath("questions-words.txt"))
    times = seconds(google, everything, repeats=arguments.rounds)
    names = ["gensim, Google", "w2vbench, all sets"]
    print(align([[name, f"{time:.2f} s"] for name, time in zip(names, times, strict=True)], 1))

    (accuracy, _), ours = google(), everything()
    theirs = {name: vectors.evaluate_word_pairs(datapath(f))[1][0] for name, f in PAIR_SETS.items()}
    scores = {
        n: (v, ours.score("vectors", n).value) for n, v in (theirs | {"google": accuracy}).items()
    }
    rows = [[name, *(f"{value:.6f}" for value in both)] for name, both in scores.items()]
    print(align([["set", "gensim", "w2vbench"], *rows], 1))
    return bool(ours.left_out) or any(abs(a - b) > TOLERANCE for a, b in scores.values())


if __name__ == "__main__":
    sys.exit(main())
