"""Checks an installed copy: it holds all its files, and it trains, saves, queries and scores."""

import os
import subprocess
import sys
import sysconfig
import tempfile
from importlib.metadata import files, version
from pathlib import Path

import numpy as np

import w2vbench
from w2vbench import KeyedVectors, StarSpace, Word2Vec

SOURCE = Path(__file__).resolve().parents[1] / "w2vbench"
COMMAND = Path(sysconfig.get_path("scripts"), "w2vbench")
TOPICS = {"fruit": ["apple", "pear", "plum", "cherry"], "tool": ["saw", "drill", "file", "awl"]}


def check_files():
    installed = Path(w2vbench.__file__).resolve().parent
    assert installed != SOURCE, "this is the checkout, not an installed copy"
    for path in SOURCE.rglob("*.*"):
        if path.suffix not in (".so", ".pyc") and not path.name.startswith("."):
            assert (installed / path.relative_to(SOURCE)).exists(), f"{path} is not shipped"
    assert any(path.name == "LICENSE" for path in files("w2vbench"))
    assert version("w2vbench") == w2vbench.__version__


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def check_main_job():
    random, labels = np.random.default_rng(0), list(TOPICS) * 5000
    texts = [" ".join(random.choice(TOPICS[label], 6)) for label in labels]
    Path("corpus.txt").write_text("\n".join(texts))
    Path("pairs.tsv").write_text("apple\tpear\t9\nsaw\tdrill\t8\napple\tsaw\t1\nplum\tawl\t2\n")

    for options in ({"sg": 1}, {"hs": 1}, {"softmax": True}):
        Word2Vec(corpus_file="corpus.txt", sample=0, workers=-1, **options).wv.save("vectors.kv")
        neighbours = KeyedVectors.load("vectors.kv").most_similar("apple", topn=3)
        assert {key for key, _ in neighbours} == {"pear", "plum", "cherry"}, options
    assert StarSpace().train(texts=texts, labels=labels).predict(["awl"])[0][0][0] == "tool"

    output_of(COMMAND, "train", "corpus.txt", "vectors.bin", "--sg")
    assert output_of(COMMAND, "query", "vectors.bin", "saw").split()[1] in TOPICS["tool"]
    evaluate = sys.executable, "-m", "w2vbench.eval", "--offline"
    assert "pairs" in output_of(*evaluate, "vectors.bin", "--pairs", "pairs.tsv")


if __name__ == "__main__":
    check_files()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        check_main_job()
    print(f"w2vbench {w2vbench.__version__} works on Python {sys.version.split()[0]}")
