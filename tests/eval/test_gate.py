import json

import gate
import numpy as np
import pytest
from builders import small_model, zipf_sentences

from w2vbench.cli.eval import main
from w2vbench.eval import Baseline, baseline
from w2vbench.eval.baseline import Figure, platform_name
from w2vbench.eval.trainers import runner
from w2vbench.eval.trainers.trial import VECTORS, Measurement


@pytest.fixture
def gated(world, tmp_path):
    """Saves a baseline of some vectors, and returns a function that checks others against it."""

    def run(vectors, name, option, *more):
        vectors.save_word2vec_format(tmp_path / name)
        sets = ["--sets", "none", "--pairs", str(world.pairs), "--analogies", str(world.questions)]
        return main([str(tmp_path / name), *sets, option, str(tmp_path / "baseline.json"), *more])

    assert run(world.vectors(0.4), "old.vec", "--save-baseline") == 0
    return run


def test_a_users_vectors_pass_unless_they_are_worse(world, gated, capsys):
    assert gated(world.vectors(0.4), "same.vec", "--check") == 0
    assert gated(world.vectors(0.2), "better.vec", "--check") == 0
    assert gated(world.vectors(0.8), "worse.vec", "--check") == 1
    assert (
        "below the baseline: p.tsv Spearman; p.tsv Pearson; q.txt 3CosAdd"
        in capsys.readouterr().err
    )
    assert gated(world.vectors(0.4), "old.vec", "--save-baseline", "--tolerance", "0.9") == 0
    assert gated(world.vectors(0.8), "worse.vec", "--check") == 0


@pytest.mark.parametrize("seeds", [1, 4])
def test_other_seeds_pass_but_worse_training_does_not(world, tmp_path, capsys, seeds):
    def run(noise, numbers, option):
        paths = [str(tmp_path / f"{seed}.vec") for seed in numbers]
        for seed, path in zip(numbers, paths, strict=False):
            vectors = world.vectors(noise)  # most of a model's errors are the same for every seed
            vectors.vectors += np.random.default_rng(seed + 1).normal(size=(200, 12)) * 0.15
            vectors.save_word2vec_format(path)
        sets = ["--sets", "none", "--pairs", str(world.pairs), "--as-seeds"]
        return main([*paths, *sets, option, str(tmp_path / "seeds.json")])

    assert run(0.3, range(seeds), "--save-baseline") == 0
    assert ("±" in capsys.readouterr().out) == (seeds > 1)
    assert sum(run(0.3, [seed], "--check") for seed in range(10, 30)) <= 1
    assert run(0.3, [30, 31], "--check") == 0
    assert run(0.6, [32], "--check") == 1


def test_lost_words_and_lost_sets_fail(world, gated, tmp_path, capsys):
    assert gated(world.vectors(0.2, without={"x1", "x2"}), "few.vec", "--check") == 1
    assert "q.txt coverage" in capsys.readouterr().err
    check = ["--check", str(tmp_path / "baseline.json")]
    assert (
        main([str(tmp_path / "old.vec"), "--sets", "none", "--pairs", str(world.pairs), *check])
        == 1
    )
    assert "not measured" in capsys.readouterr().out
    with pytest.raises(SystemExit):
        main(check)
    assert "--check needs files of vectors" in capsys.readouterr().err


@pytest.fixture
def own(monkeypatch, tmp_path):
    """Checks w2vbench against ratios of 10, with the speeds of each attempt given."""

    def check(platform, *attempts):
        left, figures = iter(attempts), dict.fromkeys(("train", "search"), Figure(10, 8.8))
        monkeypatch.setattr(
            gate, "_speed_ratios", lambda *given: {"train": next(left), "search": 10}
        )
        (path := tmp_path / "baseline.json").unlink(missing_ok=True)
        Baseline("w2vbench", {}, {platform: figures}).save(path)
        return gate.main([str(path)])

    return check


def test_speed_is_held_tightly_on_a_known_processor(own, capsys):
    assert own(platform_name(), 9) == 0
    assert own(platform_name(), 7, 8, 9) == 0  # the machine was busy at first
    assert own(platform_name(), *[10 / 1.3] * 4) == 1
    assert capsys.readouterr().err.endswith("below the baseline: train: speed ratio\n")


def test_speed_is_held_loosely_on_another(own, capsys):
    assert own("another", 5) == 0
    assert "loose" in capsys.readouterr().out
    assert own("another", *[9 * baseline.LOOSE_SHARE] * 4) == 1


def test_saving_keeps_other_processors(tmp_path):
    for name, value in [("one", 1), ("two", 2), ("one", 3)]:
        Baseline("w2vbench", {"q": Figure(value, 0)}, {name: {"s": Figure(value, 0)}}).save(
            tmp_path / "b"
        )
    loaded = Baseline.load(tmp_path / "b")
    assert loaded.quality == {"q": Figure(3, 0)}
    assert loaded.speed == {"one": {"s": Figure(3, 0)}, "two": {"s": Figure(2, 0)}}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "later version"),
        ({"quality": {}}, "no figures"),
        ({"quality": {"q": {"value": 1}}}, "lacks 'floor'"),
        ({"speed": 3}, ""),
    ],
)
def test_a_damaged_baseline_is_refused(write, change, cause):
    valid = {
        "version": 1,
        "kind": "vectors",
        "quality": {"q": {"value": 1, "floor": 0}},
        "speed": {},
    }
    assert Baseline.load(write("\ufeff" + json.dumps(valid))).quality == {"q": Figure(1, 0)}
    with pytest.raises(ValueError, match=rf"file\.txt is not a baseline.*{cause}"):
        Baseline.load(write(json.dumps(valid | change)))


@pytest.mark.parametrize("sg", [0, 1])
def test_the_fit_falls_if_negatives_come_from_another_distribution(random, sg):
    sentences = zipf_sentences(random, 2000)
    fits = {}
    for exponent in (0, 0.75):
        model = small_model(sentences, sg=sg, ns_exponent=exponent)
        model.ns_exponent = 0.75
        fits[exponent] = gate.negative_sampling_fit(model, [w for line in sentences for w in line])
    assert fits[0] + 0.02 < fits[0.75]
    model.syn1neg[:] = 0
    assert gate.negative_sampling_fit(model, model.wv.index_to_key) == pytest.approx(0, abs=1e-6)


def test_a_trainers_speed_up_and_scores_are_gated(world, monkeypatch, write, tmp_path, capsys):
    def run(seconds, option):
        def run_trial(trial, folder):
            folder.mkdir()
            world.vectors(0.4).save_safetensors(folder / VECTORS)
            return Measurement(10 if trial.library == "gensim" else seconds, 0, 0, 1, 5, 0)

        monkeypatch.setattr(runner, "run_trial", run_trial)
        plan = ["--corpus", str(write("a")), "--models", "cbow", "--sources", "iterable"]
        sets = ["--sets", "none", "--pairs", str(world.pairs)]
        return main([*plan, *sets, option, str(tmp_path / "b.json")])

    assert [run(1, "--save-baseline"), run(1.2, "--check"), run(2, "--check")] == [0, 0, 1]
    said = capsys.readouterr()
    assert said.err.endswith("below the baseline: cbow (w2vbench), iterable: speed ratio\n")
    assert "cbow (w2vbench): p.tsv Spearman" in said.out
