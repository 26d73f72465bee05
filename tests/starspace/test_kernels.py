"""One batch at a time, against NumPy and against finite differences."""

import os
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from w2vbench import _bags
from w2vbench._runtime.machine import kernels
from w2vbench.starspace import ORIGINAL, StarSpace, Task
from w2vbench.starspace.bags import Bags
from w2vbench.starspace.reading import read_task
from w2vbench.starspace.space import Side
from w2vbench.starspace.tasks import KINDS
from w2vbench.starspace.training import Job
from w2vbench.starspace.training_sets import make_training_set

FUZZ_ROUNDS = int(os.environ.get("W2VBENCH_FUZZ_ROUNDS", "3000")) // 50


class BatchRunner:
    def __init__(self, task, **settings):
        self.model = StarSpace(**{**ORIGINAL, "epochs": 0, "init_sd": 0.3, **settings}).train(task)
        self.settings, embeddings = self.model.settings, self.model._trained
        parsed = read_task(task, self.settings)
        self.training_set = make_training_set(
            KINDS[task.kind], parsed, embeddings.dictionary, self.settings
        )
        self.tables = [embeddings.table(side) for side in Side]
        self.trainer = kernels("starspace").Trainer(self.training_set, self.tables, self.settings)
        self.names = embeddings.dictionary.words + embeddings.dictionary.labels

    def step(self, picks, rate=0.0, seed=0, turn=0):
        job = Job(0, np.array(picks), rate, rate, seed, turn=turn)
        return self.trainer.train(job)[0], *self.trainer.last_batch()

    def copies(self):
        first = self.tables[0].astype(float)
        return first, first if self.settings.share_table else self.tables[1].astype(float)

    def text(self, entity):
        return " ".join(self.names[row] for row, _ in entity)


def embed(table, entity, settings):
    total = sum(weight * table[row, : settings.dim] for row, weight in entity)
    if settings.similarity == "cosine":
        return total / np.linalg.norm(total)
    return total / len(entity) ** settings.length_power


def rows(entity):
    return [row for row, _ in entity]


def violators(query, target, negatives, settings):
    found = [k for k, n in negatives.items() if settings.margin - query @ target + query @ n > 0]
    return found[: settings.max_violations]


def reference_step(tables, batch, settings, rate):
    """Return the loss, and update the tables. Draws of one row move it together."""
    queries, targets, drawn = batch
    a = [embed(tables[0], entity, settings) for entity in queries]
    b, n = ([embed(tables[1], entity, settings) for entity in side] for side in (targets, drawn))
    loss, moves, pushes = 0, [], {}
    for i, target in enumerate(targets):
        negatives = {k: n[k] for k in range(len(drawn)) if rows(drawn[k]) != rows(target)}
        if settings.loss == "hinge":
            chosen = violators(a[i], b[i], negatives, settings)
            loss += sum(settings.margin + a[i] @ (n[k] - b[i]) for k in chosen) / len(drawn)
            own, slopes = -1, {k: 1 / len(chosen) for k in chosen}
        else:
            shares = np.exp(np.array([b[i], *negatives.values()]) @ a[i] / settings.temperature)
            shares /= shares.sum()
            loss -= np.log(shares[0])
            own = (shares[0] - 1) / settings.temperature
            slopes = dict(zip(negatives, shares[1:] / settings.temperature, strict=True))
        if slopes:
            gradient = own * b[i] + sum(slope * n[k] for k, slope in slopes.items())
            moves += (
                (0, queries[i], gradient, gradient @ gradient),
                (1, target, own * a[i], a[i] @ a[i]),
            )
        for k, slope in slopes.items():
            first = drawn.index(drawn[k]) if len(drawn[k]) == 1 else k
            push, squares = pushes.get(first, (0, 0))
            pushes[first] = push + slope * a[i], squares + a[i] @ a[i]
    moves += [(1, drawn[k], *pushes[k]) for k in sorted(pushes)]
    for side, entity, gradient, squares in moves:
        for number, weight in entity:
            row, step = tables[side][number], rate * weight
            if settings.adagrad:
                row[settings.dim + side] += squares / settings.dim
                step /= np.sqrt(row[settings.dim + side] + 1e-6)
            values = row[: settings.dim]
            values -= step * gradient
            values /= max(1, np.linalg.norm(values) / (settings.max_norm or np.inf))
    return loss


def random_task(random, kind, documents=False):
    def bag():
        words = random.choice(30, random.integers(2, 6), replace=False)
        return {f"w{word}": random.uniform(0.5, 2) for word in words}

    texts = [bag() for _ in range(20)]
    if documents:
        return Task(kind, texts=texts, documents=[[bag(), bag(), bag()] for _ in texts])
    labels = [[f"l{n}" for n in random.choice(12, 3, replace=False)] for _ in texts]
    return Task(kind, texts=texts, labels=labels)


@pytest.mark.parametrize("loss", ["hinge", "softmax"])
@pytest.mark.parametrize("similarity", ["cosine", "dot"])
@pytest.mark.parametrize(
    ("kind", "documents", "settings"),
    [
        ("classification", False, {"dim": 3}),
        ("classification", True, {"dim": 16, "adagrad": False, "share_table": False}),
        ("recommendation", False, {"dim": 63, "temperature": 0.7, "max_norm": 0}),
        ("article", False, {"dim": 100, "negatives": 7, "max_violations": 2}),
        ("sentence", True, {"dim": 131, "negatives": 17, "length_power": 1, "max_norm": 3.4}),
        ("link", False, {"dim": 30, "query_dropout": 0.2}),
    ],
)
def test_a_step_matches_numpy(simd, random, loss, similarity, kind, documents, settings):
    task = random_task(random, kind, documents)
    bench = BatchRunner(task, loss=loss, similarity=similarity, margin=0.5, **settings)
    for seed in range(3):
        expected = bench.copies()
        found, *batch = bench.step(random.choice(20, 5), 0.05, seed)
        assert found == pytest.approx(reference_step(expected, batch, bench.settings, 0.05), 1e-4)
        for table, wanted in zip(bench.tables, expected, strict=True):
            np.testing.assert_allclose(table, wanted, rtol=1e-3, atol=2e-5)


@pytest.mark.parametrize("loss", ["hinge", "softmax"])
@pytest.mark.parametrize("similarity", ["cosine", "dot"])
def test_gradients_match_finite_differences(simd, loss, similarity):
    task = Task(texts=[f"w{n}" for n in range(9)], labels=[f"l{n}" for n in range(9)])
    plain = {"adagrad": False, "max_norm": 0, "margin": 0.8, "temperature": 0.5, "dim": 11}
    bench = BatchRunner(
        task, loss=loss, similarity=similarity, negatives=12, max_violations=4, **plain
    )
    before, settings = bench.copies()[0], bench.settings
    _, [[(query, _)]], [[(target, _)]], drawn = bench.step([0], rate=1.0)
    vectors = np.array([embed(before, [(row, 1)], settings) for row in range(18)])
    negatives = [row for [(row, _)] in drawn if row != target]
    if loss == "hinge":
        found = violators(
            vectors[query], vectors[target], dict(enumerate(vectors[negatives])), settings
        )
        negatives = [negatives[k] for k in found]

    def objective(vectors):
        gaps = (vectors[negatives] - vectors[target]) @ vectors[query]
        return (0.8 + gaps).mean() if loss == "hinge" else np.log1p(np.exp(gaps / 0.5).sum())

    nudges = 1e-6 * np.eye(vectors.size).reshape(-1, *vectors.shape)
    slopes = [(objective(vectors + nudge) - objective(vectors - nudge)) / 2e-6 for nudge in nudges]
    assert len(negatives) >= 4
    np.testing.assert_allclose((before - bench.tables[0])[:, :11].ravel(), slopes, atol=2e-5)


@pytest.mark.parametrize(
    ("kind", "pairs"),
    [
        ("classification", "w>a, w>b, w>c"),
        ("recommendation", "w b c>a, w a c>b, w a b>c"),
        ("article", "w a>b c, w b>a c, w c>a b"),
        ("sentence", "w a>b, w a>c, w b>a, w b>c, w c>a, w c>b"),
        ("link", "w a>b"),
    ],
)
def test_epochs_go_through_all_pairs(kind, pairs):
    bench, pairs = BatchRunner(Task(kind, texts=["w"], labels=[["a", "b", "c"]])), pairs.split(", ")
    steps = [bench.step([0], turn=turn) for turn in range(len(pairs))]
    assert sorted(f"{bench.text(q)}>{bench.text(t)}" for _, [q], [t], _ in steps) == sorted(pairs)


def test_a_window_is_as_wide_on_both_sides():
    bench = BatchRunner(Task("words", texts=["a b __label__x c d e"]), window=2, ngrams=2)
    _, queries, targets, _ = bench.step([0])
    assert list(map(bench.text, queries)) == ["b c", "a c d", "a b d e", "b c e", "c d"]
    assert list(map(bench.text, targets)) == list("abcde")


@pytest.mark.parametrize(
    ("kind", "given", "chances"),
    [
        ("classification", "labels", {"a": 5 / 12, "b": 1 / 4, "c": 1 / 6, "d": 1 / 6}),
        ("sentence", "documents", {"a": 5 / 12, "b": 1 / 4, "c": 1 / 6, "d": 1 / 6}),
        ("article", "labels", {"a": 1 / 4, "b": 1 / 4, "a c": 1 / 6, "a d": 1 / 6, "c d": 1 / 6}),
    ],
)
def test_a_negative_is_a_random_target_of_a_random_example(kind, given, chances):
    task = Task(kind, texts=["w", "w"], **{given: [["a", "b"], ["a", "c", "d"]]})
    bench = BatchRunner(task, negatives=20_000, dim=1)
    drawn = Counter(map(bench.text, bench.step([0])[3]))
    assert {text: n / 20_000 for text, n in drawn.items()} == pytest.approx(chances, abs=0.015)


@pytest.mark.parametrize(("negatives", "error"), [(40, 1e-5), (39, 0.03)])
def test_a_corrected_softmax_is_one_over_all_labels(negatives, error):
    labels = [n for n in range(40) for _ in range(1 + n % 5)]
    task = Task(texts=["w"] * len(labels), labels=labels)
    bench = BatchRunner(task, loss="softmax", correct_sampling=True, negatives=negatives, dim=4)
    scores = np.array([score for _, score in sorted(bench.model.predict(["w"], 40)[0])])
    estimate = np.mean([np.exp(bench.step([0], seed=seed)[0]) for seed in range(200)])
    assert estimate == pytest.approx(np.exp(scores - scores[0]).sum(), error)


def test_dropout_takes_its_share_of_each_side():
    long = " ".join(map(str, range(2000)))
    task = Task(texts=[long], documents=[[long]])
    bench = BatchRunner(task, query_dropout=0.25, target_dropout=0.6, negatives=1)
    shares = [len(entity) / 2000 for [entity] in bench.step([0])[1:]]
    assert shares == pytest.approx([0.75, 0.4, 0.4], abs=0.04)


def test_an_examples_weight_scales_its_step_and_its_loss():
    def change(weights):
        task = Task(texts=["a", "b"], labels=["x", "y"], example_weights=weights)
        bench = BatchRunner(task, loss="softmax", max_norm=0)
        before = bench.copies()[0]
        return bench.step([0], 0.1)[0], (bench.tables[0] - before)[:, :100]

    (loss, moved), (tripled_loss, tripled) = change(None), change([3, 1])
    assert tripled_loss == pytest.approx(3 * loss)
    assert moved.any()
    np.testing.assert_allclose(tripled, 3 * moved, atol=1e-5)


def test_ngrams_are_hashed_as_the_original_hashes_them():
    def token_hash(text):
        value = 2166136261
        for byte in np.frombuffer(text.encode(), np.int8).tolist():
            value = (value ^ byte) * 16777619 % 2**32
        return value - (value >> 31 << 32)

    words = ["a", "café", "tea"]
    a, b, c = map(token_hash, words)
    ab = a * 116049371 + b
    expected = [value % 2**64 % 1000 for value in (ab, ab * 116049371 + c, b * 116049371 + c)]
    found, starts = _bags.ngram_buckets(_bags.token_hashes(words), np.array([0, 0, 3]), 5, 1000)
    assert (found.tolist(), starts.tolist()) == (expected, [0, 0, 3])


def test_kernels_refuse_what_is_out_of_range(simd):
    bench, module = BatchRunner(Task(texts=["a"], labels=["x"])), kernels("starspace")
    bags, table, one = bench.training_set.examples.bags, bench.tables[0], np.zeros(1, np.int64)
    out, sides = np.empty((1, 100), np.float32), np.zeros((1, 3, 2), np.int64)
    for call in [
        lambda: bench.step([1]),
        lambda: bench.step([-1]),
        lambda: module.embed(table, bench.settings, bags, sides + 3, out),
        lambda: module.embed(table, bench.settings, bags, sides, out[:0]),
        lambda: module.Trainer(bench.training_set, bench.tables, replace(bench.settings, dim=111)),
        lambda: bags.translated(np.zeros(1, np.int32)),
        lambda: Bags(bags.ids, np.array([0, 9])).translated(np.zeros(9, np.int32)),
        lambda: _bags.ngram_buckets(np.zeros(1, np.uint64), np.array([0, 2]), 2, 10),
        lambda: _bags.list_pairs(0, np.array([1, 2]), one, one + 1),
        lambda: _bags.list_pairs(0, np.array([1, 2]), one + 1, one),
    ]:
        with pytest.raises((IndexError, ValueError)):
            call()


def test_odd_files_and_extreme_settings_give_a_sound_model_or_an_error(simd, many_cores, write):
    random = np.random.default_rng(5)
    pieces = ["a", "b", "é:2", "c:-1e12", "d:0", "__weight__:0", "\t", "\t", "\n", "\n", "x" * 40]
    pieces += ["__label__", "__label__p", "__label__q", "__label__r:1e12"]
    choices = {
        "dim": [1, 7, 14, 16, 65, 257],
        "loss": ["hinge", "softmax"],
        "similarity": ["cosine", "dot"],
        "lr": [0, 0.1, 0.1, 1e6],
        "temperature": [1e-4, 1, 1e6],
        "margin": [-1e6, 0.1, 1e6],
        "negatives": [1, 2, 16, 33],
        "max_violations": [1, 10**9],
        "batch_size": [1, 3, 500],
        "adagrad": [False, True],
        "max_norm": [0, 1e-30, 1],
        "query_dropout": [0, 0.999],
        "target_dropout": [0, 0.5],
        "window": [1, 10**9],
        "ngrams": [1, 2, 32],
        "buckets": [1, 1000],
        "min_count": [0, 3],
        "min_label_count": [1, 3],
        "share_table": [False, True],
        "feature_weights": [False, True],
    }
    trained = 0
    for _ in range(FUZZ_ROUNDS):
        path = write(" ".join(random.choice(pieces, random.choice([0, 5, 60, 400]))))
        kind, file_format = random.choice(list(KINDS)), random.choice(["fastText", "labelDoc"])
        model = StarSpace(epochs=2, **{name: random.choice(c) for name, c in choices.items()})
        try:
            model.train(path, kind=kind, file_format=file_format, validation=path)
        except (ValueError, FloatingPointError) as error:
            refusal = str(error)
        else:
            refusal, trained = None, trained + 1
            assert all(np.isfinite(table).all() for table in model._trained.tables)
            assert model.nearest(["", "zzz"]) == [[], []]
            if kind != "words":
                result = model.evaluate(path, candidates=path, known=[path], exclude_query=True)
                assert 0 < result.raw.mrr <= result.filtered.mrr + 1e-9 <= 1 + 2e-9
        assert refusal is None or str(path) in refusal or "diverged" in refusal
    assert trained > FUZZ_ROUNDS / 4
