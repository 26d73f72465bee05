"""Every public name says what it does, and describes each of its parameters."""

import doctest
import inspect
import re
from functools import cached_property
from importlib.util import find_spec

import pytest

import w2vbench
import w2vbench.callbacks
import w2vbench.eval
import w2vbench.ppmi
import w2vbench.starspace


def exported():
    for module in (w2vbench, w2vbench.callbacks, w2vbench.ppmi, w2vbench.starspace):
        yield from (getattr(module, name) for name in module.__all__)
    names = [name for names in w2vbench.eval._NAMES.values() for name in names]
    yield from (getattr(w2vbench.eval, name) for name in [*names, "VectorFile"])
    if find_spec("sklearn"):
        yield w2vbench.starspace.StarSpaceClassifier


def public_objects():
    """Return the exported callables, and the members of them that are written in this package."""
    found = {}
    for top in filter(callable, exported()):
        found[top.__name__] = top
        for name in dir(top) if inspect.isclass(top) else ():
            member = inspect.getattr_static(top, name)
            if isinstance(member, cached_property):
                member = member.func
            for holder in ("__func__", "fget", "fn"):  # the last is scikit-learn's `available_if`
                member = getattr(member, holder, member)
            is_ours = inspect.isfunction(member) and member.__module__.startswith("w2vbench.")
            if is_ours and not name.startswith("_"):
                found[f"{top.__name__}.{name}"] = member
    return found


PUBLIC = public_objects()


def described_parameters(text):
    section = re.search(r"Parameters\n-+\n(.*?)(\n\n|\Z)", text, re.DOTALL)
    return re.findall(r"(?m)^\**(\w+).*\n    \S", section[1]) if section else []


@pytest.mark.parametrize("name", PUBLIC)
def test_each_parameter_is_described(name):
    text = inspect.cleandoc(PUBLIC[name].__doc__ or "")
    assert text.partition("\n")[0].endswith("."), "the first line must be a whole sentence"
    parameters = [
        it for it in inspect.signature(PUBLIC[name]).parameters if it not in ("self", "cls")
    ]
    assert described_parameters(text) == parameters


@pytest.mark.parametrize("name", [name for name in PUBLIC if ">>>" in (PUBLIC[name].__doc__ or "")])
def test_the_examples_run(name):
    names = {name: getattr(w2vbench, name) for name in w2vbench.__all__}
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, names, name, None, None)
    assert doctest.DocTestRunner().run(example).failed == 0


def test_a_repr_says_what_an_object_holds():
    model = w2vbench.Word2Vec([["a", "b"]] * 5, vector_size=8)
    assert repr(model).startswith("Word2Vec<vocab=2, vector_size=8")
    assert repr(model.wv) == "KeyedVectors<vector_size=8, 2 keys>"
    space = w2vbench.StarSpace(dim=4)
    assert repr(space) == "StarSpace<untrained, dim=4>"
    space.train(texts=["a b", "c"], labels=["x", "y"])
    assert repr(space) == "StarSpace<words=3, labels=2, dim=4>"
