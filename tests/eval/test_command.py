import gzip
import json
import re
import subprocess
import sys

import gensim.downloader
import pytest
from gensim.test.utils import datapath

from w2vbench import Word2Vec
from w2vbench.cli.eval import main
from w2vbench.eval.trainers import runner
from w2vbench.eval.trainers.corpora import write_corpus


def test_a_comparison_from_a_compressed_file(write, tmp_path, capsys):
    with open(datapath("lee_background.cor"), "rb") as file:
        corpus = write(gzip.compress(file.read()), "news.txt.gz")
    options = ["--models", "skip-gram", "--epochs", "2", "--vector-size", "16", "--workers", "1"]
    assert main(["--corpus", str(corpus), "--json", str(tmp_path / "out.json"), *options]) == 0

    ours, _, *theirs = json.loads((tmp_path / "out.json").read_text())["results"]
    assert [run["source"] for run in theirs] == ["corpus_file", "iterable"]
    assert {run["measurement"]["corpus_words"] for run in (ours, *theirs)} == {59_890}
    fastest = min(run["measurement"]["seconds"] for run in theirs)
    assert ours["speed_up"] == pytest.approx(fastest / ours["measurement"]["seconds"])

    vectors = Word2Vec(corpus_file=corpus, sg=1, epochs=2, vector_size=16, workers=1).wv
    _, spearman, unknown = vectors.evaluate_word_pairs(datapath("wordsim353.tsv"))
    assert ours["scores"]["wordsim353"]["value"] == pytest.approx(spearman[0])
    assert (
        ours["scores"]["analogy"]["value"]
        == vectors.evaluate_word_analogies(datapath("questions-words.txt"))[0]
    )
    assert f"{spearman[0]:.3f} ({1 - unknown / 100:.0%})" in capsys.readouterr().out


def test_the_demonstration_downloads_nothing(monkeypatch, capsys):
    monkeypatch.setattr(runner, "write_corpus", lambda *given: given[2].write_text("a b\n" * 9))
    assert main(["--models", "cbow", "--libraries", "w2vbench", "--sources", "iterable"]) == 0
    printed = capsys.readouterr().out
    assert "epochs=12" in printed
    assert "Left out" not in printed


def test_files_are_compared_on_the_users_sets(world, write, tmp_path, capsys):
    for folder, noise in {"old": 1.5, "new": 0.2}.items():
        (tmp_path / folder).mkdir()
        world.vectors(noise).save_word2vec_format(tmp_path / folder / "v.bin", binary=True)
    files = [str(tmp_path / folder / "v.bin") for folder in ("old", "new")]
    pairs = write("".join(f"0\t{line}\t1\n" for line in world.pairs.read_text().splitlines()))
    own = ["--pairs", str(pairs), "--columns", "2", "3", "4", "--analogies", str(world.questions)]
    outputs = {kind: tmp_path / f"out.{kind}" for kind in ("json", "csv", "markdown", "html")}
    assert main([files[0], *own, files[1], *(f"--{k}={path}" for k, path in outputs.items())]) == 0

    printed = capsys.readouterr().out
    assert re.search(r"q\.txt +3CosAdd +better +760/760", printed)
    assert re.search(r"Left out, .*download failed.* bats", printed)
    assert all(
        files[1].replace("_", "\\_" if kind == "markdown" else "_") in path.read_text()
        for kind, path in outputs.items()
    )
    scores = json.loads(outputs["json"].read_text())["evaluation"]["scores"]
    assert {score["set"] for score in scores} == {
        "wordsim353",
        "simlex999",
        "google",
        "file.txt",
        "q.txt",
    }


def test_the_sets_are_listed(capsys):
    assert main(["--list-sets"]) == 0
    assert re.search(r"semeval2012 .* Jurgens.* CC BY-SA 3.0 +3,218", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("a.vec --epochs 3", "--epochs is for training"),
        ("--suite s.toml --seeds 3", "put it in the file"),
        ("--check b.json --html a.html", "needs files of vectors"),
        ("a.vec --tolerance 0.1", "needs --save-baseline"),
    ],
)
def test_options_that_would_do_nothing_are_refused(capsys, options, cause):
    with pytest.raises(SystemExit, match="2"):
        main(options.split())
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("a.vec --json a.vec", "would overwrite the other"),
        ("a.vec --save-baseline other.txt", "does not hold a baseline"),
        ("a.vec --sets none", "no data set to score on"),
        ("a.vec --sets men --offline", "men: not in the cache, and offline"),
        ("absent.vec --sets wordsim353", "absent.vec"),
        ("--corpus other.txt --pairs other.txt", "other.txt, line 1"),
    ],
)
def test_mistakes_are_found_before_anything_is_lost(write, monkeypatch, capsys, options, cause):
    monkeypatch.chdir(write("1 1\na 1\n", "a.vec").parent)
    kept = write("some notes", "other.txt")
    assert main(options.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert kept.read_text() == "some notes"


def test_the_bundled_corpus(tmp_path):
    write_corpus(None, "utf-8", tmp_path / "corpus.txt")
    assert len((tmp_path / "corpus.txt").read_text().split()) == pytest.approx(511_000, abs=1000)


def test_text8_comes_from_gensims_downloader(monkeypatch, write, tmp_path):
    path = write(gzip.compress(b" a b" * 6000), "text8.gz")
    monkeypatch.setattr(gensim.downloader, "load", lambda name, return_path: {"text8": path}[name])
    write_corpus("text8", "utf-8", tmp_path / "corpus.txt")
    assert [len(line.split()) for line in (tmp_path / "corpus.txt").read_text().splitlines()] == [
        10_000,
        2000,
    ]


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "absent.txt"), ("", "corpus is empty"), (b"\xe9", "line 1")]
)
def test_errors_end_with_one_line(write, capsys, content, cause):
    assert main(["--corpus", "absent.txt" if content is None else str(write(content))]) == 1
    assert cause in capsys.readouterr().err.splitlines()[-1]


def test_help_waits_for_no_slow_import():
    command = [sys.executable, "-X", "importtime", "-m", "w2vbench.eval", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "(default: 300000)" in " ".join(done.stdout.split())
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "w2vbench.eval.trainers.plan" in loaded
    assert not loaded & {"gensim", "scipy", "pooch", "matplotlib"}
