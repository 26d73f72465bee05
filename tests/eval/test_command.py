import gzip
import json

import gensim.downloader
import pytest
from gensim.test.utils import datapath

from w2vbench import Word2Vec
from w2vbench.eval import comparison
from w2vbench.eval.cli import main
from w2vbench.eval.corpora import write_corpus
from w2vbench.eval.trial import Measurement, Outcome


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


def test_a_run_that_skipped_text_is_not_the_rival(monkeypatch, random, tmp_path):
    measured = iter([(1, 100), (1, 100), (2, 60), (8, 100)])

    def run_trial(trial):
        seconds, words_read = next(measured)
        return Outcome(Measurement(seconds, 0, 0, 100, words_read, 0), ["x"], random.random((1, 2)))

    monkeypatch.setattr(comparison, "run_trial", run_trial)
    ours, _, skipping, _ = comparison.compare(tmp_path, ["cbow"], {"epochs": 1}, print)
    assert (ours.speed_up, skipping.skipped_text) == (8, True)
    assert ours.scores["analogy"].value is ours.scores["wordsim353"].value is None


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
