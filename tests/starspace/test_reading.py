import gzip

import numpy as np
import pytest

from w2vbench.starspace import Settings, StarSpace, Task
from w2vbench.starspace.reading import read_task

CLEAN = "__label__a one two\nthree __label__b __label__c café\n"


def read(task, **settings):
    """Return each example that is not blank as its words, and then each label, with weights."""
    parsed = read_task(task, Settings(**settings))
    bags, starts, names = parsed.examples.bags, parsed.examples.label_starts, parsed.tokens.names

    def show(bag):
        own = slice(*bags.starts[bag : bag + 2])
        pairs = zip(bags.ids[own], bags.all_weights[own], strict=True)
        return " ".join(f"{names[i]}" + f"*{weight:g}" * int(weight != 1) for i, weight in pairs)

    examples = [[n, *range(*starts[n : n + 2])] for n in range(len(parsed.examples))]
    return list(filter(None, ("|".join(map(show, example)) for example in examples)))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\n\ufeff"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \n\n"),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", "  "),
        CLEAN.rstrip(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(write, content):
    assert read(Task(file=write(content))) == ["one two|a", "three café|b|c"]


def test_lists_and_other_encodings_read_like_the_file(write):
    first, second = CLEAN.splitlines()
    labels = ["a", ["b", "c"]]
    for task in [
        Task(file=write(CLEAN.encode("utf-16"), "wide"), encoding="utf-16"),
        Task(file=[write(first, "first"), write(gzip.compress(second.encode()), "second.gz")]),
        Task(texts=[first, second]),
        Task(texts=["\ufeff" + first, second]),
        Task(texts=[first.split(), second]),
        Task(texts=np.array(["one\ntwo", "three café"]), labels=iter(labels)),
        Task(texts=iter([("one", "two"), {"three": 1, "café": 1}]), labels=labels),
    ]:
        assert read(task) == ["one two|a", "three café|b|c"]


def test_blocks_of_text_may_end_anywhere(write, monkeypatch, many_cores):
    task = Task("sentence", write("a b\tc\t\td e f\n\n g\th \n" * 20), file_format="labelDoc")
    for size in range(1, 12):
        monkeypatch.setattr("w2vbench.corpus.text.BLOCK_CHARACTERS", size)
        assert read(task) == ["|a b|c|d e f", "|g|h"] * 20


def test_in_classification_the_first_document_is_the_query(write):
    task = Task(file=write("a b\tc d\te\t\n\tf\n"), file_format="labelDoc")
    assert read(task) == ["a b|c d|e", "|f"]


def test_weights(write):
    task = Task(file=write("a:0.5 b c:d:-2e1 __label__x:3 __weight__:4\n"))
    assert read(task, feature_weights=True) == ["a*0.5 b c:d*-20|x*3"]
    assert read(task) == ["a:0.5 b c:d:-2e1|x:3"]
    assert read_task(task, Settings()).examples.weights[0] == 4
    task = Task("article", write("__weight__=2 a=3 b\tc\n"), file_format="labelDoc")
    assert read(task, feature_weights=True, weight_separator="=") == ["|a*6 b*2|c"]


def test_normalized_text_and_another_prefix(write):
    task = Task(file=write("#Tag ÉTÉ 1,250 R2D2 №5\n"))
    assert read(task, normalize_text=True, label_prefix="#") == ["ÉtÉ 0,000 r2d2 №5|tag"]


def test_beside_labels_a_text_is_only_words():
    task = Task(texts=["__label__b __weight__:x \0"], labels=[7])
    assert read(task) == ["__label__b __weight__:x \0|7"]


@pytest.mark.parametrize(
    ("content", "settings", "cause"),
    [
        ("", {}, "file.txt: there is no text"),
        ("\n \n", {}, "file.txt: there is no text"),
        ("a b\nc\n", {}, "file.txt: there are no labels"),
        ("__label__a\nb\n", {}, "no example has words and a label, which"),
        (CLEAN, {"min_count": 2}, "minimum counts"),
        (CLEAN + "\nb:heavy\n", {"feature_weights": True}, "line 4: malformed weight in 'b:heavy'"),
        (CLEAN + "b:nan", {"feature_weights": True}, "line 3: malformed weight"),
        (CLEAN + "b:1e39", {"feature_weights": True}, "line 3: malformed weight"),
        (CLEAN + "b:1,5", {"feature_weights": True}, "line 3: malformed weight"),
        (":2 " + CLEAN, {"feature_weights": True}, "line 1: malformed weight"),
        (CLEAN + "__weight__:-1", {}, "line 3: malformed weight"),
        (CLEAN.encode("latin-1"), {}, "line 2: not UTF-8"),
        ("__label__a b".encode("utf-16-le"), {}, "line 1: there is a NUL"),
    ],
)
def test_a_bad_file_gets_an_error_that_names_the_cause(write, content, settings, cause):
    with pytest.raises(ValueError, match=cause):
        StarSpace(**settings).train(write(content))


def test_an_error_names_the_file_among_several(write):
    with pytest.raises(ValueError, match="second, line 2"):
        read(Task(file=[write(CLEAN, "first"), write("a\n__weight__:", "second")]))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "either a file"),
        ({"texts": [], "labels": []}, "empty"),
        ({"texts": "one text", "labels": ["a"]}, "must be a list"),
        ({"texts": ["a", "b"], "labels": ["x"]}, "2 texts, but labels for 1"),
        ({"texts": ["a", None], "labels": ["x", "y"]}, "2 is of type NoneType"),
        ({"texts": ["a"], "labels": [float("nan")]}, "missing value"),
        ({"texts": ["a"], "labels": [1.5]}, "a label must be text or an integer"),
        ({"texts": [{"a": float("inf")}], "labels": ["x"]}, "a feature's weight"),
        ({"texts": ["a"], "labels": ["x"], "example_weights": [1, 2]}, "but 2 weights"),
        ({"texts": {"id": "a"}, "labels": ["x"]}, "must be a list, not a dict"),
        ({"texts": ["a", "b"], "labels": np.eye(2, dtype=int)}, "mark them with 0 and 1"),
        ({"texts": ["a"], "labels": ["x"], "example_weights": [0]}, "weight is 0"),
        ({"kind": "link", "labels": ["x"]}, "two labels"),
        ({"kind": "sentence", "documents": ["a b"]}, "must be a list"),
        ({"kind": "clustering", "labels": ["x"]}, "kind must be one of"),
    ],
)
def test_bad_lists_get_an_error_that_names_the_cause(fields, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        StarSpace().train(**fields)
