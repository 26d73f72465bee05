"""Pickles that a released version wrote open whole, and new ones name only public classes.

Each pickle is put together from plain values, as that version laid it out. So add a case for a new
layout, and never change an old one.
"""

import copy
import io
import json
import pickle
import sys
import types

import numpy as np
import pytest
from safetensors.numpy import load_file

from w2vbench.starspace import Settings, StarSpace, Task


class Released:
    """Pickles objects under the names that their classes had in `w2vbench.starspace`."""

    def __init__(self):
        self.modules = {}

    def object(self, name, /, **state):
        path, _, name = f"w2vbench.starspace.{name}".rpartition(".")
        module = self.modules.setdefault(path, types.ModuleType(path))
        made = vars(module).setdefault(name, type(name, (), {"__module__": path}))()
        vars(made).update(state)
        return made

    def call(self, name, *arguments):
        function = type(self.object(name))
        return type("Call", (), {"__reduce__": lambda _: (function, arguments)})()

    def read_back(self, value):
        with pytest.MonkeyPatch.context() as patch:
            for path, module in self.modules.items():
                patch.setitem(sys.modules, path, module)
            data = pickle.dumps(value, 4)
        return pickle.loads(data)


@pytest.fixture
def old():
    return Released()


SETTINGS = {"dim": 1, "share_table": False, "buckets": 100, "similarity": "dot", "length_power": 0}
# Rows for a, b, two labels, `a b` and `b a`. Each has its value and Adagrad's two sums.
TABLE = np.float32([[value, 0.5, 0] for value in (1, 2, 0, 0, 10, 20)])
TARGET_TABLE = np.float32([[value, 0, 0.25] for value in (0, 0, 7, -1, 0, 0)])


def with_internal_classes(old, labels):
    """Return a model as it was pickled after `predict`, which left look-up tables in it."""
    row_by_bucket = np.full(93, -1, np.int32)
    row_by_bucket[[1, 91]] = 4, 5
    dictionary = old.object(
        "dictionary.Dictionary",
        words=["a", "b"],
        labels=labels,
        buckets=np.uint32([1, 91]),
        bucket_count=100,
        _row_by_name={
            old.call("tokens.Role", 0): {"a": 0, "b": 1},
            old.call("tokens.Role", 1): {labels[0]: 2, labels[1]: 3},
        },
        _row_by_bucket=row_by_bucket,
    )
    tables = tuple(np.pad(table, [(0, 0), (0, 13)]) for table in (TABLE, TARGET_TABLE))
    return old.object(
        "model.StarSpace",
        settings=old.object("settings.Settings", **SETTINGS),
        kinds=["tagging"],
        file_format="fastText",
        history=[old.call("training.Epoch", 1, 0.5, 0.75)],
        _space=old.object("space.Space", dictionary=dictionary, dim=1, tables=tables),
        _cache={},
        note="mine",
    )


def with_tensors(old, labels, version=1):
    lists = {"settings": list(SETTINGS.items()), "kinds": ["tagging"], "file_format": ["fastText"]}
    lists |= {"words": ["a", "b"], "labels": labels}
    tensors = {name: np.frombuffer(json.dumps(x).encode(), np.uint8) for name, x in lists.items()}
    tensors |= {"buckets": np.uint32([1, 91]), "table": TABLE, "target_table": TARGET_TABLE}
    state = {"history": [(1, 0.5, 0.75)], "note": "mine", "_version": version, "_tensors": tensors}
    return old.object("StarSpace", **state)


LAYOUTS = pytest.mark.parametrize("layout", [with_internal_classes, with_tensors])


@LAYOUTS
def test_a_trained_model(old, layout, tmp_path):
    opened = old.read_back(layout(old, ["x", 7]))
    for model in (copy.deepcopy(opened), opened):
        assert (type(model), model.settings) == (StarSpace, Settings(**SETTINGS))
        assert (model.kinds, model.file_format, model.note) == (["tagging"], "fastText", "mine")
        assert [(it.number, it.loss, it.validation_loss) for it in model.history] == [
            (1, 0.5, 0.75)
        ]
        assert model.embed(["a b", "b a", "a a"]).tolist() == [[13], [23], [2]]
        assert model.predict(["a b"], 2) == [[("x", pytest.approx(91)), (7, pytest.approx(-13))]]
        model.save(tmp_path / "model")
        saved = load_file(tmp_path / "model")
        np.testing.assert_array_equal(saved["table"], TABLE)
        np.testing.assert_array_equal(saved["target_table"], TARGET_TABLE)
        assert model.train(texts=["a", "c"], labels=["x", "y"]).labels == ["x", 7, "y"]


def test_an_untrained_model(old):
    state = {"kinds": [], "file_format": "fastText", "history": [], "_space": None, "_cache": {}}
    settings = old.object("settings.Settings", dim=7)
    opened = old.read_back(old.object("model.StarSpace", settings=settings, **state))
    for model in (pickle.loads(pickle.dumps(opened)), opened):
        assert repr(model) == "StarSpace<untrained, dim=7>"
        assert model.train(texts=["a", "b"], labels=["x", "y"]).embed(["a"]).shape == (1, 7)


@LAYOUTS
def test_a_classifier(old, layout):
    pytest.importorskip("sklearn")
    state = {"model_": layout(old, [1, 0]), "classes_": np.array(["x", "y"]), "unknown_label": "?"}
    model = old.read_back(old.object("classifier.StarSpaceClassifier", **SETTINGS, **state))
    assert model.predict(["a b", "unseen"]).tolist() == ["y", "?"]
    assert model.get_params().items() >= SETTINGS.items()


def test_a_task(old):
    fields = {"kind": "link", "file": None, "file_format": "fastText", "encoding": "utf-8"}
    fields |= {"texts": None, "labels": [["a", "b"]], "documents": None, "example_weights": [2]}
    task = old.read_back(old.object("tasks.Task", **fields, weight=0.5))
    assert (type(task), vars(task)) == (Task, fields | {"weight": 0.5})
    assert StarSpace(epochs=1).train(task).labels == ["a", "b"]


def test_an_evaluation(old):
    counts = {"above": np.int32([0, 3]), "tied": np.int32([0, 0]), "shares": np.ones(2)}
    ranks = old.object("metrics.Ranks", **counts, examples=4)
    parts = {"raw": ranks, "filtered": ranks, "any_label": None}
    result = old.read_back(old.object("metrics.Evaluation", **parts, examples=4, unranked=2))
    assert (result.raw.hits(1), result.raw.mean_rank) == (0.25, 2.5)
    assert result.filtered.mrr == pytest.approx(1.25 / 4)
    assert str(result).endswith("4 examples, of which 2 could not be ranked")


def test_a_pickle_of_a_newer_version_is_refused(old):
    with pytest.raises(ValueError, match="newer w2vbench"):
        old.read_back(with_tensors(old, ["x", "y"], version=2))


def names_in_pickle(value):
    """Return the classes and functions that a value's pickle names, other than NumPy's."""
    names = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickle.dumps(value))).load()
    return {name for name in names if not name.startswith("numpy.")}


def test_a_new_pickle_names_only_the_public_class(topics):
    model = StarSpace(epochs=2)
    assert names_in_pickle(model) == {"w2vbench.starspace.StarSpace"}
    task = Task(texts=topics[0], labels=topics[1])
    assert model.train(task, validation=task).predict(["owl"])
    assert len(model.word_vectors)
    assert names_in_pickle(model) == {"w2vbench.starspace.StarSpace"}


def test_a_new_pickle_of_a_classifier_names_only_public_classes(topics):
    pytest.importorskip("sklearn")
    from w2vbench.starspace import StarSpaceClassifier

    names = names_in_pickle(StarSpaceClassifier(epochs=2).fit(*topics))
    assert names == {"w2vbench.starspace.StarSpace", "w2vbench.starspace.StarSpaceClassifier"}
