"""Runs the examples of the README and the docs, as they stand on their pages.

It is in this folder because here no data set is downloaded.
"""

import gzip
import io
import os
import re
import shlex
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from builders import as_text

import w2vbench
import w2vbench.cli.eval
import w2vbench.cli.main

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PROGRAMS = {"w2vbench ": w2vbench.cli.main.main, "python -m w2vbench.eval ": w2vbench.cli.eval.main}

# These need another machine, a GPU or large data, or time gensim for minutes.
LEFT_OUT = re.compile(r"://|Client\(|cuda|DATA|--corpus|--suite|--scheduler|^[^#]*eval +#")
SMALLER = {
    '"bats"': '"google"',  # which needs no download
    "[2, 10]}, seeds=3": "[2]}, libraries=['w2vbench'], sources=['corpus_file'], models=['cbow']",
}
EXTRAS = {"node2vec": "node2vec", "UsearchIndexer": "usearch", "--html": "matplotlib"}

WORDS = (
    "king queen man woman boy girl brother sister father mother son daughter he she duke stone "
    "paris rome the of a first document another ripe tastes banana dough knife"
)


def examples(language):
    for page in PAGES:
        blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
        for number, (marked, text) in enumerate(blocks, 1):
            if marked == language:
                yield f"{page.stem}-{number}", text


def runnable_commands(text):
    lines = text.replace("\\\n", " ").splitlines()
    return [it for it in lines if it.startswith(tuple(PROGRAMS)) and not LEFT_OUT.search(it)]


PYTHON = {name: text for name, text in examples("python") if not LEFT_OUT.search(text)}
SHELL = {name: lines for name, text in examples("") if (lines := runnable_commands(text))}


@pytest.fixture
def given(tmp_path, monkeypatch):
    """Writes the files that the examples read, and returns the names that they take as known."""
    monkeypatch.chdir(tmp_path)
    words = WORDS.split()
    sentences = np.random.default_rng(0).choice(words, (100, 8)).tolist()
    text = as_text(sentences)
    labelled = "".join(f"__label__{first} {' '.join(rest)}\n" for first, *rest in sentences)
    for folder in ("crawl", "news"):
        Path(folder).mkdir()
    contents = {
        "corpus.txt recipes.txt plain.txt crawl/page.txt": text,
        "cooking.train cooking.test labelled.txt": labelled,
        "articles.txt": text.replace(" ", "\t"),
        "queries.txt": "king\nqueen\n",
        "mine.tsv": "".join(f"king\t{word}\t{n}\n" for n, word in enumerate(words[1:])),
    }
    for names, content in contents.items():
        for name in names.split():
            Path(name).write_text(content)
    for name in ["corpus.txt.gz", "news/today.gz"]:
        Path(name).write_bytes(gzip.compress(text.encode()))
    model = w2vbench.Word2Vec(sentences, hs=1, vector_size=16)
    for name in ["old.vec", "new.vec", "good.vec", "general.vec", "glove.txt.gz"]:
        model.wv.save_word2vec_format(name)
    for seed in (1, 2, 3):
        model.wv.save_word2vec_format(f"seed{seed}.vec")
    for name in ["new.bin", "vectors.bin"]:
        model.wv.save_word2vec_format(name, binary=True)
    model.wv.save("third.kv")
    return {
        **dict.fromkeys(["sentences", "walks", "more", "held_out", "baskets"], sentences),
        **{name: getattr(w2vbench, name) for name in w2vbench.__all__},
        "w2vbench": w2vbench,
        "os": os,
        "model": model,
        "kv": model.wv,
        "histories": [[" ".join(words[:4]), " ".join(words[4:])] for words in sentences],
        "triples": list(product(words[:5], ["near"], words[5:10])),
    }


def need_extras(text):
    for sign, package in EXTRAS.items():
        if sign in text:
            pytest.importorskip(package)


def test_the_examples_are_found():
    assert "README-1" in PYTHON
    assert any(name.startswith("README") for name in SHELL)
    assert all(any(old in text for text in PYTHON.values()) for old in SMALLER)


@pytest.mark.parametrize("name", PYTHON)
def test_python_example(name, given):
    code = PYTHON[name]
    need_extras(code)
    if "node2vec" in code:
        import networkx
        import node2vec

        given |= {"node2vec": node2vec, "graph": networkx.cycle_graph(4)}
    for old, new in SMALLER.items():
        code = code.replace(old, new)
    exec(compile(code, name, "exec"), given)


@pytest.mark.usefixtures("given")
@pytest.mark.parametrize("name", SHELL)
def test_shell_example(name, monkeypatch):
    for line in SHELL[name]:
        need_extras(line)
        command, _, source = line.partition(" < ")
        if source:
            monkeypatch.setattr(
                "sys.stdin", io.TextIOWrapper(io.BytesIO(Path(source).read_bytes()))
            )
        [program] = filter(command.startswith, PROGRAMS)
        assert PROGRAMS[program](shlex.split(command[len(program) :], comments=True)) == 0, line
