import os
import pickle
import signal
import sys

import gensim.models
import numpy as np
import pytest
from builders import On, as_text, assert_same_model
from clusters import local_cluster
from gensim.models.word2vec import LineSentence
from gensim.utils import RULE_DEFAULT, RULE_KEEP

import w2vbench
from w2vbench import Word2Vec

distributed = pytest.importorskip("distributed")

import dask.bag  # noqa: E402

from w2vbench.backends.dask import backend, corpus, rounds, workers  # noqa: E402
from w2vbench.corpus import text_shards  # noqa: E402

TOPICS, WORDS = 10, 20
SETTINGS = {"vector_size": 16, "epochs": 2, "sample": 0}


@pytest.fixture(scope="module")
def client():
    with local_cluster(3) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    """Gives a small corpus the replicas, shards, blocks and legs of a large one."""
    monkeypatch.setattr(rounds, "WORDS_PER_REPLICA", 5000)
    monkeypatch.setattr(rounds, "SHORTEST_PIECE", 5000)
    monkeypatch.setattr(text_shards, "SHARD_BYTES", 60_000)
    monkeypatch.setattr(corpus, "COUNTS_JOINED", 2)
    monkeypatch.setattr(corpus, "SAVED_SHARD_IDS", 9000)
    monkeypatch.setattr(backend, "BLOCK_BYTES", 14_000)
    monkeypatch.setattr(backend, "ROUNDS_PER_LEG", 3)


@pytest.fixture(scope="module")
def topics():
    """Each line has one topic. The last third of the text has topics of its own."""
    random = np.random.default_rng(1)
    order = [*random.integers(0, 7, 3200), *random.integers(7, TOPICS, 1600)]
    lines = [[f"t{topic}w{n}" for n in random.integers(0, WORDS, 10)] for topic in order]
    return [*lines, ["seldom", "t0w0", "seen"]]


@pytest.fixture
def path(write, topics):
    return write(as_text(topics))


def knows_topics(model):
    keys = [f"t{topic}w{n}" for topic in range(TOPICS) for n in range(WORDS)]
    hits = [model.wv.most_similar(key, topn=5) for key in keys]
    return all(
        hit[:2] == key[:2] for key, found in zip(keys, hits, strict=False) for hit, _ in found
    )


def assert_same_counts(model, local):
    assert model.wv.index_to_key == local.wv.index_to_key
    np.testing.assert_array_equal(model.wv.expandos["count"], local.wv.expandos["count"])
    assert model.corpus_count == local.corpus_count
    assert model.corpus_total_words == local.corpus_total_words


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sg": 1},
        {"hs": 1, "negative": 0},
        {"sg": 1, "hs": 1},
        {"tie_vectors": True, "epochs": 3},  # after 2, some seeds still have one stray neighbour
    ],
    ids=str,
)
def test_the_cluster_learns_what_one_machine_does(client, path, options):
    model = Word2Vec(corpus_file=path, client=client, **SETTINGS | options)
    local = Word2Vec(corpus_file=path, workers=1, **SETTINGS | options)
    assert_same_counts(model, local)
    assert knows_topics(model)
    assert model.losses[-1] == pytest.approx(local.losses[-1], rel=0.15)


def test_every_word_is_trained_once_in_each_epoch(client, path):
    model = Word2Vec(client=client, **SETTINGS)
    model.build_vocab(corpus_file=path)
    totals = model.train(corpus_file=path, total_words=model.corpus_total_words, epochs=2)
    assert totals == (2 * 48_001, 2 * 48_003)


def test_every_kind_of_input_gives_the_same_model(client, path, topics, tmp_path, monkeypatch):
    monkeypatch.setattr(rounds, "WORDS_PER_REPLICA", 10**6)  # or the pieces would follow the shards
    settings = {**SETTINGS, "client": client, "epochs": 1, "unk_token": "?"}
    expected = Word2Vec(corpus_file=path, **settings)
    assert expected.wv.get_vecattr("?", "count") == 2
    folder = tmp_path / "parts"
    folder.mkdir()
    for number in range(5):
        (folder / f"{number}.txt").write_text(as_text(topics[number * 1000 :][:1000]))
    monkeypatch.chdir(folder)
    for given in [
        {"corpus_file": "."},
        {"corpus_file": w2vbench.encode_corpus(path, tmp_path / "all.w2vcorpus")},
        {"sentences": LineSentence(str(path))},
        {"sentences": dask.bag.from_sequence(topics, npartitions=5)},
        {"sentences": dask.bag.read_text(str(folder / "*.txt")).map(str.split)},
    ]:
        model = Word2Vec(**given, **settings)
        assert_same_counts(model, expected)
        assert_same_model(model, expected)


def test_tokens_of_a_bag_may_be_any_values(client):
    walks = [[1, (2, "a"), 3.5], [], [3.5, 1]] * 20
    model = Word2Vec(dask.bag.from_sequence(walks, npartitions=4), client=client, **SETTINGS)
    assert_same_counts(model, Word2Vec(walks, **SETTINGS))
    assert model.syn1neg.any(axis=1).all()


def test_the_result_is_an_ordinary_model(client, path, tmp_path):
    model = Word2Vec(corpus_file=path, client=client, **SETTINGS | {"epochs": 1})
    model.save(str(tmp_path / "model"))
    for copy in Word2Vec.load(str(tmp_path / "model")), pickle.loads(pickle.dumps(model)):
        assert copy.client is None
        assert_same_model(copy, model)
    model.client = None
    model.train([["t0w0", "t0w1"]], total_examples=1, epochs=1)


def test_callbacks_see_and_change_the_weights_and_locks_hold(client, path):
    model = Word2Vec(**SETTINGS)
    model.build_vocab(corpus_file=path)
    model.client, seen = client, []
    model.wv.vectors_lockf = np.ones(len(model.wv), np.float32)
    model.wv.vectors_lockf[5] = 0

    def after_epoch(model):
        seen.append(model.wv.vectors[[5, 6]].copy())
        model.wv.vectors[5] = 0.25

    first, callbacks = model.wv.vectors[[5, 6]].copy(), [On(epoch_end=after_epoch)]
    model.train(corpus_file=path, total_examples=model.corpus_count, epochs=2, callbacks=callbacks)
    assert (seen[0] == first).all(axis=1).tolist() == [True, False]
    assert (seen[1][0] == 0.25).all()


def test_a_file_that_changes_is_read_again(client, path):
    model = Word2Vec(client=client, **SETTINGS)
    model.build_vocab(corpus_file=path)
    path.write_text("t0w0 t0w1 other\n")
    assert model.train(corpus_file=path, total_examples=1, epochs=1) == (2, 3)


def test_max_vocab_size_keeps_the_frequent_words(client, write):
    path = write(as_text([["often", "too", f"rare{n}"] for n in range(20_000)]))
    model = Word2Vec(client=client, max_vocab_size=100, min_count=1)
    model.build_vocab(corpus_file=path)
    assert {key: model.wv.get_vecattr(key, "count") for key in model.wv.index_to_key} == {
        "often": 20_000,
        "too": 20_000,
    }


def test_max_vocab_size_spares_what_trim_rule_keeps(client, write):
    path = write(as_text([["often", f"rare{n}"] for n in range(20_000)]))
    model = Word2Vec(client=client, max_vocab_size=100)
    model.build_vocab(
        corpus_file=path, trim_rule=lambda word, *_: RULE_KEEP if word == "rare7" else RULE_DEFAULT
    )
    assert model.wv.index_to_key == ["often", "rare7"]


def test_a_users_own_attributes_of_the_same_names_are_kept(sentences, tmp_path):
    theirs = gensim.models.Word2Vec(sentences)
    theirs.client, theirs.device = "acme", "phone"
    theirs.save(str(tmp_path / "model"))
    model = Word2Vec.load(str(tmp_path / "model"))
    model.train(sentences, total_examples=60, epochs=1)
    model.save(str(tmp_path / "again"), ignore=["device"])
    assert (model.client, model.device) == ("acme", "phone")
    assert Word2Vec.load(str(tmp_path / "again")).client == "acme"


def test_errors_reach_the_caller(client, path, write, topics):
    with pytest.raises(TypeError, match="files or a Dask bag"):
        Word2Vec(topics, client=client)
    with pytest.raises(TypeError, match=r"dask\.distributed\.Client"):
        Word2Vec(client="tcp://127.0.0.1:1")
    with pytest.raises(ValueError, match="softmax=True trains on one machine"):
        Word2Vec(corpus_file=path, client=client, softmax=True)
    with pytest.raises(TypeError, match="must be a list of tokens"):
        Word2Vec(dask.bag.from_sequence(["a line", "unsplit"]), client=client)
    with pytest.raises(UnicodeDecodeError, match=r"bad\.txt, line 2"):
        Word2Vec(corpus_file=write(b"a\ncaf\xe9\n", "bad.txt"), client=client)
    with pytest.raises(RuntimeError, match="the corpus is empty"):
        Word2Vec(corpus_file=write("", "empty.txt"), client=client)
    model = Word2Vec(client=client, **SETTINGS)
    model.build_vocab(corpus_file=path)
    model.softmax = True
    with pytest.raises(ValueError, match="softmax=True trains on one machine"):
        model.train(corpus_file=path, total_examples=model.corpus_count, epochs=1)
    model.softmax, model.wv.vectors[0] = False, np.nan
    with pytest.raises(FloatingPointError, match="in epoch 1"):
        model.train(corpus_file=path, total_examples=model.corpus_count, epochs=1)
    assert np.isfinite(model.wv.vectors[1:]).all()


def test_a_cluster_without_workers_is_an_error(path, monkeypatch):
    monkeypatch.setattr(workers, "WAIT_FOR_WORKER", 0.2)
    with (
        local_cluster(0) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
        pytest.raises(RuntimeError, match="has had no worker"),
    ):
        Word2Vec(corpus_file=path, client=client)


def test_a_closed_client_is_an_error(client, path):
    with distributed.Client(client.scheduler.address, set_as_default=False) as closed:
        model = Word2Vec(client=closed)
    with pytest.raises(RuntimeError, match="client is closed"):
        model.build_vocab(corpus_file=path)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    for name in [name for name in sys.modules if name.startswith("w2vbench.backends.dask")]:
        monkeypatch.delitem(sys.modules, name)
    with pytest.raises(ImportError, match="the extra `dask`"):
        Word2Vec(client=object())


def test_a_killed_worker_changes_no_bit(client, path, monkeypatch):
    settings = {**SETTINGS, "corpus_file": path, "deterministic": True}
    expected = Word2Vec(client=client, **settings)
    results, rounds_seen = workers.WorkerSet.results, []
    with (
        local_cluster(3, processes=True) as cluster,
        distributed.Client(cluster, set_as_default=False) as mortal,
    ):
        victim = min(mortal.run(os.getpid).items())[
            1
        ]  # the first replica's, which holds a block too

        def kill_in_mid_epoch(self, futures):
            found = results(self, futures)
            rounds_seen.extend(found[:1] if hasattr(found[0], "trained_words") else ())
            if len(rounds_seen) == 2 and victim not in rounds_seen:
                os.kill(victim, signal.SIGKILL)
                rounds_seen.append(victim)
            return found

        monkeypatch.setattr(workers.WorkerSet, "results", kill_in_mid_epoch)
        model = Word2Vec(client=mortal, **settings)
    assert victim in rounds_seen[:-1]
    assert_same_model(model, expected)
    assert model.losses == expected.losses
