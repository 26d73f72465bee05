import io
import subprocess
import sys

import numpy as np
import pytest
from builders import as_text, keyed

from w2vbench import KeyedVectors, StarSpace, Word2Vec
from w2vbench.cli.eval import main as eval_main
from w2vbench.cli.main import main
from w2vbench.eval import REPORT_FORMATS

VECTORS = "3 2\na 1 0\nb 1 1\nold mill 0 1\n"


def run(*arguments):
    return main(list(map(str, arguments)))


def test_train_gives_what_the_class_gives(sentences, write, tmp_path):
    options = ["--sg", "--vector-size", 8, "--epochs", 2, "--workers", 1]
    assert run("train", write(as_text(sentences)), tmp_path / "a.model", *options) == 0
    expected = Word2Vec(sentences, sg=1, vector_size=8, epochs=2, workers=1)
    np.testing.assert_array_equal(
        Word2Vec.load(tmp_path / "a.model").wv.vectors, expected.wv.vectors
    )


def test_train_takes_the_options_beyond_gensims(sentences, write, tmp_path):
    options = ["--softmax", "--tie-vectors", "--deterministic", "--unk-token", "?"]
    assert run("train", write(as_text(sentences)), tmp_path / "a.model", *options) == 0
    model = Word2Vec.load(tmp_path / "a.model")
    assert (model.softmax, model.tie_vectors, model.deterministic) == (True, True, True)
    assert "?" in model.wv


def test_convert_through_every_format(write, tmp_path):
    path = write("2 2\na 1.0 0.1\nb 2.0 3.0\n")
    for name in ["a.bin.gz", "a.safetensors", "a.kv", "a.VEC"]:
        assert run("convert", path, path := tmp_path / name) == 0
    assert path.read_text() == "2 2\na 1.0 0.1\nb 2.0 3.0\n"
    assert run("convert", tmp_path / "a.kv", tmp_path / "out", "--to", "text", "--limit", 1) == 0
    assert KeyedVectors.load_word2vec_format(tmp_path / "out").index_to_key == ["a"]


def test_query_by_arguments_and_from_standard_input(write, capsys, monkeypatch):
    assert run("query", write(VECTORS), "b", "--minus", "a") == 0
    monkeypatch.setattr(sys, "stdin", io.StringIO("a\n\nold mill\n"))
    assert run("query", write(VECTORS), "--topn", 1) == 0
    assert (
        capsys.readouterr().out
        == "b -a\told mill\t0.923880\na\tb\t0.707107\nold mill\tb\t0.707107\n"
    )


def test_query_finds_integer_keys(tmp_path, capsys):
    keyed({10: [1, 0], 20: [1, 0]}).save_safetensors(tmp_path / "a.safetensors")
    assert run("query", tmp_path / "a.safetensors", 10) == 0
    assert capsys.readouterr().out == "10\t20\t1.000000\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["query", "file.txt", "absent"], "'absent' not present"),
        (["query", "absent.txt", "a"], "absent.txt"),
        (["query", "file.txt", "a", "--from", "gensim"], "load_word2vec_format"),
        (["convert", "file.txt", "out.csv"], "--to"),
        (["convert", "file.txt", "out.bin"], "old mill"),
        (["train", "file.txt", "absent/out.txt"], "folder"),
        (["train", "file.txt", "file.txt"], "overwrite"),
        (["convert", "file.txt", "file.txt", "--limit", "1"], "overwrite"),
        (["train", "file.txt", "out.txt", "--window", "0"], "window"),
        (["train", "file.txt", "out.txt"], "min_count"),
    ],
)
def test_errors_take_one_line(write, tmp_path, monkeypatch, capsys, arguments, cause):
    write(VECTORS)
    monkeypatch.chdir(tmp_path)
    assert run(*arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


OUTPUTS = [
    *(f"train corpus.txt out{suffix}" for suffix in (".txt", ".bin", ".safetensors", ".model")),
    *(f"convert file.txt out{suffix}" for suffix in (".vec", ".vec.gz", ".kv")),
    "encode corpus.txt out.w2vcorpus",
    "starspace train -trainFile corpus.txt -model out",
    "starspace train -trainFile corpus.txt -model out  out.tsv",
    "starspace test -testFile corpus.txt -model start -predictionFile out",
    *(f"eval file.txt --sets none --pairs pairs --{to} out" for to in REPORT_FORMATS),
    "eval file.txt --sets none --pairs pairs --save-baseline out",
]


@pytest.mark.parametrize("line", OUTPUTS)
def test_a_command_replaces_only_what_it_writes(write, tmp_path, monkeypatch, capsys, line):
    monkeypatch.chdir(tmp_path)
    write(VECTORS)
    write("a\tb\t5\na\told mill\t1\nb\told mill\t4\n", "pairs")
    write("__label__x a b\n__label__y b c\n" * 9, "corpus.txt")
    StarSpace(epochs=1).train("corpus.txt").save("start")
    output, (name, *arguments) = tmp_path / line.split()[-1], line.split("  ")[0].split()

    def command():
        return eval_main(arguments) if name == "eval" else run(name, *arguments)

    for precious in ("the river runs\n", "1 2 3\n2 3 1\n3 1 2\n", "1\t7\t0.5\n2\t3\t1.5\n", "{}"):
        output.write_text(precious)
        assert (command(), output.read_text()) == (1, precious)
        assert "is not overwritten" in capsys.readouterr().err
    output.write_text("")
    assert command() == command() == 0
    assert output.stat().st_size


def test_a_forgotten_output_is_not_taken_from_the_corpus(sentences, write, tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
    texts = [write(as_text(sentences), f"{folder}/text.txt") for folder in "ab"]
    assert (run("train", *texts), texts[1].read_text()) == (1, as_text(sentences))


def test_the_command_itself():
    result = subprocess.run(
        [sys.executable, "-m", "w2vbench", "train"], capture_output=True, text=True
    )
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
