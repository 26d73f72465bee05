"""What a released version saved must open in every later one.

Each file is put together here from plain values, as that version laid it out, and with none of
today's code for writing. So add a case for a new layout, and never change an old one. Version 1 of
the safetensors layouts and of baselines is pinned in the same way, beside their other tests.
"""

import json
import pickle
import struct
import sys
import types
import zlib
from functools import partial

import gensim.models
import numpy as np
import pytest
from builders import assert_same_model, keyed, small_model
from safetensors.numpy import save_file

from w2vbench import EncodedCorpus, KeyedVectors, StarSpace, Word2Vec
from w2vbench.callbacks import EarlyStopping
from w2vbench.eval import (
    REGISTRY,
    Baseline,
    Plan,
    Report,
    VectorFile,
    baseline_of,
    check_report,
    evaluate,
    load_sets,
    pair_set,
    read_suite,
    train,
)
from w2vbench.eval.trainers.trial import Trial, run_trial
from w2vbench.scoring.analogy_files import Section, read_analogies
from w2vbench.scoring.pair_files import Pair, read_pairs


@pytest.fixture
def theirs(sentences):
    """A model of gensim's class with the attributes that ours add, which is what `save` wrote."""
    model = gensim.models.Word2Vec(sentences, vector_size=8, min_count=1, epochs=3, workers=1)
    vars(model).update(
        unk_token="the",
        encoding="latin-1",
        deterministic=True,
        softmax=True,
        tie_vectors=False,
        losses=[4.0, 3.5],
        stop_training=False,
    )
    model.wv.unk_token = "the"
    return model


def assert_whole(model, theirs):
    assert (type(model), type(model.wv)) == (Word2Vec, KeyedVectors)
    assert (model.softmax, model.deterministic, model.encoding) == (True, True, "latin-1")
    assert model.losses == [4.0, 3.5]
    np.testing.assert_array_equal(model.wv["never seen"], theirs.wv["the"])
    np.testing.assert_array_equal(model.wv.vectors, theirs.wv.vectors)
    np.testing.assert_array_equal(model.syn1neg, theirs.syn1neg)


def test_a_model_with_marked_side_files(theirs, tmp_path):
    theirs.save(str(tmp_path / "model"), sep_limit=50)
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes() + b"\nw2vbench set " + b"5f" * 16)
    assert (tmp_path / "model.wv.vectors.npy").exists()
    assert_whole(Word2Vec.load(tmp_path / "model"), theirs)


def test_a_checkpoint_goes_on_with_its_early_stopping(theirs, sentences, tmp_path):
    best = [theirs.wv.vectors + 1, theirs.syn1neg + 1]
    theirs.unfinished_training = {
        "epochs_done": 2,
        "examples": 60,
        "words": 360,
        "callback 0": {"scores": [5.0, 4.0], "best_epoch": 0, "weights": best},
    }
    theirs.save(str(tmp_path / "model"))
    model, stopping = Word2Vec.load(tmp_path / "model"), EarlyStopping(lambda model: 3)
    assert model.resume(sentences, callbacks=[stopping])[1] == 360
    assert stopping.scores == [5, 4, 3]
    np.testing.assert_array_equal(model.wv.vectors, best[0])


def test_pretrained_vectors_that_await_their_corpus(theirs, sentences, tmp_path):
    marks = np.ones(len(theirs.wv), bool)
    theirs.wv.expandos |= {"count": marks * 1, "awaits_warm_up": marks, "awaits_counts": marks}
    theirs.save(str(tmp_path / "model"))
    model = Word2Vec.load(tmp_path / "model")
    model.train(sentences, epochs=1)
    assert model.wv.get_vecattr("the", "count") == 80
    assert not any(name.startswith("awaits") for name in model.wv.expandos)


class OldPickle:
    """Pickles objects under the names that their classes had, whether those still exist or not."""

    def __init__(self):
        self.modules = {}

    def object(self, name, state):
        path, _, name = name.rpartition(".")
        module = self.modules.setdefault(path, types.ModuleType(path))
        made = vars(module).setdefault(name, type(name, (), {"__module__": path}))()
        vars(made).update(state)
        return made

    def named(self, name):
        """Return what unpickles as the class or function by this name."""
        return type(self.object(name, {}))

    def call(self, name, *arguments):
        """Return what unpickles as a call of the class or function by this name."""
        function = self.named(name)
        return type("Call", (), {"__reduce__": lambda _: (function, arguments)})()

    def read_back(self, value):
        with pytest.MonkeyPatch.context() as patch:
            for path, module in self.modules.items():
                patch.setitem(sys.modules, path, module)
            data = pickle.dumps(value, 4)
        return pickle.loads(data)


def test_a_model_that_pickle_or_joblib_wrote(theirs):
    old = OldPickle()
    wv = old.object("w2vbench.compat.keyedvectors.KeyedVectors", vars(theirs.wv))
    model = old.object("w2vbench.compat.word2vec.Word2Vec", vars(theirs) | {"wv": wv})
    assert_whole(old.read_back(model), theirs)


def old_starspace(old, labels):
    """Return a model whose word `up` is 1, and whose labels are 2 and 3."""
    table = np.zeros((3, 16), np.float32)
    table[:, 0] = 1, 2, 3
    tokens = {"words": ["up"], "labels": labels, "buckets": np.uint32([]), "bucket_count": 9}
    dictionary = old.object("w2vbench.starspace.dictionary.Dictionary", tokens)
    space = {"dictionary": dictionary, "dim": 1, "tables": (table,)}
    settings = {"dim": 1, "similarity": "dot"}
    state = {
        "settings": old.object("w2vbench.starspace.settings.Settings", settings),
        "_space": old.object("w2vbench.starspace.space.Space", space),
        "kinds": ["tagging"],
        "file_format": "fastText",
        "history": [old.call("w2vbench.starspace.training.Epoch", 1, 0.5, None)],
        "_cache": {},
    }
    return old.object("w2vbench.starspace.model.StarSpace", state)


def test_a_starspace_model_that_pickle_or_joblib_wrote():
    model = (old := OldPickle()).read_back(old_starspace(old, ["a", 7]))
    assert type(model) is StarSpace
    assert model.predict(["up"]) == [[(7, pytest.approx(3))]]
    assert model.history[0].loss == 0.5


def test_a_pickled_classifier():
    pytest.importorskip("sklearn")
    old = OldPickle()
    state = {
        **{"dim": 1, "similarity": "dot", "loss": "softmax", "unknown_label": "?"},
        "model_": old_starspace(old, [1, 0]),
        "classes_": np.array(["x", "y"]),
    }
    model = old.read_back(old.object("w2vbench.starspace.classifier.StarSpaceClassifier", state))
    assert model.predict(["up", "unseen"]).tolist() == ["x", "?"]
    assert model.predict_proba(["unseen"]).tolist() == [[0.5, 0.5]]
    assert model.get_params()["similarity"] == "dot"


def test_pickled_candidates_still_know_their_documents():
    old = OldPickle()
    state = {
        "vectors": np.float32([[5], [4]]),
        "names": [0, 2],
        "document_keys": np.uint64([14456226402745647540, 6091774420334151082]),  # of a, and of b
    }
    candidates = old.read_back(old.object("w2vbench.starspace.candidates.Candidates", state))
    model = StarSpace.from_vectors(keyed({"a": [1], "b": [1]}), similarity="dot")
    assert model.recommend([["a"], ["b"]], candidates=candidates) == [
        [(2, pytest.approx(4))],
        [(0, pytest.approx(5))],
    ]


def test_a_starspace_file_with_buckets_and_a_second_table(tmp_path):
    def as_json(value):
        return np.frombuffer(json.dumps(value).encode(), np.uint8)

    settings = {"dim": 1, "share_table": False, "buckets": 100, "similarity": "dot"}
    tensors = {
        "settings": as_json([*settings.items(), ("length_power", 0.0)]),
        "kinds": as_json(["classification"]),
        "file_format": as_json(["fastText"]),
        "words": as_json(["a", "b"]),
        "labels": as_json(["x"]),
        "buckets": np.uint32([1, 91]),  # of `a b`, and of `b a`
        "table": np.float32([[value, 0.5, 0] for value in (1, 2, 0, 10, 20)]),
        "target_table": np.float32([[value, 0, 0.5] for value in (0, 0, 7, 0, 0)]),
    }
    save_file(tensors, tmp_path / "model", {"format": "w2vbench.StarSpace", "version": "1"})
    model = StarSpace.load(tmp_path / "model")
    assert model.embed(["a b", "b a", "a a"]).tolist() == [[13], [23], [2]]
    assert model.predict(["a b"]) == [[("x", pytest.approx(13 * 7))]]


def test_an_encoded_corpus_of_version_1_and_its_pickle(write, tmp_path):
    ids = struct.pack("<5I", 2**31 + 2, 3, 2, 2**31 + 4, 3)
    counts, tokens = struct.pack("<3q", 2, 2, 1), "up\ndown\ncafé\n".encode()
    checksums = struct.pack("<I", zlib.crc32(ids))
    text = write("up down up\ncafé down\n")
    source = {"stamp": None, "size": 22, "crc32": 4277567798}
    origin = {"paths": [str(text)], "folder": str(tmp_path), "encoding": "utf-8", "files": [source]}
    sizes = {"words": 5, "sentences": 2, "tokens": 3, "token_bytes": 14}
    sums = {"tokens_crc32": 80427462, "ids_crc32": 2342309878}
    about = json.dumps(sizes | sums | {"origin": origin}).encode()
    head = b"\x89w2vbench corpus\r\n\x1a\n\x01".ljust(64, b"\0")
    tail = struct.pack("<QI", len(about), zlib.crc32(about))
    path = write(head + ids + bytes(4) + counts + checksums + tokens + about + tail, "c.w2vcorpus")

    old = OldPickle()
    pickled = old.call("w2vbench.engine.saved_corpus.reopen", str(path), zlib.crc32(about))
    for corpus in (EncodedCorpus(path), old.read_back(pickled)):
        assert list(corpus.tokens.items()) == [("up", 2), ("down", 2), ("café", 1)]
        assert_same_model(small_model(corpus_file=corpus), small_model(corpus_file=text))
    text.write_text("up")
    with pytest.raises(ValueError, match="out of date"):
        small_model(corpus_file=path)


def test_pickled_data_sets(write):
    pairs, questions = (
        write("a b 1\n", "pairs.txt"),
        write(": s\nup down in out\n", "questions.txt"),
    )
    old = OldPickle()
    pair = old.call("w2vbench.engine.pair_files.Pair", "a", "b", 1.0)
    section = old.call("w2vbench.engine.analogy_files.Section", "s", [("up", "down", "in", "out")])
    loaded = old.read_back([pair, section])
    assert loaded == [*read_pairs(pairs), *read_analogies(questions)]
    assert list(map(type, loaded)) == [Pair, Section]


def old_evaluation_object(old, name, /, **state):
    return old.object(f"w2vbench.eval.{name}", state)


def test_a_pickled_report_with_its_training():
    make = partial(old_evaluation_object, old := OldPickle())
    part = make("quality.Score", value=0.25, known=4, total=8)
    key = {"model": "cbow (w2vbench)", "set": "q", "task": "analogy", "method": "3CosAdd"}
    figures = {"value": 0.5, "interval": (0.4, 0.6), "spread": None, "seeds": [0.5]}
    items = {"known": 8, "total": 16, "sections": {"low": part, "high": part}}
    test = {"difference": 0.0, "interval": None, "p_value": None, "verdict": "no difference shown"}
    sizes = {"rows": 9, "words": 9, "vector_size": 2, "seeds": 1, "has_counts": True}
    arrows = {"pairs": [("a", "b")], "points": [[[0.0, 0.0], [1.0, 1.0]]]}
    evaluation = make(
        "evaluation.Evaluation",
        models=[make("evaluation.ModelInfo", name=key["model"], **sizes)],
        shared_words=9,
        restrict_vocab=None,
        case_insensitive=True,
        left_out={"men": "offline"},
        scores=[
            make("evaluation.SetScore", **key, scope=scope, **figures, **items)
            for scope in ("covered", "shared")
        ],
        comparisons=[
            make("evaluation.Comparison", **key, reference=key["model"], scope="shared", **test)
        ],
        pictures=[make("offsets.Picture", model=key["model"], set="q", section="low", **arrows)],
    )
    times = {"seconds": 3.0, "listing_seconds": 0.0, "vocabulary_seconds": 1.0, "losses": [4.0]}
    counts = {"corpus_words": 360, "words_read": 1800, "peak_bytes": 10**8}
    result = make(
        "comparison.Result",
        **{"corpus": "c", "model": "cbow", "variant": "", "library": "w2vbench"},
        **{"source": "corpus_file", "settings": {"seed": 1}, "words_per_second": 600.0},
        **{"skipped_text": False, "speed_up": 7.0, "host": None},
        measurement=make("trial.Measurement", **times, **counts),
        scores=dict.fromkeys(("wordsim353", "simlex999", "analogy"), part),
    )
    machine = {"w2vbench": "0.1.0", "simd": "avx2", "gensim": "4.4.0"}
    training = make(
        "comparison.Training",
        **{"corpus": "c", "settings": {}, "vectors": {}, "references": {}, "machine": machine},
        results=[result],
    )
    report = old.read_back(
        make("report.Report", evaluation=evaluation, training=training, machine=machine)
    )
    assert type(report) is Report
    text = report.as_text(sections=True)
    assert all(it in text for it in ("7.0x", "50.0% [40.0, 60.0]", "25.0%", "no difference shown"))
    assert json.loads(report.as_json())["evaluation"]["pictures"][0]["points"] == arrows["points"]
    assert baseline_of(report).quality["cbow (w2vbench): q 3CosAdd"].value == 0.5
    assert pickle.loads(pickle.dumps(report)) == report


def test_a_pickled_baseline_check_plan_and_vector_file():
    make = partial(old_evaluation_object, old := OldPickle())
    figure = make("baseline.Figure", value=0.5, floor=0.4)
    reading = old.call("w2vbench.eval.baseline.Reading", "q", 0.3, figure)
    trainers = {"libraries": ["gensim"], "sources": ["iterable"], "peers": {}, "device": "cpu"}
    options = {"corpora": {"c": None}, "models": ["cbow"], "settings": {"window": [2, 9]}}
    options |= {"seeds": 2, "encoding": "utf-8", **trainers}
    baseline, check, plan, file = old.read_back(
        [
            make("baseline.Baseline", kind="vectors", quality={"q": figure}, speed={}),
            make("baseline.Check", readings=[reading], note=""),
            make("plan.Plan", **options),
            old.object("w2vbench.vector_files.VectorFile", {"path": "a", "format": "text"}),
        ]
    )
    assert (type(baseline), baseline.quality["q"].floor) == (Baseline, 0.4)
    assert [reading.name for reading in check.fallen] == ["q"]
    assert (plan, file) == (Plan(**options), VectorFile("a", "text"))


def test_pickled_sets_of_every_task_can_be_scored():
    make = partial(old_evaluation_object, old := OldPickle())
    rated = [("a", "b", 3.0), ("a", "c", 2.0), ("a", "d", 1.0)]
    pairs = [old.call("w2vbench.engine.pair_files.Pair", *pair) for pair in rated]
    files = "w2vbench.engine.analogy_files"
    relation = old.call(f"{files}.Relation", "s", [("a", ("b",)), ("c", ("d",))])
    graded = old.call(f"{files}.RatedRelation", "s", [("a", "b")], pairs)
    loaded = [
        make("sets.WordPairs", name="words", pairs=pairs),
        make("sets.SentencePairs", name="sentences", pairs=pairs),
        make("sets.Analogies", name="q", relations=[relation], questions=[np.array([[0, 1]])]),
        make("sets.RatedRelations", name="graded", relations=[graded]),
        make("sets.OddOnesOut", name="odd", groups=[("a", "b", "c", "d")]),
    ]
    sets = old.read_back(make("fetching.Sets", loaded=loaded, left_out={"men": "offline"}))
    vectors = keyed({"a": [1, 0], "b": [4, 1], "c": [1, 1], "d": [-1, 1]})
    scores = evaluate({"m": vectors}, sets)
    assert [scores.score("m", it.name).value for it in sets.loaded] == pytest.approx([1] * 5)
    assert scores.left_out == {"men": "offline"}


@pytest.mark.parametrize(
    ("name", "reader", "kind"),
    [
        ("wordsim353", "_pairs", "similarity"),
        ("stsb-dev", "_sentences", "sentences"),
        ("google", "_questions", "analogy"),
        ("bats", "_relations", "analogy"),
        ("semeval2012", "_rated_relations", "analogy"),
        ("odd-one-out-de", "_odd_ones_out", "analogy"),
    ],
)
def test_a_pickled_registry_entry(name, reader, kind):
    old = OldPickle()
    state = vars(REGISTRY[name]) | {"read": old.named(f"w2vbench.eval.registry.{reader}")}
    entry = old.read_back(old.object("w2vbench.eval.registry.Entry", state))
    assert (entry, entry.kind) == (REGISTRY[name], kind)
    assert pickle.loads(pickle.dumps(entry)).kind == kind


def test_pickled_functions_of_the_evaluation():
    functions = {
        "comparison.train": train,
        "evaluation.evaluate": evaluate,
        "fetching.load_sets": load_sets,
        "gate.baseline_of": baseline_of,
        "gate.check_report": check_report,
        "plan.read_suite": read_suite,
        "sets.pair_set": pair_set,
    }
    old = OldPickle()
    assert old.read_back({it: old.named(f"w2vbench.eval.{it}") for it in functions}) == functions


def test_a_kept_run_of_version_1(write, tmp_path):
    figures = {
        "seconds": 3.0,
        "listing_seconds": 0.0,
        "vocabulary_seconds": 1.0,
        "corpus_words": 360,
        "words_read": 1800,
        "peak_bytes": 10**8,
        "losses": [4.0],
    }
    write(json.dumps({"version": 1, "trial": {}, "measurement": figures}), "result.json")
    write("", "vectors.safetensors")
    kept = run_trial(Trial("w2vbench", "corpus_file", "gone.txt", {}), tmp_path)
    assert {name: getattr(kept, name) for name in figures} == figures
