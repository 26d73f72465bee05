import json
import re
import shlex
import sys
from functools import partial

import numpy as np
import pytest
from builders import as_text, keyed, zipf_sentences

from w2vbench import KeyedVectors, Word2Vec
from w2vbench.cli.eval import main
from w2vbench.eval import Plan, read_suite, train
from w2vbench.eval.trainers import runner
from w2vbench.eval.trainers.trial import VECTORS, Measurement
from w2vbench.ppmi import ppmi_svd

SMALL = {"vector_size": 16, "epochs": 2, "workers": 1}
PEER = """
import sys
corpus, output, size, sg = sys.argv[1:]
words = sorted(set(open(corpus).read().split()))
ballast = bytearray(b"x") * 200_000_000
with open(output + ".vec", "w") as file:
    print(len(words), size, file=file)
    for number, word in enumerate(words):
        print(word, number, *[sg] * (int(size) - 1), file=file)
"""


@pytest.fixture
def corpus(random, write):
    return write(as_text(zipf_sentences(random, 300, words=50)), "a corpus; $x.txt")


@pytest.fixture
def instant(monkeypatch):
    """Takes each trial's seconds, and the share of the words that it read, from a function."""

    def install(outcome):
        def run_trial(trial, folder):
            folder.mkdir()
            keyed({"x": [1, 2]}).save_safetensors(folder / VECTORS)
            seconds, share = outcome(trial)
            return Measurement(seconds, 0, 0, 100, int(100 * share * trial.settings["epochs"]), 0)

        monkeypatch.setattr(runner, "run_trial", run_trial)
        monkeypatch.setattr(runner, "score_vectors", lambda keys, vectors: {})

    return install


def test_a_run_that_skipped_text_is_not_the_rival(instant, corpus):
    outcomes = iter([(1, 1), (1, 1), (2, 0.6), (8, 1)])
    instant(lambda trial: next(outcomes))
    ours, _, skipping, _ = train(Plan({"c": corpus}, ["cbow"])).results
    assert (ours.speed_up, skipping.skipped_text) == (8, True)


def test_each_run_is_set_beside_gensims_at_the_same_settings(instant, corpus, write):
    def outcome(trial):
        settings = trial.settings
        return (settings["window"] * settings["seed"] if trial.library == "gensim" else 1), 1

    instant(outcome)
    corpora = {"one": corpus, "two": write("a b")}
    plan = Plan(corpora, ["cbow", "ppmi-svd"], {"window": [2, 5]}, sources=["iterable"], seeds=3)
    training = train(plan)
    assert len(training.results) == 2 * 2 * 3 * 3
    assert {len(runs) for runs in training.vectors.values()} == {3}
    speed_ups = {run.name: run.speed_up for run in training.results}
    assert speed_ups["cbow window=5 on two (w2vbench)"] == 10
    assert speed_ups["ppmi-svd window=5 on two (w2vbench)"] is None
    assert training.references["cbow window=5 on two (w2vbench)"] == "cbow window=5 on two (gensim)"


def test_a_stopped_suite_goes_on(corpus, write, tmp_path, monkeypatch, capsys):
    suite = write(
        f"""\ufeff
        models = ["cbow"]
        libraries = ["w2vbench"]
        sets = ["wordsim353"]
        corpora = {{ mine = "{corpus.name}" }}
        settings = {{ vector_size = [8, 16], epochs = 1 }}
        """,
        "sweep.toml",
    )
    command, run_trial = (
        ["--suite", str(suite), "--json", str(tmp_path / "o")],
        runner.run_trial,
    )

    def interrupted(trial, folder):
        if trial.settings["vector_size"] == 16:
            folder.mkdir()
            (folder / VECTORS).write_text("half a file")
            raise KeyboardInterrupt
        return run_trial(trial, folder)

    with monkeypatch.context() as patch:
        patch.setattr(runner, "run_trial", interrupted)
        assert main(command) == 130
    (kept,) = (tmp_path / "sweep.runs").glob("*/result.json")
    first = json.loads(kept.read_text())["measurement"]
    capsys.readouterr()

    assert main(command) == 0
    steps = [line.partition(" cbow")[0] for line in capsys.readouterr().err.splitlines()]
    assert steps == ["already trained", "training", "scoring"]
    report = json.loads((tmp_path / "o").read_text())
    assert report["results"][0]["measurement"] == first
    assert [model["vector_size"] for model in report["evaluation"]["models"]] == [8, 16]

    corpus.write_text(corpus.read_text() + "more")
    monkeypatch.setattr(runner, "run_trial", lambda trial, folder: sys.exit(folder.exists()))
    with pytest.raises(SystemExit, match="False"):
        main(command)


def test_a_check_of_a_suite_trains_afresh(corpus, write, tmp_path, monkeypatch, capsys):
    text = f"models = ['cbow']\nlibraries = ['w2vbench']\ncorpora.mine = '{corpus.name}'"
    pairs, baseline = write("w1 w2 1\nw3 w4 2\nw5 w6 3", "p.txt"), str(tmp_path / "baseline.json")
    command = ["--suite", str(write(text, "s.toml")), "--sets", "none", "--pairs", str(pairs)]
    assert main([*command, "--save-baseline", baseline]) == 0

    (kept,) = (tmp_path / "s.runs").glob("*/result.json")
    kept.write_text("")
    assert main([*command, "--check", baseline, "--runs", str(tmp_path / "s.runs")]) == 1
    assert f"{kept} is damaged" in capsys.readouterr().err

    monkeypatch.setattr(runner, "run_trial", lambda trial, folder: sys.exit(folder.exists()))
    with pytest.raises(SystemExit, match="False"):
        main([*command, "--check", baseline])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("models = [", "end of document"),
        ("model = ['cbow']", "no key 'model'"),
        ("models = 'cbow'", "models must be of type list"),
        ("models = ['glove']", "models must be a list from"),
        ("seeds = 0", "seeds"),
        ("settings = { size = 3 }", "no setting 'size'"),
        ("settings = { window = [2, 'x'] }", "window must be of type int"),
        ("corpora.other = 'absent.txt'", "no corpus absent.txt"),
        ("peers.p = 'ls {corpus}'", "must use"),
        ("peers.p = 'ls {corpus} {output} {size}'", "placeholder {size}"),
    ],
)
def test_a_wrong_suite_is_refused(write, text, cause):
    with pytest.raises(ValueError, match=rf"file\.txt: .*{cause}"):
        read_suite(write(f"corpora.mine = 'bundled'\n{text}"))


def test_a_peer_is_timed_and_scored_for_each_model(corpus, write, tmp_path, monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "quarantine_size_mb=0", prepend=":")  # it counts as memory
    program = shlex.join([sys.executable, str(write(PEER, "peer.py"))])
    peers = {"theirs": program + " {corpus} {output} {vector_size} {sg}"}
    plan = Plan({"c": corpus}, ["skip-gram"], SMALL, ["w2vbench"], ["corpus_file"], peers)
    training = train(plan, tmp_path / "runs of $HOME")
    ours, theirs = training.results
    assert theirs.measurement.corpus_words == ours.measurement.corpus_words
    assert 200e6 < theirs.measurement.peak_bytes < 300e6
    assert theirs.words_per_second is None  # since the command takes no {epochs}
    assert training.vectors["skip-gram (theirs)"][0]["w1"].tolist() == [1] * 16
    assert training.references == {"skip-gram (theirs)": "skip-gram (w2vbench)"}
    assert runner._peer_models("{sg}", ["cbow", "cbow-hs", "skip-gram"]) == [
        "cbow",
        "skip-gram",
    ]
    assert runner._peer_models("", ["cbow", "skip-gram"]) == ["peer"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("sh -c 'echo no licence; exit 3' {corpus} {output}", "status 3: no licence"),
        ("true {corpus} {output}", "wrote no vectors"),
        ("no-such-trainer {corpus} {output}", "no program no-such-trainer"),
    ],
)
def test_a_failing_peer_is_reported_before_other_training(corpus, capsys, command, cause):
    assert main(["--corpus", str(corpus), "--sets", "wordsim353", "--peer", command]) == 1
    said = capsys.readouterr().err
    assert cause in said.splitlines()[-1]
    assert "with w2vbench" not in said


def test_every_model_has_a_row(corpus, tmp_path, capsys):
    models = ["skip-gram-hs", "cbow-softmax", "skip-gram-average", "ppmi-svd"]
    options = ["--vector-size", "16", "--epochs", "2", "--workers", "1", "--sources", "corpus_file"]
    options += ["--sets", "wordsim353", "--runs", str(tmp_path), "--json", str(tmp_path / "o")]
    assert main(["--corpus", str(corpus), "--models", *models, *options]) == 0
    results = json.loads((tmp_path / "o").read_text())["results"]
    assert [(run["library"], bool(run["speed_up"])) for run in results] == [
        *(("w2vbench", True), ("gensim", True)),
        *[("w2vbench", False)] * 3,
    ]
    assert re.search(
        r"ppmi-svd +w2vbench, corpus_file +[\d.]+ +[\d,]+ +- ", capsys.readouterr().out
    )

    trained = partial(Word2Vec, corpus_file=corpus, **SMALL)
    tree = trained(sg=1, hs=1, negative=0)
    assert results[0]["measurement"]["losses"] == tree.losses
    expected = [tree.wv, trained(softmax=True).wv, trained(sg=1).average_wv]
    expected.append(ppmi_svd(corpus_file=corpus, vector_size=16, workers=1))
    for model, vectors in zip(models, expected, strict=True):
        kept = [
            KeyedVectors.load_safetensors(path) for path in tmp_path.glob(f"{model}-*/{VECTORS}")
        ]
        assert any(np.allclose(found.vectors, vectors.vectors, atol=1e-6) for found in kept)
