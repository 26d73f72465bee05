import json
import pickle

import numpy as np
import pytest
from builders import keyed
from safetensors.numpy import load_file, save_file

import w2vbench
from w2vbench.starspace import ORIGINAL, StarSpace, Task


def best(hits):
    return [found[0][0] for found in hits]


@pytest.fixture
def model(topics):
    return StarSpace(workers=1).train(texts=topics[0], labels=topics[1])


@pytest.mark.parametrize(
    "settings",
    [
        {},
        ORIGINAL,
        {**ORIGINAL, "similarity": "dot", "adagrad": False, "lr": 0.1},
        {"share_table": False, "query_dropout": 0.2},
    ],
)
def test_classification(simd, many_cores, labelled, write, settings):
    model = w2vbench.StarSpace(**settings).train(write(labelled))
    assert best(model.predict(["owl swan", ["saw"], {"plum": 2}])) == ["bird", "tool", "fruit"]
    assert model.history[-1].loss < model.history[0].loss
    assert model.evaluate(write(labelled)).raw.hits(1) == 1


@pytest.mark.parametrize("kind", ["recommendation", "article", "sentence", "link"])
def test_labels_of_a_group_come_together(groups, topic_of, kind):
    rotated = [group[n:] + group[:n] for group in groups for n in range(4)]
    model = StarSpace(epochs=20).train(kind=kind, labels=rotated)
    found = best(model.recommend([[item] for item in topic_of]))
    assert [topic_of[item] for item in found] == list(topic_of.values())


@pytest.mark.parametrize("kind", ["recommendation", "article", "sentence", "words"])
def test_documents_of_a_group_come_together(groups, topic_of, kind):
    documents = [[group[:2], group[2:]] for group in groups]
    model, words = StarSpace(epochs=40).train(kind=kind, documents=documents), list(topic_of)
    found = best(model.recommend([[word] for word in words], candidates=words))
    assert [topic_of[words[index]] for index in found] == list(topic_of.values())


def test_triples_are_learned_in_both_directions():
    triples = [(n, "next", (n + 1) % 10) for n in range(10)] * 10
    model = StarSpace(epochs=20).train(Task.from_triples(triples))
    assert best(model.predict([[3, "next"], [3, "REVERSE_next"]])) == [4, 2]


def test_unlabelled_text_teaches_words_that_have_no_label(groups, topic_of):
    labelled = Task(texts=["apple", "saw", "crow"], labels=["fruit", "tool", "bird"])

    def accuracy(weight):
        model = StarSpace(workers=1).train(labelled, Task("words", texts=groups, weight=weight))
        return model.evaluate(texts=list(topic_of), labels=topic_of.values()).raw.hits(1)

    assert accuracy(1) > accuracy(0) + 0.25


def test_two_tasks_on_one_file_count_its_words_once(write):
    path = write("__label__x a b b\n__label__y c c\n")
    model = StarSpace(min_count=2).train(Task(file=path), Task("words", path))
    assert model.word_vectors.index_to_key == ["b", "c"]


def test_ngrams_tell_word_orders_apart():
    texts, labels = ["dog bites man", "man bites dog"] * 30, ["dull", "news"] * 30
    assert best(StarSpace().train(texts=texts, labels=labels).predict(texts)) == labels


def test_a_text_with_no_known_feature_gets_nothing(topics):
    model = StarSpace(buckets=1).train(texts=topics[0], labels=topics[1])
    texts = ["", "never seen", "__label__bird"]
    assert model.predict([*texts, "owl"], 9)[:3] == [[], [], []]
    assert not model.embed(texts[:2]).any()
    assert (model.predict([]), model.embed([]).shape) == ([], (0, 60))


def test_scores_are_products_of_embeddings_and_keyed_vectors(model):
    ((label, score),) = model.predict(["owl wren"])[0]
    query, target = model.embed(["owl wren"])[0], model.embed([f"__label__{label}"], "target")[0]
    assert score == pytest.approx(query @ target, abs=1e-5)
    assert isinstance(model.label_vectors, w2vbench.KeyedVectors)
    assert model.label_vectors.similar_by_vector(query, 1) == [(label, pytest.approx(score, 1e-5))]
    np.testing.assert_allclose(
        model.word_vectors.get_vector("owl", True), *model.embed(["owl"]), 1e-5
    )
    assert model.nearest(["owl"], 1) == [[("owl", pytest.approx(1, 1e-5))]]


def test_one_thread_and_a_seed_give_the_same_model(model, topics, labelled, write):
    def vectors(seed):
        return StarSpace(workers=1, seed=seed).train(write(labelled)).word_vectors.vectors

    np.testing.assert_array_equal(vectors(1), model.word_vectors.vectors)
    assert not np.array_equal(vectors(2), vectors(1))


def test_early_stopping_keeps_the_best_epoch(topics):
    texts, labels = topics
    model, seen = StarSpace(epochs=50, patience=2), []
    wrong = Task(texts=texts, labels=np.roll(labels, 1))
    model.train(
        texts=texts,
        labels=labels,
        validation=wrong,
        on_epoch=lambda _: seen.append(model.embed(texts)),
    )
    lowest = np.argmin([epoch.validation_loss for epoch in model.history])
    assert len(model.history) == lowest + 4 < 50
    np.testing.assert_array_equal(model.embed(texts), seen[lowest])


def test_patience_starts_again_after_a_new_best(topics, monkeypatch):
    losses = iter([5, 6, 4, 6, 3, 6, 6, 1])
    monkeypatch.setattr("w2vbench.starspace.training.measure_loss", lambda *_: next(losses))
    task = Task(texts=topics[0], labels=topics[1])
    assert len(StarSpace(epochs=9, patience=1).train(task, validation=task).history) == 7


def test_epochs_follow_the_data_and_end_at_the_time_limit(groups):
    task = Task("recommendation", labels=groups)
    assert len(StarSpace().train(task).history) == 200
    assert len(StarSpace().train(kind="recommendation", labels=groups * 20).history) == 20
    assert len(StarSpace(epochs=10**9, max_seconds=0).train(task).history) == 1


def test_training_goes_on_with_new_tokens(model):
    before = model.embed(["owl swan the"])
    model.train(texts=["lime kiwi", "saw"] * 20, labels=["fruit", "tool"] * 20)
    np.testing.assert_array_equal(model.embed(["owl swan the"]), before)
    model.train(texts=["trout carp", "saw"] * 20, labels=["fish", "tool"] * 20)
    assert best(model.predict(["carp", "plum", "kiwi", "owl"])) == [
        "fish",
        "fruit",
        "fruit",
        "bird",
    ]


def test_new_labels_are_set_against_old_ones_which_are_not_forgotten(model, topics):
    texts, labels = ["owl trout the", "saw kettle the"], ["fish", "pot"]
    model.train(texts=texts * 30, labels=labels * 30, example_weights=[1, 2] * 30, rehearse=True)
    assert best(model.predict(texts)) == labels
    assert np.mean(np.equal(best(model.predict(topics[0])), topics[1])) > 0.9


def test_no_example_is_made_up_unless_asked_for(model, monkeypatch):
    monkeypatch.setattr("w2vbench.starspace.training_sets.with_replay", None)
    model.train(texts=["trout", "kettle"] * 30, labels=["fish", "pot"] * 30)
    assert best(model.predict(["trout"])) == ["fish"]


@pytest.mark.parametrize("as_name", [str, lambda word: sum(map(ord, word)) * 100 + ord(word[1])])
@pytest.mark.parametrize("texts", [None, ["apple"] * 90])
def test_recommendations_among_some_labels(groups, as_name, texts):
    labels = [list(map(as_name, group)) for group in groups]
    model = StarSpace().train(kind="recommendation", labels=labels, texts=texts)
    history = [as_name("owl"), as_name("crow")]
    wanted = list(map(as_name, ["saw", "owl", "wren", "unknown", "wren"]))
    [everything] = model.recommend([history], 99)
    expected = [(name, pytest.approx(score)) for name, score in everything if name in wanted]
    assert [name for name, _ in expected] == [as_name("wren"), as_name("saw")]
    for pool in (wanted, np.array(wanted), *([] if texts else [model.candidates(wanted)])):
        assert model.recommend([history], candidates=pool) == [expected]


def test_a_history_of_labels_among_candidates_with_the_prefix(groups):
    model = StarSpace().train(kind="recommendation", labels=groups)
    pool = ["__label__saw", "__label__owl", "__label__wren"]
    assert [index for index, _ in model.recommend([["owl"]], candidates=pool)[0]] == [2, 0]


def test_examples_without_a_pair_are_reported(write, labelled, caplog):
    StarSpace(epochs=1).train(write(labelled + "\n\n"))
    assert not caplog.text
    StarSpace(epochs=1).train(write('\n"__label__fish cod, fried"\n' + labelled))
    assert "1 of 91 examples are skipped" in caplog.text
    assert "the first is number 2" in caplog.text


def test_a_tsv_that_would_predict_worse_must_be_asked_for(model, groups, tmp_path):
    two_tables = StarSpace(share_table=False).train(kind="recommendation", labels=groups)
    for lossy, lost in [(model, "n-grams"), (two_tables, "second table")]:
        with pytest.raises(ValueError, match=f"{lost}.*allow_incomplete"):
            lossy.save_tsv(tmp_path / lost)
        lossy.save_tsv(tmp_path / lost, allow_incomplete=True)
        assert StarSpace.load_tsv(tmp_path / lost).labels == lossy.labels


def test_pretrained_vectors_carry_over_to_unlabelled_words():
    vectors = keyed({"cat": [5, 0], "lion": [4, 1], "car": [0, 5], "bus": [1, 4]})
    model = StarSpace.from_vectors(vectors).train(texts=["cat", "car"] * 20, labels=[0, 1] * 20)
    assert best(model.predict(["lion", "bus"])) == [0, 1]
    assert np.linalg.norm(model.word_vectors["cat"]) > 4


def test_divergence_is_an_error_that_leaves_the_model_as_it_was(model, topics):
    before = model.word_vectors.vectors
    vars(model.settings).update(similarity="dot", adagrad=False, max_norm=0, lr=1e6, epochs=50)
    with pytest.raises(FloatingPointError, match="diverged"):
        model.train(texts=topics[0], labels=sorted(topics[1]))
    np.testing.assert_array_equal(model.word_vectors.vectors, before)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("dim", 0), ("dim", 2.5), ("lr", float("nan")), ("loss", "log"), ("workers", 0)],
        *[("query_dropout", 1), ("label_prefix", ""), ("adagrad", "no"), ("ngrams", 0)],
    ],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        StarSpace(**{name: value})


def test_only_documented_names_look_public(model):
    assert {name for name in dir(model) if name[0] != "_"} == {
        *("train", "predict", "recommend", "nearest", "embed", "candidates", "evaluate"),
        *("save", "load", "save_tsv", "load_tsv", "from_vectors"),
        *("labels", "word_vectors", "label_vectors"),
        *("settings", "kinds", "file_format", "history", "stop_training"),
    }


def test_misuse_is_refused(model):
    with pytest.raises(RuntimeError, match="not been trained"):
        StarSpace().predict(["a"])
    with pytest.raises(ValueError, match="1 GB"):
        StarSpace(batch_size=60_000, negatives=60_000)
    with pytest.raises(TypeError, match="must be a list"):
        model.predict("one text")
    with pytest.raises(ValueError, match="k must be"):
        model.predict(["a"], 0)
    model.settings.buckets = 10
    with pytest.raises(ValueError, match="buckets is 2000000"):
        model.predict(["a"])


@pytest.mark.parametrize("share_table", [True, False])
def test_a_saved_model_is_whole(topics, tmp_path, share_table):
    task = Task(texts=topics[0], labels=[len(label) % 2 or label for label in topics[1]])
    model = StarSpace(share_table=share_table, similarity="dot", length_power=1, workers=1)
    model.train(task).save(tmp_path / "model")
    for copy in (StarSpace.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert (copy.settings, copy.kinds) == (model.settings, model.kinds)
        assert copy.predict(topics[0], 3) == model.predict(topics[0], 3)
    assert copy.train(task).predict(["owl"]) == model.train(task).predict(["owl"])
    assert StarSpace.load(tmp_path / "model").train(task).predict(["owl"]) == model.predict(["owl"])


def test_version_1_opens(tmp_path):
    lists = {
        "settings": [["dim", 1], ["similarity", "dot"]],
        "kinds": ["tagging"],
        "file_format": ["fastText"],
        "words": ["up"],
        "labels": ["a", 7],
    }
    tensors = {name: np.frombuffer(json.dumps(x).encode(), np.uint8) for name, x in lists.items()}
    tensors |= {
        "buckets": np.empty(0, np.uint32),
        "table": np.float32([[1, 0, 0], [2, 0, 0], [3, 0, 0]]),
    }
    save_file(tensors, tmp_path / "model", {"format": "w2vbench.StarSpace", "version": "1"})
    assert StarSpace.load(tmp_path / "model").predict(["up"]) == [[(7, pytest.approx(3))]]


def test_damaged_and_foreign_models_are_refused(model, tmp_path, write):
    model.save(path := tmp_path / "model")
    whole, tensors = path.read_bytes(), load_file(path)
    for content, cause in [
        (whole[:-1], "not a whole"),
        (b"", "not a whole"),
        (whole.replace(b'"version":"1"', b'"version":"2"'), "newer"),
        (b"STARSPACE-2018-2", r"open the \.tsv"),
    ]:
        with pytest.raises(ValueError, match=cause):
            StarSpace.load(write(content))
    for name, tensor, cause in [
        ("table", tensors["table"][1:], "do not fit"),
        ("table", tensors["table"] * np.nan, "not finite"),
        ("buckets", tensors["buckets"] + 2_000_000, "out of range"),
    ]:
        save_file(tensors | {name: tensor}, path, {"format": "w2vbench.StarSpace", "version": "1"})
        with pytest.raises(ValueError, match=cause):
            StarSpace.load(path)


@pytest.mark.parametrize("share_table", [True, False])
def test_a_tsv_holds_a_classifier_without_ngrams(topics, tmp_path, share_table):
    model = StarSpace(ngrams=1, dim=3, share_table=share_table)
    model.train(texts=topics[0], labels=topics[1]).save_tsv(path := tmp_path / "model.tsv")
    rows = [line.split("\t") for line in path.read_text().splitlines()]
    assert (rows[0][0], rows[-1][0], set(map(len, rows))) == ("the", "__label__bird", {4})
    assert StarSpace.load_tsv(path).predict(topics[0], 3) == model.predict(topics[0], 3)


def test_a_tsv_of_the_original_opens(write):
    model = StarSpace.load_tsv(write("1\t2\n\t0.5\n__label__x\t-1e-05\n"), similarity="dot")
    assert model.predict(["1"]) == [[("x", pytest.approx(-2e-5))]]


def test_a_failed_save_leaves_the_old_file(write):
    model, path = StarSpace().train(texts=["a"], labels=["New York"]), write("old")
    with pytest.raises(ValueError, match="New York"):
        model.save_tsv(path)
    assert path.read_text() == "old"


def test_real_data(shared):
    data = shared / "data/starspace"
    model = StarSpace().train(data / "cooking.train.xz")
    assert model.evaluate(data / "cooking.test").any_label.hits(1) > 0.586  # fastText's


@pytest.mark.parametrize(
    "skipped", ["the label and the text", "__label__lone", "__weight__:0 __label__lone text"]
)
def test_a_skipped_line_changes_nothing(model, topics, labelled, write, skipped):
    other = StarSpace(min_count=0).train(write(f"{skipped}\n{labelled}"))
    assert (other.labels, other.predict(["text"])) == (model.labels, [[]])
    if "__weight__" not in skipped:
        assert other.predict(topics[0], 3) == model.predict(topics[0], 3)


def test_what_was_never_trained_is_never_predicted(labelled, write):
    assert StarSpace(epochs=1).train(write(labelled), kind="words").labels == []
    model = StarSpace(epochs=1).train(kind="recommendation", labels=[["a", "b"], ["alone"]])
    assert model.recommend([["alone"]]) == [[]]


def test_a_lone_label_is_set_against_the_others(model, topics):
    validation = Task(texts=["owl"], labels=["tool"])
    model.train(texts=["trout", "carp"] * 20, labels=["fish"] * 40, validation=validation)
    assert model.history[0].loss > 0 < model.history[0].validation_loss
    model.train(texts=["trout", "carp"] * 20, labels=["fish"] * 40)
    assert best(model.predict(["trout", "carp"])) == ["fish", "fish"]


def test_a_text_does_not_depend_on_the_others_in_its_call():
    model = StarSpace(epochs=5).train(texts=["a b", "b a"] * 9, labels=["x", "y"] * 9)
    texts = ["a b", {"a": 1, "b": 1}, {"a", "b"}, ["b", "a"]]
    alone = np.concatenate([model.embed([text]) for text in texts])
    np.testing.assert_array_equal(model.embed(texts), alone)
    np.testing.assert_allclose(alone[1], alone[2], atol=1e-6)
    assert not np.allclose(alone[0], alone[1])


def test_a_number_cannot_be_both_a_relation_and_an_entity():
    with pytest.raises(ValueError, match="both a relation and an entity"):
        Task.from_triples(np.array([[1, 2, 3], [2, 1, 4]]))


def test_triples_from_a_data_frame():
    frame = pytest.importorskip("pandas").DataFrame({"src": ["a"], "rel": ["r"], "dst": ["b"]})
    assert Task.from_triples(frame).labels == ["b", "a"]


@pytest.mark.parametrize(("text", "cause"), [(["__label__z"], "a label"), ([1, "1"], "number")])
def test_a_tsv_refuses_tokens_that_it_would_confuse(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        StarSpace(epochs=1).train(texts=[text], labels=["x"]).save_tsv(tmp_path / "model.tsv")
