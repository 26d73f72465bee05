"""A pickle of the evaluation's objects does not depend on the modules that define them."""

import io
import pickle

import pytest

import w2vbench.eval
from w2vbench.eval import (
    Plan,
    Report,
    analogy_set,
    baseline_of,
    check_report,
    evaluate,
    load_sets,
    pair_set,
)


class OwnPlan(Plan):
    pass


def round_trip(value, protocol=None):
    """Return a copy of a value, and the names below `w2vbench.eval` that its pickle looked up."""
    names = set()

    class Recording(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    copy = Recording(io.BytesIO(pickle.dumps(value, protocol))).load()
    return copy, {name for name in names if name.startswith("w2vbench.eval")}


@pytest.mark.parametrize("protocol", [0, pickle.HIGHEST_PROTOCOL])
def test_results_name_only_the_public_package(world, protocol):
    sets = load_sets("none")
    sets.loaded += [pair_set(world.pairs), analogy_set(world.questions)]
    report = Report(evaluate({"a": world.vectors(), "b": world.vectors(1)}, sets))
    baseline = baseline_of(report)
    values = [report, baseline, check_report(baseline, report), *report.tables(), Plan({"c": None})]
    (copies, copied_sets), names = round_trip((values, sets), protocol)
    assert names == {"w2vbench.eval._new"}
    assert copies == values
    assert copies[2].readings[0].fell is False
    assert evaluate({"a": world.vectors()}, copied_sets) == evaluate({"a": world.vectors()}, sets)


def test_every_class_that_is_pickled_by_name_can_be_found():
    for name in dir(w2vbench.eval):
        getattr(w2vbench.eval, name)  # imports its module
    classes = w2vbench.eval._PickledByName.__subclasses__()
    for cls in classes:
        classes += [it for it in cls.__subclasses__() if it.__module__.startswith("w2vbench.")]
        copy, names = round_trip(cls.__new__(cls))
        assert (type(copy), names) == (cls, {"w2vbench.eval._new"})
    listed = {name for names in w2vbench.eval._RESULT_CLASSES.values() for name in names}
    assert listed - {cls.__name__ for cls in classes} == {"Reading"}


def test_a_subclass_of_the_users_keeps_its_class(monkeypatch):
    monkeypatch.setattr(OwnPlan, "__module__", "__main__")
    monkeypatch.setattr("__main__.OwnPlan", OwnPlan, raising=False)
    assert round_trip(OwnPlan({"c": None}))[0] == OwnPlan({"c": None})
